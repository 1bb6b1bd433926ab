"""What each CUDA example launches, the findings that it was written to get, and how it is judged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gpukit.commands import finding_costs
from gpukit.trace import Kernel, Trace

# It runs before the steps. See examples/checked.cuh.
INPUT_KERNEL = "make_input"
# Of the slow form's time. Each form is timed once, and two runs of one form differ too.
RUN_TO_RUN_NOISE = 0.02
# The share of its time that a slow kernel may still take after the fix.
MOST_KERNEL_TIME_LEFT = 0.8


@dataclass(frozen=True)
class Example:
    kernels: int
    findings: tuple[str, ...]
    # Where the fix changes their number.
    fixed_kernels: int | None = None
    # cuBLAS may launch several kernels for a call, so the counts are then minimums.
    uses_cublas: bool = False

    def expect_kernels(self, trace: Trace, is_fixed: bool = False) -> list[Kernel]:
        """The kernels of its steps. Checks that they are all there, and that nothing is lost."""
        kernels = [kernel for kernel in trace.kernels() if INPUT_KERNEL not in kernel.name]
        count = self.fixed_kernels if is_fixed and self.fixed_kernels else self.kernels
        is_whole = len(kernels) >= count if self.uses_cublas else len(kernels) == count
        notes = trace.diagnostics("loss", "warning")
        assert is_whole, f"{len(kernels)} kernels of {count}; {notes}"
        assert not trace.losses(), trace.losses()
        return kernels


EXAMPLES = {
    "launch_bound": Example(10_000, ("launch-bound",)),
    "serialized_copies": Example(16, ("copy-serialized", "pageable-copy")),
    "starved_input": Example(60, ("cpu-bound",)),
    "needless_sync": Example(2_000, ("sync-stall",)),
    "precision": Example(100, ("precision",), uses_cublas=True),
    "unfused_kernels": Example(1_200, ("unfused-kernels",), fixed_kernels=300),
    "small_grid": Example(100, ("small-grid",)),
    "low_occupancy": Example(300, ("low-occupancy",)),
    "serial_kernels": Example(3_200, ("serial-kernels",)),
    "default_stream": Example(3_200, ("default-stream",)),
    "slow_kernel": Example(150, ("slow-kernel",)),
}


@dataclass(frozen=True)
class Run:
    """One form of an example: its steps' kernels as they started, and `analyze`'s JSON."""

    kernels: Sequence[Kernel]
    analysis: Mapping[str, Any]

    def elapsed(self, skipped_share: float = 0) -> int:
        """From the kernels, which leaves out start-up. `skipped_share` of them are passed over."""
        kernels = self.kernels[round(skipped_share * len(self.kernels)) :]
        return max(kernel.end for kernel in kernels) - kernels[0].start

    def kernel_time(self) -> int:
        return sum(kernel.duration for kernel in self.kernels)


def faults(example: Example, slow: Run, fixed: Run) -> list[str]:
    """What is wrong with the findings or with the fix."""
    before, after = finding_costs(slow.analysis), finding_costs(fixed.analysis)
    found = []
    if before and (first := next(iter(before))) not in example.findings:
        found.append(f"{first} is ranked first")
    for finding in example.findings:
        if finding not in before:
            found.append(f"{finding} was not found")
        elif finding == "slow-kernel":
            # A faster kernel is still most of the time, so the finding stays.
            if fixed.kernel_time() > MOST_KERNEL_TIME_LEFT * slow.kernel_time():
                found.append("the fixed kernel is hardly faster")
        # A fix need not remove it: the kernels of a graph still have gaps.
        elif after.get(finding, 0) > before[finding] / 2:
            found.append(f"the fix did not halve {finding}")
    if fixed.elapsed() >= slow.elapsed():
        found.append("the fixed form is no faster")
    return found


@dataclass(frozen=True)
class Saving:
    """In nanoseconds, over the slow form's steady state."""

    slow: int
    measured: int
    predicted: int
    low: int
    high: int

    @property
    def is_in_range(self) -> bool:
        noise = RUN_TO_RUN_NOISE * self.slow
        return self.predicted > 0 and self.low - noise <= self.measured <= self.high + noise

    def cells(self) -> list[str]:
        """For report.SAVING_COLUMNS, after the example's name."""
        return [
            f"{self.slow / 1e6:.1f} ms",
            f"{self.predicted / 1e6:.1f} ms",
            f"{self.low / 1e6:.1f} to {self.high / 1e6:.1f} ms",
            f"{self.measured / 1e6:.1f} ms",
            f"{self.measured / self.predicted:.2f}" if self.predicted else "none predicted",
            "yes" if self.is_in_range else "NO",
        ]


def saving_of(example: Example, slow: Run, fixed: Run) -> Saving:
    """What the example's findings predict, and what the fix saved."""

    def totals(key: str) -> list[int]:
        # A finding may come once for each region.
        findings = slow.analysis["findings"]
        return [sum(f[key] for f in findings if f["id"] == name) for name in example.findings]

    # The prediction leaves out the warm-up steps, so both forms are timed without as many.
    steps = slow.analysis["steps"]
    warm_up = steps["warm_up"] / steps["count"] if steps else 0
    return Saving(
        slow=slow.elapsed(warm_up),
        measured=slow.elapsed(warm_up) - fixed.elapsed(warm_up),
        # Findings that one fix removes overlap: it saves from the larger up to their sum.
        predicted=max(totals("saving_ns")),
        low=max(totals("saving_low_ns")),
        high=sum(totals("saving_high_ns")),
    )
