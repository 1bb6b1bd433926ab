"""PyTorch: eager, CUDA graphs and loader workers."""

import json
import sys

import pytest
from gpukit import GPUPROF, WORKLOADS, needs
from gpukit.commands import FRAMEWORK_SECONDS, analyze, profile, run
from gpukit.framework_runs import FrameworkChecks, Runs

pytestmark = needs.package("torch")


class TestPytorch(FrameworkChecks):
    workloads = ("eager", "graphs", "loader")

    @needs.gpu()
    def test_a_graph_has_a_record_for_each_node(self, runs: Runs) -> None:
        work = runs.kernels("graphs")[1:-1]
        replays = {kernel.launched for kernel in work if kernel.is_graph_node}
        assert len(replays) == runs.result("graphs")["steps"]

    @needs.gpu()
    def test_a_graphs_kernels_are_under_the_range_that_captured_them(self, runs: Runs) -> None:
        rows = json.loads(run(GPUPROF, "regions", "-f", "json", runs.trace.path).out)
        captured = sum(row["Kernels"] for row in rows if row["Name"] == "captured step")
        assert captured >= sum(kernel.is_graph_node for kernel in runs.kernels("graphs")) > 0

    def test_loader_workers_are_recorded(self, runs: Runs) -> None:
        if not runs.trace.ranges("measured loader") and not needs.this_machine().gpu:
            pytest.skip("needs a PyTorch that was built with NVTX")
        (main,) = runs.trace.ranges("measured loader")
        loads = runs.trace.ranges("load")
        assert len(loads) == runs.result("loader")["all_steps"]
        assert len({load.pid for load in loads} - {main.pid}) == 2


@needs.gpu()
def test_the_training_example() -> None:
    trace, _ = profile("train", sys.executable, WORKLOADS / "train.py", seconds=FRAMEWORK_SECONDS)
    assert not trace.losses(), trace.losses()
    for phase in ("forward", "backward", "optimizer"):
        assert trace.kernels_launched_in(trace.ranges(phase)[-1]), f"{phase} has no kernels"
    found = analyze(trace)
    assert found["steps"]["count"] == 20 and not found["health"], found["health"]
