"""What recording costs."""

import contextlib
import os
import sqlite3
import time
from pathlib import Path

from measure import BUILD, GPUPROF, ROOT, Command, compare, duration, median, run, show

FLOOD = BUILD / "bench/nvtx_flood"
OURS: Command = [GPUPROF, "profile", "-t", "nvtx", "-f", "-o", "ours"]
MILLION = 1_000_000


def nsys_profile(nsys: str, traces: str = "nvtx") -> Command:
    return [
        nsys,
        "profile",
        "-t",
        traces,
        "-s",
        "none",
        "--cpuctxsw",
        "none",
        "-f",
        "true",
        "-o",
        "theirs",
    ]


def pair_cost(profiler: Command, repeats: int) -> float:
    return median(lambda: run([*profiler, FLOOD, MILLION]).result()[0], repeats)


def capture(nsys: str | None) -> None:
    ours = pair_cost(OURS, 7)
    theirs = pair_cost(nsys_profile(nsys), 3) if nsys else 0
    show("Push/pop pair", f"{ours:.0f} ns", f"{theirs:.0f} ns" if nsys else "", theirs / ours)
    paused = pair_cost([*OURS, "--start-later"], 7)
    show("Push/pop pair while not recording", f"{paused:.0f} ns ({paused / ours:.0%} of recording)")

    peer: Command | None = [*nsys_profile(nsys), "--export", "sqlite"] if nsys else None
    compare(
        "1M ranges, launch to SQLite", [*OURS, FLOOD, MILLION], peer and [*peer, FLOOD, MILLION]
    )
    compare("Empty program", [*OURS, "true"], [*nsys_profile(nsys), "true"] if nsys else None)

    double = {
        "GPUPROF_CUPTI": str(BUILD / "tests/libcupti-double13.so"),
        "REAL_CUPTI": str(ROOT / ".cache/nvidia/13/lib/libcupti.so.13"),
    }
    records: Command = [
        *OURS,
        "-t",
        "cuda",
        "--cuda-flush-interval=0",
        BUILD / "bench/cupti_records",
    ]
    show(
        "Collector's cost per CUPTI record",
        f"{median(lambda: run(records, double).result()[0], 5):.0f} ns",
    )


def endurance() -> None:
    count = 50 * MILLION
    private: list[float] = []
    shared: list[float] = []

    def watch(pid: int) -> None:
        with contextlib.suppress(IndexError):
            while True:
                status = Path(f"/proc/{pid}/status").read_text()
                for field, sizes in (("RssAnon:", private), ("RssShmem:", shared)):
                    sizes.append(int(status.split(field)[1].split()[0]) * 1024 / 1e6)
                time.sleep(0.02)

    burst = pair_cost(OURS, 7)
    done = run([*OURS, FLOOD, count], watch=watch)
    with contextlib.closing(sqlite3.connect("ours.sqlite")) as database:
        (kept,) = database.execute("SELECT count(*) FROM NVTX_EVENTS").fetchone()
    os.remove("ours.sqlite")
    cost, early, late = done.result()
    show("50M ranges", f"{duration(done.seconds)}, {count - kept} lost")
    show("... a pair, beside a pair in a burst", f"{cost:.0f} ns", f"{burst:.0f} ns", cost / burst)
    show(
        "... the target's own memory after 5M, 50M",
        f"{early * 1024 / 1e6:.1f} MB, {late * 1024 / 1e6:.1f} MB",
    )
    show(
        "... gpuprof's own memory after 5M, 50M",
        f"{max(private[: len(private) // 10]):.1f} MB, {max(private):.1f} MB",
    )
    show("... the spool, which they share, at its largest", f"{max(shared):.0f} MB")
