"""TensorRT's layers, on a made-up engine whose answers are known."""

import json
from pathlib import Path

import pytest
from harness import error_of, gpuprof, report
from tensorrt_trace import ENQUEUE, MadeTrace

CONV = "conv \U0001f600 + relu"
FOREIGN = "{ForeignNode[a...b]}"
INFO = ["--layer-info", "graph.json"]
ENGINE = {
    "Layers": [
        {
            "Name": CONV,
            "LayerType": "CaskConvolution",
            "Inputs": [{"Name": "x", "Format/Datatype": "Four wide channel Int8 format"}],
            "Outputs": [{"Name": "y", "Format/Datatype": "Row major linear FP32"}],
            "Weights": {"Type": "Int8", "Count": 8},
            "TacticName": "sm80_fprop",
            "TacticValue": "0x2a",
            "Metadata": "[ONNX Layer: /c[0]]\x1e[ONNX Layer: /relu]\x1f[ONNX Layer: /add]\x1f[ONNX Layer: /relu]",
        },
        {
            "Name": FOREIGN,
            "LayerType": "Myelin",
            "Outputs": [{"Format/Datatype": "BFloat16"}],
            "TacticValue": "0x07",
            "Metadata": "",
        },
        "view",
        "never ran",
    ]
}
PROFILE = """[ { "count" : 4 }
, { "name" : "view", "timeMs" : 1, "averageMs" : 0.25, "percentage" : 25 }
, { "name" : "extra", "timeMs" : 3e0, "averageMs" : 0.75, "medianMs" : 0.5, "percentage" : 75 }
, { "name" : "never ran", "timeMs" : 0, "averageMs" : -nan, "medianMs" : 0, "percentage" : 0 }
]"""


@pytest.fixture(autouse=True)
def files(own_folders):
    made = MadeTrace()
    made.launch("autotune", 900)
    for gemm in (100, 200, 600):
        with made.range("infer", ""), made.range(ENQUEUE):
            made.layer(CONV, gemm=gemm, bias=50)
            with made.range(FOREIGN):
                made.layer("__myl_Add", "myelin-exec", fused=100)
                made.launch("of_another_thread", 1, tid=2)
            made.layer("view")
            made.layer("extra", pad=50)
    made.save()
    Path("graph.json").write_text(json.dumps(ENGINE))
    Path("profile.json").write_text(PROFILE)


def layers(*words, columns):
    return [tuple(row[name] for name in columns) for row in report("tensorrt_layers", *words)]


def test_layers_are_listed_with_their_kernels():
    columns = ["Layer", "Time (%)", "Total Time (ns)", "Instances", "Avg (ns)", "Med (ns)"]
    assert layers("t.sqlite", columns=[*columns, "Kernels", "Kernel Names", "Found In"]) == [
        (CONV, 70, 1050, 3, 350, 250, 6, "gemm; bias", None),
        (FOREIGN, 20, 300, 3, 100, 100, 3, "fused", None),
        ("extra", 10, 150, 3, 50, 50, 3, "pad", None),
        ("view", 0, 0, 3, 0, 0, 0, None, None),
    ]
    text = gpuprof("stats", "-r", "tensorrt_layers", "t.sqlite").stdout
    assert "Outside any layer: 4 kernels (903 ns)" in text


def test_layer_info_is_linked_and_unmatched_layers_are_listed():
    columns = ["Layer", "Found In", "Total Time (ns)", "Precision", "Output Precision", "Tactic"]
    assert layers(*INFO, "t.sqlite", columns=[*columns, "ONNX Nodes"]) == [
        (CONV, "both", 1050, "INT8", "FP32", "sm80_fprop", "/c[0]; /relu; /add"),
        (FOREIGN, "both", 300, "BF16", "BF16", "0x07", None),
        ("extra", "trace only", 150, None, None, None, None),
        ("view", "both", 0, None, None, None, None),
        ("never ran", "info only", None, None, None, None, None),
    ]
    text = gpuprof("stats", *INFO, "t.sqlite").stdout
    assert "1 layer in the trace only, 1 in --layer-info only" in text


def test_a_range_of_any_domain_is_a_layer_if_the_engine_names_it():
    Path("graph.json").write_text('{"Layers": ["__myl_Add"]}')
    found = dict(layers(*INFO, "t.sqlite", columns=["Layer", "Total Time (ns)"]))
    assert (found["__myl_Add"], found[FOREIGN]) == (300, 0)


def test_selection_and_ranks_apply():
    words = ["--per-rank", "--skip-first=infer:2", *INFO, "t.sqlite"]
    assert layers(*words, columns=["Rank", "Layer", "Avg (ns)"])[0] == (0, CONV, 650)


def test_runs_that_launch_nothing_are_not_taken_as_fast():
    made = MadeTrace()
    made.layer(CONV)
    made.launch("replayed", 100)
    assert layers(made.save("graph.sqlite"), columns=["Instances", "Avg (ns)"]) == [(1, None)]
    made.layer(CONV, gemm=100)
    assert layers(made.save("both.sqlite"), columns=["Instances", "Avg (ns)"]) == [(2, 100)]


def test_a_trace_without_layers_says_so():
    made = MadeTrace()
    made.layer("step", "", gemm=100)
    text = gpuprof("stats", "-r", "tensorrt_layers", made.save("plain.sqlite")).stdout
    assert "no TensorRT layer ranges" in text


def test_a_profile_takes_the_place_of_a_trace():
    columns = [
        "Layer",
        "Found In",
        "Total Time (ns)",
        "Instances",
        "Avg (ns)",
        "Med (ns)",
        "Kernels",
    ]
    assert layers("--layer-profile=profile.json", *INFO, columns=columns) == [
        ("extra", "profile only", 3_000_000, 4, 750_000, 500_000, None),
        ("view", "both", 1_000_000, 4, 250_000, None, None),
        ("never ran", "both", 0, 4, None, 0, None),
        (CONV, "info only", None, None, None, None, None),
        (FOREIGN, "info only", None, None, None, None, None),
    ]
    gpuprof("stats", "--layer-profile", "profile.json", "-o", ".")
    assert len(Path("profile_tensorrt_layers.csv").read_text().splitlines()) == 4


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_byte_order_marks_and_raw_control_characters(encoding):
    wanted = report("tensorrt_layers", *INFO, "t.sqlite")
    text = json.dumps(ENGINE, ensure_ascii=False, indent=1).replace("\n", "\r\n")
    text = text.replace("\\u001e", "\x1e").replace("\\u001f", "\x1f")
    Path("graph.json").write_bytes(("\ufeff" + text).encode(encoding))
    assert report("tensorrt_layers", *INFO, "t.sqlite") == wanted


@pytest.mark.parametrize(
    ("flag", "content", "cause"),
    [
        ("--layer-info", PROFILE, "give it to stats --layer-profile"),
        ("--layer-profile", json.dumps(ENGINE), "give it to --layer-info"),
        ("--layer-info", "", "--exportLayerInfo"),
        ("--layer-info", '{"traceEvents": []}', "--exportLayerInfo"),
        ("--layer-profile", '[{"name": "slice", "ph": "X"}]', "--exportProfile"),
        ("--layer-profile", "[I] === Profile ===", "--exportProfile"),
        ("--layer-info", json.dumps(ENGINE)[:90], "cut off"),
        ("--layer-info", '{"Layers": ["a"\n"b"]}', "line 2"),
    ],
)
def test_a_wrong_file_is_named_with_its_remedy(flag, content, cause):
    Path("wrong.json").write_text(content)
    error = error_of("stats", flag, "wrong.json")
    assert "wrong.json" in error and cause in error


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["stats", "--layer-profile=profile.json", "t.sqlite"], "takes the place of a trace"),
        (["stats", "--layer-profile=profile.json", "-r", "nvtx_sum"], "needs a trace"),
        (["stats", *INFO, "-r", "nvtx_sum"], "add it to -r"),
        (["stats", *INFO, *INFO], "twice"),
        (["export", *INFO, "--type=sqlite", "-o", "out", "t.sqlite"], "json, perfetto or html"),
    ],
)
def test_a_file_is_never_silently_unused(words, cause):
    assert cause in error_of(*words)


def test_exports_carry_the_onnx_names():
    done = gpuprof("export", "--json", *INFO, "-o", "-", "t.sqlite")
    assert "1 layer in the trace only, 1 in --layer-info only" in done.stderr
    slices = [event for event in json.loads(done.stdout)["traceEvents"] if event["ph"] == "X"]
    named = [event for event in slices if "onnxNodes" in event.get("args", {})]
    assert {event["name"] for event in named} == {CONV, "gemm", "bias"}
    for args in (event["args"] for event in named):
        assert args["onnxNodes"] == ["/c[0]", "/relu", "/add"]
        assert (args["layer"], args["precision"], args["tactic"]) == (CONV, "INT8", "sm80_fprop")
    gpuprof("export", "--type=perfetto", *INFO, "t.sqlite")
    assert Path("t.pftrace").read_bytes().count(b"/c[0]") == len(named)
