"""Runs commands under a time limit, and ends all that they started."""

import contextlib
import ctypes
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PR_SET_CHILD_SUBREAPER = 36
# end_descendants() takes no longer than these two together.
GRACE_SECONDS = 1
KILL_SECONDS = 1


@dataclass
class Finished:
    status: int | None  # None if it ran out of time
    out: str
    errors: str


def adopt_orphans() -> None:
    """Keeps daemons among our descendants, where end_descendants() finds them."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def descendants(ancestor: int) -> list[int]:
    children: dict[int, list[int]] = {}
    zombies = set()
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        with contextlib.suppress(OSError, ValueError):
            stat = Path(f"/proc/{pid}/stat").read_bytes()
            state, parent = stat.rpartition(b")")[2].split()[:2]
            children.setdefault(int(parent), []).append(pid)
            if state == b"Z":
                zombies.add(pid)
    found = list(children.get(ancestor, []))
    for pid in found:
        found += children.pop(pid, [])
    return [pid for pid in found if pid not in zombies]


def end_descendants() -> list[int]:
    """Gives the pids that would not die. SIGTERM comes first, so that gpuprof removes its spool."""
    for number, seconds in ((signal.SIGTERM, GRACE_SECONDS), (signal.SIGKILL, KILL_SECONDS)):
        deadline = time.monotonic() + seconds
        signalled: set[int] = set()
        while (alive := set(descendants(os.getpid()))) and time.monotonic() < deadline:
            for pid in alive - signalled:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, number)
            signalled |= alive
            time.sleep(0.02)
    return descendants(os.getpid())


def execute(
    *words: object, seconds: float, env: Mapping[str, str] | None = None, **options: Any
) -> Finished:
    """If time runs out, every descendant of this process is ended."""
    # Not pipes, which a daemon could hold open.
    with (
        tempfile.TemporaryFile("w+", errors="replace") as out,
        tempfile.TemporaryFile("w+", errors="replace") as errors,
    ):
        process = subprocess.Popen(
            [str(word) for word in words],
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=errors,
            env={**os.environ, **(env or {})},
            **options,
        )
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            status = None
            end_descendants()
            process.poll()
        out.seek(0)
        errors.seek(0)
        return Finished(status, out.read(), errors.read())
