"""Runs the built gpuprof as a user would, and reads what it wrote."""

import contextlib
import importlib
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("GPUPROF_BUILD", ROOT / "build"))
GPUPROF = BUILD / "bin/gpuprof"
SCENARIO = BUILD / "tests/scenario"
OS_CALLS = BUILD / "tests/os_calls"
PYTHON_312 = ROOT / ".cache/python312/bin/python3.12"
# With torchvision and transformers. Set GPUPROF_PYTORCH_PYTHON to try another version.
PYTORCH_PYTHON = Path(os.environ.get("GPUPROF_PYTORCH_PYTHON", ROOT / ".cache/pytorch/bin/python"))
TARGETS = ROOT / "tests/targets"
FIXTURE = ROOT / "tests/fixtures/format-1.sqlite"
REAL_DRIVER = next(ROOT.glob(".cache/driver/**/libcuda.so.1"), None)
HAS_GPU = (
    shutil.which("nvidia-smi")
    and subprocess.run(["nvidia-smi", "-L"], capture_output=True).returncode == 0
)

_started = []


def command(*words):
    return [str(word) for word in words]


def gpuprof(*words, status=0, env=None, under=(), **options):
    options.setdefault("input", "")
    done = subprocess.run(
        command(*under, GPUPROF, *words),
        capture_output=True,
        text=True,
        timeout=120,
        env={**os.environ, **(env or {})},
        **options,
    )
    assert status is None or done.returncode == status, done.stderr
    return done


def python(*words, status=0, **options):
    """Runs a Python that finds the built package."""
    env = {**os.environ, "PYTHONPATH": str(BUILD / "python")}
    done = subprocess.run(
        command(sys.executable, *words),
        capture_output=True,
        text=True,
        timeout=300,
        env=env,
        **options,
    )
    assert done.returncode == status, done.stderr
    return done


def package():
    """The built package, in this process."""
    if str(BUILD / "python") not in sys.path:
        sys.path.append(str(BUILD / "python"))
    return importlib.import_module("gpuprof")


def profile(*words, **options):
    """Records to t.sqlite."""
    return gpuprof("profile", "-o", "t", *words, **options)


def start_profile(*words, env=None):
    """Like profile(), in the background and in a process group of its own."""
    process = subprocess.Popen(
        command(GPUPROF, "profile", "-o", "t", *words),
        text=True,
        start_new_session=True,
        env={**os.environ, **(env or {})},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    _started.append(process)
    return process


def tell(process, line=""):
    process.stdin.write(line + "\n")
    process.stdin.flush()


def finish(process, status=0):
    out, errors = process.communicate(timeout=60)
    assert process.returncode == status, errors
    return out, errors


def stop_started():
    while _started:
        process = _started.pop()
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def error_of(*words, status=2, **options):
    """The one line that a failing command prints."""
    done = gpuprof(*words, status=status, **options)
    lines = done.stderr.splitlines()
    assert len(lines) == 1 and lines[0].startswith("gpuprof: error: ") and not done.stdout, done
    return lines[0]


def sql(query, path="t.sqlite"):
    with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return database.execute(query).fetchall()


def change(script, path="t.sqlite"):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


def range_counts(path="t.sqlite"):
    return dict(sql("SELECT name, count(*) FROM ranges GROUP BY name", path))


def diagnostics(path="t.sqlite"):
    return dict(sql("SELECT code, sum(count) FROM GPUPROF_DIAGNOSTICS GROUP BY code", path))


def report(name, *words):
    return json.loads(gpuprof("stats", "-r", name, "-f", "json", *(words or ["t.sqlite"])).stdout)


def compile_c(source, name, *flags):
    subprocess.run(["gcc", "-xc", "-", "-o", name, *flags], input=source, text=True, check=True)
    return Path(name).resolve()


def mpirun(mpi, ranks=2):
    """A prefix that starts ranks on this machine, with "openmpi" or "mpich"."""
    local = "--allow-run-as-root --oversubscribe --mca plm_rsh_agent false --mca btl self,vader"
    return [f"mpirun.{mpi}", *(local.split() if mpi == "openmpi" else []), "-n", ranks]


def mpirun_over_ucx(ranks=2):
    """Open MPI uses UCX by itself only where there is a fast network."""
    ucx = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any --mca osc ucx"
    return [*mpirun("openmpi", ranks), "-x", "UCX_TLS=sm,self", *ucx.split()]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def with_mounts(script):
    """A prefix that runs a command with mounts of its own."""
    unshare = ["unshare", "--mount"] + ([] if os.geteuid() == 0 else ["--map-root-user"])
    if subprocess.run(
        [*unshare, "mount", "-t", "tmpfs", "none", "."], capture_output=True
    ).returncode:
        pytest.skip("mounting is not allowed here")
    return [*unshare, "sh", "-c", f'{script} && exec "$@"', "sh"]


def cupti_double(major=13):
    """The environment in which a program finds the CUPTI double: 12, 13 or 13.5."""
    if major > 13 and not REAL_DRIVER:
        pytest.skip("this CUPTI needs the driver library")
    return {
        **({"REAL_CUPTI_DRIVER": str(REAL_DRIVER)} if major > 13 else {}),
        "GPUPROF_CUPTI": str(BUILD / f"tests/libcupti-double{major}.so"),
        "REAL_CUPTI": str(ROOT / f".cache/nvidia/{major}/lib/libcupti.so.{int(major)}"),
    }


def driver_double(major=13):
    """The environment in which a program finds the doubles of the driver, runtime and CUPTI."""
    folder = "driver" if major == 13 else f"driver{major}"
    return {**cupti_double(major), "LD_LIBRARY_PATH": str(BUILD / "tests" / folder)}


def line(verb, **fields):
    return "\t".join(
        [verb, *(f"{key}={value}" for key, value in fields.items() if value is not None)]
    )


def launch(correlation, name="k"):
    """The lines for a launch call and its kernel, both at the present moment."""
    now = {"id": correlation, "start": "now", "end": "now"}
    return [line("call", name="cudaLaunchKernel_v7000", **now), line("kernel", name=name, **now)]


def play(lines, *words, major=13, env=None, **options):
    """Profiles a script for tests/doubles/cupti_player.cpp."""
    return profile(
        *words,
        "--",
        BUILD / f"tests/cupti_player{major}",
        input="\n".join(lines) + "\n",
        env={**cupti_double(major), **(env or {})},
        **options,
    )


def unified_memory_lines():
    lines = []
    for page in range(14):
        at = {"start": page * 100_000, "address": 0xAB000 + page * 4096}
        end = at["start"] + 700 + 97 * page
        lines += [
            line("unified", counter=1 + page % 2, value=4096 << page % 3, end=end, flags=2, **at),
            line("unified", counter=3, value=0x401000, **at),
            line("unified", counter=4, value=page, end=end, flags=1, **at),
        ]
    return lines


def needs_pytorch(test):
    missing = pytest.mark.skipif(not PYTORCH_PYTHON.exists(), reason="needs .cache/pytorch")
    return pytest.mark.full(missing(test))
