"""Waits, events, overhead and graph nodes in nsys's files, with plain SQL as the oracle."""

import pytest
from harness import gpuprof, report, sql
from kit import SIZED_NSYS_TRACES, needs_kit, unpack

pytestmark = [needs_kit]

TABLES = {
    "cuda_sync": "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
    "cuda_event": "CUPTI_ACTIVITY_KIND_CUDA_EVENT",
    "cuda_overhead": "CUPTI_ACTIVITY_KIND_OVERHEAD",
    "profiler_overhead": "PROFILER_OVERHEAD",
    "cuda_graph_node": "CUDA_GRAPH_NODE_EVENTS",
}


@pytest.mark.parametrize("name", SIZED_NSYS_TRACES)
def test_every_row_is_reported_and_saved(name):
    path = unpack(name)
    gpuprof("export", "--type=sqlite", "--from=0", "-o", "copy.sqlite", path)
    present = {table for (table,) in sql("SELECT name FROM sqlite_master", path)}
    for stem, table in TABLES.items():
        rows = report(f"{stem}_trace", path)
        assert len(rows) == (
            sql(f"SELECT count(*) FROM {table}", path)[0][0] if table in present else 0
        )
        if rows and "Duration (ns)" in rows[0]:
            total = sum(row["Total Time (ns)"] for row in report(f"{stem}_sum", path))
            assert [(total,)] == sql(f"SELECT sum(end - start) FROM {table}", path)
    kernels = "CUPTI_ACTIVITY_KIND_KERNEL"
    for (column,) in sql(f"SELECT name FROM pragma_table_info('{kernels}')", path):
        if not column.endswith("Name") and column != "globalPid":
            values = f"SELECT {column} FROM {kernels} ORDER BY 1"
            assert sql(values, "copy.sqlite") == sql(values, path), column


def test_every_stream_wait_finds_its_event():
    path = unpack("graph-level-gb200")
    joined = (
        "SELECT count(*) FROM syncs JOIN cuda_events USING (process, event_sync_id) "
        "WHERE name = 'Stream wait sync'"
    )
    assert gpuprof("query", "-f", "csv", path, joined).stdout.split()[1] == "2002"


def test_a_payload_that_nsys_keeps_among_its_strings_is_in_the_view():
    path = unpack("trt-realcugan")
    ((wanted,),) = sql("SELECT count(coalesce(jsonTextId, jsonText)) FROM NVTX_EVENTS", path)
    gpuprof("export", "--type=sqlite", "-o", "copy.sqlite", path)
    assert sql("SELECT count(*) FROM ranges WHERE payload LIKE '{%'", "copy.sqlite") == [(wanted,)]
    assert wanted > 0
