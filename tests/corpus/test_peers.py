"""The real nsys and Perfetto, on our files and beside our reports."""

import json
from pathlib import Path

import pytest
from harness import BUILD, FIXTURE, gpuprof, profile
from kit import NSYS_TRACES, assert_same_table, needs_kit, perfetto_numbers, tool, unpack

pytestmark = [needs_kit, pytest.mark.unsanitized]

SUMMARIES = ["cuda_gpu_kern_sum", "cuda_gpu_mem_time_sum", "cuda_gpu_mem_size_sum", "cuda_api_sum", "nvtx_sum", "osrt_sum",
             "cuda_kern_exec_sum", "nvtx_kern_sum", "nvtx_gpu_proj_sum"]
LOADED = """SELECT (SELECT count(*) FROM slice), (SELECT count(*) FROM flow),
  (SELECT count(*) FROM slice c JOIN slice p ON c.parent_id = p.id WHERE c.ts + c.dur > p.ts + p.dur),
  (SELECT coalesce(sum(value), 0) FROM stats WHERE severity IN ('error', 'data_loss'))"""


def compare_with_nsys(path, names, *flags):
    tool("nsys", "stats", "-q", "-r", ",".join(names), "-f", "csv", "-o", "theirs", *flags, path)
    for name in names:
        theirs = Path(f"theirs_{name.replace(':', '_')}.csv")
        assert_same_table(theirs.read_text(), gpuprof("stats", "-r", name, "-f", "csv", *flags, path).stdout)
        theirs.unlink()


@pytest.mark.parametrize("trace", NSYS_TRACES)
def test_timelines_load_whole_in_perfetto(trace):
    path = unpack(trace)
    gpuprof("export", "--json", "-o", "t.json", path)
    phases = [event["ph"] for event in json.loads(Path("t.json").read_text())["traceEvents"]]
    wanted = [phases.count("X") + phases.count("i"), phases.count("s"), 0, 0]
    assert perfetto_numbers("t.json", LOADED) == wanted


@pytest.mark.full
def test_nsys_prints_our_numbers_for_our_recordings():
    profile(BUILD / "examples/host_pipeline")
    compare_with_nsys("t.sqlite", SUMMARIES)
    Path("cuda.sqlite").write_bytes(FIXTURE.read_bytes())
    compare_with_nsys("cuda.sqlite", SUMMARIES)
