"""The records that explain waits and launches, from the collector to reports and timelines."""

import json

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


def test_whole_graphs_have_no_nodes():
    play([line("node", node=7)], "--cuda-graph-trace=graph")
    assert not sql("SELECT * FROM graph_nodes")


def test_a_node_with_no_id_is_counted():
    play([line("node", node=0)])
    assert diagnostics() == {"cupti-dropped": 1}
