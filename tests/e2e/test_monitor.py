"""gpuprof monitor as scripts use it, against the NVML double."""

import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import machines
import pytest
from harness import GPUPROF, command, error_of, gpuprof, sql
from machines import NO_PERMISSION, Process, Series

TRAINING = [
    Process(41, "/usr/bin/python3", 2048, sm=80, memory_use=30),
    Process(42, "Xorg", 9, kinds="G"),
]


def monitor(machine, *words):
    return gpuprof("monitor", *words, env=machine.env()).stdout.splitlines()


def query(machine, fields, *words):
    return monitor(machine, f"--query-gpu={fields}", "--format=csv,noheader", *words)


def readings(machine, count=1):
    return [json.loads(line) for line in monitor(machine, "--format=json", "-c", count, "-lms", 1)]


@contextlib.contextmanager
def running(machine, *words):
    with subprocess.Popen(
        command(GPUPROF, "monitor", *words),
        env=os.environ | machine.env(),
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("format", "wanted"),
    [
        ("csv", ["index, clocks.current.sm [MHz], power.draw [W]", "0, 1980 MHz, 350.50 W"]),
        ("csv,nounits", ["index, clocks.current.sm [MHz], power.draw [W]", "0, 1980, 350.50"]),
        ("csv,noheader,nounits", ["0, 1980, 350.50"]),
        ("json", ['{"index":0,"clocks.current.sm":1980,"power.draw":350.50}']),
    ],
)
def test_formats(format, wanted):
    assert (
        monitor(machines.one_gpu(), "--query-gpu=index, clocks.sm,power.draw", "--format", format)
        == wanted
    )


@pytest.mark.parametrize("loop", [["-l", "0.01"], ["--loop-ms=5"], ["-lms", "5"], ["-lms=5"]])
def test_a_loop_has_one_header_and_fresh_values(loop):
    machine = machines.one_gpu(temperature=Series(50, 60, 70))
    lines = monitor(machine, "--query-gpu=temperature.gpu", *loop, "--count=3")
    assert lines == ["temperature.gpu", "50", "60", "70"]


def test_loop_needs_no_value():
    assert query(machines.one_gpu(), "index", "-l", "-c", 1) == ["0"]


@pytest.mark.parametrize(
    "id", ["2", machines.uuid(2), "00000000:38:00.0", "0000:38:00.0", "1650000000002"]
)
def test_choosing_gpus(id):
    assert query(machines.nvswitch(), "index", "-i", f"{id},7") == ["2", "7"]


def test_writing_to_a_file():
    Path("log.csv").write_text("older and longer\n" * 9)
    assert query(machines.p2p_off(), "index", "-f", "log.csv") == []
    assert Path("log.csv").read_text() == "0\n1\n2\n3\n"


def test_each_reason_has_its_bit():
    names = "gpu_idle applications_clocks_setting sw_power_cap hw_slowdown sync_boost sw_thermal_slowdown hw_thermal_slowdown hw_power_brake_slowdown".split()
    machine = machines.Machine([machines.gpu(bit, clock_reasons=1 << bit) for bit in range(8)])
    rows = query(machine, ",".join(f"clocks_throttle_reasons.{name}" for name in names))
    assert [row.split(", ") for row in rows] == [
        ["Active" if column == bit else "Not Active" for column in range(8)] for bit in range(8)
    ]


def test_what_is_missing_is_not_zero():
    fields = "power.draw,clocks.sm,temperature.gpu"
    assert query(machines.restricted(), fields) == ["[N/A], [Insufficient Permissions], 60"]
    assert query(machines.mig(), "utilization.gpu,memory.used,mig.mode.current") == [
        "[N/A], [Insufficient Permissions], Enabled"
    ]
    (gpu,) = readings(machines.restricted())
    assert [gpu[key] for key in ["power_w", "sm_clock_mhz", "processes", "temperature_c"]] == [
        None,
        None,
        None,
        60,
    ]
    assert "  power -  temp 60 C" in monitor(machines.restricted(), "-c", 1)[0]


def test_an_idle_process_is_zero_only_where_use_is_measured():
    for machine, wanted in [(machines.one_gpu, [80, 0]), (machines.mig, [None, None])]:
        (gpu,) = readings(machine(processes=TRAINING))
        assert [process["sm_percent"] for process in gpu["processes"]] == wanted


def test_sampling_goes_on_when_a_gpu_is_lost():
    rows = query(machines.losing_a_gpu(after_calls=4), "uuid,temperature.gpu", "-c", 4, "-lms", 1)
    assert rows[::2] == [f"{machines.uuid(0)}, 60"] * 4
    assert rows[1::2] == [f"{machines.uuid(1)}, {x}" for x in [60, 60, *["[GPU is lost]"] * 2]]
    seen = [(gpu["error"], gpu["power_w"]) for gpu in readings(machines.losing_a_gpu(), 8)]
    assert seen[:2] == [(None, 350.5)] * 2 and seen[-2:] == [(None, 350.5), ("GPU is lost", None)]


def test_a_gpu_that_cannot_be_opened_keeps_its_line():
    machine = machines.several(2).set(0, handle=NO_PERMISSION)
    assert query(machine, "index,pstate") == ["0, [Insufficient Permissions]", "1, P0"]
    assert monitor(machine, "-c", 1)[0].endswith("GPU 0  Insufficient Permissions")


def test_each_of_many_processes_gets_its_use():
    busy = [Process(100 + n, "worker", 10, sm=1 + n) for n in range(70)]
    (gpu,) = readings(machines.one_gpu(processes=busy))
    assert [process["sm_percent"] for process in gpu["processes"]] == list(range(1, 71))


def test_a_growing_process_list_is_read_whole():
    counts = [len(gpu["processes"]) for gpu in readings(machines.growing_processes(), 3)]
    assert counts == [40, 80, 120]


def test_compute_apps():
    machine = machines.one_gpu(processes=[*TRAINING, Process(43, None, None)])
    assert monitor(machine, "--query-compute-apps=pid,name,used_memory", "--format=csv") == [
        "pid, process_name, used_gpu_memory [MiB]",
        "41, /usr/bin/python3, 2048 MiB",
        "43, [Not Found], [N/A]",
    ]


def test_processes_that_are_withheld_get_a_warning():
    done = gpuprof("monitor", "--query-compute-apps=pid", env=machines.restricted().env())
    assert done.stdout == "pid\n" and "does not list the processes of GPU 0" in done.stderr


def test_a_process_name_stays_text():
    machine = machines.one_gpu(processes=[Process(1, "a, b\x1b[2J")])
    assert monitor(machine, "--query-compute-apps=name,pid")[1] == r"a\x2c b\x1b[2J, 1"
    for words in [["-c", 1], ["pmon", "-c", 1]]:
        assert r"a, b\x1b[2J" in monitor(machine, *words)[-1]
    assert readings(machine)[0]["processes"][0]["name"] == "a, b\x1b[2J"


def test_pmon():
    machine = machines.several(2).set(0, processes=TRAINING)
    lines = monitor(machine, "pmon", "-s", "um", "-o", "DT", "-c", 2, "-d", 0.01)
    assert (
        lines[0].split() == "#Date Time gpu pid type sm mem enc dec jpg ofa fb ccpm command".split()
    )
    assert all(re.match(r" \d{8}   \d\d:\d\d:\d\d ", line) for line in lines[2:])
    assert [" ".join(line.split()[2:]) for line in lines[2:]] == 2 * [
        "0 41 C 80 30 - - - - 2048 - python3",
        "0 42 G - - - - - - 9 - Xorg",
        "1 - - - - - - - - - - -",
    ]
    assert (
        monitor(machine, "pmon", "-s", "m", "-c", 1)[2].split() == "0 41 C 2048 - python3".split()
    )


def test_a_pipe_gets_plain_lines():
    lines = monitor(machines.one_gpu(clock_reasons=4, processes=TRAINING[:1]), "-c", 1)
    assert [line.split("  ", 1)[1] for line in lines] == [
        "GPU 0  util 87 %  memory 20.0 GiB  sm-clock 1980 MHz  mem-clock 2619 MHz  power 350 W  temp 60 C  throttle power cap",
        "GPU 0  pid 41  memory 2.0 GiB  sm 80 %  enc 0 %  dec 0 %  /usr/bin/python3",
    ]


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -9)])
def test_a_recording_survives_its_end(stop, status):
    with running(machines.p2p_off(), "-o", "t", "-lms", 10, "-i", "1,3") as process:
        for _ in range(2 * 3):
            assert process.stdout.readline()
        process.send_signal(stop)
        process.communicate(timeout=60)
        assert process.returncode == status
    assert "Temperature" in gpuprof("stats", "-r", "gpu_metrics", "t.sqlite").stdout
    assert sql("SELECT count(DISTINCT timestamp) FROM GPU_METRICS")[0][0] >= 3


def test_a_trace_is_not_replaced_unasked():
    machine = machines.one_gpu()
    assert query(machine, "index", "-o", "t") == ["0"]
    assert "--force-overwrite" in error_of("monitor", "-o", "t", "-c", 1, env=machine.env())
    monitor(machine, "-o", "t", "-c", 1, "--force-overwrite")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--query-gpu=power.drw"], "memory.used, memory.free, utilization.gpu"),
        (["--query-gpu=power.drw"], "did you mean 'power.draw'"),
        (["--query-gpu="], "--query-gpu: "),
        (["--query-compute-apps=index"], "pid, process_name"),
        (["--query-gpu=index", "--query-compute-apps=pid"], "one query"),
        (["--format=csv"], "add --query-gpu"),
        (["--format=xml"], "'xml' is not csv"),
        (["-i", "1"], "there is no GPU '1'"),
        (["-l", "0"], "--loop: '0' is not between"),
        (["--count=0"], "--count: give 1 or more"),
        (["-f", "no/such"], "no/such"),
        (["pmon", "-s", "x"], "'x' is not u, m or um"),
        (["pmon", "-o", "run"], "'run' is not D, T or DT"),
    ],
)
def test_mistakes(words, message):
    assert message in error_of("monitor", *words, env=machines.one_gpu().env())


@pytest.mark.parametrize("words", [["-o", "t"], ["pmon"], ["--query-gpu=name", "-f", "t.csv"]])
def test_without_a_driver(words):
    assert "not loaded" in error_of("monitor", *words, env=machines.no_driver().env())
    assert "sees no GPU" in error_of("monitor", *words, env=machines.several(0).env())
    assert not list(Path().glob("t.*"))
