"""The ncu command that `analyze` prints profiles the launch that it names. See probes/twins.cpp."""

import csv
import functools
import shlex

import pytest
from gpukit import needs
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
