from __future__ import annotations

import html
import weakref
from collections.abc import Iterator
from typing import Any

from . import _arrow
from ._library import library

_ROWS_SHOWN = 10
_WIDEST_CELL = 60


def _shown(value: object) -> str:
    text = "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[: _WIDEST_CELL + 1])
    return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 1] + "…"


class Table:
    """Rows that pyarrow, Polars, pandas and DuckDB all read through Arrow, any number of times.

    Without those, iterate over it: each row is a dict. Times are in nanoseconds.
    """

    def __init__(self, handle: int) -> None:
        self._handle = handle
        weakref.finalize(self, library.gpuprof_free_columns, handle).atexit = False

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return _arrow.capsule(self._handle)

    def __len__(self) -> int:
        return int(library.gpuprof_count_rows(self._handle))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        # As a generator, so that the table lives as long as its rows are wanted.
        yield from _arrow.rows(self._handle, len(self))

    def __reduce__(self) -> Any:
        raise TypeError("a Table cannot be copied or pickled; convert it, as with pyarrow.table()")

    @property
    def columns(self) -> list[str]:
        return _arrow.column_names(self._handle)

    def _first_rows(self) -> tuple[list[list[str]], str]:
        rows = _arrow.rows(self._handle, min(len(self), _ROWS_SHOWN))
        cells = [self.columns, *([_shown(value) for value in row.values()] for row in rows)]
        return cells, f"{len(self):,} row{'' if len(self) == 1 else 's'}"

    def __repr__(self) -> str:
        cells, count = self._first_rows()
        widths = [max(map(len, column)) for column in zip(*cells)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
        return "\n".join([*lines, f"({count})"])

    def _repr_html_(self) -> str:
        cells, count = self._first_rows()
        rows = (
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            for tag, row in zip(["th"] + ["td"] * _ROWS_SHOWN, cells)
        )
        # Jupyter would set what lies between two dollar signs as a formula.
        start = '<table class="tex2jax_ignore mathjax_ignore"><tr>'
        return f"{start}{'</tr><tr>'.join(rows)}</tr></table><p>{count}</p>"
