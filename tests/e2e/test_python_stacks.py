"""Python's stacks are right: compared with the interpreter's own, and with how a script is built."""

import json
import os
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from harness import diagnostics, driver_double, error_of, profile, sql
from pythons import (
    EARLIEST,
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

# Each nap prints the stack that Python itself gives.
NAPS = r"""
import asyncio, json, select, sys

def nap():
    frame, frames = sys._getframe(), []
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        frames.insert(0, [str(name), code.co_filename, frame.f_lineno])
        frame = frame.f_back
    frames[-1][2] = sys._getframe().f_lineno + 1
    select.select([], [], [], 0.002)
    print(json.dumps(frames))

class Model:
    def __init__(self):
        nap()

    def forward(self):
        return [nap() for _ in range(1)]

    @property
    def size(self):
        return max([1], key=lambda _: nap())

def inner():
    yield nap()

def outer():
    yield from inner()
    nap()

async def leaf():
    await asyncio.sleep(0)
    nap()

async def task():
    await leaf()

def größe(): nap()
def 模型(): größe()
def 𠮷(): 模型()

model = Model()
model.forward()
model.size
list(outer())
asyncio.run(task())
𠮷()
for _ in range(2):
    max(
        1,
        nap() or 0,
    )
far = "def far():\n" + "".join("\n" * gap + " x = 1" + " + nap.__code__.co_argcount" * gap
    + "\n nap()\n" for gap in (0, 1, 2, 70, 130, 300)) + " while x:\n  nap()\n  x = 0\nfar()"
exec(compile(far, "/déjà/模型/😀.py", "exec"))

class Name(str):
    pass

größe.__code__ = größe.__code__.replace(co_filename=Name("subclass.py"))
größe()

# Each of these is freed, and its address used again.
for i in range(30):
    scope = {"nap": nap}
    exec(compile("\n" * (i % 7) + f"def f{i:02}(): nap()\nf{i:02}()", f"m{i:02}.py", "exec"), scope)
    scope.clear()
"""


@pytest.mark.parametrize("python", [SYSTEM_PYTHON, sys.executable, *LATEST, *EARLIEST])
def test_backtraces_are_the_interpreters_own_stacks(python):
    done = record(NAPS, "--python-backtrace", python=python)
    expected = [tuple(map(tuple, json.loads(line))) for line in done.stdout.splitlines()]
    found = stacks("python_backtraces", "name")
    naps = [frames for name, frames in found if name == "select"]
    assert len(expected) == 47 and naps == expected
    assert "none lost" in done.stderr


STATES = """
import ctypes, hashlib, threading, time

def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end: pass

def digest(end):
    while time.monotonic() < end: hashlib.pbkdf2_hmac("sha256", b"", b"", 50_000)

def hog():
    threading.Thread(target=starved).start()
    ctypes.PyDLL(None).usleep(400_000)

def starved():
    time.sleep(0.1)

time.sleep(0.4)
spin(0.3)
digest(time.monotonic() + 0.3)
hog()
"""


@each_python
def test_samples_have_the_line_and_the_state(python):
    record(STATES, "--python-sampling", python=python)
    times = defaultdict(lambda: defaultdict(int))
    rows = stacks("python_samples", "json_array(state, duration)")
    for row, frames in rows:
        state, duration = json.loads(row)
        times[own(frames)][state] += duration
    usual = {frames: max(states, key=states.get) for frames, states in times.items()}
    assert usual[(("<module>", 17),)] == "Blocked"
    assert usual[("<module>", 18), ("spin", 5)] == "Running"
    assert usual[("<module>", 19), ("digest", 8)] == "Native code"
    assert usual[("<module>", 20), ("hog", 12)] == "Running"
    assert "Waiting for GIL" in times[(("starved", 15),)]
    assert ("spin (script.py:5)",) in sql("SELECT name FROM python_samples")
    assert sql("""SELECT count(*) FROM (SELECT start, lag(end) OVER (
        PARTITION BY process, tid ORDER BY start) AS before FROM python_samples)
        WHERE start < before""") == [(0,)]
    assert sql("SELECT count(DISTINCT stack) FROM python_frames") == [
        (len({frames for _, frames in rows}),)
    ]


SHORT_CALLS = """
import time
def a1(): return 1
def b1():
    for i in range(5): pass
def a(): return a1()
def b(): return b1()
def items():
    while True: yield a()
def key(_): return b()
def fails(): raise KeyError
def main(end, source):
    while time.monotonic() < end:
        a()
        b()
        next(source)
        max([1], key=key)
        try: fails()
        except KeyError: pass
main(time.monotonic() + 0.7, items())
"""


@each_python
def test_calls_that_come_and_go_quickly_are_not_mixed_up(python):
    record(SHORT_CALLS, "--python-sampling-frequency=2000", python=python)
    sites = {"main": [19], "a": [13, 8], "b": [14, 9], "a1": [5], "b1": [6], "items": [15]}
    sites |= {"key": [16], "fails": [17]}
    seen = [own(frames) for _, frames in stacks("python_samples", "duration")]
    seen = [frames for frames in seen if len(frames) > 1]
    mixed = [f for f in seen if any(at not in sites[to] for (_, at), (to, _) in zip(f, f[1:]))]
    assert len({frames[-1][0] for frames in seen}) > 3
    # The first few are read while the thread runs, until it is seen to be restless.
    assert len(mixed) <= 4 + len(seen) / 100 or "python-blurred" in diagnostics(), mixed


@each_python
def test_a_deep_stack_keeps_its_innermost_frames(python):
    source = """
        import time
        def down(n): down(n - 1) if n else time.sleep(0.4)
        down(900)
        """
    record(source, "--python-sampling", "--python-backtrace", python=python)
    cut = (("[Max depth]", "[Max depth]", None), *[("down", os.path.abspath("script.py"), 2)] * 256)
    for view in ("python_samples", "python_backtraces"):
        assert max(stacks(view, "duration"))[1] == cut


CUDA_CALLS = """
from ctypes import CDLL, byref, c_buffer, c_void_p
runtime, driver, stream = CDLL("libcudart.so.13"), CDLL("libcuda.so.1"), c_void_p()
def wait_for_loss(): runtime.cudaStreamSynchronize(stream)
def load(size): driver.cuMemcpyDtoHAsync_v2(c_buffer(size), c_buffer(size), size, stream)
def train(): load(16 << 20); wait_for_loss()
driver.cuInit(0)
runtime.cudaSetDevice(0)
driver.cuStreamCreate(byref(stream), 0)
train()
"""


def backtraces_of_calls():
    rows = stacks("python_backtraces", "name")
    assert sql("""SELECT count(*) FROM calls JOIN python_backtraces
        USING (pid, tid, name, start, end)""") == [(len(rows),)]
    return [(name.partition("_")[0], own(frames)) for name, frames in rows]


@each_python
def test_cudabacktrace_picks_the_cuda_calls(python):
    flags = ("--python-backtrace=cuda", "--cudabacktrace=sync:0")
    record(CUDA_CALLS, *flags, python=python, env=driver_double())
    assert backtraces_of_calls() == [
        ("cudaStreamSynchronize", (("<module>", 9), ("train", 5), ("wait_for_loss", 3)))
    ]


def test_long_cuda_calls_need_no_other_flag():
    record(CUDA_CALLS, "-t", "cuda", "--python-backtrace", "cuda", env=driver_double())
    copy = ("cuMemcpyDtoHAsync", (("<module>", 9), ("train", 5), ("load", 4)))
    assert copy in backtraces_of_calls()
    assert sql("SELECT min(duration) FROM python_backtraces")[0][0] >= 80_000
    assert sql("SELECT count(*) FROM CUDA_CALLCHAINS") == [(0,)]


def test_long_os_calls_get_their_stacks_and_times():
    source = """
        import os, threading, time
        lock, (out, into) = threading.Lock(), os.pipe()
        def locks(): lock.acquire(); lock.acquire(timeout=0.02)
        def reads(): os.read(out, 1)
        locks()
        threading.Timer(0.3, os.write, (into, b"x")).start()
        reads()
        """
    record(source, "--python-backtrace=osrt")
    found = {own(frames)[-1:]: name for name, frames in stacks("python_backtraces", "name")}
    assert found[(("locks", 3),)].startswith("sem_") and found[(("reads", 4),)] == "read"
    assert sql("SELECT min(duration) FROM python_backtraces")[0][0] >= 1_000_000
    assert not sql("""SELECT start, end, name, tid FROM python_backtraces
        EXCEPT SELECT start, end, name, tid FROM os_calls""")


def settings():
    rows = sql("SELECT * FROM GPUPROF_META")
    return {name.rpartition(".")[2]: value for name, value in rows if "python" in name}


def test_flags():
    script = write_script("")
    profile("--python-sampling-frequency=50", "--python-backtrace", SYSTEM_PYTHON, script)
    assert settings() == {
        "python_sampling": "true",
        "python_sampling_frequency": "50",
        "python_backtrace": "cuda,osrt",
    }
    Path("t.sqlite").unlink()
    off = ("--python-sampling=false", "--python-sampling-frequency=50", "--python-backtrace=none")
    assert "warning: Python" not in profile(*off, "true").stderr and settings() == {}
    assert "not one of cuda, osrt, none" in error_of("profile", "--python-backtrace=mpi", "true")
    sampled = {"python_sampling": "true", "python_sampling_frequency": "2000"}
    for flags, text, expected in (
        (["--python-sampling-frequency=5000"], "between 1 and 2000; using 2000", sampled),
        (["-t", "nvtx", "--python-backtrace=cuda"], "add cuda to --trace", {}),
        (["-t", "nvtx", "--python-backtrace"], "add cuda or osrt", {}),
    ):
        assert text in profile("-f", *flags, "true").stderr and settings() == expected


# Holds a frame in a state that a read sees for a moment, while calls come and go.
FORGED = """
import ctypes, gc, sys, time

def forged():
    frame = id(sys._getframe())
    caller = ctypes.c_size_t.from_address(frame + 24)
    state = ctypes.c_int8.from_address(frame + {state_at})
    real = caller.value, state.value
    caller.value, state.value = {forgery}
    time.sleep(0.3)
    caller.value, state.value = real

gc.disable()
forged()
time.sleep(0.1)
"""


@pytest.mark.parametrize(
    "forgery", ["0, 1 - state.value", "frame, state.value"], ids=["returned", "ring"]
)
@pytest.mark.parametrize("python", [fetched("39"), fetched("310")])
def test_frames_that_lead_to_no_root_are_counted_as_torn(python, forgery):
    source = FORGED.format(state_at=116 if "python39" in str(python) else 108, forgery=forgery)
    record(source, "--python-sampling", python=python, status=None)
    found = [own(frames) for _, frames in stacks("python_samples", "duration")]
    assert {frames[0][0] for frames in found if frames} == {"<module>"}
    assert "python-torn" in diagnostics()


UNWINDING = """
import time

def cleans_up():
    try:
        yield
    finally:
        time.sleep(0.3)

try:
    for _ in cleans_up():
        raise ValueError
except ValueError:
    pass
"""

CANCELLED = """
import asyncio, time

async def cleans_up():
    try:
        await asyncio.sleep(10)
    except asyncio.CancelledError:
        time.sleep(0.3)

async def outer():
    await cleans_up()

async def main():
    task = asyncio.ensure_future(outer())
    await asyncio.sleep(0.01)
    task.cancel()
    await task

asyncio.run(main())
"""


@pytest.mark.parametrize("source", [UNWINDING, CANCELLED], ids=["unwinding", "cancelled"])
@pytest.mark.parametrize("python", [pytest.param(SYSTEM_PYTHON, id="system"), *LATEST, *EARLIEST])
def test_a_clean_up_is_sampled_while_an_exception_passes_through_its_caller(python, source):
    record(source, "--python-sampling", python=python)
    assert sampled_time("cleans_up") > 0.2e9
