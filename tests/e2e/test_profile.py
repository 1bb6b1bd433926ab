import json
import os
import pty
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    BUILD,
    GPUPROF,
    SCENARIO,
    command,
    error_of,
    finish,
    gpuprof,
    mpirun,
    profile,
    range_counts,
    sql,
    start_profile,
)


def test_output_names():
    pid = gpuprof(
        "profile", "-o", "%p_%h_%q{WHO}_%%.sqlite", "-e", "WHO=me", SCENARIO, "say-pid"
    ).stdout.strip()
    gpuprof("profile", "true")
    gpuprof("profile", "true")
    assert set(os.listdir()) == {
        f"{pid}_{socket.gethostname()}_me_%.sqlite",
        "report1.sqlite",
        "report2.sqlite",
    }
    assert "reading report2.sqlite" in gpuprof("stats").stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["-o", "taken"], "already exists"),
        (["-o", "new", "--export", "json"], "new.json already exists"),
        (["-o", "missing/t"], "No such file"),
        (["-o", "taken.sqlite/t"], "Not a directory"),
        (["-o", "/proc/t"], "cannot write"),
        (["-o", "%q{UNSET_VARIABLE}"], "not set"),
        (["-o", "%z"], "unknown code"),
        (["-t", "nvxt"], "did you mean 'nvtx'"),
        (["--forse-overwrite"], "did you mean '--force-overwrite'"),
        (["--delay", "soon"], "not a duration"),
        (["-c", "nvtx"], "-p NAME"),
        (["-e", "VALUE"], "NAME=value"),
        (["--capture-range-end=stop:2"], "count"),
        (["--spool-size=1K"], "between"),
        (["--export=pdf"], "unknown export type"),
    ],
)
def test_mistakes_are_caught_before_launch(words, cause):
    for name in ("taken.sqlite", "new.json"):
        Path(name).write_text("mine")
    assert cause in error_of("profile", *words, "touch", "ran")
    assert (
        sorted(os.listdir()) == ["new.json", "taken.sqlite"]
        and Path("taken.sqlite").read_text() == "mine"
    )


def test_a_program_that_cannot_run():
    Path("data").touch()
    assert "No such file" in error_of("profile", "no-such-program", status=127)
    assert "Permission denied" in error_of("profile", "./data", status=126)
    assert "PROGRAM is missing" in error_of("profile")
    assert os.listdir() == ["data"]


@pytest.mark.parametrize(
    "flag", [["-f"], ["-f", "true"], ["--force-overwrite"], ["--force-over=true"]]
)
def test_flags_are_spelled_as_in_nsys(flag):
    Path("t.sqlite").touch()
    done = profile(
        "--trace=cuda,nvtx,opengl",
        "-s",
        "none",
        "--export",
        "sqlite",
        *flag,
        "echo",
        "-o",
        "--stats",
    )
    assert (
        done.stdout == "-o --stats\n" and done.stderr.count("opengl") == 1 and range_counts() == {}
    )


def test_stats_export_and_the_summary():
    done = profile(
        "--trace=cuda,nvtx",
        "--stats",
        "--export=json,html",
        SCENARIO,
        "ranges=3",
        "fork",
        "ranges=2",
        "child-end",
        "exit=9",
        status=9,
    )
    assert (
        ":work" in done.stdout
        and "5 events" in done.stderr
        and "CUDA was not traced" in done.stderr
    )
    assert Path("t.html").read_text().lower().startswith("<!doctype html>")
    assert ": 3 ranges" in done.stderr and ": 2 ranges" in done.stderr
    assert (
        sum(event["ph"] == "X" for event in json.loads(Path("t.json").read_text())["traceEvents"])
        == 5
    )


def test_the_target_keeps_its_input_descriptors_and_signal_state():
    assert profile("cat", input="hello").stdout == "hello"
    probe = ["sh", "-c", "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd"]
    assert (
        profile("-f", *probe).stdout == subprocess.run(probe, capture_output=True, text=True).stdout
    )


def test_variables():
    done = profile("-n", "false", "-e", "A=0,1,B=x", "-e", "C=", "/usr/bin/env")
    assert {"A=0,1", "B=x", "C="} <= set(done.stdout.split()) and "HOME=" not in done.stdout


def test_the_target_keeps_its_terminal_and_gets_ctrl_c_once():
    pid, terminal = pty.fork()
    if pid == 0:
        script = f"test -t 0 -a -t 1 -a -t 2 && exec {SCENARIO} ranges=1000 count-signals=2"
        os.execv(GPUPROF, command(GPUPROF, "profile", "-o", "t", "sh", "-c", script))
    text = b""
    while b"ready" not in text:
        text += os.read(terminal, 1000)
    os.write(terminal, b"\x03")
    while b"wrote" not in text:
        text += os.read(terminal, 1000)
    assert os.waitpid(pid, 0)[1] == 0 and b"signals=1" in text and range_counts() == {"work": 1000}


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_reaches_the_target_once(send, number):
    process = start_profile(SCENARIO, f"count-signals={int(number)}", "ranges=5", "exit=7")
    assert process.stdout.readline() == "ready\n"
    send(process.pid, number)
    assert finish(process, 7)[0] == "signals=1\n" and range_counts() == {"work": 5}


def test_a_secret_in_the_environment_is_nowhere_in_the_trace():
    secret = "s3cr3t-9f8e7d"
    env = {
        "HF_TOKEN": secret,
        "ANYTHING": secret,
        "NCCL_SECRET": secret,
        "CUDA_VISIBLE_DEVICES": "3",
    }
    profile(
        "--export=json", "-e", f"OTHER={secret}", SCENARIO, "ranges=1", f"label={secret}", env=env
    )
    assert all(secret.encode() not in Path(name).read_bytes() for name in os.listdir())
    assert ("CUDA_VISIBLE_DEVICES", "3") in sql("SELECT * FROM GPUPROF_ENVIRONMENT")


@pytest.mark.parametrize("variable", ["RANK", "SLURM_PROCID"])
def test_ranks_of_torchrun_and_slurm(variable):
    gpuprof("profile", "-o", f"run_%q{{{variable}}}", SCENARIO, "ranges=1", env={variable: "5"})
    assert sql("SELECT rank FROM GPUPROF_PROCESSES", "run_5.sqlite") == [(5,)]


@pytest.mark.skipif(not shutil.which("mpirun.openmpi"), reason="needs Open MPI")
def test_a_trace_per_rank_under_mpirun():
    before = time.time_ns()
    gpuprof(
        "profile",
        "-o",
        "run_%q{OMPI_COMM_WORLD_RANK}",
        SCENARIO,
        "ranges=100",
        under=mpirun("openmpi", 3),
    )
    for rank in range(3):
        path = f"run_{rank}.sqlite"
        meta = dict(sql("SELECT * FROM GPUPROF_META", path))
        assert (meta["rank"], meta["host"], range_counts(path)) == (
            str(rank),
            socket.gethostname(),
            {"work": 100},
        )
        assert (
            before
            < sql("SELECT utcEpochNs FROM TARGET_INFO_SESSION_START_TIME", path)[0][0]
            < time.time_ns()
        )


@pytest.mark.unsanitized
def test_the_collector_exports_only_its_entry_points_and_needs_only_libc():
    collector = BUILD / "lib/gpuprof/libgpuprof_collector.so"
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "-j", collector], text=True)
    assert [name for name in symbols.split() if not name.startswith("gpuprof_")] == [
        "InitializeInjection",
        "InitializeInjectionNvtx2",
        "InitializeInjectionNvtxExtension",
    ]
    assert "stdc++" not in subprocess.check_output(["readelf", "-d", collector], text=True)


def test_a_target_that_outlives_the_spool_runs_on():
    variables = profile("env").stdout.splitlines()
    env = dict(
        entry.split("=", 1) for entry in variables if "INJECTION" in entry or "SPOOL" in entry
    )
    assert subprocess.check_output([SCENARIO, "ranges=10", "say=fine"], env=env) == b"fine\n"


def test_children_that_gpuprof_inherited_are_neither_awaited_nor_ended():
    script = '(sleep 2; echo unharmed) & exec "$@" 2> >(cat > log)'
    done = profile(
        "-d", "1", SCENARIO, "ranges=5", "sleep=600000", under=["bash", "-c", script, "bash"]
    )
    assert done.stdout == "unharmed\n" and range_counts() == {"work": 5}


def test_a_signal_from_the_target_to_its_parent_does_not_come_back():
    assert profile("sh", "-c", "kill -USR1 $PPID; sleep 0.3; echo survived").stdout == "survived\n"


def test_a_hangup_under_nohup_does_not_end_the_wait():
    script = f"(sleep 0.3; kill -HUP $PPID; sleep 0.3; {SCENARIO} ranges=5) &"
    profile("sh", "-c", script, under=["nohup"])
    assert range_counts() == {"work": 5}


def test_an_old_nsys_command_line_and_prefixes_beside_flags_that_are_only_tolerated():
    line = "-w true -t nvtx -s cpu --stop-on-range-end=true --osrt-backtrace-depth 5 --dur 100"
    done = profile(*line.split(), "--os=1ms", "echo", "ran")
    assert done.stdout == "ran\n" and "lacks of nsys: --osrt-backtrace-depth\n" in done.stderr
