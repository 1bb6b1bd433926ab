"""The ncu command that `analyze` prints profiles the launch that it names (see probes/twins.cpp),
and `gpuprof counters` finds the uncoalesced access in examples/slow_kernel.cu."""

import csv
import functools
import os
import shlex
import shutil
from pathlib import Path

import pytest
from gpukit import GPUPROF, needs
from gpukit.commands import analyze, profile, run
from gpukit.plugin import note

pytestmark = [needs.gpu(), needs.tool("ncu")]

# The machine may be shared, so its clocks are left alone.
NCU = ("ncu", "--clock-control", "none", "--csv", "--page", "raw")
NCU_SECONDS = 40


def profiled_grids(output: str) -> list[str]:
    rows = csv.DictReader(line for line in output.splitlines() if line.startswith('"'))
    # The row of units has no id.
    return [row["Grid Size"] for row in rows if row["ID"]]


@functools.cache
def why_ncu_cannot_work() -> str | None:
    words = ["--metrics", "sm__cycles_elapsed.max", "--launch-count", "1", needs.program("twins")]
    done = run(*NCU, *words, status=None, seconds=NCU_SECONDS)
    if done.status == 0 and profiled_grids(done.out):
        return None
    return " ".join((done.out + done.errors).split())[-300:]


@pytest.mark.parametrize(
    ("name", "recording", "selection"),
    [
        pytest.param("whole", [], [], id="whole run"),
        pytest.param("selection", [], ["--skip-first", "step:3"], id="selection"),
        pytest.param(
            "window", ["-c", "cudaProfilerApi", "--capture-range-end=stop"], [], id="window"
        ),
    ],
)
def test_the_command(name: str, recording: list[str], selection: list[str]) -> None:
    if reason := why_ncu_cannot_work():
        pytest.skip(f"ncu cannot read the counters here: {reason}")
    trace, _ = profile(name, *recording, "--", needs.program("twins"))
    hot = analyze(trace, *selection)["hot_kernels"][0]
    (meant,) = [k for k in trace.kernels() if k.start == hot["example"]["start_ns"]]
    note(f"`{hot['ncu']}` should profile the launch with {meant.blocks} blocks")
    done = run(*NCU, *shlex.split(hot["ncu"])[1:], seconds=NCU_SECONDS)
    assert profiled_grids(done.out) == [f"({meant.blocks}, 1, 1)"]


def ncu_that_leaves_the_clocks(folder: Path) -> dict[str, str]:
    """An environment for `gpuprof counters`, whose ncu would otherwise lock them."""
    (folder / "ncu").write_text(
        '#!/bin/sh\ncase "$*" in *--launch-count*) set -- --clock-control none "$@" ;; esac\n'
        f'exec {shlex.quote(str(shutil.which("ncu")))} "$@"\n'
    )
    (folder / "ncu").chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def test_counters_tell_why_a_kernel_is_slow(tmp_path: Path) -> None:
    program = needs.program("slow_kernel")
    if reason := why_ncu_cannot_work():
        pytest.skip(f"ncu cannot read the counters here: {reason}")
    trace, _ = profile("slow_kernel", "--", program)
    env = ncu_that_leaves_the_clocks(tmp_path)
    run(GPUPROF, "counters", trace.path, "-o", "blur", seconds=NCU_SECONDS, env=env)
    reports = list(Path().glob("blur*.ncu-rep"))
    assert len(reports) == 1, "the one hot kernel should have one report"
    counters = ("--counters", str(reports[0]))
    roofline = run(GPUPROF, "stats", "-r", "roofline", *counters, trace.path).out
    assert "blur" in roofline, "the roofline report lacks the kernel"
    found = [f for f in analyze(trace, *counters)["findings"] if f["id"] == "slow-kernel"]
    assert found, "slow-kernel was not found"
    note(f"{found[0].get('form')}: {found[0]['evidence']}")
    assert found[0].get("form") == "uncoalesced access"
