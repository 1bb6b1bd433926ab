"""What -t osrt adds to a call."""

import statistics

from capture import OURS, nsys_profile
from measure import BUILD, Command, run, show


def medians(profiler: Command) -> list[float]:
    runs = [run([*profiler, BUILD / "bench/os_call_flood"]).result() for _ in range(3)]
    return [statistics.median(times) for times in zip(*runs, strict=True)]


def costs(profiler: Command) -> list[float]:
    plain_read, plain_lock = medians([])
    quick, lock = medians(profiler)
    recorded, _ = medians([*profiler, "--osrt-threshold", 1])
    return [quick - plain_read, recorded - plain_read, lock - plain_lock]


def os_calls(nsys: str | None) -> None:
    names = ["a `read` below the threshold", "a `read` that is recorded", "a free lock and unlock"]
    ours = costs([*OURS, "-t", "osrt"])
    theirs = costs(nsys_profile(nsys, "osrt")) if nsys else [0.0] * len(names)
    for name, mine, peer in zip(names, ours, theirs, strict=True):
        ratio = peer / mine if mine > 0 else None
        show(f"Added to {name}", f"{mine:.0f} ns", f"{peer:.0f} ns" if nsys else "", ratio)
