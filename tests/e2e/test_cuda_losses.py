"""CUDA records at a reset, at exit and beside another CUPTI client: kept, or reported as lost."""

import sys

import pytest
from harness import (
    BUILD,
    cupti_double,
    diagnostics,
    driver_double,
    finish,
    gpuprof,
    line,
    play,
    profile,
    sql,
    start_profile,
    tell,
    wait_until,
)

MS = 1_000_000
NO_TIMER = "--cuda-flush-interval=0"
KERNEL_KIND = 10


def launches(count=1, **fields):
    return line("launch", name="k", repeat=count, **fields)


def kernel_count():
    return sql("SELECT count(*) FROM kernels")[0][0]


def call_counts():
    return dict(sql("SELECT name, count(*) FROM calls GROUP BY name"))


def losses():
    return dict(sql("SELECT code, message FROM GPUPROF_DIAGNOSTICS WHERE severity = 'loss'"))


def start_player(lines, *words):
    """Returns once the lines are played. The program then waits for more."""
    process = start_profile(*words, BUILD / "tests/cupti_player13", env=cupti_double())
    for text in [*lines, "say"]:
        tell(process, text)
    wait_until(lambda: process.stdout.readline() == "here\n")
    return process


# Each comes after ten kernels, and while no buffer is on loan.
TAKEOVERS = {
    "callbacks and clock": [line("other_start", clock=1), launches(1000), "other_stop"],
    "callbacks": ["other_start", launches(1000)],
    "kinds disabled": ["other_stop", launches(1000)],
    "kernels disabled": [line("switch", kind=KERNEL_KIND), launches(1000)],
    "kernels disabled for a time": [
        line("switch", kind=KERNEL_KIND),
        launches(1000),
        line("switch", kind=KERNEL_KIND, on=1),
        launches(),
    ],
}


def takeover(how):
    return [launches(10), "await_flush", *TAKEOVERS[how]]


@pytest.mark.parametrize("how", TAKEOVERS)
def test_a_takeover_is_a_loss_at_exit(how):
    done = play(takeover(how))
    assert kernel_count() == (11 if "for a time" in how else 10)
    assert list(losses()) == ["cupti-taken"] and "none lost" not in done.stderr
    assert ("clock" if "clock" in how else "at least 1000 ") in losses()["cupti-taken"]


@pytest.mark.parametrize("how", TAKEOVERS)
def test_a_takeover_is_a_loss_when_a_window_closes(how):
    process = start_player(takeover(how))
    gpuprof("stop")
    assert list(losses()) == ["cupti-taken"]
    finish(process)


@pytest.mark.parametrize("how", TAKEOVERS)
def test_a_takeover_is_a_loss_although_the_process_is_killed(how):
    play([*takeover(how), line("sleep", ns=3000 * MS), "kill"], status=137)
    assert set(losses()) == {"cupti-taken", "cut-off"}


@pytest.mark.parametrize("clock", [0, 1])
def test_the_other_client_gets_all_its_records(clock):
    client = [line("other_start", clock=clock), launches(1000), line("sleep", ns=400 * MS)]
    done = play([launches(10), "await_flush", *client, "other_stop"])
    assert done.stdout == "1000\nplayed\n"


def test_a_takeover_with_a_buffer_on_loan_is_a_loss():
    done = play([launches(10), line("other_start", clock=1), launches(1000)], NO_TIMER)
    assert done.stdout == "played\n" and list(losses()) == ["cupti-taken"]


def test_a_takeover_with_a_buffer_on_loan_is_a_loss_although_the_process_is_killed():
    script = [launches(ns=60_000 * MS), "other_start", launches(3000), line("sleep", ns=3000 * MS)]
    play([*script, "kill"], status=137)
    assert set(losses()) == {"cupti-taken", "cut-off"}


@pytest.mark.parametrize("flags", [[], [NO_TIMER]])
def test_a_quiet_program_and_launches_that_run_nothing_raise_no_alarm(flags):
    capture = [
        line("api", name="cuStreamBeginCapture_v2"),
        launches(3, captured=1),
        line("api", name="cuStreamEndCapture"),
    ]
    long_kernel = launches(ns=1500 * MS)
    quiet = line("sleep", ns=1600 * MS)
    done = play([long_kernel, *capture, launches(result=1), quiet, launches(), quiet], *flags)
    assert kernel_count() == 2 and diagnostics() == {} and "none lost" in done.stderr


@pytest.mark.parametrize(
    "call", ["cudaDeviceReset_v3020", "cuCtxDestroy_v2", "cuDevicePrimaryCtxReset_v2"]
)
def test_a_reset_keeps_the_kernels_that_end_within_it(call):
    reset = line("reset", name=call, ns=300 * MS)
    play([launches(5, ns=200 * MS), reset, "kill"], NO_TIMER, status=137)
    assert kernel_count() == 5 and list(losses()) == ["cut-off"]


def test_a_capture_whose_start_cupti_does_not_know_raises_no_alarm():
    play([launches(), launches(3, captured=1), line("api", name="cuStreamEndCapture")])
    assert kernel_count() == 1 and diagnostics() == {}


def test_launches_that_wait_behind_a_long_kernel_raise_no_alarm():
    play([launches(5000, ns=1500 * MS), line("sleep", ns=1600 * MS)])
    assert kernel_count() == 5000 and diagnostics() == {}


def test_a_reset_leaves_the_kernels_of_other_gpus_running():
    play([launches(ns=300 * MS), "reset", line("sleep", ns=300 * MS)])
    assert kernel_count() == 1 and diagnostics() == {}


def test_exit_lets_a_short_kernel_end_and_counts_a_hung_one():
    play([launches(3, ns=200 * MS), line("kernel", name="hung", start=5)])
    assert kernel_count() == 3 and diagnostics() == {"cupti-unfinished": 1}


def test_buffers_that_come_back_on_cuptis_thread_during_exit_are_kept():
    hung = line("kernel", name="hung", start=5)
    play([line("delay_buffers", ns=100 * MS), launches(3000), hung], NO_TIMER)
    assert kernel_count() == 3000 and diagnostics() == {"cupti-unfinished": 1}


def test_calls_from_static_destructors_are_recorded_once():
    frees = [line("api", name="cudaFree_v3020", at_exit=1)] * 3
    done = play([launches(), *frees, line("api", name="cudaGetDevice_v3020", at_exit=1)])
    assert call_counts() == {"cudaLaunchKernel": 1, "cudaFree": 3}
    assert diagnostics() == {} and "none lost" in done.stderr


def test_a_launch_from_a_static_destructor_is_a_loss():
    play([launches(), launches(at_exit=1, ns=60_000 * MS)])
    assert call_counts() == {"cudaLaunchKernel": 2} and list(losses()) == ["after-exit"]


def test_late_calls_that_cannot_be_watched_are_a_loss():
    late = line("api", name="cudaFree_v3020", at_exit=1)
    play([launches(), late], env={"CUPTI_DOUBLE_FAIL": "cuptiEnableDomain=1"})
    assert list(losses()) == ["after-exit"]


WAITS = [
    {"name": "cudaDeviceSynchronize_v3020", "inner": "cuCtxSynchronize"},
    {"name": "cudaMemcpyAsync_v3020"},
    {"name": "cuStreamSynchronize"},
]


def wait_in(call, milliseconds):
    return [line("api", ns=milliseconds * MS, detached=1, **call), line("sleep", ns=300 * MS)]


@pytest.mark.parametrize("call", WAITS)
@pytest.mark.parametrize(("ending", "status"), [([], 0), (["kill"], 137)])
def test_a_call_that_is_blocked_when_the_process_ends_is_kept(call, ending, status):
    play([*wait_in(call, 600_000), *ending], "-t", "cuda", status=status)
    assert sql(f"SELECT name, duration >= {100 * MS} FROM calls") == [
        (call["name"].split("_")[0], 1)
    ]
    assert diagnostics()["blocked-calls"] == 1


@pytest.mark.parametrize("call", WAITS)
@pytest.mark.parametrize("returns", [False, True])
def test_a_call_that_is_blocked_across_the_end_of_a_window_is_kept_once(call, returns):
    # The running kernel keeps the window waiting, and so gives the call time to return.
    window = [*wait_in(call, 500 if returns else 600_000), launches(ns=700 * MS), "profiler_stop"]
    script = ["profiler_start", *window, line("sleep", ns=1200 * MS)]
    play(script, "-t", "cuda", "-c", "cudaProfilerApi", "--capture-range-end=stop")
    assert call_counts() == {call["name"].split("_")[0]: 1, "cudaLaunchKernel": 1}
    assert diagnostics() == ({} if returns else {"blocked-calls": 1})


def busy_for(count):
    """A kernel is always running."""
    return [launches(ns=300 * MS), line("sleep", ns=20 * MS)] * count


def test_a_window_on_a_busy_gpu_loses_nothing():
    script = ["profiler_start", *busy_for(10), "profiler_stop", *busy_for(90)]
    done = play(script, "-c", "cudaProfilerApi", "--capture-range-end=stop")
    assert kernel_count() == 10 and "none lost" in done.stderr


def test_the_next_window_counts_what_the_flush_of_the_last_cut_off():
    first = ["profiler_start", *busy_for(10), "profiler_stop", *busy_for(10)]
    second = ["profiler_start", *busy_for(80), line("sleep", ns=400 * MS), "profiler_stop"]
    play([*first, *second], "-c", "cudaProfilerApi", "--capture-range-end=repeat")
    launched_within = "SELECT count(*) FROM kernels JOIN calls USING (correlation)"
    assert sql(launched_within, "t.1.sqlite") == [(10,)] and diagnostics("t.1.sqlite") == {}
    [(kept,)] = sql(launched_within, "t.2.sqlite")
    assert 0 < 80 - kept <= diagnostics("t.2.sqlite")["cupti-unfinished"]


@pytest.mark.parametrize("how", ["callbacks", "kernels disabled"])
def test_an_earlier_drop_does_not_hide_a_takeover(how):
    play([line("drop", count=1), *takeover(how)])
    assert set(losses()) == {"cupti-dropped", "cupti-taken"}


def test_kernels_that_cupti_dropped_are_not_blamed_on_another_client():
    play([launches(), launches(5, captured=1), line("drop", count=5)])
    assert list(losses()) == ["cupti-dropped"]


def test_a_capture_that_failed_does_not_hide_a_takeover():
    unjoined = 904
    capture = [
        line("api", name="cuStreamBeginCapture_v2"),
        line("api", name="cuStreamEndCapture", result=unjoined),
    ]
    play([*capture, *takeover("kernels disabled")])
    assert list(losses()) == ["cupti-taken"]


def test_recording_goes_on_after_a_buffer_that_never_came_back():
    process = start_player([launches(10, ns=100 * MS), "steal"])
    gpuprof("stop")
    gpuprof("start")
    tell(process, launches(100))
    finish(process)
    assert sql("SELECT count(*) FROM kernels", "t.2.sqlite") == [(100,)]


@pytest.mark.unsanitized
def test_a_forked_worker_that_ends_without_exit_handlers_loses_nothing():
    script = """if True:
        import ctypes, multiprocessing, subprocess
        def work():
            cuda = ctypes.CDLL("libcuda.so.1")
            context, stream, memory = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint64()
            cuda.cuInit(0)
            cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
            cuda.cuCtxSetCurrent(context)
            cuda.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(64))
            cuda.cuStreamCreate(ctypes.byref(stream), 0)
            # A child of vfork() that fails to exec calls _exit too.
            try: subprocess.run("/no/such/program")
            except OSError: pass
            for _ in range(20): cuda.cuMemsetD8Async(memory, 0, ctypes.c_size_t(64), stream)
        worker = multiprocessing.get_context("fork").Process(target=work)
        worker.start()
        worker.join()"""
    done = profile(NO_TIMER, sys.executable, "-c", script, env=driver_double())
    assert sql("SELECT count(*) FROM CUPTI_ACTIVITY_KIND_MEMSET") == [(20,)]
    assert "none lost" in done.stderr


def test_readers_are_told_that_cuda_was_not_traced():
    play([launches()], env={"CUPTI_DOUBLE_FAIL": "cuptiSubscribe=39"})
    assert "CUDA was not traced" in gpuprof("analyze", "t.sqlite").stderr


def test_a_failed_flush_is_named_as_the_cause():
    play([launches(ns=60_000 * MS)], env={"CUPTI_DOUBLE_FAIL": "cuptiActivityFlushAll=999"})
    assert list(losses()) == ["cupti-flush"]


@pytest.mark.parametrize(
    ("script", "failure", "code"),
    [
        (["foreign"], "", "cupti-foreign-records"),
        ([line("stream", stream=2, name="n", unseen=1)], "", "unknown-stream"),
        ([], "cuptiActivityGetNumDroppedRecords=999", "cupti-drops-unknown"),
        pytest.param([line("fork", inherited=1)], "", "no-cuda", marks=pytest.mark.unsanitized),
        pytest.param(
            ["await_flush", line("fork", inherited=1)], "", "no-cuda", marks=pytest.mark.unsanitized
        ),
    ],
)
def test_what_else_is_left_out_is_noted(script, failure, code):
    play([launches(), *script], env={"CUPTI_DOUBLE_FAIL": failure})
    assert kernel_count() == 1 and diagnostics() == {code: 1}
