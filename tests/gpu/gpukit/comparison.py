"""Holds a trace's kernels against torch.profiler's and against CUDA events."""

import ctypes
import json
import statistics
from collections.abc import Sequence
from pathlib import Path

from gpukit.trace import Kernel

# torch.cuda._sleep's kernel. workloads/frameworks.py puts one on each side of what it measures.
MARKER = "spin_kernel"
# The profilers see separate runs, whose clocks and caches differ.
RUN_TOLERANCE = 0.15
RUN_SLACK_NS_PER_KERNEL = 1_000
EVENT_TOLERANCE = 0.01
EVENT_SLACK_NS = 200_000

Durations = dict[str, list[float]]


def as_torch_spells(symbol: str) -> str:
    """It uses the C++ runtime's demangler, which differs from gpuprof's and refuses long names."""
    demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    demangle.restype = ctypes.c_char_p
    return str((demangle(symbol.encode(), None, None, None) or symbol.encode()).decode())


def torch_durations(path: Path, ours: Sequence[Kernel]) -> Durations:
    """Nanoseconds by kernel, under gpuprof's names."""
    names = {kernel.mangled_name: kernel.name for kernel in ours if kernel.mangled_name}
    names |= {as_torch_spells(symbol): name for symbol, name in names.items()}
    durations: Durations = {}
    for event in json.loads(path.read_text())["traceEvents"]:
        if event.get("cat") == "kernel":
            name = names.get(event["name"], event["name"])
            durations.setdefault(name, []).append(1000 * event["dur"])
    return durations


def durations_of(kernels: Sequence[Kernel]) -> Durations:
    durations: Durations = {}
    for kernel in kernels:
        durations.setdefault(kernel.name, []).append(kernel.duration)
    return durations


def count_differences(ours: Durations, theirs: Durations) -> list[str]:
    counts = {name: (len(ours.get(name, [])), len(theirs.get(name, []))) for name in ours | theirs}
    return [f"{a} against {b} of {name[:200]}" for name, (a, b) in counts.items() if a != b]


def typical_total(durations: Durations) -> float:
    """Each launch counts as its kernel's median, so that one stall does not decide."""
    return sum(len(d) * statistics.median(d) for name, d in durations.items() if MARKER not in name)


def times_agree(ours: Durations, theirs: Durations) -> bool:
    launches = sum(map(len, theirs.values()))
    allowed = RUN_TOLERANCE * typical_total(theirs) + RUN_SLACK_NS_PER_KERNEL * launches
    return abs(typical_total(ours) - typical_total(theirs)) <= allowed


def between_markers(kernels: Sequence[Kernel]) -> int:
    """From the end of one marker to the end of the other. A CUDA event is queued behind each."""
    first, *work, last = kernels
    assert MARKER in first.name and MARKER in last.name, "work ran outside the markers"
    assert all(first.end <= k.start and k.end <= last.end for k in work), "work overlaps a marker"
    return last.end - first.end


def busy_time(kernels: Sequence[Kernel]) -> int:
    """Of kernels in the order that they started. Time in which several ran counts once."""
    total, counted_to = 0, kernels[0].start
    for kernel in kernels:
        total += max(0, kernel.end - max(kernel.start, counted_to))
        counted_to = max(counted_to, kernel.end)
    return total


def events_agree(traced_ns: float, events_ns: float) -> bool:
    return abs(traced_ns - events_ns) <= EVENT_TOLERANCE * events_ns + EVENT_SLACK_NS
