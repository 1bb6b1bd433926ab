"""Real traces go through the CUPTI double and the real collector, and must come out the same."""

import random
import re

import pytest
from harness import gpuprof, line, play, sql
from kit import assert_same_table, needs_kit, tool, unpack

pytestmark = [needs_kit]

GPU = "start, end, correlationId id, deviceId device, contextId context, streamId stream"
TEXT = "(SELECT value FROM StringIds WHERE id = {})"
SOURCES = [
    (
        "call",
        "RUNTIME",
        f"start, end, correlationId id, globalTid & 16777215 tid, {TEXT.format('nameId')} name",
    ),
    (
        "kernel",
        "KERNEL",
        f"{GPU}, {TEXT.format('mangledName')} name, gridX gx, gridY gy, gridZ gz, blockX bx, blockY by, blockZ bz, graphNodeId node",
    ),
    (
        "copy",
        "MEMCPY",
        f"{GPU}, bytes, copyKind kind, srcKind + 1 source, dstKind + 1 destination, srcDeviceId 'from', dstDeviceId 'to'",
    ),
    ("memset", "MEMSET", f"{GPU}, bytes, memKind + 1 destination"),
    ("graph", "GRAPH_TRACE", f"{GPU}, graphId graph"),
]
# Names are compared mangled and bare, since NVIDIA's demangler spaces them differently.
REPORTS = [
    "cuda_gpu_kern_sum:mangled",
    "cuda_gpu_kern_sum:base",
    "cuda_gpu_kern_gb_sum:mangled",
    "cuda_gpu_mem_time_sum",
    "cuda_gpu_mem_size_sum",
    "cuda_api_sum",
    "cuda_kern_exec_sum:mangled",
]


def replay(path):
    shuffler = random.Random(path)
    lines, last = [], 0
    for verb, table, columns in SOURCES:
        table = f"CUPTI_ACTIVITY_KIND_{table}"
        if not sql(f"SELECT 1 FROM sqlite_master WHERE name = '{table}'", path):
            continue
        names = [column.split()[-1].strip("'") for column in columns.split(", ")]
        for row in sql(f"SELECT {columns} FROM {table}", path):
            lines.append(
                line(verb, lane=shuffler.randrange(3), **dict(zip(names, row, strict=True)))
            )
            last = max(last, row[1])
    shuffler.shuffle(lines)
    play(
        [line("sleep", ns=last), *lines, "join"],
        "--cuda-trace-all-apis",
        "--cuda-graph-trace=graph",
    )


def stats(name, path):
    text = gpuprof("stats", "-r", name, "-f", "csv", path).stdout
    return re.sub(r"(?m)^\d+,", "0,", text) if "kern_exec" in name else text


@pytest.mark.parametrize("trace", ["graph-node-pdl-gb200", "graph-level-gb200", "p2p-4gpu-overlap"])
def test_a_replay_gives_the_same_reports(trace):
    original = unpack(trace)
    replay(original)
    for name in REPORTS:
        assert_same_table(stats(name, original), stats(name, "t.sqlite"))
    copies = "SELECT bytes, copyKind, srcKind, dstKind, srcDeviceId, dstDeviceId FROM CUPTI_ACTIVITY_KIND_MEMCPY ORDER BY start"
    assert sql(copies) == sql(copies, original)


@pytest.mark.full
@pytest.mark.parametrize("trace", ["graph-node-pdl-gb200", "p2p-4gpu-overlap"])
def test_nsys_reads_a_replay(trace):
    replay(unpack(trace))
    for name in REPORTS:
        assert_same_table(
            tool("nsys", "stats", "-q", "-r", name, "-f", "csv", "t.sqlite"),
            gpuprof("stats", "-r", name, "-f", "csv", "t.sqlite").stdout,
        )
