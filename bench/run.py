"""Measures gpuprof beside nsys in one run, and prints a Markdown table of medians."""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import capture
import cold_build
import graphics_calls
import hpc_calls
import jobs
import large_traces
import os_calls
import pytorch
import reading
import sampling
import viewer


def main() -> None:
    def existing(text: str) -> Path:
        return Path(text).resolve(strict=True)

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nsys", default="nsys", help="the peer; without it there are no ratios")
    parser.add_argument(
        "--trace",
        type=existing,
        nargs="*",
        default=[],
        help="a trace for the reports, and larger ones for their growth",
    )
    parser.add_argument(
        "--large",
        type=existing,
        nargs="*",
        default=[],
        help="a trace of some 10M events, and larger ones for the growth of analyze",
    )
    parser.add_argument(
        "--jobs", type=existing, nargs="*", default=[], help="folders of ranks, smallest first"
    )
    parser.add_argument(
        "--hta",
        type=lambda text: Path(text).absolute(),
        help="a Python that has HolisticTraceAnalysis",
    )
    parser.add_argument("--table", type=existing, help="a trace of a million GPU operations")
    parser.add_argument("--release", help="a git revision to set the cold build beside")
    parser.add_argument("--pytorch", type=existing, help="a gzipped PyTorch profiler trace")
    parser.add_argument(
        "--perfetto",
        type=existing,
        help="a program that runs Perfetto's engine, as PROGRAM TRACE SQL",
    )
    parser.add_argument(
        "--only",
        choices=[
            "capture",
            "hooks",
            "endurance",
            "reading",
            "large",
            "sampling",
            "pytorch",
            "viewer",
            "jobs",
            "build",
        ],
    )
    options = parser.parse_args()
    found = shutil.which(options.nsys)
    nsys = os.path.abspath(found) if found else None

    print("| Benchmark | gpuprof | Peer | Ratio |\n| --- | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        if options.only in (None, "capture"):
            capture.capture(nsys)
        if options.only in (None, "hooks"):
            os_calls.os_calls(nsys)
            hpc_calls.hpc_calls(nsys)
            graphics_calls.graphics_calls(nsys)
        if options.only in (None, "sampling"):
            sampling.sampling(nsys)
        if options.only in (None, "pytorch"):
            pytorch.pytorch(nsys)
        if options.only in (None, "endurance"):
            capture.endurance()
        if options.only in (None, "reading"):
            reading.json_export(nsys)
            reading.sqlite_pages()
            if options.trace:
                reading.reports(options.trace[0], nsys)
                reading.exports(options.trace[0])
                reading.analysis(options.trace[0])
                reading.scaling(options.trace)
            if options.pytorch:
                reading.pytorch_import(options.pytorch)
        if options.only in (None, "large") and options.large:
            large_traces.summaries(options.large[0])
            large_traces.parts(options.large[0])
            large_traces.analysis(options.large)
        if options.only in (None, "viewer") and options.trace:
            viewer.viewer(options.trace[0], options.perfetto)
        if options.only in (None, "jobs") and options.jobs:
            jobs.jobs(options.jobs, options.hta)
            jobs.merge_of_many()
        if options.only in (None, "jobs") and options.table:
            jobs.polars(options.table)
        if options.only in (None, "build") and options.release:
            cold_build.cold_build(options.release)


if __name__ == "__main__":
    main()
