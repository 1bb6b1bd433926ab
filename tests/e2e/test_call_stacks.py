"""--cudabacktrace, through the CUPTI double."""

import errno
import json
import os
from pathlib import Path

import pytest
from harness import (
    BUILD,
    PYTHON_312,
    cupti_double,
    diagnostics,
    error_of,
    gpuprof,
    has_ended,
    line,
    play,
    profile,
    report,
    sql,
    start_profile,
    tell,
    wait_until,
)

MS = 1_000_000
LAUNCH, COPY, SYNC = "cudaLaunchKernel_v7000", "cudaMemcpy_v3020", "cudaDeviceSynchronize_v3020"


def call(name, number, depth=1, ns=MS, **fields):
    return line("timed_call", name=name, id=number, depth=depth, ns=ns, **fields)


def calls_with_stacks():
    rows = sql("SELECT correlationId FROM CUPTI_ACTIVITY_KIND_RUNTIME WHERE callchainId NOT NULL")
    return sorted(number for (number,) in rows)


def depths():
    """For each row of the report: the call, its count, and the player's own frames above it."""
    return sorted(
        (row["Name"], row["Num Calls"], row["Stack"].count("descend("))
        for row in report("cuda_api_backtraces")
    )


@pytest.mark.parametrize("major", [12, 13])
def test_calls_are_grouped_by_the_stack_that_made_them(major):
    lines = [call(COPY, 1, 3), call(COPY, 2, 3), call(COPY, 3, 5), call("cuCtxSynchronize", 4, 2)]
    play(lines, "--cudabacktrace=all", major=major)
    assert depths() == [("cuCtxSynchronize", 1, 2), ("cudaMemcpy", 1, 5), ("cudaMemcpy", 2, 3)]
    for row in report("cuda_api_backtraces"):
        frames = row["Stack"].split(" <- ")
        assert "main" in frames and "make_call(" in frames[0]
        assert row["Total Time (ns)"] >= row["Num Calls"] * MS
    assert sql("SELECT count(*), count(DISTINCT callchainId) FROM CUPTI_ACTIVITY_KIND_RUNTIME") == [
        (4, 3)
    ]


@pytest.mark.parametrize(
    "kinds,expected",
    [
        ("kernel", [1]),
        ("memory,sync", [2, 3]),
        ("other:0", [4]),
        ("all:1000,sync:60s", [1, 2, 4]),
        ("none", []),
    ],
)
def test_kinds_and_thresholds(kinds, expected):
    names = [LAUNCH, COPY, SYNC, "cudaStreamCreate_v3020", "cudaGetDevice_v3020"]
    play([call(name, i) for i, name in enumerate(names, 1)], f"--cudabacktrace={kinds}")
    assert calls_with_stacks() == expected
    assert sql("SELECT count(*) FROM CUPTI_ACTIVITY_KIND_RUNTIME") == [(4,)]


def test_threads_and_nested_driver_calls():
    lines = [call(LAUNCH, 1, 2, inner="cuLaunchKernel", lane=1), call(SYNC, 2, 4, lane=2), "join"]
    play(lines, "--cudabacktrace=all")
    assert depths() == [("cudaDeviceSynchronize", 1, 4), ("cudaLaunchKernel", 1, 2)]


def test_a_stack_too_deep_to_copy_says_so():
    play([call(SYNC, 1, 5000)], "--cudabacktrace=all")
    assert report("cuda_api_backtraces")[0]["Stack"].endswith(" <- [Max depth]")


def test_it_needs_no_perf_events():
    under = [BUILD / "tests/without_perf_events", errno.EPERM]
    play([call(SYNC, 1, 2)], "--cudabacktrace=sync", under=under)
    assert depths() == [("cudaDeviceSynchronize", 1, 2)]
    assert diagnostics() == {}


def test_cuda_profiler_calls_open_a_window_only_if_asked():
    lines = [call(SYNC, 1), "profiler_start", call(SYNC, 2), "profiler_stop", call(SYNC, 3)]
    play(lines, "--cudabacktrace=all")
    assert calls_with_stacks() == [1, 2, 3]
    play(lines, "--cudabacktrace=all", "-f", "-c", "cudaProfilerApi", "--capture-range-end=stop")
    assert calls_with_stacks() == [2]


def test_recover_unwinds_what_is_left_in_the_spool():
    player = BUILD / "tests/cupti_player13"
    process = start_profile("--cudabacktrace=all", player, env=cupti_double())
    tell(process, call(COPY, 1, 2) + "\nsay")
    process.stdout.readline()
    target = json.loads(gpuprof("sessions", "list", "-f", "json").stdout)[0]["PID"]
    process.kill()
    process.wait()
    process.communicate(call(SYNC, 2, 3) + "\n")
    wait_until(lambda: has_ended(target))
    gpuprof("recover", "t")
    assert depths() == [("cudaDeviceSynchronize", 1, 3), ("cudaMemcpy", 1, 2)]


def test_bad_flags_and_an_empty_report():
    assert "kernel, memory, sync" in error_of("profile", "--cudabacktrace=kernels", "true")
    assert "--cudabacktrace" in error_of("profile", "--cudabacktrace=all:soon", "true")
    assert "add cuda" in error_of("profile", "--cudabacktrace=all", "-t", "nvtx", "true")
    play([call(SYNC, 1)])
    assert "--cudabacktrace" in gpuprof("stats", "-r", "cuda_api_backtraces", "t.sqlite").stdout


PYTHON_CALLER = """
import ctypes, os

driver = ctypes.CDLL(os.environ["GPUPROF_CUPTI"])

def wait_for_loss():
    driver.cupti_double_synchronize()

def train():
    wait_for_loss()

train()
print(os.getpid())
"""


@pytest.mark.full
@pytest.mark.unsanitized
@pytest.mark.skipif(not PYTHON_312.exists(), reason="scripts/test --full fetches it")
def test_python_callers_are_named():
    Path("train.py").write_text(PYTHON_CALLER)
    done = profile(
        "--cudabacktrace=sync:0", PYTHON_312, "-X", "perf", "train.py", env=cupti_double()
    )
    os.remove(f"/tmp/perf-{done.stdout.strip()}.map")
    text = gpuprof("stats", "-r", "cuda_api_backtraces", "t.sqlite").stdout
    assert "cuCtxSynchronize  wait_for_loss <- train <- <module>" in text
    assert "Py_BytesMain" in report("cuda_api_backtraces")[0]["Stack"]
