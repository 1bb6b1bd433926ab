"""-t osrt, on programs whose calls are known."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, OS_CALLS, SCENARIO, compile_c, diagnostics, profile, report, sql

pytestmark = pytest.mark.unsanitized
NAP = "#include <unistd.h>\nint main(void) { return usleep(2000); }"


def counts(where="1"):
    return dict(sql(f"SELECT name, count(*) FROM os_calls WHERE {where} GROUP BY name"))


def test_known_sleeps_reads_and_lock_waits():
    own_times = profile(OS_CALLS, "known").stdout.split()[1:]
    rows = {row["Name"]: row for row in report("osrt_sum")}
    wanted = {"nanosleep": (5, 20e6), "read": (4, 30e6), "pthread_mutex_lock": (3, 40e6)}
    for (name, (count, each)), own_time in zip(wanted.items(), own_times, strict=True):
        assert rows[name]["Num Calls"] == count
        assert 0.5 * count * each <= rows[name]["Total Time (ns)"] <= int(own_time)
    assert rows["nanosleep"]["Min (ns)"] >= 20e6
    assert sql(
        "SELECT DISTINCT returnValue FROM OSRT_API JOIN StringIds ON id = nameId WHERE value = 'read'"
    ) == [(3,)]


def test_a_program_with_no_address_space_for_the_spool_runs_and_is_counted():
    words = ["sh", "-c", f"ulimit -v 100000; {compile_c(NAP, 'nap')}"]
    assert "1 program not recorded: ulimit -v" in profile(*words).stderr
    assert diagnostics()["no-address-space"] == 1 and "usleep" not in counts()
    profile("--force-overwrite", "--spool-size=16M", *words)
    assert "no-address-space" not in diagnostics() and counts()["usleep"] == 1


def test_the_threshold():
    profile("--osrt-threshold=10s", OS_CALLS, "known")
    assert counts() == {}


def test_arguments_results_and_errno_are_kept():
    profile("--osrt-threshold=0", OS_CALLS, "results")
    assert counts()["write"] == counts()["close"] == 5000


def test_a_thread_can_be_cancelled_within_a_call():
    profile("--osrt-threshold=0", OS_CALLS, "cancellation")
    assert counts()["pthread_join"] == 20


def test_calls_in_signal_handlers_are_recorded_or_counted():
    made = int(profile("--osrt-threshold=0", OS_CALLS, "signals").stdout)
    assert counts()["close"] + diagnostics().get("interrupting-calls", 0) == made


def test_a_call_can_be_left_by_longjmp():
    profile(OS_CALLS, "jump")
    assert counts()["usleep"] == 1


def test_each_version_of_a_condition_variable_gets_its_own_functions():
    profile(OS_CALLS, "versions")
    assert counts()["pthread_cond_wait"] >= 1


def test_children_record_as_themselves():
    profile("--osrt-threshold=0", OS_CALLS, "children")
    assert sql("SELECT count(DISTINCT pid) FROM os_calls WHERE name = 'usleep'") == [(2,)]
    assert counts()["wait"] == 2


def test_short_threads_hand_their_room_back():
    profile("--spool-size=128M", OS_CALLS, "threads")
    assert sql("SELECT count(DISTINCT tid) FROM os_calls WHERE name = 'usleep'") == [(1500,)]


def test_gpuprofs_own_calls_are_left_out():
    profile("--osrt-threshold=0", SCENARIO, "ranges=200000")
    assert set(counts()) <= {"fflush"}


def test_a_users_own_preload_still_works():
    source = """#define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        int usleep(unsigned time) {
          puts("theirs");
          return ((int (*)(unsigned))dlsym(RTLD_NEXT, "usleep"))(time);
        }"""
    theirs = compile_c(source, "theirs.so", "-shared", "-fPIC")
    done = profile("-e", f"LD_PRELOAD={theirs}", compile_c(NAP, "nap"))
    assert done.stdout == "theirs\n" and counts()["usleep"] == 1


def test_nothing_is_preloaded_unless_a_trace_needs_it():
    show = ["sh", "-c", 'echo "${LD_PRELOAD-none} ${ASAN_OPTIONS-none}"']
    assert profile("-t", "cuda,nvtx", *show).stdout == "none none\n"
    assert "libgpuprof_osrt.so" in profile("-f", *show).stdout


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
@pytest.mark.parametrize("prefix", [[], ["env", "ASAN_OPTIONS=detect_leaks=1"]])
def test_a_sanitized_program_runs(sanitizer, prefix):
    program = compile_c(NAP, "nap", f"-fsanitize={sanitizer}")
    if subprocess.run(program, capture_output=True).returncode:
        pytest.skip("this sanitizer does not run here")
    assert "Sanitizer" not in profile(*prefix, program).stderr
    assert counts()["usleep"] == 1


def test_a_static_program_gets_a_notice():
    assert "statically linked" in profile(compile_c(NAP, "nap", "-static")).stderr
    assert "no-hooks" in diagnostics()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_setuid_program_gets_a_notice():
    program = compile_c(NAP, "nap")
    os.chown(program, 12345, 12345)
    os.chmod(program, 0o4755)
    assert "setuid" in profile(program).stderr


def test_hooks_load_from_a_folder_with_spaces():
    home = Path("my tools").resolve()
    for folder in ("bin", "lib"):
        shutil.copytree(BUILD / folder, home / folder, symlinks=True)
    subprocess.run([home / "bin/gpuprof", "profile", "-o", "t", compile_c(NAP, "nap")], check=True)
    assert counts()["usleep"] == 1
