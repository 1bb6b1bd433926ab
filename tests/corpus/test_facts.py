"""Steps, attribution and health on real traces, and on the kit's made-up ones."""

import contextlib
import json
import lzma
import sqlite3
from pathlib import Path

import pytest
from harness import error_of, gpuprof, report
from kit import KIT, assert_same_table, needs_kit, tool, unpack

pytestmark = [needs_kit]
CASES = KIT / "cases"
TRACES = sorted([*KIT.glob("corpus/*/*.json.gz"), *KIT.glob("corpus/*/*.sql*.xz")])


def analysis(*words):
    return json.loads(gpuprof("analyze", "-f", "json", *words).stdout)


def kineto(pattern):
    return sorted(KIT.glob(f"corpus/kineto/{pattern}.json.gz"))


def gpu_times(path):
    times = {}
    for row in report("regions", "--fold-numbers", path):
        times[row["Name"]] = times.get(row["Name"], 0) + row["GPU Time (ns)"]
    return times


@pytest.mark.parametrize("path", TRACES, ids=lambda path: path.name)
def test_no_real_trace_gets_a_health_warning(path):
    if path.suffix == ".xz":
        Path("t.sqlite").write_bytes(lzma.decompress(path.read_bytes()))
        path = "t.sqlite"
    found = analysis(path)
    assert found["health"] == []
    assert "warning" not in gpuprof("stats", path).stderr
    for gpu in found["gpus"][:1]:
        middle = gpu["start_ns"] + gpu["span_ns"] // 2
        assert analysis(f"--from={middle}ns", f"--to={middle + 1_000_000}ns", path)["health"] == []


def test_a_long_range_on_a_new_thread_changes_nothing():
    path = unpack("torch-mnist-nvtx")
    before = gpu_times(path)
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "INSERT INTO NVTX_EVENTS (start, end, eventType, text, globalTid) SELECT min(start),"
            "min(start) + 3e9, 59, 'loader', globalTid + 9999 FROM NVTX_EVENTS WHERE text = 'Backward pass'"
        )
    assert gpu_times(path) == before | {"loader": 0}


def test_steps():
    steps = analysis(*kineto("hta-sampled-rank*"))["steps"]
    assert (steps["count"], steps["median_ns"]) == (2, pytest.approx(615e6, rel=0.02))
    for path in (*kineto("tracelens-b200-eager"), unpack("torch-cs336-nvtx-2024.6")):
        found = analysis(path)
        assert found["steps"] is None and "warm-up" not in [one["id"] for one in found["findings"]]
    steps = analysis(unpack("torch-cs336-a100-55k-kernels"))["steps"]
    assert (steps["count"], steps["phases"]) == (10, ["forward", "backward", "optimizer"])


def test_loader_advice_is_for_loaders():
    assert not any(
        "loader" in one["advice"] for one in analysis(*kineto("hta-nccl-resnet"))["findings"]
    )
    assert (
        "loader"
        in analysis(KIT / "corpus/pairs/resnet50-0-workers.json.gz")["findings"][0]["advice"]
    )


def test_whole_graphs_lead():
    found = analysis(unpack("torch-compile-graphs-2024.6"))
    assert found["hot_kernels"][0]["total_ns"] == pytest.approx(7.81e9, rel=0.001)
    assert "--cuda-graph-trace=node" in found["verdict"]


@pytest.mark.parametrize(
    ("case", "wanted"),
    [
        ("cpu-loader", {"step #": 3600, "read_file": 0}),
        ("gpu-loader", {"step #": 2400, "augment_next_batch": 1600}),
        ("merged-ranks", {"aten::mm": 1200, "aten::bmm": 1200}),
        ("unescaped-quote", {"ProfilerStep#": 1800}),
        ("decimal-comma", {"ProfilerStep#": 1800}),
        ("quote-in-header", {"ProfilerStep#": 1800}),
    ],
)
def test_regions_of_cases(case, wanted):
    times = gpu_times(CASES / f"pytorch/{case}.json")
    assert {name: times[name] / 1000 for name in wanted} == wanted


def test_other_cases():
    gpuprof("export", "--type=sqlite", "-o", "t.sqlite", CASES / "pytorch/graph-capture.json")
    with contextlib.closing(sqlite3.connect("t.sqlite")) as database:
        database.executescript((CASES / "pytorch/graph-capture-nodes.sql").read_text())
    assert [gpu_times("t.sqlite")[name] for name in ("attention", "mlp")] == [900_000, 1_500_000]
    assert analysis(CASES / "pytorch/custom-allreduce.json")["findings"][0]["cost_ns"] == 2_360_000
    (gpu,) = analysis(CASES / "pytorch/zero-timestamp.json")["gpus"]
    assert (round(gpu["busy_percent"]), round(gpu["span_ns"] / 1e4)) == (92, 390)
    assert (
        "relu_kernel"
        in analysis(CASES / "pytorch/impossible-duration.json")["health"][0]["message"]
    )
    assert analysis(CASES / "pytorch/launches-without-kernels.json")["health"][0]["count"] == 4
    for name in ("nohup", "semicolons", "epoch", "percent-in-cells", "powershell"):
        assert report("gpu_metrics", CASES / f"smi/{name}.csv") == report(
            "gpu_metrics", CASES / "smi/good.csv"
        )
    assert [row["Avg"] for row in report("gpu_metrics", CASES / "smi/two-gpus-no-index.csv")][
        ::2
    ] == [100, 0]
    for name in ("smi/table.log", "smi/pmon.txt", "lfs-pointer.nsys-rep"):
        assert "is not a trace" not in error_of("stats", CASES / name)


@pytest.mark.full
@pytest.mark.parametrize(
    "flag",
    ["--filter-nvtx=computing softmax/20", "--filter-nvtx=backward", "--filter-time=6s11ms/6s30ms"],
)
def test_filters_agree_with_nsys(flag):
    path = unpack("torch-cs336-a100-55k-kernels")
    for name in (
        "cuda_gpu_kern_sum",
        "cuda_api_sum",
        "nvtx_sum",
        "osrt_sum",
        "cuda_kern_exec_sum",
        "nvtx_gpu_proj_sum",
    ):
        words = ["stats", "-q", "-f", "csv", "-r", name, flag, path]
        assert_same_table(tool("nsys", *words), gpuprof(*words).stdout)
