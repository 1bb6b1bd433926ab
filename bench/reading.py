"""What reports, exports and imports cost."""

import gzip
import os
import statistics
from pathlib import Path

from measure import GPUPROF, Command, compare, duration, median, run, show

from capture import FLOOD, MILLION, OURS, nsys_profile

SIX = "cuda_gpu_kern_sum,cuda_api_sum,nvtx_sum,cuda_kern_exec_sum,nvtx_kern_sum,nvtx_gpu_proj_sum"


def stats(program: str | Path, names: str, trace: Path) -> Command:
    return [program, "stats", "-q", "-r", names, "-f", "csv", trace]


def event_count(trace: Path) -> int:
    views = " + ".join(
        f"(SELECT count(*) FROM {view})"
        for view in ("kernels", "memcpys", "memsets", "calls", "ranges")
    )
    return int(run([GPUPROF, "query", "-f", "csv", trace, f"SELECT {views} n"]).output.split()[-1])


def reports(trace: Path, nsys: str | None) -> None:
    for names in [SIX, *SIX.split(",")]:
        compare(
            "Six reports" if names == SIX else f"`{names}`",
            stats(GPUPROF, names, trace),
            stats(nsys, names, trace) if nsys else None,
            their_repeats=1,
        )
    seconds = median(
        lambda: run([GPUPROF, "export", "--type=perfetto", "-f", "-o", "out", trace]).seconds, 5
    )
    show("Perfetto export", f"{event_count(trace) / seconds / 1e6:.1f}M events/s")


def analysis(trace: Path) -> None:
    """In turns, so that both see the same machine."""
    turns = [
        (run([GPUPROF, "analyze", trace]).seconds, run(stats(GPUPROF, SIX, trace)).seconds)
        for _ in range(9)
    ]
    ours, six = (statistics.median(times) for times in zip(*turns, strict=True))
    show("`analyze`", f"{duration(ours)}, {ours / six:.2f} of the six reports' time")


def scaling(traces: list[Path]) -> None:
    for trace in traces:
        runs = sorted(
            (run(stats(GPUPROF, SIX, trace)) for _ in range(3)), key=lambda done: done.seconds
        )
        show(
            f"Six reports on {event_count(trace) / 1e6:.1f}M events",
            f"{duration(runs[1].seconds)}, {runs[1].peak_mb:.0f} MB",
        )


def json_export(nsys: str | None) -> None:
    run([*OURS, FLOOD, MILLION])
    if nsys:
        run([*nsys_profile(nsys), FLOOD, MILLION])
    theirs: Command | None = (
        [nsys, "export", "--type", "json", "-f", "true", "-o", "out", "theirs.nsys-rep"]
        if nsys
        else None
    )
    compare(
        "JSON export of 1M ranges",
        [GPUPROF, "export", "--json", "-f", "ours.sqlite"],
        theirs,
        their_repeats=1,
    )


def pytorch_import(packed: Path) -> None:
    size = Path("plain.json").write_bytes(gzip.decompress(packed.read_bytes()))

    def rate(path: Path) -> float:
        return size / 1e6 / median(lambda: run(stats(GPUPROF, "summary", path)).seconds, 7)

    show(
        "PyTorch JSON import",
        f"{rate(Path('plain.json')):.0f} MB/s, gzipped {rate(packed):.0f} MB/s",
    )
    os.remove("plain.json")
