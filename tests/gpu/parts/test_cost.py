"""What gpuprof adds to a launch and to a training step, beside no profiler and torch.profiler."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest
from gpukit import GPUPROF, WORKLOADS, cost, needs
from gpukit.commands import run
from gpukit.cost import Estimate
from gpukit.plugin import add_cost_row, note
from gpukit.trace import Trace
from gpukit.turns import Rounds, Worker, take_turns

pytestmark = needs.gpu()

ROUNDS = 12
LAUNCHES_A_ROUND = 50_000  # probes/timed_launches.cpp


@dataclass
class Measured:
    times: dict[str, Rounds]
    trace: Trace


def measure(
    command: Sequence[object], benchmarks: list[str], folder: Path, with_torch_profiler: bool
) -> Measured:
    """The trace is large, so `folder` is not one that is archived."""
    workers = {
        "none": Worker(command),
        "gpuprof": Worker([GPUPROF, "profile", "-o", folder / "cost", "--", *command], True),
        "control": Worker(command),
    }
    if with_torch_profiler:
        workers["torch"] = Worker([*command, "--torch-profiler"])
    times = take_turns(workers, benchmarks, ROUNDS)
    print(times)
    return Measured(times, Trace(folder / "cost.sqlite"))


def added(rounds: Rounds, worker: str) -> Estimate:
    return cost.added(rounds[worker], rounds["none"])


def add_row(title: str, rounds: Rounds, target: str = "") -> None:
    baseline = Estimate.of(rounds["none"])
    columns = [
        cost.show_added(added(rounds, worker), baseline) if worker in rounds else ""
        for worker in ("control", "gpuprof", "torch")
    ]
    add_cost_row([title, cost.show_time(baseline), *columns, target])


def hold_to_target(title: str, rounds: Rounds, target: Estimate, target_text: str) -> None:
    is_met = cost.is_within(added(rounds, "gpuprof"), target, added(rounds, "control"))
    verdict = {True: "met", False: "missed", None: "too noisy to tell"}[is_met]
    add_row(title, rounds, f"{target_text}: {verdict}")
    if is_met is None:
        pytest.skip("the noise is larger than the distance from the target")
    assert is_met, f"{title}: gpuprof missed its target, {target_text}"


def busy_share(trace: Trace, benchmark: str) -> float:
    """A profiler that recorded nothing would be cheap."""
    assert not trace.losses(), trace.losses()
    spans = trace.ranges(benchmark)
    kernels, busy = trace.kernel_totals(benchmark)
    assert len(spans) == ROUNDS + 1 and kernels, trace.diagnostics("warning")
    share = busy / sum(span.end - span.start for span in spans)
    note(f"{kernels // len(spans)} kernels a round keep the GPU {share:.0%} busy")
    return share


@pytest.fixture(scope="module")
def pytorch(tmp_path_factory: pytest.TempPathFactory) -> Measured:
    command = [sys.executable, WORKLOADS / "timed_steps.py"]
    benchmarks = ["launch", "launch-bound", "gpu-bound"]
    return measure(command, benchmarks, tmp_path_factory.mktemp("cost"), True)


def test_a_launch_from_cuda(tmp_path: Path) -> None:
    probe = needs.program("timed_launches")
    # With no input it only starts CUDA, which skips this check if the probe cannot.
    run(probe)
    measured = measure([probe], ["launch"], tmp_path, False)
    assert measured.trace.rows("SELECT count(*) FROM kernels") == [
        ((ROUNDS + 1) * LAUNCHES_A_ROUND,)
    ]
    add_row("An empty kernel's launch, from C++", measured.times["launch"])


@needs.package("torch")
def test_a_launch_from_pytorch(pytorch: Measured) -> None:
    busy_share(pytorch.trace, "launch")
    add_row("A launch from PyTorch", pytorch.times["launch"])


@needs.package("torch")
def test_a_launch_bound_step(pytorch: Measured) -> None:
    assert busy_share(pytorch.trace, "launch-bound") < 0.7, "the step is not launch-bound here"
    rounds = pytorch.times["launch-bound"]
    target = added(rounds, "torch").scaled(0.5)
    hold_to_target("A launch-bound training step", rounds, target, "half of torch.profiler's")


@needs.package("torch")
def test_a_gpu_bound_step(pytorch: Measured) -> None:
    assert busy_share(pytorch.trace, "gpu-bound") > 0.85, "the step is not GPU-bound here"
    rounds = pytorch.times["gpu-bound"]
    target = Estimate.of(rounds["none"]).scaled(0.01)
    hold_to_target("A GPU-bound training step", rounds, target, "under 1%")
