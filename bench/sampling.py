"""How much a CPU-bound program is slowed, by default and with CPU sampling."""

import statistics

from measure import BUILD, GPUPROF, Command, run, show

PROGRAM: Command = [BUILD / "bench/cpu_bound", 12]
REPEATS = 100


def slowdown(profiler: Command, repeats: int) -> tuple[float, float]:
    """The median and its standard error, in percent.

    A machine's speed drifts by more than this, so runs are short, and each is set between two
    without a profiler.
    """
    before = run(PROGRAM).result()[0]
    percents = []
    for _ in range(repeats):
        profiled = run([*profiler, *PROGRAM]).result()[0]
        after = run(PROGRAM).result()[0]
        percents.append(100 * (2 * profiled / (before + after) - 1))
        before = after
    low, middle, high = statistics.quantiles(percents)
    # For a normal distribution, from its quartiles.
    return middle, 0.93 * (high - low) / repeats**0.5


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
            "{:+.1f}% ± {:.1f}".format(*slowdown([tool, *common, *flags], repeats)) if tool else ""
            for tool, repeats in ((GPUPROF, REPEATS), (nsys, REPEATS // 10))
        )
        show(f"Slowdown of a CPU-bound program: {name}", ours, theirs)
