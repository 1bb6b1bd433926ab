"""What -t osrt adds to a call."""

from measure import BUILD, Command, run, show

from capture import OURS, nsys_profile

CALLS = ["a `read` below the threshold", "a `read` that is recorded", "a free lock and its unlock"]


def costs(profiler: Command) -> list[float]:
    runs = [run([*profiler, BUILD / "bench/os_call_flood"]).result() for _ in range(5)]
    return [min(times) for times in zip(*runs, strict=True)]


def os_calls(nsys: str | None) -> None:
    alone = costs([])
    ours = costs([*OURS, "-t", "osrt"])
    theirs = costs(nsys_profile(nsys, "osrt")) if nsys else alone
    for name, base, mine, peer in zip(CALLS, alone, ours, theirs, strict=True):
        added, their_added = max(mine - base, 0.1), peer - base
        show(
            f"Added to {name}",
            f"{added:.0f} ns",
            f"{their_added:.0f} ns" if nsys else "",
            their_added / added,
        )
