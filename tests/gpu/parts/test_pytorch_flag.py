"""PyTorch without edits: --pytorch."""

import json
import sys

import pytest
from gpukit import WORKLOADS, needs
from gpukit.commands import FRAMEWORK_SECONDS, profile, said
from gpukit.trace import Range, Trace

pytestmark = needs.package("torch")

PROGRAM = [sys.executable, WORKLOADS / "unmarked_training.py"]
Run = tuple[Trace, dict[str, str]]


@pytest.fixture(scope="module")
def training() -> Run:
    trace, done = profile("operators", "--pytorch=operators", *PROGRAM, seconds=FRAMEWORK_SECONDS)
    return trace, said(done)


def ranges_in(trace: Trace, domain: str, name: str) -> list[Range]:
    return [found for found in trace.ranges(name) if found.domain == domain]


def expect_backward_kernels(trace: Trace) -> None:
    for path in ("Sequential.0", "Sequential.1", "Sequential.2"):
        kernels = trace.kernels_launched_in(*ranges_in(trace, "PyTorch backward", path))
        assert len(kernels) >= 3, f"{path} has {len(kernels)} kernels in 3 backward passes"


def test_steps_and_shapes(training: Run) -> None:
    trace, _ = training
    assert not [note for note in trace.diagnostics("warning", "loss") if "pytorch" in note]
    steps = [found.name for found in trace.ranges() if found.name.startswith("step ")]
    assert sorted(steps) == ["step 0", "step 1", "step 2"]
    rows = trace.rows("SELECT payload FROM ranges WHERE name = 'aten::linear' ORDER BY start")
    assert json.loads(rows[0][0])["Input Dims"] == [[32, 64], [128, 64], [128]]


@needs.gpu()
def test_kernels_are_within_their_modules(training: Run) -> None:
    trace, _ = training
    assert len(trace.kernels_launched_in(*ranges_in(trace, "PyTorch", "Sequential.1"))) == 3
    expect_backward_kernels(trace)


@needs.gpu()
def test_memory_is_the_allocators(training: Run) -> None:
    trace, printed = training
    query = "SELECT max(total_allocated), max(total_reserved) FROM tensor_memory WHERE device = 0"
    assert trace.rows(query) == [(int(printed["peak"]), int(printed["reserved"]))]


@needs.gpu()
def test_autograds_thread_is_followed_without_operators() -> None:
    trace, _ = profile("modules", "--pytorch", *PROGRAM, seconds=FRAMEWORK_SECONDS)
    expect_backward_kernels(trace)


@needs.gpu()
def test_cuda_is_not_started_early() -> None:
    trace, _ = profile("fork", "--pytorch=operators", *PROGRAM, "import", seconds=FRAMEWORK_SECONDS)
    assert trace.ranges("aten::ones")
