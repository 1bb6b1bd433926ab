"""TensorRT's layers, on real traces and on what trtexec really writes."""

import contextlib
import json
import re
import sqlite3

import pytest
from harness import gpuprof, report
from kit import KIT, needs_kit, perfetto_numbers, unpack
from tensorrt_trace import ENQUEUE, MadeTrace

pytestmark = needs_kit
FILES = KIT / "corpus/tensorrt"

LAYER_KERNELS = """
    WITH layers AS MATERIALIZED (
      SELECT start, end, globalTid, coalesce(text, value) name
      FROM NVTX_EVENTS LEFT JOIN StringIds ON id = textId
      WHERE eventType = 59 AND name != 'ExecutionContext::enqueue' AND domainId =
        (SELECT domainId FROM NVTX_EVENTS WHERE eventType = 75 AND text = 'TensorRT'))
    SELECT name, count(*), sum(k.end - k.start), group_concat(DISTINCT s.value)
    FROM layers l
    CROSS JOIN CUPTI_ACTIVITY_KIND_RUNTIME r INDEXED BY call_starts
      ON r.start BETWEEN l.start AND l.end AND r.globalTid = l.globalTid
    CROSS JOIN CUPTI_ACTIVITY_KIND_KERNEL k USING (correlationId)
    CROSS JOIN StringIds s ON s.id = k.shortName
    GROUP BY name"""


@pytest.mark.parametrize("name", ["trt-realcugan", "trt-multistream-htod-bound"])
def test_layers_have_the_kernels_that_sql_finds(name):
    path = unpack(name)
    found = {
        row["Layer"]: (
            row["Kernels"],
            row["Kernel Time (ns)"],
            set(row["Short Kernel Names"].split("; ")),
        )
        for row in report("tensorrt_layers", path)
        if row["Kernels"]
    }
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("CREATE INDEX call_starts ON CUPTI_ACTIVITY_KIND_RUNTIME (start)")
        wanted = database.execute(LAYER_KERNELS).fetchall()
    assert found
    assert found == {
        layer: (count, time, set(names.split(","))) for layer, count, time, names in wanted
    }


@pytest.mark.parametrize(
    ("name", "precisions"),
    [
        ("trex-mobilenet-qat", {"INT8", "FP16", "FP32"}),
        ("trex-names-only", {None}),
        ("trex-resnet-fp16", {"FP16", "FP32"}),
        ("trt86-diffusion", {"FP16", "FP32", "INT32"}),
    ],
)
def test_profiles_match_their_layer_files(name, precisions):
    profile = FILES / f"{name}.profile.json"
    rows = report(
        "tensorrt_layers", "--layer-profile", profile, "--layer-info", FILES / f"{name}.layers.json"
    )
    head, *times = json.loads(profile.read_text())
    assert {row["Layer"]: row["Total Time (ns)"] for row in rows} == pytest.approx(
        {layer["name"]: layer["timeMs"] * 1e6 for layer in times}, abs=1
    )
    assert {(row["Found In"], row["Instances"]) for row in rows} == {("both", head["count"])}
    assert {row["Precision"] for row in rows} == precisions


def test_kernels_are_linked_to_onnx_nodes():
    info = FILES / "trt86-diffusion.layers.json"
    layers = json.loads(info.read_text())["Layers"]
    nodes = [
        list(dict.fromkeys(re.findall(r"\[ONNX Layer: ([^\x1e\x1f]+)\]", layer["Metadata"])))
        for layer in layers
    ]
    assert max(map(len, nodes)) > 1
    made = MadeTrace()
    with made.range(ENQUEUE):
        for i, layer in enumerate(layers):
            made.layer(layer["Name"], **{f"k{i}": 100 + i})
    words = ["--layer-info", info, made.save()]

    assert [
        (row["Layer"], row["Kernel Names"], row["ONNX Nodes"] or "", row["Tactic"])
        for row in reversed(report("tensorrt_layers", *words))
    ] == [
        (layer["Name"], f"k{i}", "; ".join(nodes[i]), layer.get("TacticName", layer["TacticValue"]))
        for i, layer in enumerate(layers)
    ]

    done = gpuprof("export", "--json", "-o", "-", *words)
    assert "unmatched" not in done.stderr
    kernels = [
        event for event in json.loads(done.stdout)["traceEvents"] if event.get("cat") == "cuda"
    ]
    assert [event["args"].get("onnxNodes", []) for event in kernels] == nodes

    gpuprof("export", "--type=perfetto", *words)
    assert perfetto_numbers(
        "t.pftrace",
        "SELECT count(*) FROM slice JOIN args USING (arg_set_id)"
        " WHERE category = 'cuda' AND flat_key = 'debug.onnxNodes'",
    ) == [sum(map(len, nodes))]
