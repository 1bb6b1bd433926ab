"""The commands that need Python libraries."""

from __future__ import annotations

import argparse
import contextlib
import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from . import _parquet
from ._job import job
from ._library import Error, library, take_text
from ._selection import Selection
from ._trace import open as open_traces

_JOB_SELECTION = "rank region kernel skip_first step communication same_thread fold_numbers".split()
_SWITCHES = {"same_thread", "fold_numbers", "gpu_idle"}
_CONNECT_SECONDS = 30


def say(text: object) -> None:
    """Names from a trace must not drive the terminal."""
    line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))
    print("gpuprof: " + line, file=sys.stderr)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error(f"{message}; see {self.prog} --help")


def add_selection(parser: argparse.ArgumentParser, names: list[str]) -> None:
    group = parser.add_argument_group("selection, as for gpuprof analyze")
    for name in names:
        flag = "--" + name.rstrip("_").replace("_", "-")
        if name in _SWITCHES:
            group.add_argument(flag, dest=name, action="store_true", default=None)
        else:
            group.add_argument(flag, dest=name, action="append", metavar="VALUE")


def selection_in(given: argparse.Namespace) -> Any:
    return {name: value for name, value in vars(given).items() if name in Selection.__annotations__}


def write_parquet(given: argparse.Namespace) -> None:
    _parquet.check_folder(given.output, given.force_overwrite)
    trace = open_traces(given.traces, **selection_in(given))
    written = _parquet.write_tables(trace, given.output)
    for path, rows in written:
        say(f"wrote {path} ({rows:,} row{'' if rows == 1 else 's'})")
    if not written:
        say("the trace has no events, so nothing was written")


@contextlib.contextmanager
def dask_client(scheduler: str | None) -> Iterator[Any]:
    try:
        import distributed
    except ImportError:
        raise Error("this needs Dask; run pip install 'gpuprof[dask]'") from None
    with contextlib.ExitStack() as stack:
        address = scheduler or stack.enter_context(
            distributed.LocalCluster(
                n_workers=len(os.sched_getaffinity(0)),
                threads_per_worker=1,
                host="127.0.0.1",
                # Even with no dashboard there is a web server, which would listen everywhere.
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.ERROR,
            )
        )
        try:
            client = stack.enter_context(distributed.Client(address, timeout=_CONNECT_SECONDS))
        except (OSError, ValueError) as error:
            raise Error(f"cannot reach a Dask scheduler at {address}: {error}") from None
        if not client.nthreads():
            say("the scheduler has no workers yet; waiting for some")
        try:
            yield client
        except distributed.KilledWorker:
            raise Error(
                "the same files ended several workers; give the workers more memory"
            ) from None


def read_job(given: argparse.Namespace) -> None:
    if given.output and given.output.exists() and not given.force_overwrite:
        raise Error(f"{given.output} exists; pass --force-overwrite to replace it")
    if given.output and not given.output.absolute().parent.is_dir():
        raise Error(f"cannot write {given.output}: its folder does not exist")
    if given.format == "html" and (given.report or not given.output):
        raise Error("-f html writes the whole page; name a file with -o, and leave out -r")
    with dask_client(given.scheduler) as client:
        whole = job(
            given.traces,
            executor=client,
            reports=given.report,
            per_rank=given.per_rank,
            **selection_in(given),
        )
    if given.format == "html":
        text = whole.html()
    elif given.report:
        text = take_text(whole._call(library.gpuprof_stats, ",".join(given.report), given.format))
    else:
        text = take_text(whole._call(library.gpuprof_analyze, given.format))
    if given.output:
        given.output.write_text(text, encoding="utf-8")
        say(f"wrote {given.output}")
    else:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        sys.stdout.buffer.write(text.encode())


def make_parser() -> Parser:
    parser = Parser(prog="python -m gpuprof", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    parquet = commands.add_parser("parquet", help="write each table of a trace as a Parquet file")
    parquet.set_defaults(run=write_parquet)
    parquet.add_argument("traces", nargs="+", metavar="TRACE", help="files, or a folder of them")
    parquet.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    parquet.add_argument("--force-overwrite", action="store_true", help="replace files that exist")
    add_selection(parquet, list(Selection.__annotations__))

    of_job = commands.add_parser("job", help="analyze a job's ranks on a Dask cluster")
    of_job.set_defaults(run=read_job)
    of_job.add_argument("traces", nargs="+", metavar="TRACE", help="files, or a folder of them")
    of_job.add_argument("--scheduler", metavar="ADDRESS", help="default: a cluster on this machine")
    of_job.add_argument(
        "-r",
        "--report",
        action="append",
        default=[],
        help="print these reports, and not the analysis",
    )
    of_job.add_argument("--per-rank", action="store_true", help="give each rank rows of its own")
    of_job.add_argument(
        "-f", "--format", default="column", choices="column json markdown csv tsv html".split()
    )
    of_job.add_argument("-o", "--output", type=Path, metavar="FILE")
    of_job.add_argument("--force-overwrite", action="store_true", help="replace a file that exists")
    add_selection(of_job, _JOB_SELECTION)
    return parser


def main() -> int:
    warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
    try:
        given = make_parser().parse_args()
        given.run(given)
    except (Error, OSError) as error:
        say(f"error: {error}")
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


if __name__ == "__main__":
    sys.exit(main())
