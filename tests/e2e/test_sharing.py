"""Who else uses the GPU, where NVML's pids are ours and where they are not."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import machines
import pytest
from harness import BUILD, cupti_double, gpuprof, line, profile, sql
from machines import Process

MS = 1_000_000
# No process can have these.
HOST_PIDS = range(2**22 + 1, 2**22 + 9)


@pytest.fixture
def container():
    """A prefix that runs a command as pid 3 of a namespace, where pid 2 is an unrelated process."""
    unshare = ["unshare", "--pid", "--fork", "--mount-proc"]
    unshare += [] if os.geteuid() == 0 else ["--map-root-user"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("a pid namespace cannot be made here")
    return [*unshare, "sh", "-c", 'sleep 100 & "$@"; exit $?', "sh"]


def program(gpu=0, is_late=False):
    """Sees two GPUs, and works on one. CUPTI may report the context only when it ends."""
    lines = [line("device", device=n, name="GPU", uuid=n + 1) for n in range(2)]
    context, wait = line("context", device=gpu, context=1), line("sleep", ns=1300 * MS)
    lines += [wait, context] if is_late else [context, wait]
    lines += [line("kernel", name="k", id=1, device=gpu, context=1, start=0, end=1300 * MS)]
    return "\n".join(lines) + "\n"


def run(machine, programs, *words, under=()):
    player = shlex.quote(str(BUILD / "tests/cupti_player13"))
    for number, text in enumerate(programs):
        Path(f"script{number}").write_text(text)
    script = "".join(f"{player} < script{n} & " for n in range(len(programs))) + "wait"
    profile(*words, "--", "sh", "-c", script, env=machine.env() | cupti_double(), under=under)


def most(metric="Other Processes [count]"):
    return sql(f"SELECT max(value) FROM gpu_samples WHERE name = '{metric}'")[0][0]


def shared():
    findings = json.loads(gpuprof("analyze", "-f", "json", "t.sqlite").stdout)["findings"]
    return [each["metrics"]["processes"] for each in findings if each["id"] == "shared-gpu"]


def busy(count, sm=40):
    return [Process(pid, sm=sm) for pid in HOST_PIDS[:count]]


@pytest.mark.parametrize("words", [[], ["-t", "nvtx"]])
def test_under_gvisor_it_is_not_known(words):
    run(machines.one_gpu(processes=[Process(1, sm=90)]), [program()], *words)
    assert most("Power [W]") and most() is None and shared() == []


@pytest.mark.parametrize("words", [[], ["-t", "nvtx"]])
def test_a_host_pid_that_names_another_process_here(container, words):
    run(machines.one_gpu(processes=[Process(2, sm=90)]), [program()], *words, under=container)
    assert most("Power [W]") and not most() and shared() == []


@pytest.mark.parametrize("ours", [1, 3])
@pytest.mark.parametrize("others", [0, 1])
def test_users_beyond_our_own_are_others(container, ours, others):
    machine = machines.one_gpu(processes=busy(ours + others, sm=20))
    run(machine, [program(is_late=True)] * ours, under=container)
    assert most() == others and most("Other Processes SM [%]") == 20 * others
    assert shared() == [1] * others


def test_our_process_on_another_gpu_does_not_hide_one(container):
    machine = machines.several(2).set(0, processes=busy(2)).set(1, processes=busy(3)[2:])
    run(machine, [program(0, is_late=True), program(1, is_late=True)], under=container)
    query = "SELECT device, max(value) FROM gpu_samples WHERE name LIKE '%[count]' GROUP BY 1"
    assert sql(query) == [(0, 1), (1, 0)] and shared() == [1]


def test_an_idle_user_is_not_charged_with_our_work(container):
    processes = [Process(HOST_PIDS[0], sm=95), Process(HOST_PIDS[1], kinds="G")]
    run(machines.one_gpu(processes=processes), [program()], under=container)
    assert most() == 1 and shared() == []


@pytest.mark.parametrize("others", [0, 1])
def test_an_mps_server_in_a_container_is_no_other_user(container, others):
    clients = [Process(pid, kinds="MC") for pid in HOST_PIDS[1 : 2 + others]]
    run(machines.one_gpu(processes=busy(1) + clients), [program()], under=container)
    assert shared() == [1] * others


def test_an_mps_server_on_the_host_is_no_other_user():
    shutil.copy(shutil.which("cat"), "nvidia-cuda-mps-server")
    with subprocess.Popen("./nvidia-cuda-mps-server", stdin=subprocess.PIPE) as server:
        run(machines.one_gpu(processes=[Process(server.pid, sm=90)]), [program()])
    assert most("Power [W]") and most() is None and shared() == []


def listed(machine, **options):
    query = "--query-compute-apps=pid,process_name,used_memory"
    words = ["monitor", query, "--format=csv,noheader,nounits", "--count=1"]
    return gpuprof(*words, env=machine.env(), **options).stdout.splitlines()


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_driver_that_writes_longer_entries(count):
    processes = [
        Process(pid, f"app{n}", memory_mib=n + 1) for n, pid in enumerate(HOST_PIDS[:count])
    ]
    machine = machines.one_gpu(processes=processes)
    machine.system["driver_version"] = "535.54.03"
    assert listed(machine) == [f"{each.pid}, {each.name}, {each.memory_mib}" for each in processes]


def test_monitor_does_not_name_an_unrelated_process(container):
    machine = machines.one_gpu(processes=[Process(1), Process(2)])
    assert listed(machine, under=container) == ["1, [Not Found], 512", "2, [Not Found], 512"]
    assert listed(machine)[0] == "1, [Not Found], 512"
