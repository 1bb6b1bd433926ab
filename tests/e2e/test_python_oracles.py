"""What gpuprof knows of each Python, against that Python's headers and against py-spy."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from harness import ROOT, TARGETS, compile_c, profile
from pythons import EARLIEST, LATEST, stacks, write_script

pytestmark = pytest.mark.unsanitized


@pytest.mark.parametrize("python", LATEST + EARLIEST)
def test_the_layout_is_that_of_the_headers(python):
    (headers,) = python.resolve().parent.parent.glob("include/python3*")
    program = compile_c((TARGETS / "python_layout.c").read_text(), "layout", f"-I{headers}")
    row, constants = subprocess.check_output(program, text=True).splitlines()
    ours = (ROOT / "src/inject/cpython/layout.h").read_text()
    assert row.split() in [re.findall(r"-?\d+", line) for line in ours.splitlines()]
    assert constants.split() == re.findall(r"inline constexpr int k\w+ = (\d+);", ours)


WORK = """
import hashlib, threading, time

def tiny(x): return x + 1
def small(x): return tiny(x) + tiny(x)
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
def items(n):
    for i in range(n): yield small(i)
def native(): hashlib.pbkdf2_hmac("sha256", b"", b"", 10_000)
def sleeps(): time.sleep(0.003)
def loops():
    for i in range(50_000): i * i
def idle(done): done.wait()
def main(end):
    while time.monotonic() < end:
        fib(21)
        sum(items(15_000))
        native()
        sleeps()
        loops()

done = threading.Event()
threading.Thread(target=idle, args=[done]).start()
main(time.monotonic() + 25)
done.set()
"""


def shares(weighted_stacks):
    """In points of its thread's time, for the innermost function and line in the script."""
    found, totals = Counter(), Counter()
    for weight, frames in weighted_stacks:
        frames = [(name, int(line or 0)) for name, file, line in frames if "script.py" in file]
        if frames:
            thread = frames[0][0]
            totals[thread] += weight
            found[thread, frames[-1][0], None] += weight
            found[(thread, *frames[-1])] += weight
    return Counter({key: 100 * weight / totals[key[0]] for key, weight in found.items()})


@pytest.mark.parametrize("python", LATEST)
def test_samples_agree_with_py_spy(python):
    # In one run, so that both see the same load on the machine. It is long, since on a busy machine
    # py-spy's own shares scatter by a point and a half in 10 s.
    spy = [Path(sys.executable).with_name("py-spy"), "record", "-i", "-r250", "-fraw", "-ospy.txt"]
    profile("--python-sampling", *spy, "--", python, write_script(WORK), status=None)
    lines = [line.rpartition(" ") for line in Path("spy.txt").read_text().splitlines()]
    theirs = shares(
        (int(count), re.findall(r"([^;]+) \(([^;:]+):(\d+)\)", text))
        for text, _, count in lines
        # Now and then py-spy catches a generator without its callers.
        if not text.startswith("items ")
    )
    ours = shares(stacks("python_samples", "duration"))
    worst = max(ours.keys() | theirs.keys(), key=lambda key: abs(ours[key] - theirs[key]))
    print(f"{worst}: {ours[worst]:.1f} points, and py-spy has {theirs[worst]:.1f}")
    assert len(theirs) > 10 and abs(ours[worst] - theirs[worst]) <= 5
