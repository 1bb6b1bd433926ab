"""Vulkan and OpenGL on NVIDIA's driver, with no display, and its encoder."""

import re
from pathlib import Path

import pytest
from gpukit import PROGRAMS, needs
from gpukit.commands import profile, report, run
from gpukit.plugin import note

pytestmark = needs.gpu()

# Enough for the passes to outlast a timestamp's own cost on any GPU.
HEAVY = ("frames=40", "draws=16", "work=64")


def renderer(name: str) -> tuple[Path, str]:
    """The program, and what it prints alone. Skips the running check unless it finds NVIDIA's GPU."""
    if not (PROGRAMS / name).exists():
        pytest.skip(f"needs {name}, and the kit was made without the tests' programs")
    alone = run(needs.program(name), *HEAVY, status=None)
    if alone.status != 0 or not re.search("device .*(NVIDIA|Tesla|Tegra)", alone.out):
        pytest.skip(f"needs the driver's graphics libraries: {(alone.out + alone.errors)[-200:]}")
    return PROGRAMS / name, alone.out


@pytest.mark.parametrize(
    ("api", "labels"), [("vulkan", "vulkan_gpu_marker_sum"), ("opengl", "opengl_khr_gpu_range_sum")]
)
def test_labels_are_timed_and_the_image_is_the_same(api: str, labels: str) -> None:
    program, expected = renderer(f"{api}_renderer")
    trace, done = profile(api, "-t", f"{api}-annotations", program, *HEAVY)
    assert done.out == expected and not trace.losses() and not trace.diagnostics("warning")
    rows = {row["Range"]: row for row in report(labels, trace)}
    note(f"{rows}")
    assert rows["dense"]["Instances"] == rows["light"]["Instances"] == 40
    assert 5 < rows["dense"]["Med (ns)"] / rows["light"]["Med (ns)"] < 11


@pytest.mark.parametrize("api", ["vulkan", "opengl"])
def test_a_heavy_frame_and_a_sleep_get_their_causes(api: str) -> None:
    program, _ = renderer(f"{api}_renderer")
    words = (program, *HEAVY, "heavy=15", "sleep=30")
    trace, _ = profile(f"{api}_stutters", "-t", f"{api}-annotations,osrt", *words)
    # With no presents, a frame runs from one label to the next, so a sleep ends the frame before.
    stutters = [row for row in report("frames", trace) if row["What"] == "stutter"]
    note(f"{stutters}")
    assert [row["Cause"] for row in stutters if row["Frame"] in (15, 29, 30)] == ["gpu", "blocked"]


@needs.tool("ffmpeg")
def test_ffmpeg_with_nvenc() -> None:
    words = "ffmpeg -v error -f lavfi -i testsrc -frames:v 30 -pix_fmt yuv420p -c:v h264_nvenc -f null -"
    if (alone := run(*words.split(), status=None)).status != 0:
        pytest.skip(f"NVENC does not work here: {alone.errors[-200:]}")
    trace, _ = profile("nvenc", "-t", "cuda,nvvideo", *words.split())
    calls = {row["Name"]: row["Num Calls"] for row in report("nvvideo_api_sum", trace)}
    assert calls["nvEncLockBitstream"] == 30 and not trace.losses()
