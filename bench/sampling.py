"""How much a CPU-bound program is slowed, by default and with CPU sampling."""

import statistics

from measure import BUILD, GPUPROF, Command, run, show

PROGRAM: Command = [BUILD / "bench/cpu_bound", 100]
REPEATS = 15


def slowdown(profiler: Command) -> tuple[float, float]:
    """The median, and half the range of the middle half, in percent.

    A machine's speed drifts by more than this, so each run is set between two without a profiler.
    """
    before = run(PROGRAM).result()[0]
    percents = []
    for _ in range(REPEATS):
        profiled = run([*profiler, *PROGRAM]).result()[0]
        after = run(PROGRAM).result()[0]
        percents.append(100 * (2 * profiled / (before + after) - 1))
        before = after
    low, middle, high = statistics.quantiles(percents)
    return middle, (high - low) / 2


def sampling(nsys: str | None) -> None:
    """Each samples at its default rate. With DWARF, both take 500 samples a second."""
    common = ["profile", "-f", "true", "-o", "sampled"]
    sampled = ["-s", "process-tree", "-b"]
    for name, flags in (
        ("default options", []),
        ("sampled, DWARF stacks", [*sampled, "dwarf"]),
        ("sampled, frame pointers", [*sampled, "fp"]),
    ):
        ours, theirs = (
            "{:+.1f}% ± {:.1f}".format(*slowdown([tool, *common, *flags])) if tool else ""
            for tool in (GPUPROF, nsys)
        )
        show(f"Slowdown of a CPU-bound program: {name}", ours, theirs)
