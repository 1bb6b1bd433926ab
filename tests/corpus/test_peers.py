"""The real nsys and Perfetto, on our files and beside our reports."""

import contextlib
import json
import os
import re
import sqlite3
from pathlib import Path

import pytest
from harness import BUILD, FIXTURE, SCENARIO, error_of, gpuprof, profile
from kit import (
    KIT,
    NSYS_TRACES,
    SIZED_NSYS_TRACES,
    assert_same_table,
    needs_kit,
    nsys_profile,
    perfetto_numbers,
    tool,
    unpack,
    with_large_ones_slow,
)

pytestmark = [needs_kit, pytest.mark.unsanitized]

SUMMARIES = [
    "cuda_gpu_kern_sum",
    "cuda_gpu_mem_time_sum",
    "cuda_gpu_mem_size_sum",
    "cuda_api_sum",
    "nvtx_sum",
    "osrt_sum",
    "cuda_kern_exec_sum",
    "nvtx_kern_sum",
    "nvtx_gpu_proj_sum",
]
OTHERS = [
    "cuda_gpu_sum",
    "cuda_api_gpu_sum",
    "cuda_gpu_kern_gb_sum",
    "cuda_gpu_trace",
    "cuda_api_trace",
    "cuda_kern_exec_trace",
    "nvtx_pushpop_sum",
    "nvtx_startend_sum",
    "nvtx_pushpop_trace",
    "nvtx_gpu_proj_trace",
    "cuda_gpu_kern_sum:base",
    "cuda_gpu_kern_sum:mangled",
    "cuda_gpu_kern_sum:nvtx-name",
    "cuda_gpu_sum:nvtx-name:base",
    "cuda_gpu_trace:nvtx-name",
    "cuda_kern_exec_sum:nvtx-name:mangled",
    "nvtx_kern_sum:base",
]
LOADED = """SELECT (SELECT count(*) FROM slice), (SELECT count(*) FROM flow), (SELECT count(*) FROM counter),
  (SELECT count(*) FROM slice c JOIN slice p ON c.parent_id = p.id WHERE c.ts + c.dur > p.ts + p.dur),
  (SELECT coalesce(sum(value), 0) FROM stats WHERE severity IN ('error', 'data_loss'))"""


def compare_with_nsys(path, names, *flags):
    """Returns how many reports had rows."""
    compared = 0
    for name in names:
        theirs = tool("nsys", "stats", "-q", "-r", name, "-f", "csv", *flags, path)
        ours = gpuprof("stats", "-r", name, "-f", "csv", *flags, path).stdout
        if not theirs.strip() and ours.count("\n") > 1:
            # nsys declines exports that lack a table or column, and gpuprof does not.
            assert "does not contain" in tool("nsys", "stats", "-r", name, path)
        else:
            assert_same_table(theirs, ours)
            compared += bool(theirs.strip())
    return compared


def check_timelines(path):
    gpuprof("export", "--json", "-o", "t.json", path)
    gpuprof("export", "--type=perfetto", "-o", "t.pftrace", path)
    phases = [event["ph"] for event in json.loads(Path("t.json").read_text())["traceEvents"]]
    wanted = [phases.count("X") + phases.count("i"), phases.count("s"), phases.count("C"), 0, 0]
    assert perfetto_numbers("t.json", LOADED) == wanted
    assert perfetto_numbers("t.pftrace", LOADED) == wanted


@pytest.mark.parametrize("trace", SIZED_NSYS_TRACES)
def test_timelines_load_whole_in_perfetto(trace):
    check_timelines(unpack(trace))


KINETO = sorted(KIT.glob("corpus/kineto/*.gz"))


@pytest.mark.parametrize("path", with_large_ones_slow(KINETO, KINETO))
def test_pytorch_timelines_load_whole_in_perfetto(path):
    check_timelines(path)


def test_nvprof_timelines_load_whole_in_perfetto():
    check_timelines(unpack("torch-pyprof-markers", "nvprof"))


@pytest.mark.full
@pytest.mark.parametrize("trace", NSYS_TRACES)
def test_reports_agree_with_nsys(trace):
    path = unpack(trace)
    # nsys counts the rows that only carry a backtrace as calls.
    with sqlite3.connect(path) as database, contextlib.suppress(sqlite3.OperationalError):
        database.execute("DELETE FROM CUPTI_ACTIVITY_KIND_RUNTIME WHERE eventClass = 67")
    compare_with_nsys(path, OTHERS)


@pytest.mark.full
@pytest.mark.parametrize("unit", ["usec", "msec", "seconds"])
def test_time_units_agree_with_nsys(unit):
    compare_with_nsys(
        unpack("jax-xla-nvtx-2026.1"), [*SUMMARIES, "cuda_gpu_trace"], f"--timeunit={unit}"
    )


@pytest.mark.full
def test_a_real_nsys_report():
    nsys_profile("-t", "nvtx", "-s", "none", "-o", "real", SCENARIO, "ranges=7")
    out = gpuprof(
        "stats",
        "-r",
        "nvtx_sum",
        "-f",
        "json",
        "real.nsys-rep",
        env={"PATH": f"{KIT}/tools:{os.environ['PATH']}"},
    ).stdout
    assert [(row["Range"], row["Instances"]) for row in json.loads(out)] == [(":work", 7)]


@pytest.mark.full
def test_nsys_prints_our_numbers_for_our_recordings():
    profile(BUILD / "examples/host_pipeline")
    assert compare_with_nsys("t.sqlite", SUMMARIES) == len(["nvtx_sum", "osrt_sum"])
    Path("cuda.sqlite").write_bytes(FIXTURE.read_bytes())
    assert compare_with_nsys("cuda.sqlite", SUMMARIES + OTHERS) == len(SUMMARIES + OTHERS) - 2


def test_every_flag_of_nsys_profile_is_known_or_would_change_the_run():
    flags = set(re.findall(r"^\t(?:-\w, )?(--[\w-]+)=", tool("nsys", "profile", "--help"), re.M))
    errors = {flag: error_of("profile", f"{flag}=?", "--bogus") for flag in flags - {"--help"}}
    unknown = {flag for flag, error in errors.items() if "--bogus" not in error}
    assert len(flags) > 50 and unknown == {"--command-file", "--run-as"}
