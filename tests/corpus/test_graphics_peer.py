"""Vulkan, OpenGL and the codecs, beside the real nsys."""

import json

import pytest
from harness import compile_c, gpuprof, report, sql
from kit import assert_same_table, needs_kit, nsys_profile, tool
from renderers import CODECS, DECODER, ENCODE, MESA, OPENGL, VULKAN, counts, record

pytestmark = [needs_kit, pytest.mark.unsanitized]

VULKAN_REPORTS = "vulkan_api_sum vulkan_marker_sum vulkan_gpu_marker_sum"
OPENGL_REPORTS = "opengl_khr_range_sum opengl_khr_gpu_range_sum"
# glxgears cannot be told when to end.
ENDS_GLXGEARS = """
#include <stdlib.h>
int XPending(void* display) { static int frames; if (++frames > 40) exit(0); return 0; }
"""
slow = pytest.mark.full


def record_with_nsys(traces, *program, env=None):
    variables = ",".join(f"{name}={value}" for name, value in {**MESA, **(env or {})}.items())
    flags = f"-t {traces} -s none -o n --export sqlite"
    nsys_profile(*flags.split(), "-e", variables, *program)


def assert_same_reports(names, path):
    for name in names.split():
        theirs = tool("nsys", "stats", "-q", "-r", name, "-f", "csv", path)
        assert theirs.strip(), name
        assert_same_table(theirs, gpuprof("stats", "-r", name, "-f", "csv", path).stdout)


def assert_same_counts(view, least):
    ours, theirs = counts(view), counts_of_nsys(view)
    # nsys leaves out those of these calls that take under a microsecond, so its counts vary.
    for name in ("vkCreateFence", "vkDestroyFence", "vkCreateSemaphore", "vkDestroySemaphore"):
        assert ours.get(name, 0) >= theirs.pop(name, 0)
    assert len(theirs) >= least and {name: ours.get(name) for name in theirs} == theirs


def counts_of_nsys(view):
    table, classes = {
        "vulkan_calls": ("VULKAN_API", "53, 66"),
        "opengl_calls": ("OPENGL_API", "2"),
        "nvenc_calls": ("NVVIDEO_ENCODER_API", "83"),
        "nvdec_calls": ("NVVIDEO_DECODER_API", "86"),
    }[view]
    query = f"SELECT value, count(*) FROM {table} JOIN StringIds s ON s.id = nameId WHERE eventClass IN ({classes}) GROUP BY 1"
    return dict(sql(query, "n.sqlite"))


@pytest.mark.parametrize(
    "program",
    [
        [VULKAN, "frames=8", "draws=1", "queue_label=1"],
        pytest.param(["vkcube", "--c", "30"], marks=slow),
    ],
)
def test_vulkan(program, display):
    record("vulkan-annotations", *program)
    record_with_nsys("vulkan,vulkan-annotations", *program)
    assert_same_counts("vulkan_calls", 20)
    has_labels = program[0] == VULKAN
    assert_same_reports(VULKAN_REPORTS if has_labels else "vulkan_api_sum", "t.sqlite")
    assert_same_reports("vulkan_api_sum" + " vulkan_marker_sum" * has_labels, "n.sqlite")
    assert len(report("frame_trace", "n.sqlite")) == (7 if has_labels else 29)


@slow
def test_every_vulkan_call_as_nsys_lists_it():
    record("vulkan-annotations", VULKAN, "frames=2", "draws=1")
    assert_same_reports("vulkan_api_trace", "t.sqlite")


def test_headless_opengl():
    program = [OPENGL, "frames=8", "draws=1"]
    record("opengl-annotations", *program)
    record_with_nsys("opengl,opengl-annotations", *program)
    assert_same_counts("opengl_calls", 6)
    assert_same_reports(OPENGL_REPORTS, "t.sqlite")
    assert_same_reports("opengl_khr_range_sum", "n.sqlite")
    result = json.loads(gpuprof("analyze", "-f", "json", "n.sqlite").stdout)
    assert result["frames"]["count"] == 7 and result["frames"]["gpu_busy_ns"] is None


@slow
def test_glxgears(display):
    ending = {"LD_PRELOAD": compile_c(ENDS_GLXGEARS, "end.so", "-shared", "-fPIC")}
    record("opengl", "-e", f"LD_PRELOAD={ending['LD_PRELOAD']}", "glxgears")
    record_with_nsys("opengl", "glxgears", env=ending)
    assert_same_counts("opengl_calls", 4)
    assert counts("opengl_calls")["glXSwapBuffers"] == 40


@pytest.mark.parametrize(
    ("program", "view"),
    [
        (ENCODE.split(), "nvenc_calls"),
        pytest.param([DECODER, "frames=30"], "nvdec_calls", marks=slow),
    ],
)
def test_codecs(program, view):
    record("nvvideo", *program, env=CODECS)
    record_with_nsys("nvvideo", *program, env=CODECS)
    assert_same_counts(view, 6)
    assert_same_reports("nvvideo_api_sum", "t.sqlite")
    read = {row["Name"]: row["Num Calls"] for row in report("nvvideo_api_sum", "n.sqlite")}
    assert read == counts_of_nsys(view)
