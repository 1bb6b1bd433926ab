"""A job as a map over its files and a merge, on any executor."""

from __future__ import annotations

import concurrent.futures
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from ._library import checked, encoded, lent, library, take_bytes, words
from ._selection import Paths, Selection, absolute_paths, flags
from ._trace import Job, title_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

# A worker that dies loses no more than this, and a scheduler has few enough tasks.
_MOST_FILES_IN_TASK = 32
_FEWEST_TASKS = 256
_SUMMARIES_IN_MERGE = 16


class Executor(Protocol):
    """A Dask client, or an executor of `concurrent.futures`."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any: ...


def merge(*summaries: bytes) -> bytes:
    return take_bytes(library.gpuprof_merge(lent(summaries), len(summaries)))


def summarize(files: list[str], first: int, command_line: list[str]) -> bytes:
    return merge(
        *(
            take_bytes(library.gpuprof_summarize(encoded(path), place, *words(command_line)))
            for place, path in enumerate(files, first)
        )
    )


def _map_and_merge(executor: Executor, files: list[str], command_line: list[str]) -> bytes:
    # Dask passes results between its workers. It must not reuse them, since files can change.
    is_dask = hasattr(executor, "scheduler_info")
    options = {"pure": False} if is_dask else {}
    size = max(1, min(_MOST_FILES_IN_TASK, len(files) // _FEWEST_TASKS))
    tasks = [
        executor.submit(summarize, files[first : first + size], first, command_line, **options)
        for first in range(0, len(files), size)
    ]
    try:
        while len(tasks) > 1:
            merges = []
            while tasks:
                some = tasks[:_SUMMARIES_IN_MERGE]
                inputs = some if is_dask else [task.result() for task in some]
                merges.append(executor.submit(merge, *inputs, **options))
                del tasks[:_SUMMARIES_IN_MERGE]
            tasks = merges
        return bytes(tasks.pop().result())
    finally:
        for task in tasks:
            task.cancel()


def job(
    paths: Paths,
    *,
    executor: Executor | None = None,
    reports: str | Sequence[str] = (),
    per_rank: bool = False,
    **selection: Unpack[Selection],
) -> Job:
    """Reads each of a job's files to a small summary, and merges those.

    `executor` is a Dask client, or any other with `submit`. Its workers must see the files under the
    same paths. Without one, this machine's cores do the work. The result has `analyze()`, the report
    "collectives", and the `reports` that are named here.
    """
    listed = take_bytes(library.gpuprof_list_files(*words(absolute_paths([paths]))))
    files = [os.fsdecode(name) for name in listed.split(b"\0")[:-1]]
    names = [reports] if isinstance(reports, str) else reports
    command_line = [*flags(selection), *(f"--report={name}" for name in names)]
    command_line += ["--per-rank"] if per_rank else []
    # A mistake in the flags is found here, and not on every worker.
    take_bytes(library.gpuprof_summarize(b"", 0, *words(command_line)))
    if executor is not None:
        summary = _map_and_merge(executor, files, command_line)
    else:
        with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
            summary = _map_and_merge(threads, files, command_line)
    handle = checked(library.gpuprof_open_summary(lent([summary]), *words(command_line)))
    result = Job(handle, title_of(files))
    result._warn(3)
    return result
