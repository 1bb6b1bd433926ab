import hashlib
import json
import os
import shutil
import sqlite3
from pathlib import Path

import pytest
from harness import BUILD, FIXTURE, error_of, gpuprof, profile, report


@pytest.fixture(autouse=True)
def trace():
    shutil.copy(FIXTURE, "t.sqlite")


@pytest.mark.parametrize("words", [["stats"], ["regions"], ["export", "--json"]])
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing", "No such file"),
        ("empty", "is empty"),
        ("cut", "cut off"),
        ("header", "cut off"),
        ("text", "not a trace"),
        ("foreign", "not a trace"),
        ("folder", "folder"),
    ],
)
def test_a_bad_file_gets_one_line(words, name, cause):
    whole = FIXTURE.read_bytes()
    for path, content in (
        ("empty", b""),
        ("cut", whole[:-10]),
        ("header", whole[:50]),
        ("text", b"hello\n"),
    ):
        Path(path).write_bytes(content)
    sqlite3.connect("foreign").execute("CREATE TABLE recipes (name)")
    os.mkdir("folder")
    before = sorted(os.listdir())
    message = error_of(*words, name)
    assert name in message and cause in message and sorted(os.listdir()) == before


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["stats", "-r", "nvtxsum"], "did you mean 'nvtx_sum'"),
        (["stats", "-r", "nvtx_sum:base"], "no argument"),
        (["stats", "-f", "xml"], "unknown format"),
        (["stats", "-o", "missing/x"], "cannot write"),
        (["export", "--json", "-o", "missing/x"], "cannot write"),
        (["export", "--json", "-o", "/dev/full"], "No space left"),
        (["export", "--json", "-f", "-o", "t.sqlite"], "is the trace"),
        (["regions", "--depth", "-1"], "whole number"),
        (["statss"], "did you mean 'stats'"),
    ],
)
def test_bad_usage_gets_one_line(words, cause):
    assert cause in error_of(*words, "t.sqlite")


def test_reading_changes_nothing_and_files_are_not_overwritten():
    gpuprof(
        "stats", "-r", "nvtx_sum,cuda_gpu_kern_sum:base", "-f", "json,csv", "-o", ".", "t.sqlite"
    )
    gpuprof("export", "--json", "t.sqlite")
    assert sorted(os.listdir()) == [
        "t.json",
        "t.sqlite",
        "t_cuda_gpu_kern_sum_base.csv",
        "t_nvtx_sum.json",
    ]
    assert "already exists" in error_of("export", "--json", "t.sqlite")
    assert (
        hashlib.sha1(Path("t.sqlite").read_bytes()).digest()
        == hashlib.sha1(FIXTURE.read_bytes()).digest()
    )


def test_several_reports_in_json_are_keyed_by_name():
    reports = json.loads(gpuprof("stats", "-f", "json", "t.sqlite").stdout)
    assert list(reports) == [
        "cuda_gpu_kern_sum",
        "cuda_gpu_mem_time_sum",
        "cuda_gpu_mem_size_sum",
        "cuda_api_sum",
        "nvtx_sum",
        "osrt_sum",
    ]
    assert reports["osrt_sum"] == [] and reports["cuda_gpu_kern_sum"][0]["Instances"] == 2


def test_regions_with_top_kernels_and_a_depth():
    rows = report("regions", "--depth=1", "--top-kernels=1", "t.sqlite")
    assert [
        (row["Kind"], row["Name"], row["Kernels"], row["Self Kernel Time (ns)"], row["Copy Bytes"])
        for row in rows
    ] == [
        ("region", "step", 2, 1000, 4096),
        ("kernel", "void scale<float>(float*, int)", 2, None, 0),
        ("region", "left open", 0, 0, 0),
        ("outside", "(outside any range)", 0, 0, 8),
    ]


def test_the_host_example():
    profile("-f", BUILD / "examples/host_pipeline")
    paths = {
        row["Path"]: row["Instances"] for row in report("regions", "--fold-numbers", "t.sqlite")
    }
    assert paths == dict.fromkeys(
        [
            "step #",
            "step # > wait for input",
            "step # > select",
            "load",
            "load > generate",
            "load > transform",
        ],
        20,
    )
