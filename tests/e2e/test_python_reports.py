"""Python's time by line, in reports, exports and the page, on a run with known answers."""

import json
from pathlib import Path

import pytest
from browser import expect
from harness import error_of, gpuprof, report
from python_trace import BLOCKED, LIB, MAIN, MS, NATIVE, WAITING_FOR_GIL, PythonTrace, thread_id
from pytorch_trace import PytorchTrace

HELPER = thread_id(7, 8)
TOP = "app.py:30 <module>"


def run():
    trace = PythonTrace()
    trace.range("load", 0, 30)
    trace.sample(0, 20, TOP, "app.py:3 load")
    trace.sample(20, 30, TOP, "app.py:4 load", state=WAITING_FOR_GIL)
    trace.sample(30, 70, TOP, "app.py:9 walk", "app.py:9 walk", "app.py:8 walk", state=NATIVE)
    trace.sample(70, 100, TOP, "app.py:20 log", state=BLOCKED)
    idle = [f"{LIB}/threading.py:1 Thread._bootstrap", f"{LIB}/queue.py:171 Queue.get"]
    trace.sample(0, 100, *idle, state=BLOCKED, thread=HELPER)
    return trace


def times(rows, *columns):
    return [
        (row["Function"], row["Line"], *(row[f"{c} (ns)"] / MS for c in columns)) for row in rows
    ]


def test_by_line_with_recursion_counted_once():
    rows = report("python_flat", run().save())
    assert times(rows, "Self Time", "Total Time", "Blocked", "GIL Wait") == [
        ("walk", 8, 40, 40, 0, 0),
        ("log", 20, 30, 30, 30, 0),
        ("load", 3, 20, 20, 0, 0),
        ("load", 4, 10, 10, 0, 10),
        ("<module>", 30, 0, 100, 0, 0),
        ("walk", 9, 0, 40, 0, 0),
    ]
    assert (rows[0]["File"], rows[0]["Self (%)"]) == ("/work/app.py", 40.0)
    assert "app.py:8" in gpuprof("stats", "-r", "python_flat").stdout


def test_by_function_and_by_total_time():
    assert times(report("python_flat:functions:total", run().save()), "Total Time") == [
        ("<module>", None, 100),
        ("walk", None, 40),
        ("load", None, 30),
        ("log", None, 30),
    ]


def test_idle_helpers_are_left_out_and_counted():
    assert "100 ms in which workers" in gpuprof("stats", "-r", "python_flat", run().save()).stdout
    assert times(report("python_flat:idle"), "Self Time")[0] == ("Queue.get", 171, 100)


def test_the_import_system_is_one_frame():
    trace = PythonTrace()
    importing = [f"<frozen importlib._bootstrap>:{line} _find_and_load" for line in range(1, 6)]
    trace.sample(0, 10, TOP, *importing, f"{LIB}/site-packages/torch/__init__.py:4 <module>")
    rows = report("python_top_down", trace.save())
    assert [row["Function"] for row in rows] == ["<module>", "import", "<module>"]
    assert "torch/__init__.py:4" in gpuprof("stats", "-r", "python_flat").stdout


def test_the_trees():
    rows = report("python_top_down", run().save())
    assert [(row["Depth"], row["Line"], row["Total (%)"], row["Self (%)"]) for row in rows] == [
        (0, 30, 100, 0),
        (1, 9, 40, 0),
        (2, 9, 40, 0),
        (3, 8, 40, 40),
        (1, 20, 30, 30),
        (1, 3, 20, 20),
        (1, 4, 10, 10),
    ]
    rows = report("python_bottom_up")
    assert [(row["Depth"], row["Line"]) for row in rows[:4]] == [(0, 8), (1, 9), (2, 9), (3, 30)]


def test_a_selection_cuts_samples_to_fit():
    path = run().save()
    rows = report("python_flat", "--from", "10ms", "--to", "35ms", path)
    assert times(rows[:3], "Self Time") == [("load", 3, 10), ("load", 4, 10), ("walk", 8, 5)]
    assert times(report("python_flat", "--region", "load", path), "Total Time")[-1][2] == 30


def test_the_gil_from_samples_and_then_from_ranges():
    trace = run()
    row = report("python_gil", trace.save())[0]
    assert (row["Waiting Time (ns)"], row["Waiting (%)"], row["Waits"]) == (10 * MS, 10.0, None)
    assert (row["Holding Time (ns)"], row["TID"]) == (20 * MS, 7)
    trace.range("Waiting for GIL", 20, 27, "GIL Trace")
    trace.range("Waiting for GIL", 28, 30, "GIL Trace")
    row = report("python_gil", trace.save("traced.sqlite"))[0]
    assert (row["Waiting Time (ns)"], row["Waits"], row["Longest Wait (ns)"]) == (9 * MS, 2, 7 * MS)


def test_the_gils_ranges_hold_none_of_the_programs():
    trace = run()
    trace.range("Holding GIL", 39, 60, "GIL Trace")
    trace.range("parse", 40, 50)
    assert "parse" in {row["Path"] for row in report("regions", trace.save())}
    assert ":parse" in {row["Name"] for row in report("nvtx_pushpop_trace")}
    assert len(report("nvtx_pushpop_trace")) == 3


def test_the_calls_that_pytorch_traced():
    trace = PytorchTrace()
    trace.python("my (old) dir/train.py(5): main", 0, 1000)
    trace.python("nn.Module: Net_0", 100, 500)
    trace.python("torch/nn/modules/linear.py(130): forward", 100, 500)
    for start, address in [(200, "0x7f01"), (400, "0x7f02")]:
        trace.python(f"<built-in method item of Tensor object at {address}>", start, 150)
    trace.python("<built-in function sleep>", 900, 101)
    rows = report("python_flat", trace.save())
    assert [(row["Function"], row["File"], row["Line"], row["Self (%)"]) for row in rows] == [
        ("main", "my (old) dir/train.py", 5, 40.0),
        ("Tensor.item", "", None, 30.0),
        ("forward", "torch/nn/modules/linear.py", 130, 20.0),
        ("sleep", "", None, 10.0),
    ]


def test_folded_stacks_count_microseconds():
    gpuprof("export", "--type", "python-folded", run().save())
    lines = Path("t.python.folded").read_text().splitlines()
    assert "process 7;<module> (app.py:30);log (app.py:20) 30000" in lines and len(lines) == 4
    assert "--python-sampling" in error_of(
        "export", "--type", "python-folded", PythonTrace().save("none.sqlite")
    )


def test_a_timeline_has_a_row_of_samples():
    events = json.loads(gpuprof("export", "--json", "-o", "-", run().save()).stdout)["traceEvents"]
    samples = [event for event in events if event.get("cat") == "python_sample"]
    assert sorted(event["dur"] for event in samples) == [10_000, 20_000, 30_000, 40_000, 100_000]
    assert sum(event["args"]["state"] == "Blocked" for event in samples) == 2


@pytest.mark.parametrize(
    ("table", "row", "text"),
    [("python_flame_graph", 2, "walk (app.py:9)"), ("python_self_flame_graph", 1, "(app.py:8)")],
)
def test_the_flame_graphs(viewer, table, row, text):
    trace = run()
    trace.sample(100, 101, "app.py:1 <img src=x onerror=alert()>", thread=MAIN)
    page = viewer.export(trace.save(), fragment=f"tab=tables&table={table}")
    page.locator(".flames canvas").hover(position={"x": 30, "y": 20 * row + 10})
    expect(page.locator(".tooltip")).to_contain_text(text)
    expect(page.locator(".tooltip")).to_contain_text("40.0")
