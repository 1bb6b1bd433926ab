"""Jobs of many ranks, and tables in Python."""

import os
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
