from __future__ import annotations

import html
import itertools
import json
import warnings
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ._library import TraceWarning, checked, encoded, library, take_text, words
from ._selection import Paths, Selection, absolute_paths, flags
from ._table import Table

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Document(dict[str, Any]):
    """What the command gives with `-f json`. It prints as the command does without that."""

    def __init__(self, data: str, text: str) -> None:
        super().__init__(json.loads(data))
        self._text = text.rstrip()

    def __str__(self) -> str:
        return self._text

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self._text)


class Job:
    """The merged summaries of a job's ranks. In a notebook it shows as the viewer."""

    def __init__(self, handle: int, title: str) -> None:
        self._handle = handle
        self._title = title
        weakref.finalize(self, library.gpuprof_close, handle).atexit = False

    def _call(self, function: Callable[..., Any], *texts: str) -> Any:
        result = checked(function(self._handle, *map(encoded, texts)))
        self._warn(4)
        return result

    def _warn(self, depth: int) -> None:
        for text in json.loads(take_text(library.gpuprof_take_warnings(self._handle))):
            warnings.warn(text, TraceWarning, stacklevel=depth)

    def analyze(self) -> Document:
        """What to fix first, and what that will save: `gpuprof analyze`."""
        data = take_text(self._call(library.gpuprof_analyze, "json"))
        return Document(data, take_text(self._call(library.gpuprof_analyze, "column")))

    def report(self, name: str) -> Table:
        """One report of `gpuprof stats`, such as "cuda_gpu_kern_sum:base", with its numbers unrounded."""
        return Table(self._call(library.gpuprof_report_columns, name))

    def html(self) -> str:
        """The page that `gpuprof view` writes."""
        return take_text(self._call(library.gpuprof_html))

    def _repr_html_(self) -> str:
        # The sandbox keeps the page apart from the notebook, which can run code.
        return (
            '<iframe title="gpuprof" sandbox="allow-scripts" '
            f'style="width: 100%; height: 720px; border: 0" srcdoc="{html.escape(self.html())}"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<gpuprof.{type(self).__name__} of {self._title}>"

    def __reduce__(self) -> Any:
        raise TypeError(
            f"a {type(self).__name__} cannot be copied or pickled; open its files again"
        )


class Trace(Job):
    """One or more traces, which threads may share. In a notebook it shows as the viewer."""

    def table(self, name: str) -> Table:
        """The events of one of `table_names()`, such as "gpu_work", in order of their starts."""
        return Table(self._call(library.gpuprof_table_columns, name))


def title_of(paths: list[str]) -> str:
    more = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
    return repr(paths[0]) + more if paths else "the newest trace"


def open_words(command_line: list[str], title: str) -> Trace:
    trace = Trace(checked(library.gpuprof_open_with(*words(command_line))), title)
    trace._warn(4)
    return trace


def open(*paths: Paths, **selection: Unpack[Selection]) -> Trace:
    """Opens traces of any format: files, patterns or a folder. With none, the newest one here.

    The keywords are the flags that select on the command line, as in `region="step *"`.
    """
    files = absolute_paths(paths)
    return open_words([*flags(selection), "--", *files], title_of(files))


def diff(before: Trace | Paths, after: Trace | Paths, **selection: Unpack[Selection]) -> Document:
    """Whether a change made things slower, and why: `gpuprof diff`."""
    if selection and (isinstance(before, Trace) or isinstance(after, Trace)):
        raise TypeError("a Trace has its selection already; give that to gpuprof.open()")
    base, new = (
        side if isinstance(side, Trace) else open(side, **selection) for side in (before, after)
    )
    data, text = (
        take_text(library.gpuprof_diff(base._handle, new._handle, format))
        for format in (b"json", b"column")
    )
    base._warn(3)
    new._warn(3)
    return Document(data, text)


def _names(name_at: Callable[[int], bytes]) -> list[str]:
    return [name.decode() for name in itertools.takewhile(bool, map(name_at, itertools.count()))]


def report_names() -> list[str]:
    return _names(library.gpuprof_report_name)


def table_names() -> list[str]:
    return _names(library.gpuprof_table_name)
