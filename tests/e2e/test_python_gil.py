"""-t python-gil, and garbage collections."""

import pytest
from harness import diagnostics, range_counts, sql
from pythons import each_python, record

pytestmark = pytest.mark.unsanitized

CONTENDS = """
import ctypes, threading, time

def starved(is_hogged):
    print(threading.get_native_id())
    is_hogged.wait()
    for _ in range(5): time.sleep(0.001)

is_hogged = threading.Event()
thread = threading.Thread(target=starved, args=[is_hogged])
thread.start()
is_hogged.set()
# This keeps the GIL.
ctypes.PyDLL(None).usleep(500_000)
while thread.is_alive(): pass
"""


@each_python
def test_holds_and_waits_are_ranges(python):
    other = int(record(CONTENDS, "-t", "osrt,python-gil", python=python).stdout)
    ranges = "SELECT start, end, tid FROM ranges WHERE domain = 'GIL Trace' AND name = '{}'"
    holds = sorted(sql(ranges.format("Holding GIL")))
    waits = sql(ranges.format("Waiting for GIL"))
    assert all(before[1] <= after[0] for before, after in zip(holds, holds[1:]))
    start, end, hog = max(holds, key=lambda hold: hold[1] - hold[0])
    assert end - start >= 500_000_000 and hog != other
    # A hundred timed waits are one range, which the hold follows at once.
    ((_, waited_until, _),) = (w for w in waits if w[2] == other and w[0] < end < w[1])
    assert len([w for w in waits if w[2] == other and start < w[0] < end]) <= 1
    assert any(hold[0] == waited_until for hold in holds if hold[2] == other)
    for tid in (hog, other):
        spans = sorted(span for span in holds + waits if span[2] == tid)
        assert all(before[1] <= after[0] for before, after in zip(spans, spans[1:]))
    assert not sql("SELECT name FROM os_calls WHERE name LIKE 'pthread_cond%'")
    assert "left-open" not in diagnostics()


def test_short_holds_are_left_out():
    source = "import os\nfile = os.open('.', 0)\nfor _ in range(20_000): os.isatty(file)"
    record(source, "-t", "python-gil")
    counts = range_counts()
    assert 0 < counts["Holding GIL"] < 10_000 and "Waiting for GIL" not in counts


def test_other_condition_variables_are_still_os_calls():
    source = """
        import ctypes
        libc, (condition, mutex, past) = ctypes.CDLL(None), (ctypes.c_buffer(64) for _ in "123")
        libc.dlvsym.restype = libc.dlsym.restype = ctypes.c_void_p
        name = b"pthread_cond_timedwait"
        address = libc.dlvsym(None, name, b"GLIBC_2.3.2") or libc.dlsym(None, name)
        libc.pthread_mutex_lock(mutex)
        print(ctypes.CFUNCTYPE(ctypes.c_int)(address)(condition, mutex, past))
        """
    assert record(source, "-t", "osrt,python-gil", "--osrt-threshold=0").stdout == "110\n"
    assert sql("SELECT count(*) FROM os_calls WHERE name = 'pthread_cond_timedwait'") == [(1,)]


COLLECTS = """
import gc, os
generations = []
gc.collect()
gc.callbacks.append(lambda phase, info: phase == "start" and generations.append(info["generation"]))
kept = [[] for _ in range(30_000)]
for generation in (0, 1, 2):
    gc.collect(generation)
gc.disable()
print(*generations, flush=True)
os._exit(0)
"""


@each_python
@pytest.mark.parametrize("flag", ["--python-sampling", "--python-backtrace", "--trace=python-gil"])
def test_garbage_collections_are_ranges(python, flag):
    expected = [int(word) for word in record(COLLECTS, flag, python=python).stdout.split()]
    found = sql("""SELECT payload FROM ranges WHERE domain = 'Python' AND style = 'PushPop'
        AND name = 'Garbage collection' ORDER BY start""")
    assert len(expected) > 3 and [number for (number,) in found][-len(expected) :] == expected


def test_without_a_python_flag_nothing_is_added():
    assert record("import gc; gc.collect(); print(gc.callbacks)").stdout == "[]\n"
    assert not range_counts()
