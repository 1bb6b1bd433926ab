"""gpuprof selftest, on doubles of the driver, the runtime, CUPTI and NVML."""

import re
import shutil
import subprocess
from pathlib import Path

import machines
import pytest
from harness import HAS_GPU, REAL_DRIVER, ROOT, driver_double, error_of, gpuprof, sql

pytestmark = pytest.mark.unsanitized

RUNTIME = "runtime API calls with their GPU work"
SHARING = "other processes on the GPU"
# Above the kernel's limit, so that /proc knows none of them, as in a container.
HOST_PIDS = [machines.Process(2**22 + n) for n in (1, 2)]


def environment(fault="", major=13, machine=None, **more):
    driver = driver_double(major)
    nvml = (machine or machines.no_driver()).env()
    folders = f"{driver['LD_LIBRARY_PATH']}:{nvml['LD_LIBRARY_PATH']}"
    return {**driver, **nvml, "LD_LIBRARY_PATH": folders, "DRIVER_DOUBLE_FAULT": fault, **more}


def selftest(*words, status=0, **settings):
    """For each verdict, the details of its checks by name."""
    first, *lines, last = gpuprof(
        "selftest", *words, env=environment(**settings), status=status
    ).stdout.splitlines()
    found = {"ok": {}, "FAIL": {}, "skip": {}, "note": {}}
    for text in lines:
        verdict, name, detail = re.fullmatch(r"(\w+) +(.+?): (.*)", text).groups()
        found[verdict][name] = detail
    assert first == "Testing on Test double"
    assert last == f"selftest: {len(found['ok'])} passed, {len(found['FAIL'])} failed"
    return found


def while_busy(idle, busy):
    """The settings for a GPU whose processes change while the workload has its context."""
    machines.one_gpu(processes=busy).write().path.rename("busy.txt")
    busy_file = str(Path("busy.txt").resolve())
    return {"machine": machines.one_gpu(processes=idle), "DRIVER_DOUBLE_BUSY_MACHINE": busy_file}


@pytest.mark.skipif(HAS_GPU, reason="needs no GPU")
def test_without_a_gpu():
    assert "GPU" in error_of("selftest")


@pytest.mark.parametrize("major", [13, 13.5])
def test_a_true_trace_passes_every_check(major):
    found = selftest("-o", "kept", major=major, machine=machines.several(2))
    assert found["FAIL"] == found["skip"] == found["note"] == {}
    assert {RUNTIME, SHARING, "NVML samples", "capture window"} < set(found["ok"])
    assert sql("SELECT count(*) FROM kernels", "kept.sqlite") == [(int(found["ok"]["kernels"]),)]
    assert [path.name for path in Path().glob("*.sqlite")] == ["kept.sqlite"]
    assert sql("SELECT max(cuptiVersion) / 100 FROM GPUPROF_PROCESSES", "kept.sqlite") == [
        ({13: 1300, 13.5: 1305}[major],)
    ]


def test_a_newer_cupti_passes_with_a_notice():
    assert "130700 is newer" in selftest(CUPTI_DOUBLE_VERSION="130700")["note"]["cupti-version"]


@pytest.mark.parametrize("failure", ["cuptiSubscribe=15", "cuptiSetThreadIdType=1"])
def test_cuda_that_was_not_traced_in_full_fails(failure):
    assert "losses" in selftest(CUPTI_DOUBLE_FAIL=failure, status=1)["FAIL"]


@pytest.mark.parametrize(
    ("fault", "failed"),
    [
        ("lose", "kernels"),
        ("slow", "duration 1"),
        ("shift", "operations that start before their launch"),
        ("no-runtime-records", RUNTIME),
        ("one-thread", "threads whose range has all their kernels"),
        ("one-thread", "threads that launched them"),
        ("one-stream", "streams that ran them"),
        ("flush-ends-capture", "flush during graph capture"),
        ("no-profiler-start", "capture window"),
        ("no-profiler-stop", "capture window"),
        ("fork", "kernels around a fork"),
        ("child-dies", "ranges of the forked child"),
    ],
)
def test_a_false_trace_fails(fault, failed):
    assert failed in selftest(fault=fault, status=1)["FAIL"]


def test_what_the_machine_lacks_is_skipped_by_name():
    skipped = selftest(fault="old-driver")["skip"]
    assert set(skipped) == {RUNTIME, SHARING, "NVML samples"}
    assert "cudaSetDevice gave error" in skipped[RUNTIME]


def test_samples_of_another_gpu_fail():
    machine = machines.Machine([machines.gpu(3)])
    assert "NVML samples" in selftest(machine=machine, status=1)["FAIL"]


def test_nvml_that_starts_slowly_is_waited_for():
    machine = machines.one_gpu()
    machine.system["init_delay_ms"] = 2000
    assert "NVML samples" in selftest(machine=machine)["ok"]


def test_a_gpu_that_is_shared_only_while_the_workload_runs_fails():
    assert list(selftest(**while_busy([], HOST_PIDS), status=1)["FAIL"]) == [SHARING]


def test_a_sandbox_that_lists_the_workload_as_pid_1_is_no_failure():
    assert "claims none" in selftest(**while_busy([], [machines.Process(1)]))["skip"][SHARING]


def test_a_real_other_user_is_no_failure():
    found = selftest(**while_busy(HOST_PIDS[:1], HOST_PIDS), fault="slow")
    assert found["ok"][SHARING] == "1"
    assert "another process uses the GPU" in found["skip"]["duration 1"]


def test_a_hang_ends_at_the_time_limit():
    env = environment("hang-in-init")
    assert "did not answer within" in error_of("selftest", "--timeout=1", env=env)
    done = gpuprof("selftest", "--timeout=3", env=environment("hang"), status=1)
    assert "did not end within" in done.stderr


def test_the_launcher_never_loads_the_driver():
    env = environment(LD_DEBUG="files", LD_DEBUG_OUTPUT="loads")
    done = gpuprof("selftest", env=env, under=["sh", "-c", 'echo $$; exec "$@"', "sh"])
    launcher = done.stdout.split()[0]
    # A forked child writes to its parent's file, under its own pid.
    loaders = re.findall(r"(\d+):\s+file=libcuda\.so", Path(f"loads.{launcher}").read_text())
    assert loaders and launcher not in loaders


@pytest.mark.skipif(not REAL_DRIVER or HAS_GPU, reason="needs the driver library, and no GPU")
@pytest.mark.parametrize("runs", [3, pytest.param(100, marks=pytest.mark.full)])
def test_it_ends_although_the_real_cuinit_starts_a_thread(runs):
    for _ in range(runs):
        assert selftest(REAL_DRIVER=str(REAL_DRIVER))["FAIL"] == {}


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs the CUDA Toolkit")
@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
def test_its_ptx_assembles(architecture):
    assert (
        subprocess.run(
            ["ptxas", "-arch", architecture, ROOT / "src/machine/selftest/kernels.ptx"]
        ).returncode
        == 0
    )
