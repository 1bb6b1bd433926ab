import http.client
import json
import os
import signal
import sys
import time

import pytest
from harness import (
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
)


def phase(name, count=10):
    return [f"label={name}", f"ranges={count}"]


def test_delay_and_duration_clip_and_then_end_the_tree():
    steps = [
        "domain=early",
        "register=kept",
        "push",
        "register=",
        *phase("before"),
        "background",
        "say-pid",
        "sleep=60000",
        "child-end",
        "sleep=1500",
        *phase("inside"),
        "sleep=60000",
    ]
    done = profile("--delay=1", "--duration=2", SCENARIO, *steps)
    assert range_counts() == {"kept": 1, "inside": 10} and has_ended(int(done.stdout))
    ((duration,),) = sql("SELECT duration FROM ANALYSIS_DETAILS")
    assert sql("SELECT domain, start, end, clipped, left_open FROM ranges WHERE name = 'kept'") == [
        ("early", 0, duration, 1, 0)
    ]
    assert duration >= 2e9


def test_the_duration_also_ends_what_a_launcher_script_left_running():
    profile(
        "-d",
        "1",
        SCENARIO,
        "background",
        "ranges=5",
        "sleep=600000",
        "child-end",
        "exit=3",
        status=3,
    )
    assert range_counts() == {"work": 5}


def test_kill_none_leaves_the_target_running():
    process = start_profile(
        "-d", "1", "--kill=none", SCENARIO, "ranges=5", "read", "ranges=500000", "say=alive"
    )
    assert process.wait() == 0 and range_counts() == {"work": 5}
    assert finish(process)[0] == "alive\n"


def test_wait_primary_does_not_wait_for_orphans():
    process = start_profile(
        "--wait=primary", SCENARIO, "ranges=5", "background", "read", "ranges=5", "child-end"
    )
    assert process.wait() == 0 and range_counts() == {"work": 5}
    finish(process)


@pytest.mark.parametrize(
    ("trigger", "opening", "closing"),
    [
        ("go", ["push=go"], ["pop"]),
        ("go", ["register=go", "push", "register="], ["pop"]),
        ("go", ["start=go"], ["end"]),
        ("go@lib", ["push=go", "pop", "domain=lib", "push=go"], ["pop"]),
        ("go@*", ["domain=lib", "push=go"], ["pop"]),
    ],
)
def test_an_nvtx_range_opens_the_window_for_the_whole_tree(trigger, opening, closing):
    steps = [
        *phase("before"),
        *opening,
        *phase("inside"),
        "fork",
        *phase("child"),
        "child-end",
        *closing,
        *phase("after"),
        "sleep=60000",
    ]
    profile("-c", "nvtx", "-p", trigger, SCENARIO, *steps)
    assert range_counts() == {"go": 1, "inside": 10, "child": 10}
    assert not sql("SELECT * FROM ranges WHERE clipped")


@pytest.mark.parametrize(
    ("end", "status", "traces"),
    [
        ("stop", 5, {"t": 1}),
        ("none", 5, {"t": 1 + 2 + 3}),
        ("repeat", 5, {"t.1": 1, "t.2": 2, "t.3": 3}),
        ("repeat:2", 5, {"t.1": 1, "t.2": 2}),
        ("repeat-shutdown:2", 0, {"t.1": 1, "t.2": 2}),
    ],
)
def test_capture_range_end(end, status, traces):
    steps = [step for count in (1, 2, 3) for step in ("push=go", f"ranges={count}", "pop")]
    profile(
        "-p",
        "go",
        f"--capture-range-end={end}",
        SCENARIO,
        "push=a",
        "push=b",
        *steps,
        f"sleep={0 if status else 60000}",
        "exit=5",
        status=status,
    )
    assert {
        name.removesuffix(".sqlite"): range_counts(name)["work"] for name in os.listdir()
    } == traces
    rows = json.loads(gpuprof("regions", "-f", "json", sorted(os.listdir())[0]).stdout)
    assert rows[-1]["Path"] == "a > b > go > work"


@pytest.mark.parametrize(
    ("flags", "explanation"),
    [
        (["-p", "trian"], "'train', 'work@lib'; did you mean 'train'?"),
        (["-p", "work"], "did you mean 'work@lib'?"),
        (["-c", "cudaProfilerApi"], "no process initialised CUDA"),
        (["--delay=60"], "before the --delay"),
        (["--start-later"], "before gpuprof start"),
    ],
)
def test_a_window_that_never_opened_is_explained(flags, explanation):
    assert explanation in profile(*flags, SCENARIO, "push=train", "domain=lib", "ranges=1").stderr
    assert os.listdir() == []


def test_session_commands_explain_misuse():
    assert "no session is running" in error_of("stop")
    process = start_profile("--start-later", "--session-new=web", SCENARIO, "say=ready", "read")
    process.stdout.readline()
    (session,) = json.loads(gpuprof("sessions", "list", "-f", "json").stdout)
    assert (session["ID"], session["NAME"], session["STATE"]) == (process.pid, "web", "waiting")
    assert "not recording" in error_of("stop", "--session=web")
    assert "--flight-recorder" in error_of("snapshot", "--session=web")
    assert "no session 'db'" in error_of("start", "--session=db")
    assert "No such file" in error_of("start", "-o", "missing/t")
    assert "named 'web' already" in error_of("profile", "--session-new=web", "true")
    gpuprof("start", f"--session={process.pid}")
    assert "recording already" in error_of("start")
    finish(process)
    assert os.listdir() == ["t.sqlite"]


class Server:
    def __init__(self, *flags):
        self.process = start_profile(
            "--session-new=web", *flags, sys.executable, TARGETS / "server.py"
        )
        self.port = int(self.process.stdout.readline())

    def request(self, name, count):
        paths = {f"/{name}/{i}": 1 for i in range(count)}
        for path in paths:
            connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
            connection.request("GET", path)
            assert connection.getresponse().read()
        return paths

    def record(self, name, count, *flags):
        self.request("unrecorded", 5)
        gpuprof("start", "--session=web", *flags)
        paths = self.request(name, count)
        return gpuprof("stop", "--session=web").stdout.strip(), paths

    def end(self):
        tell(self.process)
        finish(self.process)


def requests_in(path):
    return dict(
        sql("SELECT name, count(*) FROM ranges WHERE domain = 'server' GROUP BY name", path)
    )


@pytest.mark.unsanitized
def test_start_and_stop_on_a_live_server():
    server = Server("--start-later")
    for name, flags in (("t", []), ("t.2", []), ("chosen", ["-o", "chosen"])):
        path, made = server.record(name, 40, *flags)
        assert path == os.path.abspath(f"{name}.sqlite") and requests_in(path) == made
        assert sql(
            "SELECT count(DISTINCT pid), sum(clipped) FROM ranges WHERE name = 'serve'", path
        ) == [(3, 3)]
    server.end()
    assert len(os.listdir()) == 3


@pytest.mark.unsanitized
def test_two_cycles_and_a_snapshot_on_one_server():
    server = Server("--flight-recorder=3s")
    for name in ("first", "second"):
        path, made = server.record(name, 30)
        assert requests_in(path) == made
    time.sleep(3.1)
    recent = server.request("recent", 20)
    assert requests_in(gpuprof("snapshot", "--session=web").stdout.strip()) == recent
    time.sleep(3.1)
    last = server.request("last", 10)
    server.end()
    assert requests_in("t.sqlite") == last


def test_the_flight_recorder_stays_within_its_size_and_writes_on_death():
    process = start_profile(
        "--flight-recorder=60",
        "--flight-recorder-size=1M",
        SCENARIO,
        "push=outer",
        "ranges=500000",
        *phase("last"),
        "say=ready",
        "read",
        "raise=9",
    )
    process.stdout.readline()
    gpuprof("snapshot")
    assert (
        sum(
            entry.stat().st_size
            for entry in os.scandir("t.sqlite.partial")
            if "flight" in entry.name
        )
        <= 2**20 + 2000
    )
    finish(process, 137)
    counts = range_counts()
    assert (
        (counts["outer"], counts["last"]) == (1, 10)
        and 5000 < counts["work"] < 20000
        and "flight-size" in diagnostics()
    )


def test_the_flight_recorder_can_be_recovered():
    process = start_profile(
        "--flight-recorder=60", SCENARIO, "ranges=100000", "say-pid", "read", "ranges=10"
    )
    target = int(process.stdout.readline())
    process.kill()
    finish(process, -9)
    wait_until(lambda: has_ended(target))
    gpuprof("recover", "t")
    assert range_counts() == {"work": 100010}


def test_a_window_closes_when_the_process_that_opened_it_dies():
    steps = [
        "fork",
        "push=go",
        "_exit=0",
        "child-end",
        "sleep=1000",
        "ranges=50",
        "push=go",
        "ranges=1",
        "pop",
    ]
    profile("-p", "go", "--capture-range-end=repeat", SCENARIO, *steps)
    assert [range_counts(name) for name in sorted(os.listdir())] == [
        {"go": 1},
        {"go": 1, "work": 1},
    ]


def test_a_crash_within_the_capture_range_keeps_its_status():
    profile("-p", "go", SCENARIO, "push=go", "raise=9", status=137)
    assert range_counts() == {"go": 1}


def test_a_survivor_that_keeps_firing_the_trigger_does_not_hold_gpuprof():
    firing = ["push=go", "sleep=1", "pop"] * 5000
    process = start_profile(
        "-p",
        "go",
        "--capture-range-end=repeat",
        "--wait=primary",
        SCENARIO,
        "background",
        *firing,
        "child-end",
        "sleep=20",
    )
    process.stderr.close()
    assert process.wait() == 0 and len(os.listdir()) < 1000
    os.killpg(process.pid, signal.SIGKILL)


def test_a_name_that_can_no_longer_be_written_does_not_end_the_session():
    process = start_profile("--start-later", SCENARIO, "say=ready", "read")
    process.stdout.readline()
    os.mkdir("gone")
    gpuprof("start", "-o", "gone/x")
    os.rmdir("gone")
    assert gpuprof("stop").stdout.endswith("/t.1.sqlite\n")
    gpuprof("start")
    assert "another name" in finish(process)[1]
