"""Savings and replays of real programs, against what their fixes really did."""

import json
import subprocess

import pytest
from harness import GPUPROF, ROOT, gpuprof, report
from kit import KIT, NSYS_TRACES, needs_kit, unpack

pytestmark = needs_kit


def what_if(path, *flags):
    return json.loads(gpuprof("whatif", "-f", "json", *flags, path).stdout)


def test_the_score_on_programs_before_and_after_their_fixes():
    words = [ROOT / "scripts/score-findings", "--json", GPUPROF, KIT / "corpus/pairs/PAIRS.tsv"]
    totals = json.loads(subprocess.check_output(words))["totals"]
    assert totals["pairs"] == totals["first_three"] == totals["cured"]
    assert min(totals["first"], totals["in_range"]) >= 0.75 * totals["pairs"]
    assert totals["median_range"] <= 2


def test_bf16_is_limited_by_the_host():
    path = unpack("torch-cs336-a100-55k-kernels")
    first = json.loads(gpuprof("analyze", "-f", "json", path).stdout)["findings"][0]
    assert (first["id"], first["next_limit"]) == ("precision", "launches")
    assert 90e6 <= first["predicted_step_ns"] <= 140e6


@pytest.mark.parametrize(
    ("name", "least", "most"), [("trt-realcugan", 0.47, 0.55), ("torch-mnist-nvtx", 0.97, 1)]
)
def test_kernels_twice_as_fast(name, least, most):
    result = what_if(unpack(name), "--speed-up", "kernel:*=2")
    assert least <= result["predicted_ns"] / result["measured_ns"] <= most


@pytest.mark.parametrize("name", sorted(set(NSYS_TRACES) - {"no-gpu-activity"}))
def test_a_replay_takes_the_measured_time_and_the_critical_path_adds_up_to_it(name):
    path = unpack(name)
    result = what_if(path)
    assert result["replayed_ns"] == pytest.approx(result["measured_ns"], rel=0.05)
    rows = [row for row in report("critical_path", path) if row["Kind"] != "region"]
    assert sum(row["Time (ns)"] for row in rows) == result["measured_ns"]
