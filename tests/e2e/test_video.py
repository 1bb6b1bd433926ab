"""The codecs' hooks: real ffmpeg on doubles of the driver's libraries, and the real nvJPEG."""

import json
import sys

import pytest
from harness import ROOT, gpuprof, report
from renderers import CODECS, DECODER, ENCODE, alone, counts, doubles_counts, record

pytestmark = pytest.mark.unsanitized

COUNTED = {**CODECS, "VIDEO_DOUBLE_COUNTS": "counts.txt"}


def test_ffmpegs_calls_are_those_that_reach_the_encoder():
    record("nvvideo", *ENCODE.split(), env=COUNTED)
    expected = doubles_counts("counts.txt", "nvEnc") | {"NvEncodeAPICreateInstance": 1}
    assert counts("nvenc_calls") == expected and expected["nvEncLockBitstream"] == 30
    rows = report("nvvideo_api_sum")
    assert {(row["Event Type"], row["Name"], row["Num Calls"]) for row in rows} == {
        ("Encoder", *entry) for entry in expected.items()
    }


def test_a_linked_decoders_calls_are_there_with_those_of_its_callbacks():
    slow = {**COUNTED, "VIDEO_DOUBLE_DECODE_US": "4000"}
    record("nvvideo,osrt", DECODER, "frames=30", "host_us=1000", env=slow)
    assert counts("nvdec_calls") == doubles_counts("counts.txt", "cuvid")
    result = json.loads(gpuprof("analyze", "-f", "json", "t.sqlite").stdout)
    assert result["findings"][0]["id"] == "decoder-wait"
    assert "waiting for its decoder" in result["verdict"]


def test_the_real_nvjpeg_gives_the_same_answers():
    script = (
        f"from ctypes import *; jpeg = CDLL('{ROOT}/.cache/nvidia/nvjpeg/lib/libnvjpeg.so.13')\n"
        "print([jpeg.nvjpegCreateSimple(byref(c_void_p())) for _ in range(3)], jpeg.nvjpegDestroy(None))"
    )
    assert (
        record("nvvideo", sys.executable, "-c", script).stdout
        == alone(sys.executable, "-c", script).stdout
    )
    assert counts("nvjpeg_calls") == {"nvjpegCreateSimple": 3, "nvjpegDestroy": 1}
