"""What PyTorch's traces hold, and what PyTorch gets wrong in writing them."""

import gzip
import json
from pathlib import Path

import pytest
from harness import error_of, gpuprof, report
from pytorch_trace import PytorchTrace


@pytest.fixture(params=["as written", "converted"])
def saved(request):
    """Saves a trace, and in one of two runs converts it, which must change nothing."""

    def save(made):
        if request.param == "as written":
            return made.save()
        gpuprof("export", "--type=sqlite", "-o", "t.sqlite", made.save())
        return "t.sqlite"

    return save


def query(path, sql):
    return [
        tuple(row.values()) for row in json.loads(gpuprof("query", "-f", "json", path, sql).stdout)
    ]


def gpu_times(*words):
    rows = report("regions", "--fold-numbers", *words)
    return {row["Path"]: row["GPU Time (ns)"] for row in rows if row["GPU Time (ns)"]}


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("place", [0, 4, 8])
@pytest.mark.parametrize(
    "name", ['say "hi"', 'odd " quote', '{"a": [{"name": 1}]}', "ends with \\"]
)
def test_a_malformed_event_costs_that_event_alone(name, place, indent):
    made = PytorchTrace()
    made.steps(3)
    made.add("python_function", "NAME", 1, 1)
    made.events.insert(place + (place == 8), made.events.pop())
    Path("t.json").write_text(made.text(indent).replace("NAME", name))
    assert gpu_times("t.json") == {"step #": 2_700_000}
    (note,) = json.loads(gpuprof("analyze", "-f", "json", "t.json").stdout)["health"]
    assert (note["severity"], note["code"], note["count"]) == ("warning", "malformed", 1)


def test_a_hole_in_the_file_is_a_loss():
    made = PytorchTrace()
    made.steps(100)
    text = made.text()
    Path("t.json").write_text(text[:5000] + "\0" * 4096 + text[9096:])
    assert 85 <= report("cuda_gpu_kern_sum", "t.json")[0]["Instances"] < 95
    gpuprof("stats", "--fail-above=5%", "--baseline=t.json", "t.json", status=1)


def test_decimal_commas_are_read_as_points():
    made = PytorchTrace()
    for kernel in made.steps(2):
        kernel["dur"] = 900.25
        kernel["args"] |= {"blocks per SM": 0.25, "grid": [8, 25, 1]}
    Path("t.json").write_text(made.text().replace(".25", ",25").replace("8, 25", "8,25"))
    assert query("t.json", "SELECT duration, grid_x, grid_y FROM kernels") == [(900_250, 8, 25)] * 2
    assert "2 events of t.json had decimal commas" in gpuprof("stats", "t.json").stderr


@pytest.mark.parametrize("where", ['"traceEvents"', '"baseTimeNanoseconds"'])
def test_a_malformed_field_costs_no_event(where):
    made = PytorchTrace()
    made.steps(2)
    text = made.text()[:-1] + ', "baseTimeNanoseconds": 1700000000000000000}'
    Path("t.json").write_text(text.replace(where, f'"INFO": ["saw "key": 3 here"], {where}'))
    assert gpu_times("t.json") == {"step #": 1_800_000}
    assert "Time zero" in gpuprof("stats", "-r", "summary", "t.json").stdout


def test_utf16():
    made = PytorchTrace()
    made.steps(2, kernel="größe")
    Path("t.json").write_text(made.text().replace("\\u00f6\\u00df", "öß"), encoding="utf-16")
    assert query("t.json", "SELECT name FROM kernels") == [("größe",)] * 2


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_traces_joined_with_cat_are_refused(pack):
    made = PytorchTrace()
    made.steps(2)
    Path("t.json").write_bytes(pack(made.text().encode()) * 2)
    assert "a second JSON document" in error_of("stats", "t.json")


def test_a_jax_trace_is_named():
    events = [
        {"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "/device:GPU:0"}},
        {"ph": "X", "pid": 1, "tid": 2, "ts": 1, "dur": 2, "name": "fusion"},
        {},
    ]
    Path("t.json.gz").write_bytes(gzip.compress(json.dumps({"traceEvents": events}).encode()))
    assert "JAX" in error_of("stats", "t.json.gz")


def test_shapes_types_and_frames_are_kept(saved):
    made = PytorchTrace()
    shapes = {"Input Dims": [[8, 16], []], "Input type": ["float", "Scalar"]}
    made.add("cpu_op", "aten::mul", 5, 10, args={"External id": 4, **shapes})
    made.add("cpu_op", "odd", 50, 10, args={"x": {"$string": 1 << 30}, "y": float("nan")})
    made.add("python_function", "train.py(3): main", 0, 100)
    made.add("python_function", "nn.Module: Linear_0", 2, 20)
    path = saved(made)
    payloads = [json.loads(text) for (text,) in query(path, "SELECT payload FROM ranges")]
    assert payloads == [shapes, {"x": '{"$string": 1073741824}', "y": "NaN"}]
    assert query(path, "SELECT name, duration FROM python_calls") == [
        ("train.py(3): main", 100_000),
        ("nn.Module: Linear_0", 20_000),
    ]
    events = json.loads(gpuprof("export", "-o", "-", path).stdout)["traceEvents"]
    outer, inner = (event for event in events if event.get("cat") == "python")
    assert outer["tid"] == inner["tid"]


def test_memory(saved):
    made = PytorchTrace()
    made.add("user_annotation", "forward", 0, 25)
    for at, address, size, total in [
        (10, 1, 300, 1300),
        (20, 2, 500, 1800),
        (30, 1, -300, 1500),
        (40, 9, -100, 1400),
    ]:
        args = {
            "Addr": address,
            "Bytes": size,
            "Total Allocated": total,
            "Device Id": 0,
            "Device Type": 1,
        }
        made.add("cpu_instant_event", "[memory]", at, 0, ph="i", args=args)
    rows = report("gpu_memory", saved(made))
    assert [(row["Device"], row["Fact"], row["Bytes"], row["Region"]) for row in rows] == [
        (0, "peak", 1800, "forward"),
        (0, "allocated", 800, None),
        (0, "never freed", 500, "forward"),
        (0, "allocated before the trace", None, None),
    ]


def test_collectives(saved):
    made = PytorchTrace()
    record = {
        "In msg nelems": 1000,
        "dtype": "BFloat16",
        "Group size": 8,
        "Process Group Description": "tp",
    }
    made.add("cpu_op", "record_param_comms", 0, 50, args=record)
    made.add("user_annotation", "nccl:all_reduce", 5, 500)
    made.launch("ncclDevKernel_AllReduce", 10, 300)
    made.launch("gemm", 100, 70, stream=8)
    made.add(
        "user_annotation",
        "nccl:broadcast",
        1000,
        40,
        args={"Input Dims": [[4, 5]], "Input type": ["long int"]},
    )
    keys = ("Name", "Ranks", "Group", "Bytes", "Kernels", "GPU Time (ns)")
    assert [tuple(row[key] for key in keys) for row in report("nccl_sum", saved(made))] == [
        ("nccl:all_reduce", 8, "tp", 2000, 1, 300_000),
        ("nccl:broadcast", None, None, 160, 0, 0),
    ]


def test_a_wait_for_an_event_is_joined_to_its_recording(saved):
    made = PytorchTrace()
    made.call("cudaEventRecord", 0)
    made.call("cudaStreamWaitEvent", 10)
    waited = {
        "wait_on_stream": 7,
        "wait_on_cuda_event_record_corr_id": 1,
        "wait_on_cuda_event_id": 4,
    }
    made.on_gpu("cuda_sync", "Stream Wait Event", 11, 2, stream=20, **waited)
    joined = "SELECT s.name, s.stream, e.stream AS waited, e.correlation FROM syncs s JOIN cuda_events e USING (event_sync_id)"
    assert query(saved(made), joined) == [("Stream wait sync", 20, 7, 1)]


@pytest.mark.parametrize("link", ["flow", "sequence number", None])
def test_the_frameworks_links_make_a_helper(link, saved):
    made = PytorchTrace()
    made.add("user_annotation", "step", 0, 1000)
    forward = made.add("cpu_op", "aten::mm", 10, 40)
    made.launch("gemm", 20, 100)
    backward = made.add("cpu_op", "grad_mm", 500, 40, tid=51)
    made.launch("gemm", 510, 200, tid=51, stream=9)
    if link == "flow":
        made.add("fwdbwd", "fwdbwd", 10, 0, ph="s")["id"] = 1
        made.add("fwdbwd", "fwdbwd", 500, 0, tid=51, ph="f")["id"] = 1
    elif link:
        forward["args"] = {"Sequence number": 3, "Fwd thread id": 0}
        backward["args"] = {"Sequence number": 3, "Fwd thread id": 1}
    assert gpu_times(saved(made))["step"] == (300_000 if link else 100_000)


@pytest.mark.parametrize("labels", [("[TP02]", "[TP05]"), ("", "")])
def test_ranks_that_were_merged_into_one_file(labels, saved):
    made, other = (PytorchTrace(pid, label) for pid, label in zip((50, 60), labels, strict=True))
    made.steps(3, "first")
    other.steps(2, "second")
    made.events += other.events
    if labels[0]:
        made.events.sort(key=lambda event: event["ts"])
    path, ranks = saved(made), ((2, 5) if labels[0] else (0, 1))
    rows = report("cuda_kern_exec_sum", "--per-rank", path)
    assert [(row["Rank"], row["PID"], row["Kernel Name"], row["Count"]) for row in rows] == [
        (ranks[0], 50, "first", 3),
        (ranks[1], 60, "second", 2),
    ]
    assert (
        gpuprof("stats", "-r", "gpu_util", "--per-rank", "-f", "csv", path).stdout.count("Rank")
        == 1
    )
    found = json.loads(gpuprof("analyze", "-f", "json", path).stdout)
    assert [gpu["busy_ns"] for gpu in found["gpus"]] == [2_700_000, 1_800_000] and not found[
        "health"
    ]


def test_ranks_that_cannot_be_told_apart_say_so():
    made, other = PytorchTrace(50), PytorchTrace(60)
    made.steps(3)
    other.steps(3)
    made.events = sorted(made.events + other.events, key=lambda event: event["ts"])
    assert "could belong to any of several processes" in gpuprof("stats", made.save()).stderr


def test_two_of_three_ranks_are_interleaved():
    made, *others = (PytorchTrace(50 + rank, device=rank) for rank in range(3))
    for rank, each in enumerate([made, *others]):
        each.steps(3, f"k{rank}")
    made.events += sorted(others[0].events + others[1].events, key=lambda event: event["ts"])
    rows = report("cuda_kern_exec_sum", made.save())
    assert {(row["PID"], row["Kernel Name"], row["Count"]) for row in rows} == {
        (50, "k0", 3),
        (51, "k1", 3),
        (52, "k2", 3),
    }
