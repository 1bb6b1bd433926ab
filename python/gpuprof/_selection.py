"""Turns paths and keywords into the words of the command line."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict, Union

from ._library import Error

Path = Union[str, "os.PathLike[str]"]
Paths = Union[Path, Iterable[Path]]
Names = Union[str, Sequence[str]]
Numbers = Union[int, Sequence[int]]


class Selection(TypedDict, total=False):
    """The command line's flags, with _ for -. A list repeats a flag. A bare time is in seconds."""

    region: Names | None
    kernel: Names | None
    rank: Numbers | None
    device: Numbers | None
    stream: Numbers | None
    process: Names | Numbers | None
    from_: str | float | None
    to: str | float | None
    skip_first: str | int | None
    slowest: str | int | None
    step: str | None
    filter_time: str | None
    filter_nvtx: str | None
    communication: Names | None
    counters: Path | None
    query_gpu: str | None
    peak_tflops: float | None
    peak_bandwidth: float | None
    fold_numbers: bool
    same_thread: bool
    gpu_idle: bool


def flags(selection: Mapping[str, object]) -> list[str]:
    words = []
    for name, given in selection.items():
        if name not in Selection.__annotations__:
            known = ", ".join(Selection.__annotations__)
            raise TypeError(f"unexpected keyword argument {name!r}; these select: {known}")
        values = (
            list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        )
        if not values:
            raise Error(f"{name} is empty, and would select nothing; give None for everything")
        for value in values:
            if value is not None:
                text = (
                    str(value).lower()
                    if isinstance(value, bool)
                    else f"{value:.9f}"
                    if isinstance(value, float)
                    else value
                )
                words.append(f"--{name.rstrip('_').replace('_', '-')}={text}")
    return words


def _in_numeric_order(path: str) -> list[object]:
    return [
        int(part) if number % 2 else part for number, part in enumerate(re.split(r"(\d+)", path))
    ]


def absolute_paths(arguments: Iterable[Paths]) -> list[str]:
    """Absolute, since a job is read later, and may be read in another process."""
    paths = []
    for argument in arguments:
        many = [argument] if isinstance(argument, (str, bytes, os.PathLike)) else list(argument)
        if not many:
            raise Error("the list of traces is empty")
        for path in (os.path.expanduser(os.fsdecode(each)) for each in many):
            is_pattern = not os.path.exists(path) and re.search(r"[*?[]", path)
            matches = sorted(glob.glob(path), key=_in_numeric_order) if is_pattern else [path]
            if not matches:
                raise Error(f"no file matches {path!r}")
            paths += [os.path.join(os.getcwd(), match) for match in matches]
    return paths
