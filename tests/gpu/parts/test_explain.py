"""What the reports and analyze say of PyTorch programs that have no ranges of their own."""

import json
import sys
from typing import Any

import pytest
from gpukit import GPUPROF, WORKLOADS, needs
from gpukit.commands import FRAMEWORK_SECONDS, analyze, profile, run, said
from gpukit.plugin import note
from gpukit.trace import Trace

pytestmark = needs.package("torch")

FIRST_SCREEN = 24


def record(name: str, flag: str, script: str, *words: str) -> Trace:
    program = [sys.executable, WORKLOADS / script, *words]
    return profile(name, flag, *program, seconds=FRAMEWORK_SECONDS)[0]


def ask(script: str, *words: str) -> dict[str, str]:
    return said(run(sys.executable, WORKLOADS / script, *words, seconds=FRAMEWORK_SECONDS))


def report(name: str, trace: Trace) -> list[dict[str, Any]]:
    return list(json.loads(run(GPUPROF, "stats", "-r", name, "-f", "json", trace.path).out))


def test_three_problems_are_on_the_first_screen() -> None:
    source = (WORKLOADS / "three_problems.py").read_text().splitlines()
    places = [f"three_problems.py:{i + 1}" for i, text in enumerate(source) if "'s line" in text]
    trace = record("problems", "--pytorch", "three_problems.py")
    screen = " ".join(run(GPUPROF, "analyze", trace.path).out.splitlines()[:FIRST_SCREEN])
    assert len(places) == 2
    assert [name for name in ["Net.smooth", *places] if name not in screen] == [], screen


def test_the_function_behind_slow_requests() -> None:
    findings = analyze(record("requests", "--pytorch", "slow_requests.py"))["findings"]
    (tail,) = [finding for finding in findings if finding["id"] == "tail-latency"]
    assert tail["origin"]["lines"][0]["function"] == "reload_settings", tail["evidence"]


@pytest.mark.parametrize(
    "model", ["transformer", pytest.param("resnet", marks=needs.package("torchvision"))]
)
def test_flops_are_those_of_flop_counter(model: str) -> None:
    rows = report(
        "operators", record(model, "--pytorch=operators", "counted_flops.py", model, "run")
    )
    wanted = int(ask("counted_flops.py", model, "counter")["flops"])
    assert sum(row["FLOPs"] or 0 for row in rows) == wanted
    if needs.this_machine().gpu:
        assert all(row["TFLOP/s"] is not None for row in rows if row["FLOPs"])


@needs.package("transformers")
def test_the_share_of_a_module_is_that_of_torch_profiler() -> None:
    rows = report("modules", record("generate", "--pytorch", "generate.py", "untrained", "run"))
    (head,) = [row for row in rows if row["Path"].endswith(".lm_head")]
    time = "GPU Time (ns)" if needs.this_machine().gpu else "Host Time (ns)"
    ours = 100 * head[time] / rows[0][time]
    theirs = float(ask("generate.py", "untrained", "profiler")["percent"])
    note(f"lm_head: {ours:.1f}%, against {theirs:.1f}% by torch.profiler")
    assert abs(ours - theirs) <= 5
