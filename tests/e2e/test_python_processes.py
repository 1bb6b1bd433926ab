"""Python is followed through processes, windows and deaths, and is not changed by that."""

import os
import signal
import subprocess
import time

import pytest
from harness import (
    compile_c,
    diagnostics,
    finish,
    gpuprof,
    has_ended,
    profile,
    sql,
    start_profile,
    tell,
    wait_until,
)
from pythons import (
    LATEST,
    SYSTEM_PYTHON,
    each_python,
    fetched,
    own,
    record,
    sampled_time,
    stacks,
    write_script,
)

pytestmark = pytest.mark.unsanitized

EVERYTHING = ("-t", "nvtx,osrt,python-gil", "--python-sampling", "--python-backtrace")
SECOND = 1_000_000_000

FAMILY = """
import multiprocessing, os, subprocess, sys, time

def rest(name):
    print(name, os.getpid(), flush=True)
    exec(f"def {name}(): time.sleep(0.5)\\n{name}()")

if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(rest(sys.argv[1]))
    ways = [multiprocessing.get_context(way).Process(target=rest, args=[way]) for way in ("fork", "spawn")]
    for process in ways:
        process.start()
    child = subprocess.Popen([sys.executable, __file__, "child"])
    rest("parent")
    for process in ways:
        process.join()
    child.wait()
    os.execv(sys.executable, [sys.executable, __file__, "replaced"])
"""


@each_python
def test_every_process_is_followed(python):
    done = record(FAMILY, *EVERYTHING, python=python, env={"PYTHONUNBUFFERED": ""})
    pids = dict(line.split() for line in done.stdout.splitlines())
    assert len(pids) == 5
    for view in ("python_samples", "python_backtraces"):
        found = sql(f"""SELECT DISTINCT function, pid, tid FROM {view} JOIN python_frames
            USING (stack) WHERE file = '<string>' AND depth = 0 AND function <> '<module>'""")
        assert {row for row in found if row[0] in pids} == {
            (name, int(pid), int(pid)) for name, pid in pids.items()
        }
    holders = sql("SELECT DISTINCT pid FROM ranges WHERE domain = 'GIL Trace'")
    assert {(int(pid),) for pid in pids.values()} <= set(holders)
    assert "left-open" not in diagnostics()


UNCHANGED = """
import os, signal, sys, threading, time
print(sorted(sys.modules), len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd")))
print([line for line in open("/proc/self/status") if line.startswith(("SigBlk", "SigCgt", "Cpus"))])
if os.fork() == 0:
    os._exit(0)
os.wait()

def churn():
    while True:
        exec("time.sleep(0.0012)")

# These are still running when the interpreter frees their frames.
for _ in range(8):
    threading.Thread(target=churn, daemon=True).start()
for _ in range(100):
    threading.Thread(target=time.sleep, args=[0.002]).start()
sys.exit(7)
"""


@each_python
def test_the_program_is_not_changed(python):
    words = [python, "-W", "error", write_script(UNCHANGED)]
    alone = subprocess.run(words, capture_output=True, text=True, input="")
    assert alone.returncode == 7
    assert profile(*EVERYTHING, *words, status=7).stdout == alone.stdout


WAITS = """
import os, sys
def before(): print(flush=True); sys.stdin.readline()
def during(): print(os.getpid(), flush=True); sys.stdin.readline()
before()
during()
"""


def start_waiting(*flags):
    process = start_profile("--python-sampling", *flags, SYSTEM_PYTHON, write_script(WAITS))
    process.stdout.readline()
    tell(process)
    return process, int(process.stdout.readline())


def test_a_window_within_one_wait_has_its_samples():
    process, _ = start_waiting("--start-later")
    gpuprof("start")
    time.sleep(0.3)
    gpuprof("stop")
    tell(process)
    finish(process)
    assert {own(frames)[-1][0] for _, frames in stacks("python_samples", "start")} == {"during"}
    assert sql("SELECT min(start) FROM python_samples")[0][0] >= 0


def test_the_flight_recorder_has_the_recent_samples():
    process, _ = start_waiting("--flight-recorder=0.4s")
    time.sleep(0.8)
    gpuprof("snapshot", "-o", "recent")
    tell(process)
    finish(process)
    assert 0 < sampled_time("during", "recent.sqlite") <= 0.4 * SECOND
    assert sampled_time("before", "recent.sqlite") == 0


def test_a_killed_program_keeps_its_last_samples():
    source = """
        import os, time
        def last(): time.sleep(0.4); os.kill(os.getpid(), 9)
        last()
        """
    record(source, "--python-sampling", status=128 + signal.SIGKILL)
    assert sampled_time("last") > 0


def test_recovery_keeps_the_samples_and_says_that_they_end():
    process, target = start_waiting()
    time.sleep(2.5)
    process.kill()
    process.wait()
    os.kill(target, signal.SIGKILL)
    wait_until(lambda: has_ended(target))
    gpuprof("recover", "t")
    assert sampled_time("during") > 0 and "python-ended" in diagnostics()


def test_no_python_is_said():
    assert "no process started CPython" in profile("--python-sampling", "true").stderr


@pytest.mark.parametrize(
    "version,symbol,what",
    [
        ("3.8.20", "other", "Python 3.8.20"),
        ("3.15.0", "other", "Python 3.15.0"),
        ("3.14.0b1", "other", "Python 3.14.0b1"),
        ("3.13.1", "_Py_DecRefShared", "a free-threaded build of Python 3.13.1"),
        ("3.12.1", "_Py_NegativeRefcount", "a debug build of Python 3.12.1"),
        ("3.10.1", "pypy_main_startup", "PyPy"),
    ],
)
def test_an_unknown_interpreter_gets_a_notice(version, symbol, what):
    source = f"""char _PyRuntime[64], PyCode_Type[64], {symbol};
        const char* Py_GetVersion() {{ return "{version} (main)"; }}
        int Py_IsInitialized() {{ return 1; }}
        int main() {{}}"""
    errors = profile(*EVERYTHING, compile_c(source, "python", "-rdynamic")).stderr
    assert f"this is {what}," in errors and "no-python" not in diagnostics()


@pytest.mark.parametrize("python", [fetched("38"), fetched("313t")])
def test_real_unknown_interpreters_run_on(python):
    assert record("print(1)", *EVERYTHING, python=python).stdout == "1\n"
    assert diagnostics() == {"unknown-python": 1}


REFUSES_READS = r"""
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int count, char** words) {
  struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  struct sock_fprog filter = {4, rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, 2, &filter)) return 99;
  return execv(words[1], words + 1);
}
"""
NAP = """
import time
def nap(): time.sleep(0.4)
nap()
"""


def test_stacks_are_read_where_seccomp_refuses_process_vm_readv():
    record(NAP, *EVERYTHING, under=[compile_c(REFUSES_READS, "filtered")])
    for view in ("python_samples", "python_backtraces"):
        assert own(max(stacks(view, "duration"))[1]) == (("<module>", 3), ("nap", 2))


def test_a_process_that_may_not_be_read_is_said():
    source = "import ctypes, time; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); time.sleep(0.4)"
    under = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []
    assert "may not read its memory" in record(source, "--python-sampling", under=under).stderr


EMBEDS = r"""
#include <Python.h>
int main() {
  for (int i = 0; i < 2; ++i) {
    Py_Initialize();
    char script[99];
    sprintf(script, "import gc, time\ndef life%d(): gc.collect(2); time.sleep(.4)\nlife%d()", i, i);
    PyRun_SimpleString(script);
    Py_Finalize();
  }
}
"""


@pytest.mark.parametrize("python", LATEST)
def test_a_shared_libpython_that_is_started_twice(python):
    home = python.resolve().parent.parent
    (headers,) = home.glob("include/python3*")
    flags = [f"-I{headers}", f"-L{home}/lib", f"-Wl,-rpath,{home}/lib", f"-l{headers.name}"]
    profile(*EVERYTHING, compile_c(EMBEDS, "embeds", *flags), env={"PYTHONHOME": str(home)})
    assert sampled_time("life0") > 0 and sampled_time("life1") > 0
    assert sql("SELECT count(*) FROM ranges WHERE domain = 'Python' AND payload = 2")[0][0] >= 2
    assert diagnostics().keys() <= {"python-torn", "python-rate"}
