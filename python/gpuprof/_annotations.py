"""For a program that is being profiled. Without a profiler, these do nothing."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from ._library import library

Function = TypeVar("Function", bound=Callable[..., Any])


class range(contextlib.ContextDecorator):
    """An NVTX range on this thread, around a `with` block or each call of a function."""

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError('a range needs a name, as in gpuprof.range("forward")')
        self._name = name.replace("\0", "\\0").encode(errors="backslashreplace")

    def __enter__(self) -> None:
        library.gpuprof_range_push(self._name)

    def __exit__(self, *error: object) -> None:
        library.gpuprof_range_pop()

    def __call__(self, function: Function) -> Function:
        tests = inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction
        if any(test(function) for test in tests):
            raise TypeError(
                f"{function.__name__} returns before it runs, so the range would be empty; "
                "use `with gpuprof.range(...)` inside it"
            )
        return super().__call__(function)


def start() -> None:
    """Starts recording, under `gpuprof profile --start-later` or `--capture-range=cudaProfilerApi`."""
    library.gpuprof_start()


def stop() -> None:
    """Stops recording, and has gpuprof write the trace."""
    library.gpuprof_stop()
