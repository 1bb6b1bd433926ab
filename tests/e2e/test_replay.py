"""whatif and the critical path, against programs that are simulated with and without the change."""

import random

import pytest
from harness import error_of, gpuprof, report
from simulated_cuda import PAGEABLE, Program, run, what_if

MB = 1_000_000


def waits_each_step(gpu, speed):
    for _ in gpu.steps(20):
        gpu.host(300)
        gpu.kernel("k", 1000 / speed)
        gpu.sync()


def runs_ahead(gpu, speed):
    """The host takes 400 us a step, so the kernels set the pace only while they take longer."""
    for _ in gpu.steps(50):
        gpu.host(400)
        gpu.kernel("k", 1000 / speed)


def joins_streams(gpu, speed):
    for _ in gpu.steps(20):
        gpu.kernel("k", 1000 / speed, stream=13, blocks=20)
        gpu.kernel("other", 400, stream=14, blocks=20)
        gpu.record(1, 13)
        gpu.await_event(1, 14)
        gpu.kernel("after", 200, stream=14, blocks=20)
        gpu.record(2, 14)
        gpu.sync_event(2)


def uses_the_default_stream(gpu, speed):
    gpu.blocking = {13, 14}
    for _ in gpu.steps(20):
        gpu.kernel("k", 1000 / speed, stream=13, blocks=20)
        gpu.kernel("other", 400, stream=14, blocks=20)
        gpu.kernel("after", 100, blocks=1)


def shares_a_copy_engine(gpu, speed):
    for step in gpu.steps(40):
        gpu.copy("up", 10 * MB, 13 + step % 2)
        gpu.kernel("k", 1000 / speed, 13 + step % 2, blocks=50)


def copies_and_blocks(gpu, speed):
    for _ in gpu.steps(20):
        gpu.copy("up", MB, memory=PAGEABLE)
        gpu.kernel("k", 1000 / speed)
        gpu.copy("down", MB, blocks=True)
        gpu.host(150)


def fills_the_queue(gpu, speed):
    for _ in range(5000):
        gpu.kernel("k", 100 / speed)
    gpu.sync()


def polls(gpu, speed):
    for _ in gpu.steps(20):
        gpu.kernel("k", 1000 / speed)
        gpu.poll(7)
        gpu.host(300)


def hands_over_to_a_thread(gpu, speed):
    for _ in gpu.steps(20):
        gpu.kernel("k", 1000 / speed)
        gpu.sync()
        gpu.tid += 1
        gpu.host(100)
        gpu.kernel("later", 200)
        gpu.tid -= 1
        gpu.host(50)


@pytest.mark.parametrize("speed", [0.5, 2, 10])
@pytest.mark.parametrize(
    "write",
    [
        waits_each_step,
        runs_ahead,
        joins_streams,
        uses_the_default_stream,
        shares_a_copy_engine,
        copies_and_blocks,
        fills_the_queue,
        polls,
        hands_over_to_a_thread,
    ],
)
def test_a_prediction_is_what_the_changed_program_takes(write, speed):
    before = run(write, 1)
    result = what_if(before, f"kernel:k={speed}")
    assert result["measured_ns"] == before.elapsed()
    assert result["replayed_ns"] == pytest.approx(before.elapsed(), rel=0.005)
    assert result["predicted_ns"] == pytest.approx(run(write, speed).elapsed(), rel=0.02)


def test_an_event_that_was_not_recorded_is_told_from_the_times():
    result = what_if(run(joins_streams, 1, has_wait_records=False), "kernel:k=2")
    assert result["predicted_ns"] == pytest.approx(run(joins_streams, 2).elapsed(), rel=0.02)


@pytest.mark.parametrize("seed", range(8))
def test_random_programs(seed):
    def write(gpu, speed):
        pick = random.Random(seed)
        gpu.blocking = {13}
        gpu.kernel("k", 100 / speed)
        gpu.record(1, 7)
        for _ in range(400):
            stream, length, what = pick.choice([7, 13, 14]), pick.randint(20, 400), pick.random()
            if what < 0.5:
                gpu.kernel(
                    *(("k", length / speed) if what < 0.3 else ("other", length)), stream, 10
                )
            elif what < 0.6:
                gpu.copy("up", 20_000 * length, 14)
            elif what < 0.7:
                gpu.record(1, stream)
                gpu.await_event(1, pick.choice([13, 14]))
            elif what < 0.8:
                gpu.sync(stream if what < 0.77 else None)
            else:
                gpu.host(length)

    result = what_if(run(write, 1), "kernel:k=4")
    assert result["predicted_ns"] == pytest.approx(run(write, 4).elapsed(), rel=0.03)


def test_kernels_that_fill_the_gpu_still_take_turns_when_the_host_is_quick():
    def write(gpu, pause):
        for step in gpu.steps(40):
            gpu.host(pause)
            gpu.kernel("k", 1000, 13 + step % 4)

    result = what_if(run(write, 2000), "host:*=inf")
    assert result["predicted_ns"] == pytest.approx(run(write, 0).elapsed(), rel=0.01)


def test_a_wait_that_nothing_explains_is_not_kept():
    gpu = Program()
    gpu.kernel("k", 1000)
    # As when another process has the GPU.
    gpu.streams[7] += 8000
    gpu.kernel("k", 1000)
    result = what_if(gpu)
    assert result["replayed_ns"] == pytest.approx(2e6, rel=0.01)
    assert "the prediction is rough" in gpuprof("whatif", "t.sqlite").stdout
    times = {row["Kind"]: row["Time (ns)"] for row in report("critical_path")}
    assert times["unexplained"] == pytest.approx(8e6, rel=0.01)


def training(gpu, load=1, copy=1, model=1, reduce=1):
    for _ in gpu.steps(10):
        gpu.host(2000 / load, "load", "read")
        gpu.copy("up", 10 * MB / copy)
        with gpu.range("model"):
            gpu.host(600 / model)
            gpu.kernel("sgemm", 3000 / model)
        gpu.kernel("ncclDevKernel_AllReduce", 1000 / reduce)
        gpu.sync()


@pytest.mark.parametrize(
    ("speed_ups", "changes"),
    [
        (["host:load=4"], {"load": 4}),
        (["host:read=4"], {"load": 4}),
        (["copy:HtoD=2"], {"copy": 2}),
        (["region:model=3"], {"model": 3}),
        (["communication:*=5"], {"reduce": 5}),
        (["host:lo*=inf", "region:model=2x", "copy:*=0.5"], {"load": 1e9, "model": 2, "copy": 0.5}),
    ],
)
def test_each_kind_of_speed_up(speed_ups, changes):
    after = Program()
    training(after, **changes)
    result = what_if(run(training), *speed_ups)
    assert result["predicted_ns"] == pytest.approx(after.elapsed(), rel=0.01)
    assert result["predicted_step_ns"] == pytest.approx((after.now - 1000) * 100, rel=0.01)


def test_a_rank_waits_for_its_peer_in_a_collective():
    def save_ranks(slow_kernel):
        ranks = [Program(pid=50 + rank, device=rank) for rank in range(2)]
        for _ in range(10):
            for gpu, work in zip(ranks, [("quick", 500), ("slow", slow_kernel)], strict=True):
                gpu.kernel(*work)
            end = max(gpu.streams[7] for gpu in ranks) + 200
            for gpu in ranks:
                gpu.kernel("ncclDevKernel_AllReduce", end - gpu.ready(7)[1])
        for name, rows in ranks[1].tables.items():
            texts = list(ranks[1].strings)
            for row in rows:
                for key in set(row) & {"nameId", "demangledName", "shortName"}:
                    row[key] = ranks[0].strings.setdefault(texts[row[key]], len(ranks[0].strings))
            ranks[0].tables[name] += rows
        return ranks[0]

    result = what_if(save_ranks(2000), "kernel:slow=2")
    assert result["predicted_ns"] == pytest.approx(save_ranks(1000).elapsed(), rel=0.01)


def test_the_critical_path_holds_only_what_the_run_waited_for():
    gpu = Program()
    for _ in gpu.steps(10):
        gpu.copy("up", MB, stream=13)
        gpu.kernel("long", 1000)
        gpu.host(300, "hidden")
        gpu.sync()
        gpu.host(500, "log", "write")
    rows = report("critical_path", "--fold-numbers", gpu.save())
    times = {row["Name"]: row["Time (ns)"] for row in rows}
    assert (times["long"], times["write"], times["step # > log"]) == (10e6, 4.5e6, 4.5e6)
    assert not [name for name in times if "hidden" in name or "memcpy" in name]
    for is_region in (True, False):
        part = [row["Time (ns)"] for row in rows if (row["Kind"] == "region") == is_region]
        assert sum(part) == gpu.elapsed()


@pytest.mark.parametrize(
    ("speed_up", "words"),
    [
        ("gemm=2", "is not KIND:PATTERN=FACTOR"),
        ("kernal:k=2", "did you mean 'kernel'"),
        ("kernel:k=0", "is not a factor"),
        ("kernel:k=nan", "is not a factor"),
        ("kernel:k=1,5", "is not a factor"),
        ("kernel:gemm=2", "kernel:gemm matches nothing"),
        ("region:stpe=2", "stpe"),
        ("communication:*=2", "matches nothing"),
    ],
)
def test_a_bad_speed_up_is_refused(speed_up, words):
    assert words in error_of("whatif", "--speed-up", speed_up, run(waits_each_step, 1).save())
