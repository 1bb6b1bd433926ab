"""The records that explain waits and launches, from the collector to reports and timelines."""

import contextlib
import json
import sqlite3

import pytest
from harness import diagnostics, gpuprof, launch, line, play, report, sql

MS = 1_000_000
FOREVER = line("sleep", ns=60_000 * MS)


def slices(category):
    events = json.loads(gpuprof("export", "--json", "-o", "-", "t.sqlite").stdout)["traceEvents"]
    return [event for event in events if event.get("cat") == category]


def test_a_synchronisation_is_reported_and_drawn():
    at = {"start": 1000, "end": 3500, "context": 2, "stream": 13}
    play([line("context", context=2, device=1), line("sync", type=3, id=5, **at)])
    assert sql("SELECT name, duration, device, stream, correlation FROM syncs") == [
        ("Stream sync", 2500, 1, 13, 5)
    ]
    (row,) = report("cuda_sync_sum")
    assert (row["Name"], row["Count"], row["Total Time (ns)"]) == ("Stream sync", 1, 2500)
    (drawn,) = slices("cuda_sync")
    assert (drawn["name"], drawn["dur"], drawn["args"]["correlationId"]) == ("Stream sync", 2.5, 5)


@pytest.mark.parametrize("major", [12, 13, 13.5])
def test_a_graph_node_lies_in_the_range_that_captured_it(major):
    first, clone = 1 << 32, 2 << 32
    captured = [line("push", name="layer"), line("node", node=first), "pop"]
    play([*captured, line("node", node=clone, original=first)], major=major)
    assert sql("SELECT node, original_node FROM graph_nodes ORDER BY time") == [
        (first, None),
        (clone, None),
        (clone, first),
    ]
    assert sql(
        "SELECT node FROM graph_nodes n JOIN ranges r USING (tid) WHERE time BETWEEN start AND end"
    ) == [(first,)]
    assert [row["Original Node"] for row in report("cuda_graph_node_trace")] == [None, None, first]


def test_graph_nodes_outlive_a_capture_window_and_a_selection():
    window = ["profiler_start", *launch(2), "profiler_stop"]
    play([line("node", node=7), *window, FOREVER], "-c", "cudaProfilerApi")
    ((node, time),) = sql("SELECT node, time FROM graph_nodes")
    assert node == 7 and time < 0
    assert not slices("cuda_graph_node")
    gpuprof("export", "--type=sqlite", "--kernel=k", "-o", "part.sqlite", "t.sqlite")
    assert sql("SELECT node FROM graph_nodes", "part.sqlite") == [(7,)]


@pytest.mark.unsanitized
def test_graph_nodes_past_the_first_million_are_counted_and_kept_in_their_own_window():
    window = ["profiler_start", line("node", node=2_000_000), *launch(2), "profiler_stop"]
    play([line("node", node=1, repeat=1_000_002), *window, FOREVER], "-c", "cudaProfilerApi")
    assert sql("SELECT count(*) FROM graph_nodes WHERE node <= 1000000") == [(1_000_000,)]
    assert sql("SELECT node FROM graph_nodes WHERE time >= 0") == [(2_000_000,)]
    assert diagnostics()["many-graph-nodes"] == 3


def test_whole_graphs_have_no_nodes():
    play([line("node", node=7)], "--cuda-graph-trace=graph")
    assert not sql("SELECT * FROM graph_nodes")


def test_a_node_with_no_id_is_counted():
    play([line("node", node=0)])
    assert diagnostics() == {"cupti-dropped": 1}


def loading_launch():
    """A launch of 10 us, of which 2 load a module, 3 compile and 1 is CUPTI's own."""
    return [
        line("call", name="cudaLaunchKernel_v7000", id=4, start=10_000, end=20_000),
        line("overhead", kind=4 << 16, id=4, start=11_000, end=13_000),
        line("jit", operation=3, id=4, start=13_000, end=16_000),
        line("overhead", kind=2 << 16, start=17_000, end=18_000),
        line("kernel", name="first", id=4, start=21_000, end=22_000),
    ]


@pytest.mark.parametrize("major", [12, 13, 13.5])
def test_overhead_is_cudas_or_the_profilers(major):
    full = line("overhead", kind=6 << 16, on_context=1, start=30_000, end=37_000)
    play([*loading_launch(), full], major=major)
    ((caller,),) = sql("SELECT tid FROM calls")
    assert sql("SELECT name, duration, correlation, tid FROM cuda_overheads ORDER BY start") == [
        ("Runtime Triggered Module Loading", 2000, 4, caller),
        ("JIT Compile", 3000, 4, caller),
        ("Command Buffer Full", 7000, None, 0),
    ]
    assert [(row["Name"], row["Total Time (ns)"]) for row in report("profiler_overhead_sum")] == [
        ("CUPTI Instrumentation", 1000)
    ]
    assert sorted(drawn["dur"] for drawn in slices("cuda_overhead")) == [2, 3, 7]
    assert diagnostics() == {}


def test_overhead_is_selected_with_the_call_that_paid_it():
    other = line("overhead", kind=5 << 16, id=9, start=30_000, end=31_000)
    play([*loading_launch(), other])
    rows = report("cuda_overhead_sum", "--kernel=first", "t.sqlite")
    assert [row["Name"] for row in rows] == ["JIT Compile", "Runtime Triggered Module Loading"]


def test_flushes_that_leave_records_of_their_own_are_no_loss():
    script = [
        line("launch", name="k", repeat=5),
        line("sleep", ns=700 * MS),
        line("launch", name="k"),
    ]
    play(script, "--cuda-flush-interval=10", env={"CUPTI_DOUBLE_REPORTS_FLUSHES": "1"})
    assert sql("SELECT count(*) FROM kernels") == [(6,)]
    assert {name for (name,) in sql("SELECT name FROM profiler_overheads")} == {
        "CUPTI Buffer flush"
    }
    assert diagnostics() == {}


def recorded_event(correlation, **fields):
    now = {"id": correlation, "start": "now", "end": "now"}
    return [
        line("call", name="cudaEventRecord_v3020", **now),
        line("event", id=correlation, context=2, stream=13, event=6, **fields),
    ]


@pytest.mark.parametrize(("major", "sync"), [(12, None), (13, 40), (13.5, 40)])
def test_a_wait_names_the_event_that_it_waited_for(major, sync):
    wait = line("sync", type=2, id=2, context=2, stream=14, event=6, sync=40, start=5, end=9)
    play([*recorded_event(1, sync=40), wait, line("context", context=2, device=1)], major=major)
    assert sql(
        "SELECT e.device, e.stream, s.stream, e.event_sync_id, s.event_sync_id, device_time "
        "FROM cuda_events e JOIN syncs s USING (event_id)"
    ) == [(1, 13, 14, sync, sync, None)]
    (row,) = report("cuda_event_trace")
    assert (row["Correlation Id"], row["Event Id"], row["Stream"]) == (1, 6, 13)


def test_an_events_time_on_the_gpu_is_on_the_traces_clock():
    kernel = line("kernel", name="k", id=1, start=1000, end=9000)
    play([kernel, *recorded_event(2, reached=9500)])
    assert sql("SELECT device_time - end FROM cuda_events, kernels") == [(500,)]


def test_an_event_is_in_the_window_of_its_call():
    window = ["profiler_start", *recorded_event(2), "profiler_stop"]
    play([*recorded_event(1), *window, *recorded_event(3), FOREVER], "-c", "cudaProfilerApi")
    assert sql("SELECT correlation FROM cuda_events") == [(2,)]


@pytest.mark.parametrize(
    ("version", "flag", "count"),
    [(27, "auto", 0), (27, "true", 1), (130001, "auto", 1), (130001, "false", 0)],
)
def test_events_are_on_unless_they_would_slow_streams(version, flag, count):
    play(
        recorded_event(1), f"--cuda-event-trace={flag}", env={"CUPTI_DOUBLE_VERSION": str(version)}
    )
    assert sql("SELECT count(*) FROM cuda_events") == [(count,)]


def test_a_wait_is_named_and_placed_whatever_nsys_stored():
    none, at = 2**32 - 1, {"context": 2, "start": 1000, "end": 2000}
    ids = [(13, 6), (13, none), (none, 6), (none, none)]
    waits = [line("sync", stream=stream, event=event, sync=none, **at) for stream, event in ids]
    kernel = line("kernel", name="k", device=3, context=2, stream=13, start=5000, end=6000)
    play([line("context", context=2, device=3), kernel, *waits])
    with contextlib.closing(sqlite3.connect("t.sqlite")) as database:
        database.executescript("UPDATE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION SET deviceId = 0")
    names = ["Stream wait sync", "Stream sync", "Event sync", "Context sync"]
    wanted = [(name, 3, None) for name in names]
    assert sql("SELECT name, device, event_sync_id FROM syncs") == wanted
    ((start,),) = sql("SELECT min(start) FROM syncs")
    gpuprof("export", "--type=sqlite", f"--to={start}ns", "-o", "early.sqlite", "t.sqlite")
    for path in ("t.sqlite", "early.sqlite"):
        rows = report("cuda_sync_trace", path)
        assert [(row["Name"], row["Device"], row["Event Sync Id"]) for row in rows] == wanted


def test_an_event_follows_its_stream():
    kernels = [line("kernel", name="k", stream=n, context=2, start=1, end=2) for n in (13, 14)]
    play([line("context", context=2, device=0), *kernels, *recorded_event(1)])
    assert len(report("cuda_event_trace", "--stream=13", "t.sqlite")) == 1
    assert not report("cuda_event_trace", "--stream=14", "t.sqlite")


def test_only_the_idle_part_of_a_wait_counts_while_the_gpu_is_idle():
    kernels = [line("kernel", name="k", start=at, end=at + 2000) for at in (1000, 4000)]
    play([*kernels, line("sync", stream=0, start=2000, end=3700)])
    (row,) = report("cuda_sync_sum", "--gpu-idle", "t.sqlite")
    assert row["Total Time (ns)"] == 700


def test_a_copy_keeps_what_is_known_of_processes():
    play([*launch(1), "await_flush", "kill"], status=137)
    gpuprof("export", "--type=sqlite", "--from=0", "-o", "copy.sqlite", "t.sqlite")
    processes = "SELECT * FROM GPUPROF_PROCESSES WHERE cutOff"
    assert sql(processes, "copy.sqlite") == sql(processes) != []
