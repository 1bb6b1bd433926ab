import os
import random
import resource
import signal
import stat
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import pytest
from harness import (
    BUILD,
    SCENARIO,
    TARGETS,
    diagnostics,
    error_of,
    finish,
    gpuprof,
    has_ended,
    profile,
    range_counts,
    sql,
    start_profile,
    tell,
    wait_until,
    with_mounts,
)


@pytest.mark.parametrize(
    ("end", "status"),
    [
        ("exit=3", 3),
        ("_exit=4", 4),
        ("abort", 134),
        pytest.param("raise=11", 139, marks=pytest.mark.unsanitized),
        ("raise=9", 137),
        ("raise=15", 143),
    ],
)
def test_every_way_of_dying(end, status):
    profile(SCENARIO, "push=open", "start=begun", "ranges=1000", end, status=status)
    assert range_counts() == {"work": 1000, "open": 1, "begun": 1}
    assert sql("SELECT name FROM ranges WHERE left_open ORDER BY start") == [("open",), ("begun",)]
    assert sql(
        "SELECT DISTINCT r.end = p.end, cutOff FROM ranges r, GPUPROF_PROCESSES p WHERE left_open"
    ) == [(1, end != "exit=3")]


def test_ctrl_c():
    process = start_profile(SCENARIO, "ranges=1000", "say=ready", "read")
    process.stdout.readline()
    os.killpg(process.pid, signal.SIGINT)
    finish(process, -signal.SIGINT)
    assert range_counts() == {"work": 1000}


@pytest.mark.parametrize(
    "steps",
    [
        ["exec", "ranges=1000"],
        ["fork", "ranges=1000", "child-end"],
        pytest.param(["raw-fork", "ranges=1000", "child-end"], marks=pytest.mark.unsanitized),
        ["fork", "exec", "ranges=1000", "child-end"],
        ["daemon", "sleep=100", "ranges=1000"],
        ["daemon", "exec", "ranges=1000"],
    ],
)
def test_exec_fork_and_daemons(steps):
    profile(SCENARIO, "ranges=1000", *steps)
    assert sql("SELECT count(*) FROM ranges GROUP BY process") == [(1000,), (1000,)]


def test_a_forked_child_uses_its_parents_names_but_not_its_ranges():
    profile(
        SCENARIO,
        "domain=lib",
        "push=parent",
        "register=shared",
        "fork",
        "pop",
        "ranges=2",
        "child-end",
        "pop",
    )
    assert sql("SELECT name, domain, count(*), sum(left_open) FROM ranges GROUP BY 1") == [
        ("parent", "lib", 1, 0),
        ("shared", "lib", 2, 0),
    ]


@pytest.mark.unsanitized
@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_python_multiprocessing(method):
    profile(sys.executable, TARGETS / "pool.py", method)
    assert sql("SELECT name, domain, count(*) FROM ranges GROUP BY 1") == [
        ("parent", "pool", 1),
        ("work", "pool", 1000),
    ]


@pytest.mark.unsanitized
def test_a_target_that_closes_all_descriptors():
    profile(SCENARIO, "ranges=10", "close-all", "ranges=100000", "fork", "ranges=10", "child-end")
    assert range_counts() == {"work": 100020}


def test_thousands_of_threads_and_processes_share_a_tiny_spool():
    profile("--spool-size=2M", SCENARIO, "threads=3000", "label=process", "processes=2500")
    assert range_counts() == {"work": 30000, "process": 2500}


def test_a_producer_faster_than_the_drain_waits():
    process = start_profile("--spool-size=1M", SCENARIO, "say=ready", "read", "ranges=300000")
    process.stdout.readline()
    os.kill(process.pid, signal.SIGSTOP)
    tell(process)
    time.sleep(0.3)
    os.kill(process.pid, signal.SIGCONT)
    assert "for room in the spool" in finish(process)[1]
    assert range_counts() == {"work": 300000}


def test_with_the_drain_stuck_it_drops_and_counts():
    steps = [
        "push=outer",
        "say=ready",
        "read",
        "ranges=100000",
        "say=done",
        "read",
        "label=later",
        "ranges=10",
        "pop",
    ]
    process = start_profile("--spool-size=1M", SCENARIO, *steps)
    process.stdout.readline()
    os.kill(process.pid, signal.SIGSTOP)
    tell(process)
    assert process.stdout.readline() == "done\n"
    os.kill(process.pid, signal.SIGCONT)
    wait_until(lambda: "recording" in gpuprof("sessions", "list").stdout)
    time.sleep(0.2)
    assert "dropped" in finish(process)[1]
    whole = dict(sql("SELECT name, count(*) FROM ranges WHERE NOT left_open GROUP BY name"))
    assert whole == {"outer": 1, "later": 10, "work": 100000 - diagnostics()["spool-full"]}


def check_ledger():
    """Every range that the stress program noted is there once, and whole."""
    completed = memoryview(Path("ledger").read_bytes()).cast("q")
    found = defaultdict(list)
    for (name,) in sql(
        "SELECT name FROM ranges WHERE style = 'PushPop' AND NOT left_open AND name <> 'parent' ORDER BY start"
    ):
        writer, number, padding = name.split(" ")
        writer, number = int(writer), int(number)
        assert padding == chr(ord("a") + number % 26) * (
            70000 if number % 5000 == 4999 else (number * 7 + writer) % 90
        )
        found[writer].append(number)
    for writer, count in enumerate(completed):
        # One more, if it died between the pop and the note.
        assert found[writer] in (list(range(count)), list(range(count + 1)))
    assert sum(completed) > 0 and not sql(
        "SELECT * FROM GPUPROF_DIAGNOSTICS WHERE severity = 'loss'"
    )
    assert not sql(
        "SELECT 1 FROM NVTX_EVENTS WHERE eventType = 60 GROUP BY globalTid >> 24, rangeId HAVING count(*) > 1"
    )


def seeds(quick, full):
    return [
        pytest.param(seed, marks=[pytest.mark.full] * (seed > quick)) for seed in range(1, full + 1)
    ]


@pytest.mark.parametrize("seed", seeds(3, 20))
def test_stress(seed):
    profile("--spool-size=8M", BUILD / "tests/stress", seed, "ledger")
    check_ledger()


@pytest.mark.parametrize("seed", seeds(4, 30))
def test_stress_with_gpuprof_killed_at_a_random_moment(seed):
    process = start_profile("sh", "-c", f"echo; {BUILD}/tests/stress {seed} ledger; read line")
    process.stdout.readline()
    time.sleep(random.Random(seed).uniform(0, 0.25))
    process.kill()
    finish(process, -9)
    wait_until(lambda: "still running" not in gpuprof("recover", "-f", "t").stderr)
    check_ledger()


def test_recovery_and_the_commands_that_point_to_it():
    os.mkdir("spool")
    steps = [
        "domain=lib",
        "push=outer",
        "register=named",
        "ranges=200000",
        "say-pid",
        "read",
        "ranges=1000",
        "pop",
    ]
    process = start_profile("--spool-dir=spool", SCENARIO, *steps)
    target = int(process.stdout.readline())
    (spool,) = Path("spool").iterdir()
    (control,) = Path(os.environ["GPUPROF_SESSION_DIR"]).iterdir()
    assert all(
        stat.S_IMODE(path.stat().st_mode) & 0o77 == 0
        for path in (spool, control, control.parent, Path("t.sqlite.partial"))
    )
    assert "still recording" in error_of("recover", "t")
    assert "still recording" in error_of("profile", "-f", "-o", "t", "true")
    process.kill()
    process.wait()
    for words in (
        ["stats"],
        ["regions", "t.sqlite"],
        ["export", "--json", "t"],
        ["profile", "-o", "t", "true"],
    ):
        assert "gpuprof recover t" in error_of(*words)

    assert "still running" in gpuprof("recover", "t").stderr
    assert range_counts() == {"outer": 1, "named": 200000}
    tell(process)
    wait_until(lambda: has_ended(target))
    gpuprof("recover", "-f", "t.sqlite")
    assert sql(
        "SELECT name, domain, count(*), sum(left_open + clipped) FROM ranges GROUP BY 1"
    ) == [("named", "lib", 201000, 0), ("outer", "lib", 1, 0)]
    assert "No session" in gpuprof("sessions", "list").stdout
    assert (
        sorted(os.listdir()) == ["spool", "t.sqlite"]
        and not spool.exists()
        and not control.exists()
    )
    assert "nothing to recover" in error_of("recover", "t")


def test_recovery_without_the_spool_keeps_what_was_drained():
    os.mkdir("spool")
    process = start_profile("--spool-dir=spool", SCENARIO, "ranges=1000", "say=ready", "read")
    process.stdout.readline()
    wait_until(
        lambda: any(
            b"work" in path.read_bytes() for path in Path("t.sqlite.partial").glob("checkpoint-*")
        )
    )
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    next(Path("spool").iterdir()).unlink()
    assert "is not here" in gpuprof("recover", "t").stderr
    assert range_counts()["work"] > 0


def test_nothing_is_left_behind():
    os.mkdir("spool")
    profile("--spool-dir=spool", SCENARIO, "ranges=10", "raise=9", status=137)
    assert sorted(os.listdir()) == ["spool", "t.sqlite"] and not os.listdir("spool")
    assert not os.path.exists(os.environ["GPUPROF_SESSION_DIR"])


def test_a_trace_that_cannot_be_written_gives_125_and_can_be_recovered():
    os.mkdir("spool")
    limit = 3 << 20
    done = profile(
        "--spool-dir=spool",
        "--spool-size=2M",
        SCENARIO,
        "ranges=300000",
        "say=unharmed",
        status=125,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert (
        done.stdout == "unharmed\n"
        and "gpuprof recover" in done.stderr
        and not Path("t.sqlite").exists()
    )
    gpuprof("recover", "t")
    assert sql("SELECT count(*) FROM ranges WHERE NOT left_open") == [
        (300000 - diagnostics()["spool-full"],)
    ]


def test_a_full_output_disk():
    for folder in ("disk", "spool"):
        os.mkdir(folder)
    done = gpuprof(
        "profile",
        "-o",
        "disk/t",
        "--spool-dir=spool",
        SCENARIO,
        "ranges=300000",
        "say=unharmed",
        status=125,
        under=with_mounts("mount -t tmpfs -o size=1m none disk"),
    )
    assert done.stdout == "unharmed\n" and "No space left" in done.stderr


def test_a_full_spool_disk_raises_no_sigbus():
    os.mkdir("disk")
    profile(
        "--spool-dir=disk",
        SCENARIO,
        "ranges=300000",
        under=with_mounts("mount -t tmpfs -o size=1500k none disk"),
    )
    assert range_counts() == {"work": 300000}


def test_a_small_dev_shm_is_left_to_the_target():
    done = profile(
        "sh",
        "-c",
        f"ls /dev/shm; {SCENARIO} ranges=300000",
        under=with_mounts("mount -t tmpfs -o size=64m none /dev/shm"),
    )
    assert done.stdout == "" and range_counts() == {"work": 300000}


@pytest.mark.full
def test_an_output_folder_on_a_remote_file_system():
    for folder in ("backing", "remote"):
        os.mkdir(folder)
    if subprocess.run("bindfs backing remote", shell=True, capture_output=True).returncode:
        pytest.skip("needs bindfs, and leave to mount it")
    try:
        done = gpuprof(
            "profile",
            "-o",
            "remote/t",
            "sh",
            "-c",
            f"echo $GPUPROF_SPOOL; {SCENARIO} ranges=300000",
            env={"TMPDIR": "remote"},
        )
        assert "remote/" not in done.stdout and os.listdir("remote") == ["t.sqlite"]
        assert range_counts("remote/t.sqlite") == {"work": 300000}
        assert "network file system" in error_of(
            "profile", "--spool-dir=remote", "true", status=125
        )
    finally:
        subprocess.run(["fusermount", "-u", "remote"], check=True)


def test_recovery_leaves_the_spool_to_a_script_that_is_between_programs():
    process = start_profile(
        "sh", "-c", f"{SCENARIO} ranges=10; echo $$; read line; {SCENARIO} ranges=100"
    )
    shell = int(process.stdout.readline())
    process.kill()
    process.wait()
    assert "still running" in gpuprof("recover", "t").stderr
    tell(process)
    wait_until(lambda: has_ended(shell))
    gpuprof("recover", "-f", "t")
    assert range_counts() == {"work": 110}


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "under",
    [[f"qemu-{os.uname().machine}"], ["unshare", "--time", "--boottime=1000", "--fork"]],
    ids=["emulator", "time namespace"],
)
def test_a_process_that_sees_another_start_time_is_not_taken_for_dead(under):
    if subprocess.run(["env", *under, "/bin/true"], capture_output=True).returncode:
        pytest.skip(f"{under[0]} cannot run here")
    script = "import nvtx, time; nvtx.mark('early'); time.sleep(1); nvtx.mark('late')"
    profile("-t", "nvtx", *under, sys.executable, "-c", script)
    assert sql("SELECT name FROM marks ORDER BY name") == [("early",), ("late",)]
