"""Jobs of many ranks, and tables in Python."""

import itertools
import json
import os
import random
import sys
from pathlib import Path

from measure import BUILD, GPUPROF, Command, duration, in_turns, run, show

PEER = """
import sys
from hta.trace_analysis import TraceAnalysis
TraceAnalysis(trace_dir=sys.argv[1]).get_potential_stragglers()
"""
TO_POLARS = """
import sys, time, gpuprof, polars
start = time.perf_counter()
rows = len(polars.DataFrame(gpuprof.open(sys.argv[1]).table("gpu_work")))
print("result", time.perf_counter() - start, rows)
"""
SUMMARIES = """
import sys, time, pathlib
from gpuprof import _job
files = [str(path) for path in pathlib.Path(sys.argv[1]).iterdir()]
start = time.process_time()
size = len(_job.summarize(files, 0, []))
print("result", (time.process_time() - start) / len(files), size / len(files))
"""
PACKAGE = {"PYTHONPATH": str(BUILD / "python")}


def jobs(folders: list[Path], peer: Path | None) -> None:
    """`peer` is a Python that has HolisticTraceAnalysis. It reads the first job."""
    for folder in folders:
        ranks = len(os.listdir(folder))
        ours: Command = [GPUPROF, "analyze", folder]
        if peer and folder == folders[0]:
            done, theirs = in_turns(3, ours, [peer, "-c", PEER, folder])
            times = duration(done.cpu_seconds), duration(theirs.cpu_seconds)
            show(
                f"CPU time for stragglers among {ranks} ranks",
                *times,
                theirs.cpu_seconds / done.cpu_seconds,
            )
        else:
            (done,) = in_turns(3, ours)
        run([GPUPROF, "view", "--no-browser", "-f", "-o", "job.html", folder])
        show(
            f"`analyze` on {ranks:,} ranks",
            f"{1000 * done.cpu_seconds / ranks:.1f} ms of CPU a rank, {done.peak_mb:.0f} MB, "
            f"{len(done.output.splitlines())} lines; a page of {os.path.getsize('job.html') / 1e6:.1f} MB",
        )
    seconds, size = run([sys.executable, "-c", SUMMARIES, folders[0]], PACKAGE).result()
    show("A rank's summary for Dask", f"{1000 * seconds:.1f} ms of CPU, {size / 1000:.1f} kB")


def event(category: str, name: str, start: int, end: int) -> dict[str, object]:
    place = {"pid": 0, "tid": 7, "args": {"device": 0, "stream": 7}}
    return {"ph": "X", "cat": category, "name": name, "ts": start, "dur": end - start, **place}


def write_bare_job(folder: Path, ranks: int) -> None:
    """Three steps of seven collectives, with one kernel before each. The last rank is slow."""
    folder.mkdir()
    noise = random.Random(1)
    ends = [round(10_000 * number + noise.uniform(0, 500)) for number in range(22)]
    for rank in range(ranks):
        events = [
            event("user_annotation", f"ProfilerStep#{step}", ends[7 * step], ends[7 * step + 7])
            for step in range(3)
        ]
        for start, end in itertools.pairwise(ends):
            arrival = end - (1000 if rank == ranks - 1 else noise.randint(2000, 2050))
            events.append(event("kernel", "gemm", start + 10, arrival))
            events.append(
                event("kernel", "ncclDevKernel_AllReduce", arrival, end + noise.randint(0, 9))
            )
        header = {
            "schemaVersion": 1,
            "distributedInfo": {"rank": rank, "world_size": ranks},
            "host_name": f"node{rank // 8}",
        }
        (folder / f"{rank}.json").write_text(json.dumps(header | {"traceEvents": events}))


def merge_of_many() -> None:
    """The files hold next to nothing, so this is the cost that does not spread over machines."""
    for ranks in (10_000, 100_000):
        folder = Path(f"bare{ranks}")
        write_bare_job(folder, ranks)
        done = run([GPUPROF, "analyze", folder])
        assert f"longer rank {ranks - 1}:" in done.output, done.output
        show(
            f"`analyze` on {ranks:,} bare ranks",
            f"{duration(done.cpu_seconds)} of CPU, {done.peak_mb:.0f} MB",
        )


def polars(trace: Path) -> None:
    ours, reports = [], []
    for _ in range(5):
        ours.append(run([sys.executable, "-c", TO_POLARS, trace], PACKAGE).result())
        reports.append(run([GPUPROF, "stats", "-r", "regions", trace]).seconds)
    (seconds, rows), report = sorted(ours)[2], sorted(reports)[2]
    show(
        f"{rows / 1e6:.1f}M rows of `gpu_work` into Polars",
        f"{duration(seconds)}, {seconds / report:.2f} times `stats -r regions`",
    )
