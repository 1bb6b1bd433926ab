"""Operators, modules and memory on real traces of PyTorch's profiler."""

import gzip
import json

import pytest
from harness import gpuprof, report
from kit import KIT, needs_kit

pytestmark = needs_kit

VIT = KIT / "corpus/kineto/tracelens-h100-vit.json.gz"
BERT = KIT / "corpus/kineto/tracelens-h100-bert.json.gz"


def events_of(path):
    return json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]


def test_the_matmuls_of_a_vision_transformer():
    rows = {row["Shapes"]: row for row in report("operators", VIT) if row["Name"] == "aten::addmm"}
    shapes = ["788x768x768", "788x768x3072", "788x3072x768"]
    assert [rows[shape]["TFLOP/s"] for shape in shapes] == [111.8, 267.8, 274.7]
    # A ViT-B/16 has 17.6 billion multiply-adds for each image, and this batch has four.
    use = json.loads(gpuprof("analyze", "-f", "json", VIT).stdout)["flop_utilization"]
    assert use["flops"] == pytest.approx(4 * 2 * 17.6e9, rel=0.01)


def test_the_peak_of_memory_and_its_parts():
    peak, *rest = [row for row in report("memory_peak", VIT) if row["Device"] == 0]
    assert (peak["Fact"], peak["Bytes"]) == ("peak", 231_332_864)
    assert sum(row["Bytes"] for row in rest if "reserved" not in row["Fact"]) == 231_332_864


@pytest.mark.parametrize("path", [VIT, BERT], ids=["vit", "bert"])
def test_operators_and_modules_have_all_gpu_time_once(path):
    work = [e for e in events_of(path) if e.get("cat") in ("kernel", "gpu_memset", "gpu_memcpy")]
    wanted = pytest.approx(1000 * sum(event["dur"] for event in work), rel=1e-4)
    assert sum(row["GPU Time (ns)"] for row in report("operators", path)) == wanted
    assert sum(row["Self GPU Time (ns)"] for row in report("modules", path)) == wanted


def test_each_module_has_the_time_of_its_call():
    calls = [event for event in events_of(VIT) if event["name"].startswith("nn.Module: ")]
    wanted = {event["name"].split()[1]: 1000 * event["dur"] for event in calls}
    found = {row["Name"]: row["Host Time (ns)"] for row in report("modules", VIT)}
    assert found == pytest.approx(wanted, abs=2)
