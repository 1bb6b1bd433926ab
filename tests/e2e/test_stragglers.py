"""Made-up jobs. What a straggler costs is the job's length with it, less that without it."""

import contextlib
import json
import random
import sqlite3
from pathlib import Path

import pytest
from harness import gpuprof, report
from made_up_jobs import (
    MS,
    Job,
    analyze,
    data_parallel,
    edit_events,
    pipeline,
    save_rank,
    straggler,
    tensor_parallel,
)
from pytest import approx
from pytorch_trace import PytorchTrace

SOURCES = ["pytorch", "sequence", "kernels"]


def slowed(*ranks, by=1.2):
    return lambda rank, *_: by if rank in ranks else 1


def check(job, healthy, ranks, *words, cause=None, **saving):
    found = straggler(analyze(*words, job.save(**saving)))
    assert found["ranks"] == ranks
    assert found["slowdown"] - 1 == approx(job.length / healthy.length - 1, rel=0.1)
    assert cause is None or found["causes"][0]["cause"] == cause
    return found


@pytest.mark.parametrize("source", SOURCES)
def test_one_slow_gpu_behind_overlapped_buckets(source):
    job, healthy = data_parallel(pace=slowed(5), source=source), data_parallel()
    found = check(job, healthy, [5], cause="kernels")
    assert found["saving_ns"] == approx(1000 * (job.length - healthy.length), rel=0.1)
    assert found["predicted_step_ns"] == approx(1000 * healthy.length / 6, rel=0.02)
    assert found["saving_low_ns"] < 1000 * (job.length - healthy.length) < found["saving_high_ns"]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("make", [data_parallel, pipeline])
def test_a_healthy_job_has_none(make, source):
    diagnosis = analyze(make(source=source, jitter=0.02).save())
    assert not straggler(diagnosis) and diagnosis["job"]["matched_percent"] > 95
    replay = diagnosis["job"]["replay"]
    assert replay["replayed_ns"] == approx(replay["measured_ns"], rel=0.01)


def test_it_leads_the_verdict_and_no_overlap_is_promised_for_its_wait():
    diagnosis = analyze(data_parallel(pace=slowed(5, by=1.5)).save())
    first, *others = diagnosis["findings"]
    assert first["id"] == "straggler" and "rank 5" in diagnosis["verdict"]
    # Only the last bucket, of 3 ms, is left to hide in each of six steps.
    (exposed,) = (found for found in others if found["id"] == "exposed-communication")
    assert exposed["saving_ns"] < 1.2 * 6 * 3e6 and exposed["metrics"]["straggler_rank"] == 5


@pytest.mark.parametrize("slow", [[4, 5, 6, 7], [0, 1, 2, 3, 8, 9, 10, 11]])
def test_whole_hosts_even_if_they_are_half_of_the_job(slow):
    found = check(data_parallel(16, slowed(*slow)), data_parallel(16), slow)
    assert found["form"] == "host" and found["hosts"] == [f"node{rank // 4}" for rank in slow[::4]]


def test_one_of_two_ranks():
    check(data_parallel(2, slowed(0)), data_parallel(2), [0])


def test_a_few_files_are_merged_and_give_the_same():
    data_parallel(4, slowed(2)).save()
    merged, by_file = (
        straggler(analyze(*words)) for words in (sorted(Path("job").iterdir()), ["job"])
    )
    assert merged["ranks"] == by_file["ranks"] == [2]
    assert merged["slowdown"] == approx(by_file["slowdown"], rel=1e-3)


@pytest.mark.parametrize("source", SOURCES)
def test_clocks_that_are_steps_apart_and_recordings_that_start_unevenly(source):
    offsets, drifts = [0, 230 * MS, -170 * MS], [0, 80e-6, -60e-6]
    clocks = {"offset": offsets.__getitem__, "drift": drifts.__getitem__}
    job = data_parallel(12, slowed(7), steps=12, source=source)
    check(job, data_parallel(12, steps=12), [7], since=lambda rank: rank % 3 * 95 * MS, **clocks)
    found = analyze("job")["job"]
    for rank in found["ranks"]:
        assert rank["clock_offset_ns"] == approx(1000 * offsets[rank["rank"] // 4], abs=30_000)
        assert rank["clock_drift_ppm"] == approx(1e6 * drifts[rank["rank"] // 4], abs=20)
    # The ends were spread over 10 us.
    assert 500 < found["clock_residual_ns"] < found["clock_residual_p95_ns"] < 10_000


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", "input"),
        ("Python GC", "garbage_collection"),
        (None, "host"),
    ],
)
def test_what_the_host_does_differently(name, cause):
    def make(extra):
        return data_parallel(
            before=lambda rank, _: rank.pause(MS + extra * (rank.number == 3), name)
        )

    found = check(make(15 * MS), make(0), [3], cause=cause)
    assert found["causes"][0]["time_ns"] == approx(15e6, rel=0.1)


def test_slow_input_is_not_taken_for_a_wait_on_another_ranks_slow_kernels():
    job = data_parallel(
        pace=slowed(6, by=1.3), before=lambda rank, _: rank.pause(15 * MS * (rank.number == 1))
    )
    check(job, data_parallel(), [1, 6])


def test_more_work_is_shared_out():
    healthy = data_parallel(work=lambda *_: (7 + 1.4) / 8)
    check(data_parallel(work=slowed(2, by=1.4)), healthy, [2], cause="more_work")


def test_lower_clocks():
    data_parallel(4, slowed(1, by=1.25)).save()
    Path("sampled").mkdir()
    for rank in range(4):
        path = f"sampled/{rank}.sqlite"
        gpuprof("export", "-t", "sqlite", "-o", path, f"job/rank{rank}.json")
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            database.execute(
                "INSERT INTO TARGET_INFO_GPU_METRICS (typeId, sourceId, typeName, metricId, metricName) VALUES (?, 0, '', 3, 'SM Clock [MHz]')",
                [rank],
            )
            for time in range(0, 400_000_000, 10_000_000):
                row = [time, time, rank, 1440 if rank == 1 else 1800]
                database.execute(
                    "INSERT INTO GPU_METRICS (rawTimestamp, timestamp, typeId, metricId, value) VALUES (?, ?, ?, 3, ?)",
                    row,
                )
    found = straggler(analyze("sampled"))
    assert found["causes"][0]["cause"] == "clocks" and "1440 MHz against 1800" in found["evidence"]


def test_ranks_that_collect_garbage_by_turns():
    def collect(rank, step):
        if step % 2 and rank.number == step % 8:
            rank.pause(40 * MS, "Python GC")

    job = data_parallel(before=collect, steps=21)
    found = check(job, data_parallel(steps=21), [1, 3, 5, 7], cause="garbage_collection")
    assert found["form"] == "changing"


def test_sequences_of_uneven_length():
    generator = random.Random(2)
    loads = [[generator.uniform(0.6, 1.4) for _ in range(8)] for _ in range(30)]
    job = data_parallel(work=lambda rank, step: loads[step][rank], steps=30)
    even = data_parallel(work=lambda _, step: sum(loads[step]) / 8, steps=30)
    found = straggler(analyze(job.save()))
    assert found["form"] == "changing" and found["causes"][0]["cause"] == "more_work"
    assert found["slowdown"] - 1 == approx(job.length / even.length - 1, rel=0.1)


@pytest.mark.parametrize("source", ["pytorch", "kernels"])
def test_a_heavy_stage_is_evened_out(source):
    job = pipeline(work=lambda stage: 1.6 if stage == 3 else 1, source=source)
    found = check(job, pipeline(work=lambda _: 1.15), [6, 7], cause="more_work")
    assert (found["form"], found["stages"]) == ("stage", [3])


@pytest.mark.parametrize("source", ["pytorch", "kernels"])
def test_a_slow_rank_in_a_pipeline(source):
    check(pipeline(pace=slowed(2, by=1.5), source=source), pipeline(), [2], cause="kernels")


@pytest.mark.parametrize("source", SOURCES)
def test_groups_within_hosts_and_across_them(source):
    job = tensor_parallel(slowed(9), source=source)
    check(job, tensor_parallel(), [9], offset=lambda host: 7 * MS * host)


def test_a_loader_that_holds_up_a_tensor_parallel_group():
    def load(rank, _):
        rank.pause(15 * MS * (rank.number == 4), "enumerate(DataLoader)#_DataLoaderIter.__next__")

    check(tensor_parallel(before=load, steps=30), tensor_parallel(steps=30), [4], cause="input")


@pytest.mark.parametrize("make", [data_parallel, tensor_parallel, pipeline])
def test_a_recording_of_one_step(make):
    healthy = make(steps=1)
    assert not straggler(analyze(healthy.save("healthy")))
    check(make(pace=slowed(5, by=1.5), steps=1), healthy, [5])


@pytest.mark.parametrize("make", [data_parallel, tensor_parallel, pipeline])
def test_no_range_marks_the_steps(make):
    job = make(pace=slowed(5, by=1.5))
    edit_events(
        Path(job.save()).iterdir(),
        lambda events: [event for event in events if event["cat"] != "user_annotation"],
    )
    found = straggler(analyze("job"))
    assert found["ranks"] == [5]
    assert found["slowdown"] - 1 == approx(job.length / make().length - 1, rel=0.1)


def test_a_rank_that_turns_slow_halfway():
    job = data_parallel(pace=lambda rank, step: 1.4 if rank == 3 and step >= 10 else 1, steps=20)
    healthy = data_parallel(steps=20)
    found = check(job, healthy, [3])
    assert found["late_steps"] == list(range(10, 20))
    assert found["predicted_step_ns"] == approx(1000 * healthy.length / 20, rel=0.02)


def save_checkpoint(rank, step):
    rank.pause(800 * MS * (rank.number == 0 and step == 10))


def test_one_stall_shortens_the_run_and_not_the_usual_step():
    healthy = data_parallel(steps=20)
    found = check(data_parallel(before=save_checkpoint, steps=20), healthy, [0], cause="host")
    assert (found["form"], found["late_steps"]) == ("changing", [10])
    assert found["predicted_step_ns"] == approx(1000 * healthy.length / 20, rel=0.02)


@pytest.mark.parametrize(("steps", "late"), [(2, 1), (3, 2), (5, 2)])
def test_a_pause_in_a_short_recording_saves_its_own_length(steps, late):
    def pause(rank, step):
        rank.pause(40 * MS * (rank.number == 3 and step == late))

    found = straggler(analyze(data_parallel(before=pause, steps=steps).save()))
    assert found["ranks"] == [3] and found["saving_ns"] == approx(40e6, rel=0.05)


@pytest.mark.parametrize(
    ("steps", "late", "name", "pace"),
    [
        (2, [1], "enumerate(DataLoader)#_DataLoaderIter.__next__", slowed()),
        (2, [], None, lambda rank, step: 5 if (rank, step) == (3, 1) else 1),
        (3, [1, 2], None, slowed()),
        (6, [2], None, slowed(3)),
    ],
)
def test_a_first_step_saves_no_more_than_was_waited_in_it(steps, late, name, pace):
    def pause(rank, step):
        if rank.number == 3 and step in late:
            rank.pause(400 * MS, name)

    job, healthy = data_parallel(pace=pace, before=pause, steps=steps), data_parallel(steps=steps)
    found = straggler(analyze(job.save()))
    assert found["ranks"] == [3]
    assert found["saving_ns"] == approx(1000 * (job.length - healthy.length), rel=0.05)
    assert found["predicted_step_ns"] == approx(1000 * healthy.length / steps, rel=0.02)


def test_a_stall_among_too_many_gpus_of_one_process_leaves_the_usual_step():
    job = data_parallel(65, lambda rank, step: 14 if (rank, step) == (0, 4) else 1, steps=8)
    whole = PytorchTrace()
    for rank in job.ranks:
        for event in rank.trace.events:
            if "correlation" in event.get("args", {}):
                event["args"]["correlation"] += 100_000 * rank.number
            if event["cat"] == "kernel":
                event["pid"] = event["args"]["device"] = rank.number
            if rank.number == 1 or event["cat"] == "kernel" or event["name"] == "cudaLaunchKernel":
                whole.events.append(event)
    found = straggler(analyze(whole.save("whole.json")))
    assert found["ranks"] == [0]
    assert found["predicted_step_ns"] == approx(step_of(data_parallel(steps=8)), rel=0.02)


def test_a_kernel_that_seems_to_start_before_the_collective_ends_is_no_extra_work():
    def step(rank, number):
        rank.compute(50 * MS * slowed(5, by=1.3)(rank.number))
        if number % 4 == 3:
            yield rank.start(3 * MS, range(8))
            rank.gpu -= 2 * (rank.number == 5 and number == 7)
            rank.compute(2 * MS)

    found = straggler(analyze(Job(8, step, steps=8).save()))
    assert (found["ranks"], found["causes"][0]["cause"]) == ([5], "kernels")


def test_a_stall_is_not_lost_among_small_delays():
    def pace(rank, step):
        return 1.07 if (rank, step) in ((3, 4), (6, 15)) else 1

    found = straggler(analyze(data_parallel(pace=pace, before=save_checkpoint, steps=20).save()))
    assert (found["ranks"], found["late_steps"]) == ([0], [10])
    assert found["saving_ns"] == approx(800e6, rel=0.02)


def test_a_slow_gpu_that_also_saves_the_checkpoint():
    job = data_parallel(pace=slowed(0), before=save_checkpoint, steps=20)
    found = check(job, data_parallel(steps=20), [0])
    assert found["form"] == "rank"
    assert {cause["cause"] for cause in found["causes"]} == {"host", "kernels"}


def step_of(job):
    return analyze(job.save("healthy"))["steps"]["median_ns"]


@pytest.mark.parametrize("loads", [[1, 1], [1.3, 1.2, 0.8, 1.25, 0.85], [3, 1] * 3])
def test_the_predicted_step_among_few_or_uneven_ones(loads):
    def make(pace):
        def step(rank, number):
            for _ in range(3):
                rank.compute(20 * MS * loads[number] * pace(rank.number))
                yield rank.start(500, range(8))

        return Job(8, step, steps=len(loads))

    found = straggler(analyze(make(slowed(5)).save()))
    assert found["predicted_step_ns"] == approx(step_of(make(slowed())), rel=0.03)


def accumulating(pace=lambda rank: 1, before=lambda rank, step: None):
    """Only every fourth step communicates."""

    def step(rank, number):
        before(rank, number)
        rank.compute(50 * MS * pace(rank.number))
        if number % 4 == 3:
            yield rank.start(3 * MS, range(8))
            rank.compute(2 * MS)

    return Job(8, step, steps=24)


def test_accumulated_gradients():
    stalled = check(accumulating(before=save_checkpoint), accumulating(), [0])
    assert stalled["late_steps"] == [8, 9, 10, 11]
    # The others wait only in the step that communicates, so their usual step stays.
    slow = check(accumulating(slowed(5, by=1.3)), accumulating(), [5])
    assert slow["predicted_step_ns"] == approx(step_of(accumulating()), rel=0.03)


def test_a_slow_host_that_is_a_whole_stage_needs_no_fewer_layers():
    job = pipeline(4, 4, slowed(4, 5, 6, 7, by=1.4))
    assert check(job, pipeline(4, 4), [4, 5, 6, 7], cause="kernels")["form"] == "host"


@pytest.mark.parametrize("waiting", [[0, 1], range(8)])
@pytest.mark.parametrize("late", [[4, 9, 15], range(20)])
@pytest.mark.parametrize("uneven", [0, 0.75])
def test_ranks_that_wait_in_a_barrier_on_the_host_are_not_blamed(waiting, late, uneven):
    def make(extra):
        def step(rank, number):
            delay = extra * (number in late) * (1 + uneven * (number % 4 == 1))
            rank.compute(50 * MS + delay * (rank.number == 5))
            if delay and rank.number in waiting and rank.number != 5:
                rank.pause(delay)
            yield rank.start(3 * MS, range(8))
            rank.compute(2 * MS)

        return Job(8, step, steps=20, jitter=0.0005)

    check(make(40 * MS), make(0), [5], cause="kernels")


def test_one_step_that_the_ranks_start_at_different_times():
    def make(pace):
        return data_parallel(
            pace=pace, before=lambda rank, _: rank.pause(MS * (1 + rank.number * 5 % 8)), steps=1
        )

    diagnosis = analyze(make(slowed(5, by=1.5)).save())
    assert straggler(diagnosis)["ranks"] == [5] and not diagnosis["health"]
    assert not straggler(analyze(make(slowed()).save()))


def test_a_stall_and_a_slow_gpu_are_priced_apart():
    slow = {"pace": slowed(5, by=1.05), "steps": 20}
    job = data_parallel(before=save_checkpoint, **slow)
    findings = analyze(job.save())["findings"]
    savings = {found["ranks"][0]: found["saving_ns"] for found in findings if "ranks" in found}
    without = {0: data_parallel(**slow), 5: data_parallel(before=save_checkpoint, steps=20)}
    assert savings == {
        rank: approx(1000 * (job.length - cured.length), rel=0.1) for rank, cured in without.items()
    }


def test_a_host_that_only_lags_is_no_straggler():
    """All hosts launch at one rate and never wait, so a GPU that is held up makes it up."""
    for rank in range(4):
        trace, free = PytorchTrace(), 0
        lag = 5 * MS * (rank == 2)
        for step in range(8):
            trace.add("user_annotation", f"step {step}", lag + 20 * MS * step, 20 * MS - 1)
            for tick in range(100):
                now = lag + 20 * MS * step + 200 * tick
                trace.call("cudaLaunchKernel", now)
                start = max(free, now + 10)
                free = start + 20 if tick != 50 else now - lag + 5 * MS + 500
                trace.on_gpu(
                    "kernel", "ncclDevKernel_AllReduce" if tick == 50 else "k", start, free - start
                )
        save_rank(trace, "job", rank, 4, "node")
    diagnosis = analyze("job")
    assert diagnosis["job"]["matched_percent"] == 100 and not straggler(diagnosis)


def test_a_selection_with_holes_names_nobody():
    data_parallel(pace=slowed(5)).save()
    diagnosis = analyze("--kernel", "nccl", "job")
    assert not straggler(diagnosis) and "selection" in diagnosis["job"]["obstacle"]
    assert straggler(analyze("--skip-first", "ProfilerStep*:2", "job"))["ranks"] == [5]
    assert straggler(analyze("--region", "ProfilerStep*", "job"))["ranks"] == [5]


def rows_by(name, *words, key):
    return {tuple(row[column] for column in key): row for row in report(name, *words)}


def test_the_report_of_collectives():
    def step(rank, _):
        rank.compute((10 + rank.number) * MS)
        yield rank.start(2 * MS, range(4), "a", floats=5_000_000)
        yield rank.start(MS, range(4), "b", "_allgather_base", floats=1_000_000)

    rows = rows_by(
        "collectives", Job(4, step, steps=5, jitter=0).save(), key=["Communicator", "Rank"]
    )
    assert len(rows) == 8
    for rank in range(4):
        row = rows["a", rank]
        assert (row["Operation"], row["Ranks"], row["Count"], row["Bytes"]) == (
            "AllReduce",
            4,
            5,
            100e6,
        )
        assert row["Waiting (ns)"] == approx(5 * (3 - rank) * 1e6, abs=1e5)
        assert row["Waits Most For"] == (3 if rank < 3 else None)
        assert row["Transfer (ns)"] == approx(10e6, rel=0.01)
        # As nccl-tests: 20 MB in 2 ms times 2(n-1)/n, and 16 MB in 1 ms times (n-1)/n.
        assert row["Bus Bandwidth (MB/s)"] == approx(15_000, rel=0.01)
        assert rows["b", rank]["Bus Bandwidth (MB/s)"] == approx(12_000, rel=0.01)
    assert rows["a", 3]["Others Wait (ns)"] == approx(30e6, rel=0.01)


def test_one_rank_alone_has_sizes_and_no_waiting():
    data_parallel(2).save()
    (row,) = report("collectives", "job/rank0.json")
    assert (row["Count"], row["Bytes"]) == (24, 6 * 4 * 4006)
    assert row["Waiting (ns)"] is row["Transfer (ns)"] is row["Bus Bandwidth (MB/s)"] is None


def test_a_saved_trace_keeps_the_communicators():
    pipeline().save()
    gpuprof("export", "-t", "sqlite", "-o", "all.sqlite", "job")
    wanted = ["Communicator", "Operation", "Rank", "Peer", "Count", "Matched", "Bytes"]
    saved, source = (
        set(rows_by("collectives", path, key=wanted)) for path in ("all.sqlite", "job")
    )
    assert saved == source and ("pipe1", "Send", 3, 5, 36, 36, 36 * 4000) in saved


def test_communicators_and_sizes_from_the_ranges_of_nccl():
    """Two pairs of ranks, whose kernels all have one name and one time."""
    Path("job").mkdir()
    for rank in range(4):
        trace = PytorchTrace()
        communicator = {"NCCL communicator ID": 2**63 + rank // 2}
        trace.add("cpu_op", "ncclCommInitRank", 0, 5, args=communicator | {"No. of ranks": 2})
        for step in range(1, 6):
            now = 10 * MS * step + MS * (rank % 2)
            trace.add("cpu_op", "ncclGroupStart", now - 50, 5)
            for part in (1, 2):
                size = {"Message size [bytes]": 1000 * part}
                trace.add(
                    "cpu_op", "ncclReduceScatter", now - 50 + 10 * part, 5, args=communicator | size
                )
            trace.add("cpu_op", "ncclGroupEnd", now - 1, 8)
            trace.launch("ncclDevKernel_ReduceScatter_Sum", now, 3 * MS - MS * (rank % 2))
        save_rank(trace, "job", rank, 4, "node")
    wanted = ["Communicator", "Ranks", "Rank", "Bytes", "Waiting (ns)", "Waits Most For"]
    assert set(rows_by("collectives", "job", key=wanted)) == {
        (
            str(2**63 + rank // 2),
            2,
            rank,
            5 * 2 * 3000,
            *((0, None) if rank % 2 else (5e6, rank + 1)),
        )
        for rank in range(4)
    }


def test_a_budget_can_forbid_it():
    data_parallel(4, slowed(2)).save()
    Path("budget.toml").write_text('[[finding]]\nid = "straggler"\nmax_count = 0\n')
    done = gpuprof("check", "--budget", "budget.toml", "-f", "json", "job", status=1)
    assert "straggler" in json.dumps(json.loads(done.stdout))
