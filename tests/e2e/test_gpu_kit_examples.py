"""How the GPU kit judges an example, and what `analyze` finds in imitations of the examples."""

import contextlib
import json
import sqlite3
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from gpukit.examples import EXAMPLES, Example, Run, Saving, faults, saving_of
from gpukit.trace import Kernel, Trace
from harness import ROOT, gpuprof, line, play

US = 1000


def finding(name, cost=100, saving=0, low=0, high=0):
    savings = {"saving_ns": saving, "saving_low_ns": low, "saving_high_ns": high}
    return {"id": name, "cost_ns": cost, **savings}


def kernel(start, end):
    return Kernel("k", None, start, end, 1, False, None, 1, None)


def run_of(durations, *findings, steps=None):
    kernels = [kernel(sum(durations[:n]), sum(durations[: n + 1])) for n in range(len(durations))]
    return Run(kernels, {"findings": findings, "steps": steps})


def test_every_example_is_in_the_kit():
    assert {source.stem for source in ROOT.glob("examples/*.cu")} == set(EXAMPLES)


@pytest.mark.parametrize(
    ("before", "after", "fixed_time", "expected"),
    [
        (["small-grid", "slow-kernel"], [finding("slow-kernel")], 50, []),
        (["small-grid"], [finding("small-grid", 50)], 50, []),
        (["small-grid"], [finding("small-grid", 51)], 50, ["the fix did not halve small-grid"]),
        (["slow-kernel", "small-grid"], [], 50, ["slow-kernel is ranked first"]),
        ([], [], 100, ["small-grid was not found", "the fixed form is no faster"]),
    ],
)
def test_the_finding_must_lead_and_then_shrink(before, after, fixed_time, expected):
    slow, fixed = run_of([100], *map(finding, before)), run_of([fixed_time], *after)
    assert faults(EXAMPLES["small_grid"], slow, fixed) == expected


@pytest.mark.parametrize(
    ("time", "expected"), [(80, []), (81, ["the fixed kernel is hardly faster"])]
)
def test_a_slow_kernel_may_keep_its_finding_but_must_be_faster(time, expected):
    slow, fixed = (run_of([duration], finding("slow-kernel")) for duration in (100, time))
    assert faults(EXAMPLES["slow_kernel"], slow, fixed) == expected


def test_a_run_lasts_until_its_last_kernel_ends():
    assert Run([kernel(0, 90), kernel(10, 20)], {}).elapsed() == 90


def test_the_saving_leaves_out_warm_up_and_other_findings():
    findings = [finding("a", saving=90, low=60, high=150), finding("b", saving=7, low=7, high=7)]
    # Two kernels in each step, and one after the fix.
    slow = run_of([900, 900, 50, 50, 50, 50], *findings, steps={"count": 3, "warm_up": 1})
    saving = saving_of(Example(6, ("a",)), slow, run_of([700, 40, 40]))
    assert saving == Saving(slow=200, measured=120, predicted=90, low=60, high=150)


def test_regions_add_up_and_findings_with_one_fix_overlap():
    twice = [finding("a", saving=20, low=10, high=30)] * 2
    slow = run_of([100], *twice, finding("b", saving=30, low=25, high=35))
    saving = saving_of(Example(1, ("a", "b")), slow, run_of([50]))
    assert (saving.predicted, saving.low, saving.high) == (40, 25, 95)


@pytest.mark.parametrize(
    ("measured", "cells"),
    [
        (379, "379.0 ms | 0.76 | NO"),
        (381, "381.0 ms | 0.76 | yes"),
        (619, "619.0 ms | 1.24 | yes"),
        (621, "621.0 ms | 1.24 | NO"),
    ],
)
def test_the_measured_saving_must_lie_in_the_range_give_or_take_noise(measured, cells):
    saving = Saving(*(ms * 1_000_000 for ms in (1000, measured, 500, 400, 600)))
    assert " | ".join(saving.cells()) == f"1000.0 ms | 500.0 ms | 400.0 to 600.0 ms | {cells}"


DEFAULT_STREAM = 7


@dataclass(frozen=True)
class Launch:
    name: str
    microseconds: int
    blocks: int
    threads: int = 256
    stream: int = DEFAULT_STREAM
    registers: int = 16
    shared_bytes: int = 0
    grid_y: int = 1


def simulations(is_fixed):
    for stream in range(13, 17):
        yield Launch("_Z8simulatePfPKfi", 200, 33, stream=stream)
        yield Launch("_Z12read_sensorsPfPKf", 2, 1, 32, stream if is_fixed else DEFAULT_STREAM)


SGEMM = "sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize128x128x8_stage3_warpsize2x2x1_ffma_aligna4_alignc4_execute_kernel__5x_cublas"
HGEMM = "sm90_xmma_gemm_f16f32_f16f32_f32_tn_n_tilesize128x256x64_warpgroupsize2x1x1_execute_segment_k_off_kernel__5x_cublas"
SMOOTH = Launch("_Z15smooth_channelsPfPKfii", 1000, 16_896, 64, registers=30, shared_bytes=49_152)
# A step of each example, slow and fixed, with its grids on an H100. The times are estimates, and so
# are cuBLAS's kernels.
STEPS = {
    "precision": (
        [Launch(SGEMM, 2900, 1056, 128, registers=254, shared_bytes=25_344)],
        [Launch(HGEMM, 230, 132, 384, registers=168, shared_bytes=200_000)],
    ),
    "unfused_kernels": (
        [
            Launch("_Z5scalePfPKf", 230, 270_336),
            Launch("_Z8add_biasPf", 230, 270_336),
            Launch("_Z4reluPf", 230, 270_336),
            Launch("_Z12add_residualPfPKf", 300, 270_336),
        ],
        [Launch("_Z14fused_epiloguePfPKfS1_", 300, 270_336)],
    ),
    "small_grid": (
        [Launch("_Z10warm_cellsPfPKfii", 4300, 9)],
        [Launch("_Z10warm_cellsPfPKfii", 170, 4224)],
    ),
    "low_occupancy": ([SMOOTH], [replace(SMOOTH, microseconds=260, shared_bytes=2048)]),
    "serial_kernels": (
        [Launch("_Z10warm_patchPfPKfi", 100, 33, stream=13)] * 8,
        [Launch("_Z10warm_patchPfPKfi", 120, 33, stream=stream) for stream in range(13, 21)],
    ),
    "default_stream": (list(simulations(False)), list(simulations(True))),
    "slow_kernel": (
        [Launch("_Z4blurPfPKfib", 2000, 66, grid_y=4096)],
        [Launch("_Z4blurPfPKfib", 280, 16, grid_y=16_896)],
    ),
}


def imitate(step, count=12):
    """The host queues every step at once. The default stream and the others wait for each other."""
    lines = [
        line("device", name="NVIDIA H100 80GB HBM3", sms=132, major=9),
        line("context", context=1),
    ]
    ends = defaultdict(int)
    for number, launch in enumerate(step * count, start=1):
        called = 4 * US * number
        waits_for = ends if launch.stream == DEFAULT_STREAM else (launch.stream, DEFAULT_STREAM)
        start = max([called + 3 * US, *(ends[stream] for stream in waits_for)]) + US
        ends[launch.stream] = end = start + launch.microseconds * US
        shape = {
            "gx": launch.blocks,
            "gy": launch.grid_y,
            "gz": 1,
            "bx": launch.threads,
            "by": 1,
            "bz": 1,
        }
        uses = {"registers": launch.registers, "dynamic": launch.shared_bytes}
        where = {"id": number, "context": 1, "stream": launch.stream, "start": start, "end": end}
        lines += [
            line(
                "call", name="cudaLaunchKernel_v7000", id=number, start=called, end=called + 3 * US
            ),
            line("kernel", name=launch.name, **shape, **uses, **where),
        ]
    Path("t.sqlite").unlink(missing_ok=True)
    play([*lines, line("sleep", ns=max(ends.values()))])
    # Ranges are timed by the real clock, so the steps are added afterwards.
    with contextlib.closing(sqlite3.connect("t.sqlite")) as database, database:
        add_steps(database, len(step))
    analysis = json.loads(gpuprof("analyze", "-f", "json", "t.sqlite").stdout)
    return Run(Trace(Path("t.sqlite")).kernels(), analysis)


def add_steps(database, launches):
    calls = database.execute(
        "SELECT start, end, globalTid FROM CUPTI_ACTIVITY_KIND_RUNTIME ORDER BY start"
    ).fetchall()
    database.executemany(
        "INSERT INTO NVTX_EVENTS (start, end, globalTid, eventType, text) VALUES (?, ?, ?, 59, 'step')",
        [
            (first[0] - 1, last[1] + 1, first[2])
            for first, last in zip(calls[::launches], calls[launches - 1 :: launches], strict=True)
        ],
    )


@pytest.mark.parametrize("name", STEPS)
def test_an_imitation_of_an_example_leads_with_its_finding(name):
    slow, fixed = map(imitate, STEPS[name])
    assert slow.analysis["steps"]["region"] == "step"
    assert faults(EXAMPLES[name], slow, fixed) == []
    saving = saving_of(EXAMPLES[name], slow, fixed)
    assert saving.is_in_range, saving
