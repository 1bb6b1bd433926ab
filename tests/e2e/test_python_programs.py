"""Real Python and PyTorch programs, from `profile` to what is said of them."""

import json
import os
import subprocess
import sys

import pytest
from harness import PYTORCH_PYTHON, ROOT, TARGETS, gpuprof, needs_pytorch, profile, report

pytestmark = pytest.mark.unsanitized

WORKLOADS = ROOT / "tests/gpu/workloads"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "1"}


def record(flag, script, *words):
    profile(flag, PYTORCH_PYTHON, WORKLOADS / script, *words, env=ONE_THREAD)


def ask(script, *words):
    command = [PYTORCH_PYTHON, WORKLOADS / script, *words]
    printed = subprocess.check_output(command, env=os.environ | ONE_THREAD, text=True)
    return float(printed.rpartition("=")[2] or 0)


def tail_latency():
    findings = json.loads(gpuprof("analyze", "-f", "json").stdout)["findings"]
    (tail,) = [finding for finding in findings if finding["id"] == "tail-latency"]
    return tail


def test_the_function_in_which_every_50th_request_sleeps():
    profile("--python-sampling", sys.executable, TARGETS / "slow_server.py")
    assert tail_latency()["origin"]["lines"][0]["function"] == "reload_settings"
    assert report("python_flat", "--slowest", "2%", "t.sqlite")[0]["Function"] == "reload_settings"


@needs_pytorch
def test_a_server_with_no_ranges_of_its_own():
    record("--pytorch", "slow_requests.py")
    assert tail_latency()["origin"]["lines"][0]["function"] == "reload_settings"


@needs_pytorch
@pytest.mark.parametrize("workers", [[], ["1"]])
def test_three_problems_are_in_the_verdict(workers):
    record("--pytorch", "three_problems.py", *workers)
    source = (WORKLOADS / "three_problems.py").read_text().splitlines()
    loader, logger = (i + 1 for i, text in enumerate(source) if "'s line" in text)
    verdict = " ".join(gpuprof("analyze").stdout.split("\n\n")[0].split())
    assert "module Net.smooth" in verdict
    assert f"the loader at three_problems.py:{loader}" in verdict
    assert f"a wait in log (three_problems.py:{logger})" in verdict


@needs_pytorch
@pytest.mark.parametrize("model", ["resnet", "transformer", "convolutions"])
def test_flops_are_those_of_flop_counter(model):
    wanted = ask("counted_flops.py", model, "counter")
    record("--pytorch=operators", "counted_flops.py", model, "run")
    ask("counted_flops.py", model, "profiler")
    for trace in ("t.sqlite", "profiler.json"):
        assert sum(row["FLOPs"] or 0 for row in report("operators", trace)) == wanted > 0


@needs_pytorch
def test_the_share_of_lm_head_is_that_of_torch_profiler():
    wanted = ask("generate.py", "distilbert/distilgpt2", "profiler")
    record("--pytorch", "generate.py", "distilbert/distilgpt2", "run")
    (head,) = [row for row in report("modules") if row["Path"] == "GPT2LMHeadModel.lm_head"]
    assert head["Host (%)"] == pytest.approx(wanted, abs=5) and head["Calls"] == 100
