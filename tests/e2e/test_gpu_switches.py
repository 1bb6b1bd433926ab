"""GPU context switches: recorded from the CUPTI double, and analysed on simulated time slicing."""

import json

import machines
import pytest
from harness import change, diagnostics, gpuprof, launch, line, play, report, sql
from time_slices import MS, RESTORE_START, SAVE_END, TURN, US, Context, save_as_nsys, take_turns

LONG_KERNELS = [(0, 9 * MS + 100 * US)] * 10
SHORT_KERNELS = [(0, 500 * US)] * 200


def rival(pid=900):
    return Context(pid, [(0, 500 * MS)], is_traced=False)


def shared(*words):
    done = gpuprof("analyze", "-f", "json", *words, "t.sqlite")
    return next((f for f in json.loads(done.stdout)["findings"] if f["id"] == "shared-gpu"), None)


def slowdown(context):
    """All its work is launched at once, so alone it would run without a gap."""
    return context.span() - sum(time for _, time in context.work)


def script_of(context, device=0):
    lines = [line("device", device=n, name="GPU", uuid=n + 1) for n in range(2)]
    for number, (launched, start, end) in enumerate(context.kernels, 1):
        at = {"start": launched, "end": launched}
        lines.append(line("call", name="cudaLaunchKernel_v7000", id=number, **at))
        lines.append(
            line("kernel", name="k", id=number, device=device, context=3, start=start, end=end)
        )
    # CUPTI promises no order, and may describe the context last.
    for at, tag in reversed(context.switches):
        lines.append(line("gpu_switch", context=3, at=at, operation=1 + (tag == SAVE_END)))
    return [*lines, line("context", device=device, context=3), line("sleep", ns=220 * MS)]


def beside_a_rival(work=LONG_KERNELS):
    return take_turns(Context(100, work), rival())


def test_switches_are_recorded_in_order_with_their_gpu():
    ours, _ = beside_a_rival()
    done = play(script_of(ours, device=1), "--gpuctxsw", major=13.5)
    assert f"{len(ours.switches)} GPU context switches" in " ".join(done.stderr.split())
    assert "warning" not in done.stderr
    rows = sql(
        "SELECT timestamp - (SELECT min(start) FROM kernels), tag, contextId, gpuId, seqNo"
        " FROM GPU_CONTEXT_SWITCH_EVENTS ORDER BY seqNo"
    )
    assert rows == [(*switch, 3, 1, index) for index, switch in enumerate(ours.switches)]
    finding = shared()
    assert finding["cost_ns"] == finding["metrics"]["preempted_ns"] == slowdown(ours)
    assert "it is inferred that a process outside this trace" in finding["evidence"]


def test_nothing_is_recorded_unless_asked_for():
    play(script_of(beside_a_rival()[0])[:-1], major=13.5)
    assert not sql("SELECT * FROM gpu_context_switches")
    assert "Record with --gpuctxsw" in gpuprof("stats", "-r", "gpu_ctxsw_sum", "t.sqlite").stdout


@pytest.mark.parametrize(
    "major, refusal, warning",
    [
        (12, "", "they need CUPTI 13.1 or later"),
        (13, "", "they need CUPTI 13.1 or later"),
        (13.5, "kind 57=27", "GPU context switches were not traced: CUPTI_ERROR_NOT_SUPPORTED"),
        (13.5, "", "--gpuctxsw saw no switch"),
    ],
)
def test_a_cupti_that_gives_none_costs_one_warning(major, refusal, warning):
    done = play(launch(1), "--gpuctxsw=true", major=major, env={"CUPTI_DOUBLE_FAIL": refusal})
    assert done.stderr.count("warning") == 1 and warning in done.stderr
    assert sql("SELECT count(*) FROM kernels") == [(1,)]


def test_bad_records_are_counted_and_an_unknown_context_has_no_gpu():
    switches = [("now", 0), (None, 1), ("now", 1)]
    lines = [line("gpu_switch", context=9, at=at, operation=kind) for at, kind in switches]
    play(lines, "--gpuctxsw", major=13.5)
    assert diagnostics()["cupti-dropped"] == diagnostics()["cupti-unfinished"] == 1
    assert [(row["Name"], row["Device"]) for row in report("gpu_ctxsw_trace")] == [
        ("Switched in", None)
    ]


def test_the_turns_of_a_context_that_the_program_never_had_are_not_its_own():
    ours, theirs = beside_a_rival()
    lines = [
        line("gpu_switch", context=0, at=at, operation=1 + (tag == SAVE_END))
        for at, tag in theirs.switches
        if at < ours.span()
    ]
    play([*lines, *script_of(ours)], "--gpuctxsw", major=13.5)
    assert shared()["cost_ns"] == slowdown(ours)


def test_a_window_keeps_its_own_switches():
    at = [line("gpu_switch", context=n, at="now", operation=1) for n in range(3)]
    lines = [at[0], "profiler_start", at[1], "profiler_stop", at[2]]
    play(lines, "--gpuctxsw", "-c", "cudaProfilerApi", "--capture-range-end=stop", major=13.5)
    assert sql("SELECT context FROM gpu_context_switches") == [(1,)]


@pytest.mark.parametrize("use, is_found", [(None, False), (40, True)])
def test_switches_overrule_a_guess_from_nvml_but_not_kernels_that_run_beside(use, is_found):
    machine = machines.one_gpu(processes=[machines.Process(2**22 + n, sm=use) for n in (1, 2)])
    if use is None:
        machine.set(0, process_utilization=machines.NOT_SUPPORTED)
    (ours,) = take_turns(Context(100, [(0, 1200 * MS)]))
    lines = script_of(ours)
    lines = [lines[-2], *lines[:-2], line("sleep", ns=1300 * MS)]
    play(lines, "--gpuctxsw", major=13.5, env=machine.env())
    assert (shared() is not None) == is_found
    change("DELETE FROM GPU_CONTEXT_SWITCH_EVENTS")
    assert shared()


@pytest.mark.parametrize("work, part", [(LONG_KERNELS, "preempted"), (SHORT_KERNELS, "queued")])
def test_the_cost_is_what_the_rival_added_to_the_run(work, part):
    ours, _ = contexts = beside_a_rival(work)
    save_as_nsys(contexts)
    finding = shared()
    assert finding["cost_ns"] == finding["metrics"][f"{part}_ns"] == slowdown(ours)
    assert "Process 900 has the GPU for 100% of that time" in finding["evidence"]
    assert ("inferred" in finding["evidence"]) == (part == "queued")
    rows = report("gpu_ctxsw_sum")
    assert [(row["Device"], row["Pid"], row["Traced"]) for row in rows] == [
        (1, 100, "yes"),
        (1, 900, "no"),
    ]
    assert rows[0]["On GPU (ns)"] == sum(time for _, time in work)
    assert [row["Lost To Others (ns)"] for row in rows] == [slowdown(ours), None]


@pytest.mark.parametrize(
    "period, length", [(0, MS), (0, 10 * MS), (1500 * US, MS), (10 * MS, 3 * MS)]
)
def test_the_saving_is_what_the_same_launches_gain_alone(period, length):
    work = [(n * period, length) for n in range(200 * MS // max(period, length))]
    (alone,) = take_turns(Context(100, work))
    ours, _ = contexts = beside_a_rival(work)
    save_as_nsys(contexts)
    finding = shared()
    assert finding["saving_ns"] == pytest.approx(ours.span() - alone.span(), abs=TURN)
    assert (finding["predicted_step_ns"] or length) >= 0.99 * length


@pytest.mark.parametrize("is_launcher", [True, False])
@pytest.mark.parametrize("call", ["cudaDeviceSynchronize_v3020", "cudaMemcpy_v3020"])
def test_only_a_launcher_that_waits_for_each_kernel_gains_all_that_was_lost(call, is_launcher):
    save_as_nsys(beside_a_rival([(n * 10 * MS, 3 * MS) for n in range(20)]))
    unwaited = shared()["saving_ns"]
    change(f"""INSERT INTO StringIds VALUES (3, '{call}');
        INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME SELECT call.end, kernel.end + 9000, 0,
          globalTid + {int(not is_launcher)}, 100 + correlationId, 3
        FROM CUPTI_ACTIVITY_KIND_RUNTIME call JOIN CUPTI_ACTIVITY_KIND_KERNEL kernel
          USING (correlationId);
        CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY AS SELECT end AS start, end + 5000 AS end, deviceId,
          contextId, streamId, 100 + correlationId AS correlationId, globalPid, 1 AS bytes,
          2 AS copyKind FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE {int("Memcpy" in call)}""")
    finding = shared()
    assert finding["cost_ns"] >= 20 * TURN > 5 * unwaited
    assert finding["saving_ns"] == (finding["cost_ns"] if is_launcher else unwaited)


def test_time_with_nothing_to_run_is_not_lost():
    ours = Context(100, [(n * 10 * MS, MS) for n in range(20)])
    theirs = Context(900, [(n * 10 * MS + 2 * MS, 7 * MS) for n in range(20)], is_traced=False)
    save_as_nsys(take_turns(ours, theirs))
    row = report("gpu_ctxsw_sum")[0]
    assert (row["Switched Out (ns)"], row["Lost To Others (ns)"]) == (19 * 8 * MS, 0)
    assert shared() is None


@pytest.mark.parametrize("words", [[], ["--process=100"], ["--stream=7"]])
@pytest.mark.parametrize("other_pid", [100, 101])
def test_the_programs_own_contexts_are_no_rival(other_pid, words):
    contexts = Context(100, LONG_KERNELS), Context(other_pid, LONG_KERNELS)
    save_as_nsys(take_turns(*contexts, switch_time=150 * US))
    assert shared(*words) is None
    assert {row["Lost To Others (ns)"] for row in report("gpu_ctxsw_sum", *words, "t.sqlite")} == {
        0
    }


def test_a_process_of_the_program_whose_switches_are_missing_is_no_rival():
    save_as_nsys(take_turns(Context(100, LONG_KERNELS), Context(101, LONG_KERNELS)))
    change("DELETE FROM GPU_CONTEXT_SWITCH_EVENTS WHERE globalPid >> 24 & 0xFFFFFF = 101")
    assert shared() is None


def test_only_the_rivals_turns_count_beside_two_of_the_programs_processes():
    first, second, other = take_turns(
        Context(100, LONG_KERNELS), Context(101, LONG_KERNELS), rival()
    )
    save_as_nsys((first, second, other))
    busy = 2 * sum(time for _, time in LONG_KERNELS)
    assert shared()["cost_ns"] == second.kernels[-1][2] - first.kernels[0][1] - busy


@pytest.mark.parametrize("end, short_launch", [("max", 0), ("min", 150 * MS)])
def test_a_switch_missing_at_either_end_of_a_context_hides_only_that_turn(end, short_launch):
    short = Context(101, [(short_launch, 5 * MS)])
    save_as_nsys(take_turns(Context(100, LONG_KERNELS), short, rival()))
    whole = shared()["cost_ns"]
    change(f"""DELETE FROM GPU_CONTEXT_SWITCH_EVENTS WHERE rowid = (SELECT {end}(rowid)
        FROM GPU_CONTEXT_SWITCH_EVENTS WHERE globalPid >> 24 & 0xFFFFFF = 101)""")
    assert whole - 2 * TURN <= shared()["cost_ns"] <= whole


def test_a_process_of_the_program_whose_switches_stop_is_no_rival():
    save_as_nsys(take_turns(Context(100, LONG_KERNELS), Context(101, LONG_KERNELS)))
    change(f"""DELETE FROM GPU_CONTEXT_SWITCH_EVENTS
        WHERE globalPid >> 24 & 0xFFFFFF = 101 AND timestamp > {19 * MS}""")
    assert shared() is None


@pytest.mark.parametrize("cause", ["copy", "host function"])
def test_a_kernel_that_waits_for_something_else_is_not_ready(cause):
    ours = Context(100, [(0, MS), (50 * MS, MS)])
    save_as_nsys(take_turns(ours, Context(900, [(MS, 49 * MS)], is_traced=False)))
    change("UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET start = 0, end = 0")
    assert shared()["cost_ns"] == 49 * MS
    change(
        "CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY AS SELECT end AS start, end * 50 AS end, deviceId,"
        " contextId, streamId, globalPid, 1 AS bytes, 1 AS copyKind FROM CUPTI_ACTIVITY_KIND_KERNEL"
        " LIMIT 1"
        if cause == "copy"
        else "INSERT INTO StringIds VALUES (3, 'cudaLaunchHostFunc_v10000');"
        "INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME SELECT 0, 0, 0, globalTid, 9, 3"
        " FROM CUPTI_ACTIVITY_KIND_RUNTIME LIMIT 1"
    )
    assert shared() is None and shared("--kernel=k") is None


def test_switches_that_the_kernels_contradict_are_no_evidence():
    save_as_nsys(beside_a_rival(SHORT_KERNELS))
    change(f"UPDATE GPU_CONTEXT_SWITCH_EVENTS SET tag = {SAVE_END + RESTORE_START} - tag")
    assert shared() is None
    assert report("gpu_ctxsw_sum")[0]["Lost To Others (ns)"] is None
    assert "seems switched out" in gpuprof("stats", "-r", "gpu_ctxsw_sum", "t.sqlite").stdout


def test_lost_records_other_tags_and_hidden_pids_add_no_blame():
    ours, _ = contexts = take_turns(Context(100, LONG_KERNELS), rival(pid=0))
    save_as_nsys(contexts)
    change(
        f"DELETE FROM GPU_CONTEXT_SWITCH_EVENTS WHERE timestamp = {8 * MS} AND tag = {RESTORE_START};"
        "INSERT INTO GPU_CONTEXT_SWITCH_EVENTS SELECT 3, 0, 0, contextId, timestamp + 9, globalPid,"
        " gpuId FROM GPU_CONTEXT_SWITCH_EVENTS;"
        "INSERT INTO GPU_CONTEXT_SWITCH_EVENTS VALUES (-1, 0, 0, 1, 5, NULL, NULL), (8, 0, 0, 1, 5, NULL, -7)"
    )
    finding = shared()
    assert finding["cost_ns"] == slowdown(ours) - 2 * MS and "other_pid" not in finding["metrics"]
    assert [row["Pid"] for row in report("gpu_ctxsw_sum")] == [100, None, None]


def test_a_copy_a_selection_and_an_older_export_give_the_same_answer():
    save_as_nsys(beside_a_rival())
    wanted = report("gpu_ctxsw_sum")
    gpuprof("export", "--type=sqlite", "-o", "copy.sqlite", "t.sqlite")
    assert report("gpu_ctxsw_sum", "copy.sqlite") == wanted
    assert report("gpu_ctxsw_sum", "--device=1", "t.sqlite") == wanted
    assert report("gpu_ctxsw_sum", "--from=1ms", "--to=21ms", "t.sqlite")[0]["Switches"] == 5
    change("ALTER TABLE GPU_CONTEXT_SWITCH_EVENTS DROP gpuId")
    assert report("gpu_ctxsw_sum")[0] == wanted[0]


def test_timelines_have_a_row_for_each_context(viewer):
    ours, _ = contexts = beside_a_rival()
    save_as_nsys(contexts)
    events = json.loads(gpuprof("export", "--json", "-o", "-", "t.sqlite").stdout)["traceEvents"]
    drawn = [event for event in events if event.get("cat") == "gpu_context_switch"]
    assert {event["name"] for event in drawn} == {"Switched out", "Switched in"}
    assert sum(e["dur"] for e in drawn if e["name"] == "Switched out") * US == slowdown(ours)
    page = viewer.export("t.sqlite", fragment="tab=timeline")
    assert page.get_by_text("Switched out: 64781").count() == 1
