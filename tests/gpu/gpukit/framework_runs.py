"""Runs workloads/frameworks.py under each profiler, and checks one against the other."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from gpukit import WORKLOADS, comparison, needs
from gpukit.commands import FRAMEWORK_SECONDS, profile, run
from gpukit.plugin import note
from gpukit.trace import Kernel, Trace

SCRIPT = WORKLOADS / "frameworks.py"


@dataclass
class Runs:
    trace: Trace
    ours: Path
    theirs: Path

    @staticmethod
    def make(scratch: Path, *workloads: str) -> "Runs":
        # Shared caches make the second run pick the same kernels, and spare it the compiling.
        env = {
            "TRITON_CACHE_DIR": str(scratch / "triton"),
            "TORCHINDUCTOR_CACHE_DIR": str(scratch / "inductor"),
        }
        ours, theirs = Path("gpuprof"), Path("torch-profiler")
        command = [sys.executable, SCRIPT, *workloads, "--output"]
        trace, _ = profile("gpuprof", "--", *command, ours, env=env, seconds=FRAMEWORK_SECONDS)
        run(*command, theirs, "--torch-profiler", env=env, seconds=FRAMEWORK_SECONDS)
        return Runs(trace, ours, theirs)

    def result(self, workload: str, folder: Path | None = None) -> dict[str, float]:
        result = json.loads(((folder or self.ours) / f"{workload}.json").read_text())
        if "error" in result:
            pytest.fail(f"the workload failed in {folder or self.ours}:\n{result['error']}", False)
        return dict(result)

    def kernels(self, workload: str) -> list[Kernel]:
        self.result(workload)
        kernels = self.trace.kernels_launched_in(*self.trace.ranges(f"measured {workload}"))
        assert len(kernels) > 2, self.trace.diagnostics("loss", "warning")
        return kernels


class FrameworkChecks:
    """The checks that every workload gets. A subclass names workloads that share two runs."""

    workloads: tuple[str, ...]
    # Those whose kernels leave the GPU no time to idle, so that events bound their sum from below.
    gpu_bound: tuple[str, ...] = ()

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "workload" in metafunc.fixturenames:
            metafunc.parametrize("workload", self.workloads)

    @pytest.fixture(scope="class")
    @classmethod
    def runs(cls, tmp_path_factory: pytest.TempPathFactory) -> Runs:
        return Runs.make(tmp_path_factory.mktemp("caches"), *cls.workloads)

    def test_the_result_is_unchanged(self, runs: Runs, workload: str) -> None:
        ours, theirs = (runs.result(workload, by)["value"] for by in (runs.ours, runs.theirs))
        note(f"{ours:.6g} under gpuprof, and {theirs:.6g} under torch.profiler")
        assert ours == pytest.approx(theirs, rel=1e-3)

    @needs.gpu()
    def test_nothing_is_lost(self, runs: Runs) -> None:
        note(f"The trace takes {runs.trace.path.stat().st_size / 1e6:.1f} MB")
        assert runs.trace.kernels(), runs.trace.diagnostics("warning")
        assert not runs.trace.losses(), runs.trace.losses()

    @needs.gpu()
    def test_against_torch_profiler(self, runs: Runs, workload: str) -> None:
        kernels = runs.kernels(workload)
        runs.result(workload, runs.theirs)
        ours = comparison.durations_of(kernels)
        theirs = comparison.torch_durations(runs.theirs / f"{workload}.trace.json", kernels)
        for who, durations in (("gpuprof", ours), ("torch.profiler", theirs)):
            total = comparison.typical_total(durations) / 1e6
            note(f"{who}: {sum(map(len, durations.values()))} kernels, {total:.3f} ms")
        differences = comparison.count_differences(ours, theirs)
        assert not differences, "\n".join(differences)
        assert comparison.times_agree(ours, theirs), "the kernels' times differ"

    @needs.gpu()
    def test_against_cuda_events(self, runs: Runs, workload: str) -> None:
        kernels = runs.kernels(workload)
        traced, events = comparison.between_markers(kernels), runs.result(workload)["events_ns"]
        busy = comparison.busy_time(kernels[1:-1]) / (events - kernels[-1].duration)
        note(f"{traced / 1e6:.3f} ms traced, {events / 1e6:.3f} ms by events; {busy:.0%} busy")
        assert comparison.events_agree(traced, events), "the trace and the events differ"
        assert workload not in self.gpu_bound or busy > 0.7, "the kernels are too short"
