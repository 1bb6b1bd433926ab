"""What reports, exports and imports cost."""

import gzip
import os
from pathlib import Path

from capture import FLOOD, MILLION, OURS, nsys_profile
from measure import BUILD, GPUPROF, Command, compare, duration, in_turns, median, run, show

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


def exports(trace: Path) -> None:
    export: Command = [GPUPROF, "export", "-f", "-o", "out", trace]
    perfetto, json = in_turns(7, [*export, "--type=perfetto"], [*export, "--type=json"])
    millions = event_count(trace) / 1e6
    show(
        "Perfetto export, beside JSON",
        f"{millions / perfetto.seconds:.1f}M events/s",
        f"{millions / json.seconds:.1f}M events/s",
        json.seconds / perfetto.seconds,
    )


def analysis(trace: Path) -> None:
    ours, six = (
        done.seconds
        for done in in_turns(9, [GPUPROF, "analyze", trace], stats(GPUPROF, SIX, trace))
    )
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

    # A new file each time, as the peer writes: replacing one makes the file system flush it.
    def export() -> float:
        Path("ours.json").unlink(missing_ok=True)
        return run([GPUPROF, "export", "--json", "ours.sqlite"]).seconds

    ours, peer = median(export, 7), run(theirs).seconds if theirs else 0
    show("JSON export of 1M ranges", duration(ours), duration(peer) if peer else "", peer / ours)


def sqlite_pages() -> None:
    times = run([BUILD / "bench/sqlite_pages", MILLION]).result()
    for verb, (ours, plain) in (("Writing", times[:2]), ("Reading", times[2:])):
        show(
            f"{verb} a kernel's row: pages, beside SQL",
            f"{ours:.0f} ns",
            f"{plain:.0f} ns",
            plain / ours,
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
