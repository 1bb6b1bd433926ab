"""What a profiler adds, with the noise of that figure, and whether it meets a target."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

# For normal noise: a median's standard error over a mean's, and a deviation over the median one.
MEDIAN_EFFICIENCY = 1.2533
DEVIATION_PER_MAD = 1.4826


@dataclass(frozen=True)
class Estimate:
    value: float
    noise: float

    @staticmethod
    def of(samples: Sequence[float]) -> "Estimate":
        """The median, and two standard errors of it."""
        median = statistics.median(samples)
        deviation = DEVIATION_PER_MAD * statistics.median(abs(s - median) for s in samples)
        return Estimate(median, 2 * MEDIAN_EFFICIENCY * deviation / math.sqrt(len(samples)))

    def scaled(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.noise * factor)


def added(rounds: Sequence[float], baseline: Sequence[float]) -> Estimate:
    """Each round is set against its own baseline, so that drift cancels."""
    return Estimate.of([a - b for a, b in zip(rounds, baseline, strict=True)])


def is_within(cost: Estimate, target: Estimate, control: Estimate) -> bool | None:
    """None if noise decides. `control` is what a second process with no profiler seems to add."""
    noise = max(math.hypot(cost.noise, target.noise), abs(control.value))
    return None if abs(cost.value - target.value) <= noise else cost.value < target.value


def show_time(time_ns: Estimate, sign: str = "") -> str:
    unit, size = ("ms", 1e6) if abs(time_ns.value) >= 1e6 else ("us", 1e3)
    return f"{time_ns.value / size:{sign}.2f} ± {time_ns.noise / size:.2f} {unit}"


def show_added(cost: Estimate, baseline: Estimate) -> str:
    return f"{show_time(cost, '+')} ({cost.value / baseline.value:+.2%})"
