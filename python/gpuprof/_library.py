"""libgpuprof, whose interface is include/gpuprof/c_api.h."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

API_VERSION = 2


class Error(Exception):
    """Bad input or bad usage. The message names the cause."""


class TraceWarning(UserWarning):
    """Part of a trace is lost, damaged or missing."""


class Bytes(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("size", c_size_t)]


_WORDS = [POINTER(c_char_p), c_size_t]
_BYTES = POINTER(Bytes)
_FUNCTIONS: dict[str, list[Any]] = {
    # Each has its result, and then its arguments.
    "version": [c_char_p],
    "last_error": [c_char_p],
    "report_name": [c_char_p, c_size_t],
    "table_name": [c_char_p, c_size_t],
    "open_with": [c_void_p, *_WORDS],
    "close": [None, c_void_p],
    "free_bytes": [None, _BYTES],
    "analyze": [_BYTES, c_void_p, c_char_p],
    "stats": [_BYTES, c_void_p, c_char_p, c_char_p],
    "diff": [_BYTES, c_void_p, c_void_p, c_char_p],
    "html": [_BYTES, c_void_p],
    "take_warnings": [_BYTES, c_void_p],
    "table_columns": [c_void_p, c_void_p, c_char_p],
    "report_columns": [c_void_p, c_void_p, c_char_p],
    "count_rows": [c_int64, c_void_p],
    "stream": [c_int, c_void_p, c_void_p],
    "free_columns": [None, c_void_p],
    "list_files": [_BYTES, *_WORDS],
    "summarize": [_BYTES, c_char_p, c_size_t, *_WORDS],
    "merge": [_BYTES, _BYTES, c_size_t],
    "open_summary": [c_void_p, _BYTES, *_WORDS],
    "range_push": [None, c_char_p],
    "range_pop": [None],
    "start": [None],
    "stop": [None],
}


def _load() -> ctypes.CDLL:
    # The prefix is a few folders up: from lib/python3.x/site-packages, share/gpuprof/python, a
    # build's python/, or a folder that pip was given with --target.
    folders = list(Path(__file__).resolve().parents)[1:5]
    for path in (folder / "lib/libgpuprof.so.0" for folder in folders):
        if path.exists():
            break
    else:
        raise ImportError(
            f"there is no lib/libgpuprof.so.0 above {folders[0]}; install gpuprof with pip, "
            "or run scripts/build and set PYTHONPATH=build/python"
        )
    loaded = ctypes.CDLL(str(path))
    if not hasattr(loaded, "gpuprof_api_version") or loaded.gpuprof_api_version() < API_VERSION:
        raise ImportError(f"{path} is older than this package; install gpuprof again")
    for name, (result, *arguments) in _FUNCTIONS.items():
        function = getattr(loaded, "gpuprof_" + name)
        function.restype, function.argtypes = result, arguments
    return loaded


library = _load()


def version() -> str:
    return str(library.gpuprof_version().decode())


def last_error() -> Error:
    return Error(library.gpuprof_last_error().decode(errors="replace"))


def checked(result: Any) -> Any:
    if not result:
        raise last_error()
    return result


def take_bytes(result: Any) -> bytes:
    try:
        contents = checked(result).contents
        return bytes((ctypes.c_char * contents.size).from_address(contents.data))
    finally:
        library.gpuprof_free_bytes(result)


def take_text(result: Any) -> str:
    return take_bytes(result).decode(errors="replace")


def encoded(text: str) -> bytes:
    if "\0" in text:
        raise Error(f"{text!r} has a zero character, which no name can have")
    return os.fsencode(text)


def words(texts: Sequence[str]) -> tuple[Any, int]:
    return (c_char_p * len(texts))(*map(encoded, texts)), len(texts)


def lent(items: Sequence[bytes]) -> Any:
    """An array of Bytes, which is valid while the items live."""
    return (Bytes * len(items))(
        *(Bytes(ctypes.cast(c_char_p(item), c_void_p), len(item)) for item in items)
    )
