"""Signal handlers, jumps, small stacks and threads that end badly."""

import os
import signal
import subprocess

import pytest
from harness import (
    BUILD,
    OS_CALLS,
    ROOT,
    SCENARIO,
    compile_c,
    diagnostics,
    finish,
    gpuprof,
    profile,
    range_counts,
    sql,
    start_profile,
    tell,
    wait_until,
)

HANDLERS = BUILD / "tests/handlers"
NO_RESULT = -(2**31)
hooked = pytest.mark.unsanitized


def unreturned(path="t.sqlite"):
    return sql(
        f"SELECT value, count(*) FROM OSRT_API JOIN StringIds ON id = nameId WHERE returnValue = {NO_RESULT} GROUP BY 1",
        path,
    )


@hooked
@pytest.mark.parametrize("work", ["calls", "marks", "colors", "names"])
@pytest.mark.parametrize("traces", ["nvtx,osrt", "nvtx"])
def test_recording_goes_on_after_handlers_jump_out_of_hooks(work, traces):
    done = profile("-t", traces, "--osrt-threshold=0", HANDLERS, f"jump-from-{work}")
    assert range_counts() == {"around": 1, "later": 50} and "none lost" in done.stderr
    sleeps = 50 if "osrt" in traces else 0
    assert sql("SELECT count(*) FROM os_calls WHERE name = 'usleep'") == [(sleeps,)]
    assert not sql("SELECT 1 FROM marks WHERE name <> 'busy'")
    assert not sql("SELECT 1 FROM os_calls GROUP BY start HAVING count(*) > 1")


@hooked
@pytest.mark.parametrize("work", ["calls", "marks"])
def test_a_handler_that_leaves_a_hook_by_setcontext_does_no_harm(work):
    done = profile("--osrt-threshold=0", HANDLERS, f"switch-from-{work}")
    is_whole = not {"interrupting-calls", "interrupting-events"} & set(diagnostics())
    assert ("none lost" in done.stderr) == is_whole


@hooked
def test_a_call_that_is_left_by_setcontext_ends_there():
    profile("--osrt-threshold=0", HANDLERS, "switch-from-wait")
    assert sql("SELECT max(c.end) <= m.time FROM os_calls c, marks m WHERE c.name = 'pause'") == [
        (1,)
    ]


@hooked
def test_a_handlers_event_is_recorded_or_counted_under_its_own_cause():
    made = int(profile(HANDLERS, "interrupt-marks").stdout)
    [(kept,)] = sql("SELECT count(*) FROM marks")
    assert kept + diagnostics()["interrupting-events"] == made and "spool-full" not in diagnostics()


@hooked
@pytest.mark.parametrize("stack", ["signal-stack", "fiber-calls"])
def test_calls_on_a_stack_of_one_page(stack):
    if subprocess.run([HANDLERS, stack]).returncode:
        pytest.skip("this processor's signal frame needs more than a page")
    profile("--osrt-threshold=0", HANDLERS, stack)
    assert sql("SELECT name, count(*) FROM os_calls GROUP BY 1") == [("close", 5000), ("usleep", 1)]


@hooked
@pytest.mark.parametrize("traces", ["nvtx,osrt", "nvtx"])
def test_ranges_on_a_stack_of_one_page(traces):
    profile("-t", traces, HANDLERS, "fiber-ranges")
    assert range_counts() == {"small": 5000}


@hooked
def test_a_threads_ranges_and_calls_keep_their_order():
    profile("--osrt-threshold=0", HANDLERS, "call-in-ranges")
    times = []
    for around, within, after in zip(
        sql("SELECT start, end FROM ranges ORDER BY start"),
        sql("SELECT start, end FROM os_calls WHERE name = 'close' ORDER BY start"),
        sql("SELECT start, end FROM os_calls WHERE name = 'fsync' ORDER BY start"),
        strict=True,
    ):
        times += [around[0], *within, around[1], *after]
    assert len(times) == 6 * 50000 and times == sorted(times)


@hooked
@pytest.mark.parametrize("flags", [[], ["-static-libtsan"]])
def test_thread_sanitizer_still_finds_a_lock_inversion(flags):
    source = """#include <pthread.h>
        static pthread_mutex_t locks[2];
        int main(void) {
          for (int first = 0; first < 2; ++first) {
            pthread_mutex_lock(locks + first);
            pthread_mutex_lock(locks + !first);
            pthread_mutex_unlock(locks);
            pthread_mutex_unlock(locks + 1);
          }
        }"""
    program = compile_c(source, "inversion", "-fsanitize=thread", *flags)
    alone = subprocess.run(program, capture_output=True, text=True)
    if "lock-order-inversion" not in alone.stderr:
        pytest.skip("this sanitizer does not run here")
    assert "lock-order-inversion" in profile(program, status=alone.returncode).stderr


@hooked
@pytest.mark.parametrize("has_race", [False, True])
def test_thread_sanitizer_reports_the_programs_races_and_none_of_ours(has_race):
    source = """#include <nvtx3/nvToolsExt.h>
        #include <pthread.h>
        #include <stdio.h>
        #include <unistd.h>
        int shared;
        static void* work(void* unused) {
          char name[200];
          for (int i = 0; i < 3000; ++i) {
            snprintf(name, sizeof name, "%0150d", i);
            nvtxRangePushA(name);
            if (i % 500 == 0) usleep(1000), nvtxDomainRegisterStringA(NULL, name);
            nvtxRangePop();
          }
          if (HAS_RACE) ++shared;
          return unused;
        }
        int main(void) {
          pthread_t threads[4];
          nvtxInitialize(NULL);
          for (int i = 0; i < 4; ++i) pthread_create(threads + i, NULL, work, NULL);
          for (int i = 0; i < 4; ++i) pthread_join(threads[i], NULL);
        }"""
    headers = ROOT / ".cache/nvidia/13/include"
    program = compile_c(
        source, "app", "-fsanitize=thread", f"-I{headers}", f"-DHAS_RACE={has_race:d}"
    )
    status = 66 if has_race else 0
    if subprocess.run(program, capture_output=True).returncode != status:
        pytest.skip("this sanitizer does not run here")
    assert "libgpuprof_collector" not in profile(program, status=status).stderr


@hooked
def test_a_handlers_calls_are_kept_when_they_interrupt_a_record():
    done = profile("--osrt-threshold=0", HANDLERS, "interrupt-calls")
    assert sql("SELECT count(*) FROM os_calls WHERE name = 'close'") == [(int(done.stdout),)]
    assert "none lost" in done.stderr


def test_a_range_ends_with_its_thread():
    profile(SCENARIO, "domain=d", "thread-push=forgotten", "sleep=20", "label=next", "ranges=1")
    (name, _, end, left_open), (_, next_start, _, _) = sql(
        "SELECT name, start, end, left_open FROM ranges ORDER BY start"
    )
    assert (name, left_open) == ("forgotten", 1) and end + 20e6 <= next_start


def test_a_threads_destructors_can_still_pop_its_range():
    profile(SCENARIO, "ranges=1", "thread-push-pop-late=late")
    assert sql("SELECT name, left_open FROM ranges ORDER BY start") == [("work", 0), ("late", 0)]
    assert "surplus-pops" not in diagnostics()


def test_a_window_closes_with_the_thread_whose_range_opened_it():
    steps = ["thread-push=wanted", "sleep=20", "ranges=5"]
    profile("-p", "wanted", "--capture-range-end=stop", SCENARIO, *steps)
    assert range_counts() == {"wanted": 1}


def start_blocked(*flags):
    process = start_profile(*flags, OS_CALLS, "blocked")
    assert process.stdout.readline() == "blocked\n"
    return process


@hooked
def test_calls_that_are_blocked_at_exit_end_with_the_process():
    assert "none lost" in profile(OS_CALLS, "blocked").stderr
    assert unreturned() == [("pause", 1), ("pthread_mutex_lock", 1), ("read", 2)]
    assert sql(
        "SELECT c.name, count(*) FROM os_calls c, GPUPROF_PROCESSES p WHERE c.end = p.end GROUP BY 1"
    ) == [("pthread_mutex_lock", 1), ("read", 2)]
    assert diagnostics()["blocked-calls"] == 3


@hooked
def test_blocked_calls_survive_the_death_of_both_program_and_gpuprof():
    process = start_blocked()
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    wait_until(lambda: "still running" not in gpuprof("recover", "-f", "t").stderr)
    assert {("pthread_mutex_lock", 1), ("read", 2)} <= set(unreturned())


@hooked
def test_a_window_has_the_calls_that_are_blocked_across_it_once():
    process = start_blocked("--start-later")
    gpuprof("start")
    gpuprof("stop", "-o", "first")
    gpuprof("start")
    process.stdin.write("x")
    process.stdin.flush()
    finish(process)
    reads = "SELECT start FROM os_calls WHERE name = 'read'"
    assert sql(reads, "first.sqlite") == sql(reads, "t.2.sqlite") == [(0,), (0,)]
    assert unreturned("first.sqlite") == [("pthread_mutex_lock", 1), ("read", 2)]


@hooked
def test_a_snapshot_has_the_calls_that_are_blocked():
    process = start_blocked("--flight-recorder=30s")
    gpuprof("snapshot", "-o", "now")
    assert ("read", 2) in unreturned("now.sqlite")
    tell(process, "x")
    finish(process)


@hooked
def test_a_cancelled_call_ends_with_its_thread():
    profile("--osrt-threshold=0", OS_CALLS, "cancellation")
    assert unreturned() == [("read", 20)] and "blocked-calls" not in diagnostics()
