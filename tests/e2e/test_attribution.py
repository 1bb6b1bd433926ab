"""Whose work it is, as users ask: graphs, steps, communication and nsys's filters."""

import contextlib
import json
import os
import pty
import sqlite3
import subprocess

import pytest
from harness import GPUPROF, error_of, gpuprof, line, play, report
from pytorch_trace import PytorchTrace
from tensorrt_trace import ENQUEUE, PROCESS, MadeTrace

GRAPH = 1 << 32


def analysis(*words):
    return json.loads(gpuprof("analyze", "-f", "json", *words).stdout)


def own_times(*words):
    rows = report("regions", "--fold-numbers", *words)
    return {
        row["Path"]: row["Self Kernel Time (ns)"] for row in rows if row["Self Kernel Time (ns)"]
    }


def captured_engine():
    """A graph of two layers and a helper thread's node, captured in step 0 and replayed thrice."""
    made, nodes = MadeTrace(), []
    with made.range("step 0", ""), made.range(ENQUEUE):
        for node, (layer, tid) in enumerate([("conv", 1), ("pool", 1), ("pool", 2)]):
            with made.range(layer):
                nodes.append((made.tick(), PROCESS + tid, GRAPH + node, None))
    nodes += [(made.tick(), PROCESS + 1, 2 * GRAPH + node, GRAPH + node) for node in range(3)]
    for step in (1, 2, 3):
        made.now = made.gpu_now = step * 1_000_000
        with made.range(f"step {step}", ""):
            for kernel, duration in [("k0", 300), ("k1", 500), ("k2", 7)]:
                made.launch(kernel, duration)
    with contextlib.closing(sqlite3.connect(made.save())) as database, database:
        database.executescript(
            "CREATE TABLE CUDA_GRAPH_NODE_EVENTS (start, end, globalTid, graphNodeId, originalGraphNodeId);"
            "ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL ADD graphNodeId;"
            f"UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET graphNodeId = {2 * GRAPH} + (rowid - 1) % 3,"
            "correlationId = correlationId - (rowid - 1) % 3;"
            "DELETE FROM CUPTI_ACTIVITY_KIND_RUNTIME WHERE correlationId % 3 <> 1"
        )
        database.executemany(
            "INSERT INTO CUDA_GRAPH_NODE_EVENTS VALUES (?1, ?1, ?2, ?3, ?4)", nodes
        )
    return "t.sqlite"


def test_a_graphs_kernels_belong_to_the_ranges_of_their_capture():
    path, within = captured_engine(), f"step # > {ENQUEUE} > "
    assert own_times(path) == {within + "conv": 900, within + "pool": 1521}
    assert own_times("--from=2500us", path) == {within + "conv": 300, within + "pool": 507}
    assert [row["Name"] for row in report("cuda_gpu_kern_sum", "--region=conv", path)] == ["k0"]
    gpuprof("export", "--type=sqlite", "--from=2500us", "-o", "late.sqlite", path)
    assert own_times("late.sqlite") == own_times("--from=2500us", path)
    layers = report("tensorrt_layers", "late.sqlite")
    assert {row["Layer"]: row["Total Time (ns)"] for row in layers} == {"pool": 507, "conv": 300}
    events = json.loads(gpuprof("export", "-o", "-", path).stdout)["traceEvents"]
    first = next(event for event in events if event["name"] == "k0")
    assert first["args"]["NVTXRegions"] == ["step 1", ENQUEUE, "conv"]
    assert analysis(path)["steps"]["count"] == 3


@pytest.mark.parametrize("flags", [[], ["-c", "cudaProfilerApi", "--capture-range-end=stop"]])
def test_also_when_the_capture_was_before_the_window(flags):
    script = []
    for node, name in [(5, "attention"), (6, "mlp")]:
        script += [line("push", name=name), line("node", node=node), "pop"]
    script += [
        line("node", node=15, original=5),
        line("node", node=16, original=6),
        "profiler_start",
    ]
    now = {"id": 2, "start": "now", "end": "now"}
    script += [
        line("push", name="replay"),
        line("call", name="cudaGraphLaunch_v10000", **now),
        "pop",
    ]
    script += [line("kernel", name="k", node=node, **now) for node in (15, 16, 16)]
    play([*script, "profiler_stop"], *flags)
    kernels = {row["Path"]: row["Kernels"] for row in report("regions") if row["Kernels"]}
    assert kernels == {"replay": 3, "replay > attention": 1, "replay > mlp": 2}


def test_a_window_keeps_the_evidence_that_lies_outside_it():
    made = PytorchTrace()
    made.add("user_annotation", "step", 0, 90_000)
    for at in range(100, 20_000, 100):
        made.launch("forward", at, 50)
    made.launch("exchange", 25_000, 50, stream=9)
    for at in range(30_000, 80_000, 100):
        made.add("cpu_op", "grad", at - 5, 20, tid=51)
        made.launch("backward", at, 50, tid=51)
    gpuprof("export", "--type=sqlite", "-o", "t.sqlite", made.save())
    assert own_times("--from=50ms", "--to=51ms", "t.sqlite") == {"step > grad": 500_000}
    gpuprof("export", "--type=sqlite", "--from=50ms", "--to=51ms", "-o", "cut.sqlite", "t.sqlite")
    assert own_times("cut.sqlite") == {"step > grad": 500_000}


def test_whole_graphs_lead_the_hot_kernels():
    runs = [line("graph", graph=4, id=i, start=1000 * i, end=1000 * i + 900) for i in range(1, 5)]
    play(
        [*runs, line("kernel", name="small", id=9, start=9000, end=9010)],
        "--cuda-graph-trace=graph",
    )
    (hot,) = analysis("t.sqlite")["hot_kernels"]
    assert (hot["name"], hot["total_ns"], hot["ncu"]) == ("[CUDA graph 4]", 3600, None)
    assert "--cuda-graph-trace=node" in hot["ncu_notes"][0]


@pytest.mark.parametrize(
    ("kernel", "flags"),
    [
        ("void sglang::cross_device_reduce_2stage<half, 8>(int)", []),
        ("void halo_push<4>(int)", ["--communication=halo_*"]),
    ],
)
def test_communication_beyond_nccl(kernel, flags):
    made = PytorchTrace()
    for at in range(0, 4000, 1000):
        made.launch("gemm", at, 300)
        made.launch(kernel, at + 300, 700)
    (finding,) = analysis(made.save(), *flags)["findings"]
    assert (finding["id"], finding["cost_ns"]) == ("exposed-communication", 2_800_000)
    assert report("gpu_util", "--per-rank", "t.json", *flags)[0]["Communication (ns)"] == 2_800_000
    assert "matches no kernel" in gpuprof("analyze", "--communication=nothing", "t.json").stderr


def test_the_user_can_name_the_step():
    made = PytorchTrace()
    made.steps(6)
    for at in (0, 3000):
        made.add("user_annotation", "update", at, 2995)
    assert analysis(made.save())["steps"]["count"] == 6
    steps = analysis("--step=update", "t.json")["steps"]
    assert (steps["region"], steps["count"], steps["median_ns"]) == ("update", 2, 3_000_000)
    assert "did you mean 'update'" in error_of("diff", "--step=updat", "t.json", "t.json")


@pytest.mark.parametrize(
    ("flag", "kernels", "calls"),
    [
        ("--filter-nvtx=step 1", 1, 1),
        ("--filter-nvtx=wait", 1, 0),
        ("--filter-nvtx=wait/1", 2, 1),
        ("--filter-time=2ms500usec/3e6", 1, 0),
        ("--filter-time=-1s/1ms15us", 1, 2),
    ],
)
def test_nsys_filters_keep_what_overlaps(flag, kernels, calls):
    made = PytorchTrace()
    made.steps(5)
    made.add("user_annotation", "wait", 3500, 700, tid=51)
    made.add("user_annotation", "wait", 500, 100, tid=51)
    assert len(report("cuda_gpu_trace", flag, made.save())) == kernels
    assert len(report("cuda_api_trace", flag, "t.json")) == calls


def test_a_filter_that_matches_nothing_is_an_error():
    path = captured_engine()
    assert "conv@TensorRT" in error_of("stats", "--filter-nvtx=conv", path)
    assert "2 instances" in error_of("stats", "--filter-nvtx=pool@TensorRT/2", path)


def test_filters_do_not_override_each_other_in_silence():
    made = PytorchTrace()
    made.steps(5)
    made.add("user_annotation", "epoch 1/2", 1000, 1995)
    nvtx = "--filter-nvtx=epoch 1/2"
    assert len(report("cuda_gpu_trace", nvtx, made.save())) == 2
    assert "cannot be given with" in error_of("stats", nvtx, "--from=1ms", "t.json")
    assert "replaces --filter-time" in gpuprof("stats", nvtx, "--filter-time=0/1s", "t.json").stderr


def on_terminal(*words):
    ours, theirs = pty.openpty()
    subprocess.run([GPUPROF, *words], stdout=theirs, stderr=theirs, check=True, timeout=60)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        return terminal.read(4096).decode()


def test_a_terminal_folds_numbers_unless_told():
    made = PytorchTrace()
    made.steps(3)
    assert "step #" in on_terminal("regions", made.save())
    assert "step 2" in on_terminal("regions", "--fold-numbers=false", "t.json")
    assert "step 2" in on_terminal("regions", "-f", "csv", "t.json")
    assert "step 2" in gpuprof("regions", "t.json").stdout


def test_a_region_keeps_its_synchronisations():
    made = PytorchTrace()
    made.steps(3)
    for step in range(3):
        made.call("cudaStreamSynchronize", 1000 * step + 100, 850)
        made.on_gpu("cuda_sync", "Stream Sync", 1000 * step + 101, 840 + step)
    gpuprof("export", "--type=sqlite", "-o", "t.sqlite", made.save())
    words = ["query", "-f", "csv", "--region=step 1", "t.sqlite", "SELECT duration FROM syncs"]
    assert gpuprof(*words).stdout.split() == ["duration", "841000"]
