"""CPU samples and context switches of real programs, as an ordinary user."""

import errno
import functools
import json
import os
import shutil
import signal
import socket
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from harness import (
    BUILD,
    GPUPROF,
    PYTHON_312,
    diagnostics,
    error_of,
    finish,
    gpuprof,
    has_ended,
    profile,
    report,
    sql,
    start_profile,
    tell,
    wait_until,
)

WORK = BUILD / "tests/cpu_work_omit_fp"
WORK_WITH_FP = BUILD / "tests/cpu_work_no-omit_fp"
PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")
# A sample for each millisecond.
SAMPLE = ["-t", "nvtx", "-s", "process-tree", "--sampling-frequency=1000"]
MS = 1_000_000
RUNNING, EXITED, PREEMPTED, BLOCKED = 1, 5, 6, 7

# perf asks only for capabilities, so root without these is an ordinary user who can read the build.
DROPPED = "-perfmon,-sys_admin,-ipc_lock"
AS_USER = ["setpriv", "--bounding-set", DROPPED, "--inh-caps", DROPPED] if os.geteuid() == 0 else []


def perf_check(under):
    done = subprocess.run([*under, GPUPROF, "status", "-f", "json"], capture_output=True, text=True)
    return next(
        row for row in json.loads(done.stdout)["checks"] if row["name"] == "perf_event_paranoid"
    )


@functools.cache
def may_sample():
    return perf_check(AS_USER)["status"] == "ok"


@pytest.fixture(autouse=True)
def needs_perf_events():
    if not may_sample():
        pytest.skip("this machine does not let ordinary users sample")


def sample(*words, **options):
    return profile(*SAMPLE, *words, under=AS_USER, **options)


def stacks(path="t.sqlite"):
    """How many samples have each stack, innermost first, without the kernel's frame."""
    frames = defaultdict(list)
    for number, name in sql(
        "SELECT c.id, value FROM SAMPLING_CALLCHAINS c JOIN StringIds s ON s.id = symbol"
        " WHERE NOT kernelMode ORDER BY c.id, stackDepth",
        path,
    ):
        frames[number].append(name)
    return Counter(map(tuple, frames.values()))


def inclusive(function, path="t.sqlite"):
    return sum(count for stack, count in stacks(path).items() if function in stack)


def usual_stack(function):
    return next(stack for stack, _ in stacks().most_common() if stack[0] == function)


def settings():
    rows = report("summary")
    return {row["Item"]: row["Value"] for row in rows if row["Section"] == "Setting"}


def switches_of(thread, path="t.sqlite"):
    return sql(
        "SELECT start, threadState FROM SCHED_EVENTS JOIN ThreadNames USING (globalTid)"
        f" JOIN StringIds s ON s.id = nameId WHERE value = '{thread}' ORDER BY start",
        path,
    )


def about(expected):
    """A virtual CPU that is taken away for a while misses samples, or gains some."""
    return pytest.approx(expected, rel=0.3)


@pytest.mark.parametrize(
    "program,method", [(WORK, "dwarf"), (WORK_WITH_FP, "dwarf"), (WORK_WITH_FP, "fp")]
)
@pytest.mark.unsanitized  # LeakSanitizer starts a process, which is sampled too.
def test_seventy_and_thirty(program, method):
    flags = ["-t", "nvtx", "-s", "process-tree", "-b", method]
    done = profile(*flags, program, "split", 800, under=AS_USER)
    flat = report("cpu_flat")
    rows = {row["Function"]: row for row in flat}
    total = sum(row["Self Samples"] for row in flat)
    assert total == about(400) and f"{total} CPU samples" in done.stderr
    assert rows["seventy"]["Self (%)"] == pytest.approx(70, abs=5)
    assert rows["thirty"]["Self (%)"] == pytest.approx(30, abs=5)
    assert usual_stack("seventy")[:3] == ("seventy", "split", "main")
    text = gpuprof("stats", "-r", "cpu_flat", "t.sqlite").stdout
    assert ("kernel was not sampled" in text) == (int(PARANOID.read_text()) >= 2)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_samples_are_on_our_clock_when_gpuprof_is_in_a_time_namespace():
    under = ["unshare", "--time", "--monotonic=1000", "--fork"]
    if subprocess.run([*under, "true"], capture_output=True).returncode:
        pytest.skip("time namespaces are not allowed here")
    profile(*SAMPLE, BUILD / "examples/host_pipeline", under=under)
    assert sql(
        "SELECT 1 FROM cpu_samples s JOIN ranges r USING (tid) WHERE time BETWEEN start AND end"
    )


def test_nothing_is_sampled_by_default():
    profile(WORK, "plain", 20)
    assert sql("SELECT * FROM COMPOSITE_EVENTS") == sql("SELECT * FROM SCHED_EVENTS") == []


def test_frequency_and_no_backtrace():
    profile("--sampling-frequency=4000", "-b", "none", "--cpuctxsw=none", WORK, "plain", 100)
    assert inclusive("plain") == about(400)
    assert max(map(len, stacks())) == 1
    assert sql("SELECT * FROM SCHED_EVENTS") == []


def test_stacks_pass_through_signal_handlers_and_say_where_they_are_cut():
    sample(WORK, "signal", "descend", 5, "descend", 100)
    whole = [stack for stack in stacks() if stack[0] == "plain"]
    assert any(stack[1] == "on_signal" and "main" in stack for stack in whole)
    assert any(stack[1:7] == ("descend",) * 5 + ("main",) for stack in whole)
    cut = max(whole, key=len)
    assert set(cut[1:-1]) == {"descend"} and cut[-1] == "[Max depth]"


def stolen_time():
    """What a hypervisor has taken from this machine's CPUs."""
    return int(Path("/proc/stat").read_text().split()[8]) * 1000 * MS // os.sysconf("SC_CLK_TCK")


def test_thread_states_match_known_sleeps():
    stolen_before = stolen_time()
    done = profile("--cpuctxsw=process-tree", WORK, "sleeper", 5, under=AS_USER)
    stolen = stolen_time() - stolen_before
    asleep, on_cpu = map(int, done.stdout.split())
    switches = switches_of("sleeper")
    spans = defaultdict(list)
    for (start, state), (end, _) in zip(switches, switches[1:], strict=False):
        spans[state].append(end - start)
    naps = sorted(spans[BLOCKED])[-5:]
    assert len(naps) == 5 and naps[1] > 39 * MS
    assert sum(naps) == pytest.approx(asleep, rel=0.2)
    # Stolen time passes while the thread is scheduled, but its CPU clock leaves that out.
    running = sum(spans[RUNNING])
    assert running - min(stolen, max(running - on_cpu, 0)) == about(on_cpu)
    assert (switches[0][1], switches[-1][1]) == (PREEMPTED, EXITED)
    row = next(row for row in report("thread_states") if row["Thread"] == "sleeper")
    assert row["Blocked (ns)"] == sum(spans[BLOCKED])
    assert stacks() == {}


@pytest.mark.unsanitized
def test_the_whole_tree_is_sampled_and_shares_its_ids_with_ranges():
    shutil.copy(WORK, "unranged")
    script = f"./unranged plain 60 & {WORK} fork plain 60 push plain 60 pop; wait"
    sample("sh", "-c", script)
    by_process = sql(
        "SELECT name, count(*), max(globalTid IN (SELECT globalTid FROM NVTX_EVENTS))"
        " FROM COMPOSITE_EVENTS JOIN PROCESSES ON globalTid >> 24 = globalPid >> 24"
        " GROUP BY globalPid HAVING count(*) > 20 ORDER BY name"
    )
    assert by_process == [(WORK.name, about(120), 1), ("unranged", about(60), 0)]
    assert inclusive("plain") == about(180)
    pids = sql("SELECT pid FROM PROCESSES")
    assert len(pids) == len(set(pids)) == 4


def test_a_window_has_its_own_samples_and_knows_who_was_waiting():
    steps = ["idler", "split", 100, "push", "plain", 300, "pop", "split", 100]
    sample("-p", "range", "--capture-range-end=stop", WORK, *steps)
    assert inclusive("plain") == about(300)
    assert inclusive("split") == 0
    assert switches_of("idler") == [(0, BLOCKED)]


@pytest.mark.unsanitized  # TSan sleeps through the last second.
def test_the_flight_recorder_keeps_the_last_samples():
    sample("--flight-recorder=1s", WORK, "idler", "split", 100, "nap", 1500, "plain", 30)
    assert inclusive("plain") > 0 and inclusive("split") == 0
    assert switches_of("idler")[0] == (0, BLOCKED)


def test_lost_samples_are_counted():
    process = start_profile(*SAMPLE, "--cpuctxsw=none", WORK, "wait", "plain", 500, "wait")
    process.stdout.readline()
    process.send_signal(signal.SIGSTOP)
    tell(process)
    process.stdout.readline()
    process.send_signal(signal.SIGCONT)
    _, errors = finish(process)
    lost = diagnostics()["cpu-lost"]
    assert lost > 100 and lost + inclusive("plain") == about(500)
    assert "incomplete" in errors and "lower --sampling-frequency" in errors


def test_recover_keeps_the_samples_and_says_when_they_ended():
    process = start_profile(*SAMPLE, WORK, "idler", "plain", 100, "wait", "push", "pop")
    pid = int(process.stdout.readline())

    def checkpoint_time():
        return max(path.stat().st_mtime_ns for path in Path("t.sqlite.partial").glob("checkpoint*"))

    for _ in range(2):
        before = checkpoint_time()
        wait_until(lambda before=before: checkpoint_time() > before)
    process.kill()
    process.wait()
    tell(process)
    wait_until(lambda: has_ended(pid))
    assert "CPU sampling ended early" in gpuprof("recover", "t").stderr
    assert inclusive("plain") == about(100)
    assert [state for _, state in switches_of("idler")][-2:] == [BLOCKED, None]


@pytest.mark.parametrize("error", [errno.EPERM, errno.ENOSYS])
def test_where_it_is_forbidden_the_rest_is_recorded(error):
    under = [BUILD / "tests/without_perf_events", str(error)]
    done = profile(*SAMPLE, WORK, "push", "pop", under=under)
    remedy = "--cap-add=PERFMON"
    assert "CPU samples were not recorded" in done.stderr and remedy in done.stderr
    assert sql("SELECT name FROM ranges") == [("range",)]
    assert diagnostics() == {"no-cpu-sampling": 1} and "sample" not in settings()
    check = perf_check(under)
    assert check["status"] == "warning" and remedy in check["remedy"]


def strip_into(debug_file):
    subprocess.run(["objcopy", "--only-keep-debug", WORK, debug_file], check=True)
    subprocess.run(["objcopy", "--strip-all", WORK, "app"], check=True)


def test_a_stripped_function_is_named_by_its_start_and_no_server_is_asked():
    strip_into("app.debug")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        sample("./app", "plain", 100, env={"DEBUGINFOD_URLS": url})
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    symbols = subprocess.check_output(["nm", WORK], text=True).splitlines()
    start = next(int(row.split()[0], 16) for row in symbols if row.endswith(" plain"))
    assert inclusive(hex(start)) == about(100)


def test_names_come_from_a_debug_link():
    strip_into("app.debug")
    subprocess.run(["objcopy", "--add-gnu-debuglink=app.debug", "app"], check=True)
    sample("./app", "plain", 50)
    assert usual_stack("plain")[:2] == ("plain", "main")


@pytest.mark.parametrize("is_same_build", [True, False])
def test_names_come_by_build_id_and_only_from_the_same_build(is_same_build):
    notes = subprocess.check_output(["readelf", "-n", WORK], text=True)
    build_id = notes.split("Build ID: ")[1].split()[0]
    debug_file = Path(f"symbols/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    debug_file.parent.mkdir(parents=True)
    strip_into(debug_file)
    if not is_same_build:
        shutil.copy(WORK_WITH_FP, debug_file)
    sample("--debug-symbols=symbols", "./app", "plain", 50)
    assert (inclusive("plain") > 0) == is_same_build


@pytest.mark.parametrize(
    "flag,complaint",
    [
        ("--sample=tree", "none, process-tree"),
        ("--backtrace=dwraf", "dwarf, fp, none"),
        ("--sampling-frequency=0", "between 1 and"),
        ("--debug-symbols=absent", "not a folder"),
    ],
)
def test_bad_flags(flag, complaint):
    assert complaint in error_of("profile", flag, "true")


def test_values_of_nsys_that_are_lacking_get_the_nearest():
    done = profile("-s", "system-wide", "-b", "lbr", WORK, "plain", 20)
    assert "only the program's own processes" in done.stderr and "uses dwarf" in done.stderr
    assert usual_stack("plain")[1] == "main"


PYTHON_WORK = """
import os, time

def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(i * i for i in range(2000))

def seventy(): spin(0.7)
def thirty(): spin(0.3)
def in_child(): spin(0.1)

def train():
    seventy()
    thirty()
    if os.fork() == 0:
        in_child()
    else:
        os.wait()
    print(os.getpid())

train()
"""


@pytest.mark.full
@pytest.mark.skipif(
    not PYTHON_312.exists(), reason="scripts/test --full fetches it with micromamba"
)
def test_python_functions_are_named():
    Path("work.py").write_text(PYTHON_WORK)
    done = sample(PYTHON_312, "-X", "perf", "work.py")
    for pid in done.stdout.split():
        os.remove(f"/tmp/perf-{pid}.map")
    paths = Counter()
    for stack, count in stacks().items():
        names = [name.split(":")[2] for name in reversed(stack) if name.startswith("py::")]
        paths[tuple(names[:4])] += count
    seventy, thirty, child = (
        paths["<module>", "train", name, "spin"] for name in ("seventy", "thirty", "in_child")
    )
    assert 100 * seventy / (seventy + thirty) == pytest.approx(70, abs=5)
    assert seventy + thirty == about(1000) and child == about(100)
    assert inclusive("[Broken backtraces]") < 10


def test_more_programs_than_descriptors_all_get_their_names():
    programs = [shutil.copy(WORK, f"./work{n}") for n in range(100)]
    script = "; ".join(f"{program} plain 5" for program in programs)
    # Each CPU takes two.
    limit = ["prlimit", f"--nofile={64 + 4 * os.cpu_count()}"]
    profile(*SAMPLE, "sh", "-c", script, under=[*limit, *AS_USER])
    ((sampled, named),) = sql(
        """SELECT count(DISTINCT module), count(DISTINCT iif(unresolved, NULL, module))
           FROM cpu_frames WHERE module GLOB '*/work[0-9]*'"""
    )
    assert named == sampled >= 90
