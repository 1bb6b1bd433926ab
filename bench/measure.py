"""Timing, shared by the benchmarks."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("GPUPROF_BUILD", ROOT / "build"))
GPUPROF = BUILD / "bin/gpuprof"

Command = Sequence[str | Path | int]


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    output: str

    def result(self) -> list[float]:
        """The numbers that a benchmark program printed."""
        return [float(word) for word in self.output.split("result ")[1].splitlines()[0].split()]


def run(
    command: Command, env: dict[str, str] | None = None, watch: Callable[[int], None] | None = None
) -> Run:
    """`watch` gets the pid while the command runs."""
    # A child's peak memory starts from its parent's, so that is reset.
    Path("/proc/self/clear_refs").write_text("5")
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            [str(word) for word in command],
            stdout=log,
            stderr=log,
            env={**os.environ, **(env or {})},
        )
        if watch:
            watch(process.pid)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = status
        log.seek(max(0, log.seek(0, os.SEEK_END) - 100_000))
        output = log.read().decode(errors="replace")
    if status:
        raise SystemExit(f"{command} failed:\n{output[-2000:]}")
    return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, output)


def median(measure: Callable[[], float], repeats: int) -> float:
    return statistics.median(measure() for _ in range(repeats))


def in_turns(repeats: int, *commands: Command) -> list[Run]:
    """Each command's medians. They run in turns, so that all see the same machine."""
    rounds = [[run(command) for command in commands] for _ in range(repeats)]
    return [
        Run(
            statistics.median(done.seconds for done in runs),
            statistics.median(done.cpu_seconds for done in runs),
            statistics.median(done.peak_mb for done in runs),
            runs[-1].output,
        )
        for runs in zip(*rounds, strict=True)
    ]


def show(name: str, ours: str, theirs: str = "", ratio: float | None = None) -> None:
    print(
        f"| {name} | {ours} | {theirs} | {f'{ratio:.{1 if ratio >= 2 else 2}f}x' if ratio else ''} |",
        flush=True,
    )


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


def compare(name: str, ours: Command, theirs: Command | None, their_repeats: int = 3) -> None:
    mine = median(lambda: run(ours).seconds, 7)
    if theirs is None:
        return show(name, duration(mine))
    peer = median(lambda: run(theirs).seconds, their_repeats)
    show(name, duration(mine), duration(peer), peer / mine)
