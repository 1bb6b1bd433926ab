"""Real traces and peer tools, which live outside the repository in GPUPROF_CORPUS_KIT."""

import csv
import io
import lzma
import os
import re
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from harness import command

KIT = Path(os.environ.get("GPUPROF_CORPUS_KIT", "/nonexistent"))
NSYS_TRACES = sorted(path.name.split(".sqlite")[0] for path in KIT.glob("corpus/nsys/*"))
# Packed bytes.
LARGE = 600_000
needs_kit = pytest.mark.skipif(not NSYS_TRACES, reason="GPUPROF_CORPUS_KIT is not set")


def with_large_ones_slow(values, paths):
    """Parameters for a test whose time grows with the trace. The large ones run with --full."""
    return [
        pytest.param(
            value, id=Path(value).name, marks=[pytest.mark.full] * (path.stat().st_size > LARGE)
        )
        for value, path in zip(values, paths, strict=True)
    ]


def unpack(name, folder="nsys"):
    (packed,) = KIT.glob(f"corpus/{folder}/{name}.sql*.xz")
    Path(packed.stem).write_bytes(lzma.decompress(packed.read_bytes()))
    return packed.stem


def tool(name, *words):
    return subprocess.run(
        command(KIT / "tools" / name, *words), capture_output=True, text=True, check=True
    ).stdout


def nsys_profile(*words):
    """The peer fails by itself about once in 1,000 runs, and then its exit status may be 0."""
    run = command(KIT / "tools/nsys", "profile", "-f", "true", *words)
    for _ in range(3):
        done = subprocess.run(run, capture_output=True, text=True)
        if done.returncode == 0 and "Importation failed" not in done.stderr:
            return
        warnings.warn(f"nsys ended with {done.returncode}: {done.stderr}", stacklevel=2)
    pytest.fail(f"nsys could not record {words}: {done.stderr}")


def perfetto_numbers(path, query):
    return [int(value) for value in tool("perfetto-sql", path, query).splitlines()[-1].split("\t")]


def assert_same_table(wanted, found):
    """CSV with rows in any order. A decimal may differ by one in its last place."""
    csv.field_size_limit(sys.maxsize)
    decimal = re.compile(r"-?\d+\.(\d+)").fullmatch
    tables = [[row for row in csv.reader(io.StringIO(text)) if row] for text in (wanted, found)]
    assert not tables[0] or tables[0][0] == tables[1][0]
    rows = [
        sorted(table[1:], key=lambda row: [cell for cell in row if not decimal(cell)] + row)
        for table in tables
    ]
    assert len(rows[0]) == len(rows[1])
    for a, b in zip(*rows, strict=True):
        for x, y in zip(a, b, strict=True):
            assert x == y or (
                decimal(x)
                and decimal(y)
                and abs(float(x) - float(y))
                <= max(1.01 * 10 ** -len(decimal(x)[1]), float(x) * 1e-12)
            ), (a, b)


SIZED_NSYS_TRACES = with_large_ones_slow(
    NSYS_TRACES, [KIT / f"corpus/nsys/{name}.sqlite.xz" for name in NSYS_TRACES]
)
