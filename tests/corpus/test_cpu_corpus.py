"""nsys's CPU samples and context switches, against SQL that shares nothing with the reader."""

import bisect
import collections
import json

import pytest
from harness import gpuprof, report, sql
from kit import needs_kit, perfetto_numbers, unpack

pytestmark = [needs_kit]

TRACES = ["torch-mnist-nvtx", "jax-xla-nvtx-2026.1", "pageable-copy-per-iter"]
FRAMES = """
SELECT c.id, stackDepth AS depth, m.value AS module, coalesce(kernelMode, 0) AS in_kernel,
  CASE WHEN unresolved THEN NULL ELSE nullif(f.value, '') END AS function
FROM SAMPLING_CALLCHAINS c JOIN StringIds f ON f.id = symbol JOIN StringIds m ON m.id = module
WHERE symbol <> module AND (f.value <> '0x0' OR stackDepth = 0)"""
SPANS = """
SELECT globalTid & 0xffffff AS tid, isSchedIn AS runs, start,
  lead(start) OVER (PARTITION BY globalTid ORDER BY start, rowid) AS end
FROM SCHED_EVENTS"""


@pytest.fixture(params=TRACES)
def path(request):
    return unpack(request.param)


def by_function(rows, column):
    return {
        (None if row["Unresolved"] else row["Function"], row["Module"], row["Kernel Mode"]): count
        for row in rows
        if (count := row[column]) and row["Module"]
    }


def leaves(path):
    return sql(
        f"SELECT start, function, module, in_kernel FROM COMPOSITE_EVENTS JOIN ({FRAMES}) "
        "USING (id) WHERE depth = 0",
        path,
    )


def is_within(edges, time):
    return bisect.bisect(edges, time) % 2 == 1


def gpu_gaps(path):
    tables = sql("SELECT name FROM sqlite_master", path)
    work = sorted(
        row
        for kind in ("KERNEL", "MEMCPY", "MEMSET", "GRAPH_TRACE")
        if (f"CUPTI_ACTIVITY_KIND_{kind}",) in tables
        for row in sql(f"SELECT start, end FROM CUPTI_ACTIVITY_KIND_{kind}", path)
    )
    gaps, busy_until = [], work[0][1]
    for start, end in work:
        if start > busy_until:
            gaps.append((busy_until, start))
        busy_until = max(busy_until, end)
    return gaps


def test_each_functions_samples(path):
    rows = report("cpu_flat", path)
    for column, where in (("Self Samples", "depth = 0"), ("Total Samples", "1")):
        wanted = sql(
            f"SELECT function, module, in_kernel, count(DISTINCT id) FROM ({FRAMES}) "
            f"WHERE {where} GROUP BY 1, 2, 3",
            path,
        )
        assert by_function(rows, column) == {row[:3]: row[3] for row in wanted}


def test_trees_and_folded_stacks_hold_every_sample(path):
    ((count,),) = sql("SELECT count(*) FROM COMPOSITE_EVENTS WHERE cpuCycles", path)
    top_down = report("cpu_top_down", path)
    assert sum(row["Self Samples"] for row in top_down) == count
    below = collections.Counter()
    for row in top_down:
        below[row["Parent Id"]] += row["Total Samples"]
    assert all(row["Total Samples"] == row["Self Samples"] + below[row["Id"]] for row in top_down)
    assert by_function(report("cpu_bottom_up", "--depth=1", path), "Total Samples") == by_function(
        report("cpu_flat", path), "Self Samples"
    )
    lines = gpuprof("export", "--type=folded", "-o", "-", path).stdout.splitlines()
    assert sum(int(line.rpartition(" ")[2]) for line in lines) == count


def test_samples_while_the_gpu_was_idle(path):
    edges = [edge for gap in gpu_gaps(path) for edge in gap]
    wanted = collections.Counter(row[1:] for row in leaves(path) if is_within(edges, row[0]))
    assert wanted and by_function(report("cpu_flat", "--gpu-idle", path), "Self Samples") == wanted


def test_each_threads_time_on_a_cpu(path):
    wanted = sql(
        f"SELECT tid, sum(end - start) FROM ({SPANS}) WHERE runs AND end GROUP BY tid", path
    )
    assert {row["TID"]: row["Running (ns)"] for row in report("thread_states", path)} == dict(
        wanted
    )


@pytest.mark.parametrize("kind", ["json", "perfetto"])
def test_perfetto_shows_the_states_and_os_calls(kind):
    path = unpack("torch-mnist-nvtx")
    gpuprof("export", "--type", kind, "-o", "out", path)
    assert perfetto_numbers(
        "out",
        "SELECT sum(dur * (category = 'thread_state' AND name = 'Running')), "
        "sum(category = 'osrt') FROM slice",
    ) == [
        sql(f"SELECT sum(end - start) FROM ({SPANS}) WHERE runs", path)[0][0],
        sql("SELECT count(*) FROM OSRT_API WHERE eventClass = 27", path)[0][0],
    ]


def test_the_finding_names_what_the_loader_ran_while_the_main_thread_polled():
    path = unpack("torch-mnist-nvtx")
    finding = json.loads(gpuprof("analyze", "-f", "json", path).stdout)["findings"][0]
    polls = sql(
        """SELECT c.start, c.end FROM NVTX_EVENTS r
        CROSS JOIN OSRT_API c ON c.globalTid = r.globalTid AND c.start BETWEEN r.start AND r.end
        WHERE r.text = 'Data loading' AND c.nameId = (SELECT id FROM StringIds WHERE value = 'poll')""",
        path,
    )
    edges = sorted(edge for poll in polls for edge in poll)
    ((function, count),) = collections.Counter(
        function for start, function, *_ in leaves(path) if function and is_within(edges, start)
    ).most_common(1)
    named = {each["name"]: each["samples"] for each in finding["other_functions"]}
    # The GPU still works during a little of that time.
    assert 0.9 * count < named[function] <= count
    assert finding["waits"][0]["name"] == "poll" and function in finding["evidence"]


def test_each_cuda_call_has_its_own_stack():
    """This export refers to its call chains by one less than their ids."""
    path = unpack("saxpy-callchains-2022.2")
    rows = report("cuda_api_backtraces", path)
    assert all(f" <- {row['Name']} <- " in row["Stack"] for row in rows)
    assert [
        tuple(sum(row[key] for row in rows) for key in ("Num Calls", "Total Time (ns)"))
    ] == sql(
        """SELECT count(*), sum(end - start) FROM CUPTI_ACTIVITY_KIND_RUNTIME
        WHERE eventClass <> 67 AND correlationId IN
          (SELECT correlationId FROM CUPTI_ACTIVITY_KIND_RUNTIME WHERE eventClass = 67)""",
        path,
    )
