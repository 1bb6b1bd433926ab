"""What a trace of tens of millions of events costs, in time and in memory."""

import csv
import subprocess
import sys
from pathlib import Path

from measure import GPUPROF, ROOT, Command, duration, in_turns, run, show
from reading import event_count, stats

DUCKDB: Command = [sys.executable, ROOT / "bench/duckdb_summaries.py"]
THREE = "cuda_gpu_kern_sum,cuda_api_sum,nvtx_sum"


def summaries(trace: Path) -> None:
    run([*DUCKDB, "convert", GPUPROF, trace])
    turns = [(run(stats(GPUPROF, THREE, trace)), run(DUCKDB)) for _ in range(7)]
    ours = sorted((done for done, _ in turns), key=lambda done: done.cpu_seconds)[3]
    theirs = sorted((done for _, done in turns), key=lambda done: done.result()[0])[3]
    seconds, total = theirs.result()
    printed = subprocess.check_output(
        [str(word) for word in stats(GPUPROF, THREE, trace)], text=True
    )
    rows = csv.reader(printed.splitlines())
    if total != sum(int(row[1]) for row in rows if row and row[1].isdigit()):
        raise SystemExit("gpuprof and DuckDB did not sum the same times")
    name = f"Three summaries of {event_count(trace) / 1e6:.1f}M events, beside DuckDB"
    show(
        f"{name}: CPU time",
        duration(ours.cpu_seconds),
        duration(seconds),
        ours.cpu_seconds / seconds,
    )
    show("... memory", f"{ours.peak_mb:.0f} MB", f"{theirs.peak_mb:.0f} MB")


def parts(trace: Path) -> None:
    middle = "SELECT start FROM kernels LIMIT 1 OFFSET (SELECT count(*) / 2 FROM kernels)"
    start = int(run([GPUPROF, "query", "-f", "csv", trace, middle]).output.split()[-1])
    window = [f"--from={start}ns", f"--to={start + 1_000_000}ns"]
    commands: dict[str, Command] = {
        "`stats` of a 1 ms window": ["stats", *window, trace],
        "`analyze` of that window": ["analyze", *window, trace],
        "JSON export of that window": ["export", "-o", "-", *window, trace],
        "`query` printing every kernel": ["query", "-f", "csv", trace, "SELECT * FROM kernels"],
        "JSON export of it all": ["export", "-f", "-o", "/dev/null", trace],
    }
    for name, command in commands.items():
        (done,) = in_turns(3, [GPUPROF, *command])
        show(name, f"{duration(done.seconds)}, {done.peak_mb:.0f} MB")


def analysis(traces: list[Path]) -> None:
    commands: list[Command] = [[GPUPROF, "analyze", trace] for trace in traces]
    runs = in_turns(3, *commands)
    for trace, done in zip(traces, runs, strict=True):
        growth = "" if done is runs[0] else f", {done.seconds / runs[0].seconds:.1f} times as long"
        show(
            f"`analyze` on {event_count(trace) / 1e6:.1f}M events",
            f"{duration(done.seconds)}, {done.peak_mb:.0f} MB{growth}",
        )
