"""Arrow's C stream interface, with no Arrow library."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int64, c_void_p
from typing import Any

from ._library import Error, last_error, library

_RELEASE = CFUNCTYPE(None, c_void_p)


class Schema(ctypes.Structure):
    pass


class Array(ctypes.Structure):
    pass


class Stream(ctypes.Structure):
    _fields_ = [
        ("get_schema", CFUNCTYPE(c_int, c_void_p, c_void_p)),
        ("get_next", CFUNCTYPE(c_int, c_void_p, c_void_p)),
        ("get_last_error", CFUNCTYPE(c_char_p, c_void_p)),
        ("release", _RELEASE),
        ("private_data", c_void_p),
    ]


Schema._fields_ = [
    *((name, c_char_p) for name in ("format", "name", "metadata")),
    ("flags", c_int64),
    ("n_children", c_int64),
    ("children", POINTER(POINTER(Schema))),
    ("dictionary", POINTER(Schema)),
    ("release", _RELEASE),
    ("private_data", c_void_p),
]
Array._fields_ = [
    *((name, c_int64) for name in ("length", "null_count", "offset", "n_buffers", "n_children")),
    ("buffers", POINTER(c_void_p)),
    ("children", POINTER(POINTER(Array))),
    ("dictionary", POINTER(Array)),
    ("release", _RELEASE),
    ("private_data", c_void_p),
]

_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p)(("gpuprof_python_capsule", library))


def _release(struct: Any) -> None:
    if struct.release:
        struct.release(ctypes.byref(struct))


def capsule(table: int) -> object:
    """What `__arrow_c_stream__` gives."""
    return _new_capsule(table)


def _values(format: bytes, array: Array, count: int) -> list[Any]:
    def buffer(number: int, type: Any, size: int) -> Any:
        return ctypes.cast(array.buffers[number], POINTER(type))[:size]

    if format == b"U":
        ends = buffer(1, c_int64, count + 1)
        text = buffer(2, ctypes.c_char, ends[-1])
        values = [text[ends[row] : ends[row + 1]].decode() for row in range(count)]
    else:
        values = buffer(
            1, {b"l": c_int64, b"i": ctypes.c_int32, b"g": ctypes.c_double}[format], count
        )
    if array.null_count:
        valid = buffer(0, ctypes.c_uint8, (count + 7) // 8)
        values = [
            value if valid[row // 8] >> row % 8 & 1 else None for row, value in enumerate(values)
        ]
    if array.dictionary:
        texts = _values(b"U", array.dictionary.contents, array.dictionary.contents.length)
        return [None if key is None else texts[key] for key in values]
    return values


@contextlib.contextmanager
def _opened(table: int) -> Iterator[tuple[Stream, dict[str, bytes]]]:
    """A stream, and the format of each of its columns."""
    stream, schema = Stream(), Schema()
    try:
        if library.gpuprof_stream(table, ctypes.byref(stream)):
            raise last_error()
        _fetch(stream, stream.get_schema, schema)
        columns = (child.contents for child in schema.children[: schema.n_children])
        yield stream, {column.name.decode(): column.format for column in columns}
    finally:
        _release(schema)
        _release(stream)


def _fetch(stream: Stream, function: Any, struct: Any) -> None:
    if function(ctypes.byref(stream), ctypes.byref(struct)):
        raise Error(stream.get_last_error(ctypes.byref(stream)).decode(errors="replace"))


def column_names(table: int) -> list[str]:
    with _opened(table) as (_, formats):
        return list(formats)


def rows(table: int, limit: int) -> Iterator[dict[str, Any]]:
    with _opened(table) as (stream, formats):
        while limit > 0:
            batch = Array()
            _fetch(stream, stream.get_next, batch)
            try:
                count = min(batch.length, limit)
                columns = [
                    _values(format, batch.children[number].contents, count)
                    for number, format in enumerate(formats.values())
                ]
            finally:
                _release(batch)
            limit -= count
            for row in zip(*columns):
                yield dict(zip(formats, row))
