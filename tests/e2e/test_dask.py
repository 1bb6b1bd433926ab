"""A job on a real Dask scheduler and worker processes, all on loopback."""

import concurrent.futures
import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import distributed
import pytest
from harness import BUILD, gpuprof, package, python, wait_until
from made_up_jobs import analyze, data_parallel, straggler

pytestmark = pytest.mark.unsanitized
ENV = {**os.environ, "PYTHONPATH": str(BUILD / "python")}
REPORTS = "cuda_gpu_kern_sum,regions,collectives"


@pytest.fixture
def folder():
    job = data_parallel(40, lambda rank, _: 1.2 if rank == 17 else 1)
    return Path(job.save(offset=lambda host: 3000 * host)).resolve()


def dask(*words):
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    words = [sys.executable, "-m", "dask", *words, "--scheduler-file", "scheduler.json", *local]
    return subprocess.Popen(words, env=ENV, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


# Stops its worker for good when it is given its fourth task, and says so.
STALLING = """
import pathlib, time, gpuprof._job
summarize, calls = gpuprof._job.summarize, []

def stalling(*arguments):
    calls.append(1)
    if len(calls) == 4:
        pathlib.Path("stalled").touch()
        time.sleep(600)
    return summarize(*arguments)

gpuprof._job.summarize = stalling
"""


def test_two_workers_agree_with_one_machine_even_if_one_is_killed(folder):
    Path("stalling.py").write_text(STALLING)
    worker = ["worker", "--nthreads", "1", "--no-nanny", "--local-directory", "scratch"]
    processes = [
        dask("scheduler", "--port", "0"),
        dask(*worker),
        dask(*worker, "--preload", "stalling.py"),
    ]
    try:
        with distributed.Client(scheduler_file="scheduler.json", timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            with concurrent.futures.ThreadPoolExecutor() as threads:
                reading = threads.submit(package().job, folder, executor=client)
                wait_until(Path("stalled").exists)
                assert not reading.done()
                processes[2].send_signal(signal.SIGKILL)
                survived = reading.result(timeout=120).analyze()
            assert survived == analyze(folder) and straggler(survived)["ranks"] == [17]

            processes.append(dask(*worker))
            client.wait_for_workers(2, timeout=60)
            job = ["-m", "gpuprof", "job", "--scheduler", client.scheduler.address, folder]
            assert json.loads(python(*job, "-f", "json").stdout) == survived
            assert (
                python(*job, "-r", REPORTS, "-f", "csv").stdout
                == gpuprof("stats", "-r", REPORTS, "-f", "csv", folder).stdout
            )
    finally:
        for process in processes:
            process.kill()
            process.wait()


def listening_addresses(pid):
    """Of the process and all below it."""
    pids, sockets = [pid], set()
    for each in pids:
        with contextlib.suppress(OSError):
            for task in Path(f"/proc/{each}/task").iterdir():
                pids += (task / "children").read_text().split()
            sockets |= {os.readlink(link) for link in Path(f"/proc/{each}/fd").iterdir()}
    rows = (
        row.split()
        for table in Path("/proc/net").glob("tcp*")
        for row in table.read_text().splitlines()
    )
    return {row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}


def test_with_no_scheduler_it_starts_a_cluster_on_loopback(folder):
    (folder / "rank3.json").write_text('{"schemaVersion": 1, "traceEv')
    words = [sys.executable, "-m", "gpuprof", "job", folder, "-o", "out.txt"]
    addresses = set()
    with subprocess.Popen(words, env=ENV, stderr=subprocess.PIPE, text=True) as process:
        wait_until(
            lambda: addresses.update(listening_addresses(process.pid)) or process.poll() is not None
        )
        errors = process.stderr.read()
    assert process.returncode == 0 and "rank3.json" in errors and "Traceback" not in errors
    assert Path("out.txt").read_text() == gpuprof("analyze", folder).stdout
    loopback = socket.inet_aton("127.0.0.1")[::-1].hex().upper()
    assert {address.split(":")[0] for address in addresses} == {loopback}


def test_any_executor_will_do(folder):
    api = package()
    wanted = analyze("--rank", "16,17,18", folder)
    with concurrent.futures.ThreadPoolExecutor(1) as executor:
        job = api.job(folder, executor=executor, rank=[16, 17, 18], reports="nvtx_sum")
    assert job.analyze() == wanted and sum(row["Instances"] for row in job.report("nvtx_sum")) == 18
    assert api.job(sorted(folder.iterdir())).analyze() == analyze(folder)
    with pytest.raises(api.Error, match="read without report cuda_api_sum"):
        job.report("cuda_api_sum")
    with pytest.raises(api.Error, match="needs all files in memory"):
        api.job(folder, reports="critical_path")


def test_a_summary_that_is_damaged_or_from_another_version_is_refused(folder):
    api = package()
    summary = api._job.summarize([str(folder / "rank0.json")], 0, [])
    for bad, problem in ((summary[:-1], "damaged"), (b"gpuprof 0.0" + summary, "same version")):
        with pytest.raises(api.Error, match=problem):
            api._job.merge(summary, bad)
