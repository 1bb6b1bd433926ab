"""Programs that cut themselves off are recorded all the same, or the user is told."""

import os
import subprocess
import sys

import pytest
from harness import (
    BUILD,
    REAL_DRIVER,
    ROOT,
    SCENARIO,
    TARGETS,
    compile_c,
    diagnostics,
    profile,
    range_counts,
    sql,
    with_mounts,
)

pytestmark = pytest.mark.unsanitized
ISOLATION = BUILD / "tests/isolation"
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
with_and_without_hooks = pytest.mark.parametrize("traces", ["nvtx,osrt", "nvtx"])


def unshare(*flags):
    prefix = ["unshare", *([] if os.geteuid() == 0 else ["--map-root-user"]), *flags]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("such namespaces are not allowed here")
    return prefix


@with_and_without_hooks
def test_a_library_in_a_second_namespace_belongs_to_the_same_process(traces):
    done = profile("-t", traces, ISOLATION, "dlmopen", BUILD / "tests/libisolated_plugin.so")
    assert range_counts() == {"before": 20, "around": 20, "plugin": 20, "after": 20}
    assert sql("SELECT count(*) FROM GPUPROF_PROCESSES") == [(1,)] and "none lost" in done.stderr


def test_a_second_copy_of_the_collector_is_not_taken_for_exec():
    script = """if True:
        import ctypes, nvtx, os, shutil, time
        nvtx.mark("before")
        copy = shutil.copy(os.environ["NVTX_INJECTION64_PATH"], "./copy.so")
        ctypes.CDLL(copy).InitializeInjection()
        time.sleep(0.2)
        nvtx.mark("after")"""
    profile("-t", "nvtx", sys.executable, "-c", script, env={"GPUPROF_CUPTI": "/nowhere"})
    assert sql("SELECT name FROM marks ORDER BY time") == [("before",), ("after",)]


@with_and_without_hooks
@pytest.mark.parametrize("linking", ["-static", "-static-pie"])
def test_a_static_program_runs_and_is_named(linking, traces):
    source = (TARGETS / "isolation.c").read_text()
    headers = ROOT / ".cache/nvidia/13/include"
    program = compile_c(source, "alone", linking, "-D_GNU_SOURCE", f"-I{headers}")
    done = profile("-t", traces, "sh", "-c", f"{program}; {SCENARIO} ranges=3")
    assert done.stdout == "done\n" and range_counts() == {"work": 3}
    assert diagnostics()["static-program"] == 1
    assert "(alone)" in done.stderr and "none lost" not in done.stderr


@with_and_without_hooks
@pytest.mark.parametrize("flags", [[], ["--mount-proc"]])
def test_the_dead_of_another_pid_namespace_give_their_room_back(flags, traces):
    under = unshare("--pid", "--fork", *flags)
    done = profile("-t", traces, *under, SCENARIO, "processes=2100", "label=last", "ranges=1")
    assert range_counts() == {"work": 2100, "last": 1} and "none lost" in done.stderr


def test_the_living_of_another_pid_namespace_are_not_taken_for_dead():
    steps = ["ranges=1", "close-all", "fork", "ranges=1", "child-end", "sleep=200", "ranges=1"]
    profile(*unshare("--pid", "--fork"), SCENARIO, *steps, "exec", "sleep=200", "ranges=1")
    assert range_counts() == {"work": 4}


@pytest.mark.parametrize(("spool", "cause"), [("512M", "no-slot"), ("16M", "spool-full")])
def test_processes_past_the_limit_are_counted_and_not_held_up(spool, cause):
    # At two seconds each, those left over would outlast the harness.
    count = 2200 if cause == "no-slot" else 400
    profile("-t", "nvtx", f"--spool-size={spool}", SCENARIO, f"crowd={count}")
    assert 0 < count - range_counts()["work"] <= diagnostics()[cause]


@with_and_without_hooks
@pytest.mark.parametrize("offset", [-1, 100])
@pytest.mark.parametrize("flags", [[], ["--fork"]])
def test_another_time_namespace_is_put_on_our_clock(flags, offset, traces):
    under = " ".join(unshare("--time", f"--monotonic={offset}", *flags))
    steps = [f"{SCENARIO} label={name} ranges=5 sleep=1" for name in ("a", "b", "c")]
    done = profile("-t", traces, "sh", "-c", f"{steps[0]}; {under} {steps[1]}; {steps[2]}")
    assert "".join(name for (name,) in sql("SELECT name FROM ranges ORDER BY start")) == (
        "aaaaabbbbbccccc"
    )
    assert "none lost" in done.stderr
    if "osrt" in traces:
        assert sql(
            """SELECT r.name FROM os_calls c JOIN ranges r USING (process)
            WHERE c.name = 'nanosleep' GROUP BY c.start HAVING c.start >= max(r.end) ORDER BY c.start"""
        ) == [("a",), ("b",), ("c",)]


def test_a_forked_child_in_another_time_namespace_is_put_on_our_clock():
    script = """if True:
        import ctypes, nvtx, os
        nvtx.mark("before")
        assert ctypes.CDLL(None).unshare(0x80) == 0
        with open("/proc/self/timens_offsets", "w") as file: file.write("monotonic 500 0")
        if os.fork() == 0: nvtx.mark("child"), os._exit(0)
        os.wait()
        nvtx.mark("after")"""
    profile(*unshare("--time", "--fork"), sys.executable, "-c", script)
    assert sql("SELECT name FROM marks ORDER BY time") == [("before",), ("child",), ("after",)]


@as_root
def test_events_on_a_clock_that_changed_under_the_process_are_counted():
    unshare("--time")
    script = """if True:
        import ctypes, nvtx, os, time
        nvtx.mark("before")
        libc = ctypes.CDLL(None)
        assert libc.unshare(0x80) == 0
        with open("/proc/self/timens_offsets", "w") as file: file.write("monotonic 500 0")
        assert libc.setns(os.open("/proc/self/ns/time_for_children", os.O_RDONLY), 0) == 0
        time.sleep(0.01)
        for _ in range(7): nvtx.mark("after")"""
    # nvtx imports NumPy, and only a process of one thread can change its clock.
    profile("-t", "nvtx", sys.executable, "-c", script, env={"OPENBLAS_NUM_THREADS": "1"})
    assert sql("SELECT name FROM marks") == [("before",)] and diagnostics()["off-clock"] == 7


@with_and_without_hooks
def test_the_spool_is_still_found_when_its_file_is_removed(traces):
    script = f'{SCENARIO} ranges=10; rm "$GPUPROF_SPOOL"; {SCENARIO} ranges=10'
    done = profile("-t", traces, "sh", "-c", script)
    assert range_counts() == {"work": 20} and "removed during the run" in done.stderr


@as_root
def test_the_spool_is_still_found_when_a_mount_hides_it():
    os.mkdir("spool")
    profile("--spool-dir=spool", *with_mounts("mount -t tmpfs none spool"), SCENARIO, "ranges=10")
    assert range_counts() == {"work": 10}


@with_and_without_hooks
@pytest.mark.parametrize(
    "how",
    [
        "clearenv",
        "no-descriptors",
        *(pytest.param(way, marks=as_root) for way in ("setuid", "chroot")),
    ],
)
def test_a_program_that_cuts_itself_off_first(how, traces):
    done = profile("-t", traces, ISOLATION, how)
    assert done.stdout == "done\n"
    if "osrt" in traces and how != "clearenv":
        assert range_counts() == {"after": 20}
    else:
        assert ("cleared-environment" if "osrt" in traces else "no-collector") in diagnostics()
        assert "incomplete" in done.stderr


@pytest.mark.skipif(not REAL_DRIVER, reason="needs the driver library")
def test_a_program_that_hides_the_collector_from_the_driver_is_named():
    script = f"import ctypes, os; os.environ.clear(); ctypes.CDLL('{REAL_DRIVER}').cuInit(0)"
    profile(sys.executable, "-c", script)
    assert diagnostics()["cleared-environment"] == 1


@pytest.mark.parametrize(
    "script",
    ["import os; os.environ.clear()", "import ctypes.util; ctypes.util.find_library('c')"],
)
def test_no_alarm_where_nothing_can_be_lost(script):
    assert "none lost" in profile(sys.executable, "-c", script).stderr


def test_a_child_of_a_bare_clone_has_its_calls_recorded():
    source = """#include <signal.h>
        #include <sys/syscall.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void) {
          if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) _exit(usleep(2000));
          return wait(0) < 0;
        }"""
    profile(compile_c(source, "app"))
    assert sql("SELECT count(DISTINCT process) FROM os_calls WHERE name IN ('usleep', 'wait')") == [
        (2,)
    ]


@pytest.mark.parametrize(
    "prefix",
    [
        ["env", "-i"],
        ["env", "-u", "NVTX_INJECTION64_PATH"],
        ["env", "LD_PRELOAD="],
        ["sh", "-c", 'unset GPUPROF_SPOOL; "$@"; true', "sh"],
        [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:], env={})"],
        [sys.executable, "-c", "import os, sys; os.posix_spawn(sys.argv[1], sys.argv[1:], {})"],
        pytest.param(["setpriv", "--reuid=54321"], marks=as_root),
    ],
)
def test_a_program_that_cannot_be_followed_is_named(prefix):
    done = profile(*prefix, "/bin/echo", "ran")
    assert done.stdout == "ran\n" and diagnostics()["unfollowed"] == 1
    assert "(echo)" in done.stderr and "may be incomplete" in done.stderr


@pytest.mark.parametrize("start", ['system("true")', 'pclose(popen("true", "w"))'])
def test_a_shell_that_cannot_be_followed_is_named(start):
    source = f"#include <stdio.h>\n#include <stdlib.h>\nint main(void) {{ {start}; clearenv(); return {start}; }}"
    assert "(sh)" in profile(compile_c(source, "app")).stderr and diagnostics()["unfollowed"] == 1


def test_the_cause_is_named_when_it_keeps_a_window_from_opening():
    done = profile("-p", "work", "env", "-i", SCENARIO, "ranges=1")
    assert "no trace was written" in done.stderr and "(scenario)" in done.stderr


@pytest.mark.parametrize("environment", ["(char**)page", "(char*[]){page, 0}"])
def test_exec_with_a_bad_environment_still_fails_cleanly(environment):
    source = f"""#include <errno.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main(int count, char** words) {{
          char* page = mmap(0, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          execve("/bin/true", words, {environment});
          return errno != EFAULT;
        }}"""
    assert "none lost" in profile(compile_c(source, "app")).stderr


def test_a_program_that_did_not_start_is_not_counted():
    profile("env", "-i", "/no/such/program", status=127)
    assert "unfollowed" not in diagnostics()
    done = profile("-f", "sh", "-c", "env -i /bin/echo; env -i /no/such/program", status=127)
    assert diagnostics()["unfollowed"] == 1 and "(echo)" in done.stderr
