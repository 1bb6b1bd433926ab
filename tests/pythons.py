"""The Pythons whose stacks are tested, and what a trace holds of them."""

import sys
import textwrap
from collections import defaultdict
from pathlib import Path

import pytest
from harness import ROOT, profile, sql

SYSTEM_PYTHON = "/usr/bin/python3" if Path("/usr/bin/python3").exists() else sys.executable
MINORS = range(9, 15)


def fetched(name):
    """A parameter for one of those that scripts/test --full fetches."""
    path = ROOT / f".cache/python{name}/bin/python3"
    missing = pytest.mark.skipif(not path.exists(), reason="scripts/test --full fetches it")
    return pytest.param(path, marks=[pytest.mark.full, missing], id=name)


LATEST = [fetched(f"3{minor}") for minor in MINORS]
EARLIEST = [fetched(f"3{minor}.0") for minor in MINORS]
each_python = pytest.mark.parametrize("python", [pytest.param(SYSTEM_PYTHON, id="system"), *LATEST])


def write_script(source, name="script.py"):
    Path(name).write_text(textwrap.dedent(source).lstrip("\n"))
    return str(Path(name).resolve())


def record(source, *flags, python=SYSTEM_PYTHON, **options):
    return profile(*flags, python, write_script(source), **options)


def stacks(view, column, path="t.sqlite"):
    """For each row: that column, and its frames as (function, file, line), outermost first."""
    frames = defaultdict(tuple)
    query = "SELECT stack, function, file, line FROM python_frames ORDER BY stack, depth DESC"
    for stack, *frame in sql(query, path):
        frames[stack] += (tuple(frame),)
    rows = sql(f"SELECT {column}, stack FROM {view} ORDER BY start", path)
    return [(value, frames[stack]) for value, stack in rows]


def own(frames):
    """The functions and lines in the script, without those of the standard library."""
    return tuple((name, line) for name, file, line in frames if file.endswith("script.py"))


def sampled_time(function, path="t.sqlite", where="1"):
    """Of the samples that have it anywhere in their stack."""
    query = f"""SELECT total(duration) FROM python_samples WHERE {where} AND stack IN (
        SELECT stack FROM python_frames WHERE function = '{function}')"""
    return sql(query, path)[0][0]
