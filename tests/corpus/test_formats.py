import collections
import csv
import gzip
import json

import pytest
from harness import gpuprof, report, sql
from kit import KIT, NSYS_TRACES, needs_kit, unpack

pytestmark = [needs_kit]

KINETO = sorted(KIT.glob("corpus/kineto/*.json.gz"))
CATEGORIES = {
    "Kernels": ["kernel", "Kernel"],
    "Copies": ["gpu_memcpy", "Memcpy"],
    "Memsets": ["gpu_memset", "Memset"],
    "CUDA calls": ["cuda_runtime", "cuda_driver", "Runtime"],
    "Ranges": ["cpu_op", "user_annotation", "Operator"],
}


def counts(path):
    return {
        row["Item"]: row["Value"] for row in report("summary", path) if row["Item"] in CATEGORIES
    }


@pytest.mark.parametrize("path", KINETO, ids=lambda path: path.name)
def test_pytorch_counts_are_the_files_own(path):
    events = json.loads(gzip.decompress(path.read_bytes()), strict=False)["traceEvents"]
    found = collections.Counter(event.get("cat") for event in events if event["ph"] == "X")
    assert counts(path) == {
        name: sum(found[category] for category in categories)
        for name, categories in CATEGORIES.items()
    }


def test_nvprof_counts_are_the_files_own():
    path = unpack("torch-pyprof-markers", "nvprof")
    tables = ["CONCURRENT_KERNEL", "MEMCPY", "MEMSET", "RUNTIME", "MARKER WHERE flags = 2"]
    assert list(counts(path).values()) == [
        sql(f"SELECT count(*) FROM CUPTI_ACTIVITY_KIND_{table}", path)[0][0] for table in tables
    ]
    assert report("regions", path)[-1]["Kernels"] == 0


@pytest.mark.parametrize("name", ["tracelens-h100-bert", "tracelens-h100-vit"])
def test_busy_and_idle_agree_with_tracelens(name):
    theirs = {
        row["type"]: float(row["time ms"]) * 1e6
        for row in csv.DictReader(
            (KIT / f"corpus/kineto/{name}.gpu_timeline.csv").read_text().splitlines()
        )
    }
    ours = report("gpu_util", KIT / f"corpus/kineto/{name}.json.gz")[0]
    assert (
        abs(ours["Busy (ns)"] - theirs["busy_time"]) <= 5
        and abs(ours["Idle (ns)"] - theirs["idle_time"]) <= 5
    )


@pytest.mark.parametrize("trace", NSYS_TRACES)
def test_a_converted_trace_and_the_views_agree_with_the_original(trace):
    path = unpack(trace)
    gpuprof("export", "--type=sqlite", "-o", "converted", path)
    names = "regions,cuda_gpu_trace,cuda_api_trace,nvtx_sum,osrt_sum,gpu_util"
    assert report(names, "converted") == report(names, path)
    views = {
        "Kernels": "kernels",
        "Copies": "memcpys",
        "Memsets": "memsets",
        "CUDA calls": "calls",
        "Ranges": "ranges",
    }
    query = "SELECT " + ", ".join(
        f'(SELECT count(duration) FROM {view}) "{name}"' for name, view in views.items()
    )
    assert json.loads(gpuprof("query", "-f", "json", path, query).stdout) == [counts(path)]
