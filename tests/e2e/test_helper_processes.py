"""OS calls bring launchers and loaders into a trace, where they must not pass for ranks or steps."""

import sys

import pytest
from harness import OS_CALLS, SCENARIO, gpuprof, profile, report, sql

pytestmark = pytest.mark.unsanitized


def naps(*words):
    rows = report("osrt_sum", *words)
    return {row.get("Rank"): row["Num Calls"] for row in rows if row["Name"] == "nanosleep"}


def test_a_rank_that_a_worker_sets_for_itself():
    profile(sys.executable, "-c", "import os, nvtx; os.environ['RANK'] = '3'; nvtx.mark('ready')")
    assert sql("SELECT rank FROM GPUPROF_PROCESSES") == [(3,)]


def test_a_launcher_is_no_rank():
    profile("sh", "-c", f"{OS_CALLS} known; RANK=0 sleep 0.01; RANK=1 sleep 0.01")
    assert list(naps("--per-rank", "t.sqlite").items()) == [(0, 1), (1, 1), (None, 5)]
    assert naps("--rank=0", "t.sqlite") == {None: 1}
    gpuprof("profile", "-o", "u", "sh", "-c", f"{OS_CALLS} known; RANK=2 sleep 0.01")
    assert naps("--per-rank", "t.sqlite", "u.sqlite") == {0: 1, 1: 1, 2: 1, None: 10}
    # As in a job whose first process starts the other ranks.
    assert naps("--per-rank", "u.sqlite") == {0: 5, 2: 1}


def test_a_helpers_warm_up_is_skipped_too():
    profile("sh", "-c", f"{OS_CALLS} known; {SCENARIO} label=step ranges=1; sleep 0.01")
    assert naps("t.sqlite") == {None: 6}
    assert naps("--skip-first=step:1", "t.sqlite") == {None: 1}
