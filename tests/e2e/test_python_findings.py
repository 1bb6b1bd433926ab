"""What analyze says of Python programs and of long tails, on runs with known answers."""

import json
import random
import re
import statistics
from pathlib import Path

import pytest
from harness import error_of, gpuprof, report
from python_trace import BLOCKED, LIB, MAIN, MS, WAITING_FOR_GIL, PythonTrace, thread_id
from pytorch_trace import PytorchTrace

TORCH = f"{LIB}/site-packages/torch"
LOADER = "torch.utils.data.dataloader._BaseDataLoaderIter.__next__"
WORKER = thread_id(9, 9)
THREAD_START = f"{LIB}/threading.py:1 Thread._bootstrap"


def analyze(*words):
    return json.loads(gpuprof("analyze", "-f", "json", *words).stdout)


def lines_of(finding, key="lines"):
    return [(line["function"], line["line"]) for line in finding["origin"][key]]


def training(has_worker=False):
    """Steps of 100 ms: 30 in the loader, 40 in Net.slow, 5 in Net.fast and 25 asleep."""
    trace = PythonTrace()
    trace.sample(0, 500, "train.py:1 <module>", "<frozen importlib._bootstrap>:1 _find_and_load")
    for step in range(10):
        at = 500 + 100 * step
        trace.range(f"step {step}", at, at + 100, "PyTorch")
        trace.range(LOADER, at, at + 30, "PyTorch")
        fetching = ["train.py:40 <module>", f"{TORCH}/utils/data/dataloader.py:700 __next__"]
        if has_worker:
            waiting = f"{LIB}/selectors.py:415 select"
            trace.sample(at, at + 30, *fetching, waiting, state=BLOCKED)
            forked = [*fetching, f"{LIB}/multiprocessing/process.py:314 BaseProcess._bootstrap"]
            trace.sample(at, at + 100, *forked, "train.py:12 Data.__getitem__", thread=WORKER)
        else:
            trace.sample(at, at + 30, *fetching, "train.py:12 Data.__getitem__")
        trace.range("Net", at + 30, at + 65, "PyTorch")
        trace.range("Net.fast", at + 30, at + 35, "PyTorch")
        trace.range("Net.slow", at + 35, at + 65, "PyTorch")
        trace.sample(at + 30, at + 35, "train.py:41 <module>", f"{TORCH}/nn/linear.py:9 forward")
        trace.sample(at + 35, at + 65, "train.py:41 <module>", "train.py:20 Slow.forward")
        trace.range("Net.slow", at + 65, at + 75, "PyTorch backward")
        trace.sample(at + 65, at + 75, "train.py:42 <module>", f"{TORCH}/_tensor.py:5 backward")
        trace.sample(at + 75, at + 100, "train.py:43 <module>", "train.py:33 log", state=BLOCKED)
    return trace.save()


@pytest.mark.parametrize("has_worker", [False, True])
def test_with_no_gpu_work_the_hosts_time_is_explained(has_worker):
    found = analyze(training(has_worker))
    assert found["verdict"] == (
        "The trace has no GPU work, and a step takes 100 ms. Of that, 40% goes to module Net.slow, "
        "30% to the loader at train.py:12 and 25% to a wait in log (train.py:33)."
    )
    parts = {name: time / MS for name, time in found["host"]["time_by_part"].items() if time}
    assert parts == {"modules": 450, "loader": 300, "waiting": 250}
    module, loader, wait = found["findings"]
    assert [each["id"] for each in found["findings"]] == ["slow-module", "slow-input", "host-wait"]
    assert module["saving_is_guess"] and lines_of(module)[0] == ("Slow.forward", 20)
    key = "awaited_lines" if has_worker else "lines"
    assert lines_of(loader, key) == [("Data.__getitem__", 12)]
    assert ("do not keep up" in loader["advice"]) == has_worker
    assert wait["saving_low_ns"] <= 250 * MS <= wait["saving_high_ns"]


def test_a_script_with_no_ranges():
    trace = PythonTrace()
    trace.sample(0, 100, "app.py:1 <module>", "<frozen importlib._bootstrap>:1 _find_and_load")
    resize = f"{LIB}/site-packages/PIL/Image.py:2000 Image.resize"
    trace.sample(100, 700, "app.py:9 <module>", "app.py:5 shrink", resize)
    trace.sample(700, 800, "app.py:9 <module>", "app.py:6 shrink", state=WAITING_FOR_GIL)
    trace.sample(700, 800, "app.py:2 spin", thread=thread_id(7, 8))
    trace.sample(800, 1000, "app.py:10 <module>", "app.py:7 churn")
    trace.range("Garbage collection", 800, 990, "Python")
    code, collection, gil = analyze(trace.save())["findings"]
    assert (code["id"], code["cost_ns"]) == ("slow-python", 600 * MS)
    assert code["origin"]["text"] == "shrink (app.py:5) 100% [100% in Image.resize (Image.py:2000)]"
    assert (collection["id"], collection["cost_ns"]) == ("garbage-collection", 190 * MS)
    assert (gil["id"], lines_of(gil, "awaited_lines")) == ("gil-contention", [("spin", 2)])


def test_a_server_that_waits_for_clients_has_no_fault_and_its_handlers_are_named():
    trace = PythonTrace()
    serving = [f"{LIB}/socketserver.py:9 BaseServer.serve_forever", f"{LIB}/selectors.py:4 select"]
    trace.sample(0, 1000, "app.py:9 <module>", *serving, state=BLOCKED)
    for i in range(10):
        frames = [THREAD_START, "app.py:3 reload"]
        trace.sample(100 * i, 100 * i + 15, *frames, state=BLOCKED, thread=thread_id(7, 10 + i))
    found = analyze(trace.save())
    assert found["findings"] == [] and "100% goes to waiting" in found["verdict"]
    assert [line["function"] for line in found["other_python_lines"]] == ["reload"]


@pytest.mark.parametrize("inner", ["socket.py:7 SocketIO.readinto", "subprocess.py:9 Popen.wait"])
def test_a_logger_that_waits_for_a_request_or_a_command(inner):
    trace = PythonTrace()
    for step in range(10):
        at = 100 * step
        trace.range(f"step {step}", at, at + 100)
        trace.range("torch.optim.Adam.step", at, at + 30, "PyTorch")
        trace.sample(at, at + 30, "train.py:4 <module>")
        trace.sample(at + 30, at + 100, "train.py:9 log", f"{LIB}/{inner}", state=BLOCKED)
    verdict = analyze(trace.save())["verdict"]
    assert verdict.endswith("70% goes to a wait in log (train.py:9) and 30% to the optimiser.")


def test_a_sleep_is_a_wait_where_samples_have_no_state():
    sampled, traced = PythonTrace(), PytorchTrace()
    sampled.sample(0, 100, "train.py:9 log", state=0)
    sampled.os_call("clock_nanosleep", 0, 100)
    traced.python("train.py(9): log", 0, 100_000)
    traced.python("<built-in function sleep>", 0, 100_000)
    for path in (sampled.save(), traced.save()):
        assert [finding["id"] for finding in analyze(path)["findings"]] == ["host-wait"]


def test_the_thread_that_works_is_explained_and_not_one_that_sleeps():
    trace = PythonTrace()
    trace.sample(0, 1200, "app.py:9 <module>", state=BLOCKED)
    trace.sample(0, 1000, THREAD_START, "app.py:3 crunch", thread=thread_id(7, 8))
    assert "100% goes to crunch (app.py:3)" in analyze(trace.save())["verdict"]


def test_collections_while_importing_are_part_of_the_import():
    trace = PythonTrace()
    trace.sample(0, 900, "app.py:1 <module>", "<frozen importlib._bootstrap>:1 _find_and_load")
    trace.range("Garbage collection", 100, 600, "Python")
    trace.sample(900, 1000, "app.py:2 <module>")
    assert (
        "90% goes to importing and 10% to <module> (app.py:2)" in analyze(trace.save())["verdict"]
    )


def test_a_short_range_does_not_get_the_lines_beside_it():
    trace = PythonTrace()
    for step in range(100):
        at = 20 * step
        trace.range(LOADER, at, at + 2, "PyTorch")
        # A row reaches half way to the next sample, which is now and then within the range.
        edges = [at + 0.9, at + 1.1] if step % 10 == 0 else [at + 1] * 2
        trace.sample(at - 9, edges[0], "train.py:1 before")
        trace.sample(*edges, "train.py:2 load")
        trace.sample(edges[1], at + 11, "train.py:3 after")
    rows = report("python_flat", "--region", LOADER, trace.save())
    assert [row["Function"] for row in rows] == ["load"]


@pytest.mark.parametrize("source", ["backtraces", "samples"])
def test_a_wait_for_the_gpu_is_blamed_on_its_line_and_not_on_the_next(source):
    trace = PythonTrace()
    for step in range(10):
        at = 10 * step
        trace.range(f"step {step}", at, at + 10)
        trace.kernel(at, at + 0.01, at + 7)
        trace.range("aten::item", at + 0.1, at + 7.1)
        trace.range("aten::_local_scalar_dense", at + 0.11, at + 7.09)
        stack = ["train.py:88 <module>"]
        trace.call("cudaStreamSynchronize", at + 0.2, at + 7.01, *stack * (source == "backtraces"))
        if source == "samples":
            trace.sample(at, at + 7, *stack, state=BLOCKED)
        trace.sample(at + 7, at + 10, "train.py:89 <module>")
    found = analyze(trace.save())
    assert found["findings"][0]["id"] == "sync-stall"
    assert "mostly from .item() at train.py:88" in found["verdict"]


def test_pytorchs_profiler_gives_the_function_and_not_the_line():
    trace = PytorchTrace()
    for step in range(10):
        at = 10_000 * step
        trace.python("train.py(80): step", at, 9_990)
        trace.launch("k", at + 1, 7_000)
        trace.python("<built-in method tolist of Tensor object at 0x7f>", at + 100, 7_000)
        trace.call("cudaStreamSynchronize", at + 200, 6_820)
    assert "mostly from .tolist() in step (train.py:80)" in analyze(trace.save())["verdict"]


def test_an_idle_gpu_is_blamed_on_the_lines_in_its_gaps():
    trace = PythonTrace()
    # More gaps than are kept, so the shares come from a sample.
    for step in range(10_000):
        at = 5 * step
        trace.kernel(at, at + 0.01, at + 1)
        trace.sample(at, at + 1, "train.py:3 launch")
        trace.sample(at + 1, at + 4, "train.py:7 prepare")
        trace.sample(at + 4, at + 5, "train.py:9 log", state=BLOCKED)
    found = analyze(trace.save())
    for lines in (found["findings"][0]["origin"]["lines"], found["python_lines"]):
        assert [(line["line"], round(line["percent"])) for line in lines] == [(7, 75), (9, 25)]


def server(slow_part, count=500, every=50):
    """Requests of about 2 ms on four threads. `slow_part` adds 40 ms to some."""
    trace, draw = PythonTrace(), random.Random(1)
    lengths = []
    for number in range(1, count + 1):
        at, thread = 50 * number, thread_id(7, 7 + number % 4)
        end = at + draw.uniform(1.5, 2.5)
        trace.sample(at, end, "server.py:30 handle", "server.py:10 parse", thread=thread)
        if number % every == 0:
            slow_part(trace, end, end + 40, thread)
            end += 40
        trace.range(f"request {number}", at, end, thread=thread)
        lengths.append(round(end * MS) - at * MS)
    trace.save()
    return lengths


def in_python(trace, start, end, thread):
    # No one line has half of it.
    for i in range(4):
        frames = ["server.py:31 handle", f"server.py:{20 + i} reload", f"{LIB}/json.py:1 load"]
        trace.sample(start + 10 * i, start + 10 * i + 10, *frames, thread=thread)


def in_collection(trace, start, end, thread):
    trace.sample(start, end, "server.py:30 handle", "server.py:10 parse", thread=thread)
    trace.range("Garbage collection", start, end, "Python", thread)


@pytest.mark.parametrize(
    ("slow_part", "cause"),
    [
        (in_python, "reload (server.py:2"),
        (in_collection, "garbage collection"),
        (lambda trace, start, end, thread: trace.range("miss", start, end, None, thread), '"miss"'),
        (lambda trace, start, end, thread: trace.os_call("fsync", start, end, thread), "fsync"),
    ],
)
def test_a_tail_is_explained_by_what_only_the_slow_ones_do(slow_part, cause):
    server(slow_part)
    found = analyze("t.sqlite")
    tail = found["findings"][0]
    assert (tail["id"], tail["region"]) == ("tail-latency", "request #")
    assert tail["metrics"]["slow_instances"] == 10
    for text in (tail["evidence"], found["outlook"]):
        assert re.search(rf"10 spend about (39\.\d|40\.0) ms more in {re.escape(cause)}", text)
    assert "parse" not in tail["evidence"]


def test_each_cause_has_its_own_instances_and_noise_has_none():
    trace = PythonTrace()
    for i in range(1, 301):
        extra, function = {0: (60, "reload"), 25: (40, "compact"), 7: (4, "noise")}.get(
            i % 50, (0, "")
        )
        trace.range("request", 100 * i, 100 * i + 2 + extra)
        trace.sample(100 * i + 2, 100 * i + 2 + extra, f"server.py:5 {function}")
    assert analyze(trace.save())["findings"][0]["evidence"].endswith(
        '12 of 300 "request" take about 52.0 ms, against 2.00 ms for a typical one. Of those, 6 spend '
        "about 60.0 ms more in reload (server.py:5); 6 spend about 40.0 ms more in compact (server.py:5)."
    )


def test_a_suspended_request_is_not_blamed_for_the_work_of_others():
    trace = PythonTrace()
    for i in range(1, 301):
        trace.range("request", 5 * i, 5 * i + 4)
        trace.sample(5 * i, 5 * i + 4, "server.py:7 spin")
        if i % 50 == 10:
            trace.range("request", 5 * i - 0.5, 5 * i + 49.5)
    evidence = analyze(trace.save())["findings"][0]["evidence"]
    assert "more suspended" in evidence and "spin" not in evidence


def test_a_longer_kernel_is_named_and_not_the_wait_for_it():
    trace = PythonTrace()
    for i in range(1, 101):
        length = 42 if i % 20 == 0 else 2
        trace.range("request", 50 * i, 50 * i + length + 0.1)
        trace.kernel(50 * i, 50 * i + 0.01, 50 * i + length, "attention")
        trace.call("cudaStreamSynchronize", 50 * i + 0.02, 50 * i + length + 0.01)
    assert "on the GPU in attention" in analyze(trace.save())["outlook"]
    # Its time is the host's, and no share of the GPU's span.
    Path("budget.toml").write_text('[[finding]]\nid = "tail-latency"\nmax_count = 0\n')
    assert "tail-latency" in error_of("check", "--budget", "budget.toml", "t.sqlite")


def test_the_advised_selection_leaves_out_a_slow_warm_up():
    trace = PythonTrace()
    for i in range(200):
        length, function = (
            (90, "warm") if i < 2 else (40, "reload") if i % 50 == 49 else (2, "parse")
        )
        trace.range("request", 100 * i, 100 * i + length)
        trace.sample(100 * i, 100 * i + length, f"server.py:5 {function}")
    flags = analyze(trace.save())["findings"][0]["advice"].rpartition(" with ")[2][:-1].split()
    assert [row["Function"] for row in report("python_flat", *flags, "t.sqlite")] == ["reload"]


def test_numbered_ranges_that_always_differ_have_no_tail():
    trace = PythonTrace()
    for i in range(240):
        trace.range(f"layer {i % 24}", 50 * i, 50 * i + (40 if i % 24 == 23 else 2))
    assert analyze(trace.save())["findings"] == []


def test_a_tail_that_nothing_explains_says_so():
    server(lambda *_: None)
    tail = analyze("t.sqlite")["findings"][0]
    assert "Nothing that was recorded" in tail["evidence"] and "spend" not in tail["evidence"]


@pytest.mark.parametrize(
    "length",
    [lambda i: 50 if i < 2 else 2, lambda i: 50 if i == 70 else 2, lambda i: 2 + i % 30],
    ids=["warm-up", "one", "spread"],
)
def test_what_is_no_tail(length):
    trace = PythonTrace()
    for i in range(200):
        trace.range("request", 60 * i, 60 * i + length(i))
    assert analyze(trace.save())["findings"] == []


@pytest.mark.parametrize("has_pause", [False, True])
def test_a_host_that_catches_up_with_its_gpu_has_no_tail(has_pause):
    trace, now, busy_until = PythonTrace(), 0, 0
    for step in range(1, 101):
        start, begins = now, max(now + 0.02, busy_until)
        busy_until = begins + 5
        trace.kernel(now, begins, busy_until)
        now += 4
        if step % 10 == 0:
            trace.call("cudaStreamSynchronize", now, busy_until)
            now = busy_until + 30 * has_pause
        trace.range("step", start, now, thread=MAIN)
    ids = [finding["id"] for finding in analyze(trace.save())["findings"]]
    assert ("tail-latency" in ids) == has_pause


def test_percentiles_are_those_of_pythons_statistics():
    lengths = server(in_python)
    (row,) = report("range_percentiles")
    cuts = statistics.quantiles(lengths, n=1000, method="inclusive")
    assert (row["Range"], row["Instances"], row["Max (ns)"]) == (":request #", 500, max(lengths))
    for name in ("50", "90", "95", "99", "99.9"):
        assert row[f"P{name} (ns)"] == pytest.approx(cuts[round(10 * float(name)) - 1], abs=0.1)


@pytest.mark.parametrize(("amount", "count"), [("1%", 5), ("7%", 35), ("0.01%", 1), ("12", 12)])
def test_slowest_selects_the_longest_instances(amount, count):
    lengths = sorted(server(in_python))
    for words in (["--region", "request *"], []):
        (row,) = report("range_percentiles", "--slowest", amount, *words, "t.sqlite")
        assert (row["Instances"], row["Min (ns)"]) == (count, lengths[-count])
    rows = report("python_flat:functions", "--slowest", amount, "t.sqlite")
    assert (rows[0]["Function"], rows[0]["Self Time (ns)"]) == ("load", min(count, 10) * 40 * MS)


def test_the_slowest_are_not_taken_for_steps():
    server(in_python)
    found = analyze("--slowest", "2%", "t.sqlite")
    assert found["steps"] is None and found["python_lines"][0]["function"] == "reload"


def test_slowest_needs_an_amount_and_a_range():
    PythonTrace().save()
    for wrong in ("0", "0%", "101%", "1.5", "%", "few"):
        assert "such as 1%" in error_of("stats", "--slowest", wrong, "t.sqlite")
    assert "--region" in error_of("stats", "--slowest", "1%", "t.sqlite")


def test_one_threads_time_is_not_given_as_the_length_of_the_run():
    trace = PythonTrace()
    trace.range("load", 0, 40)
    assert "and lasts 40.0 ms" in analyze(trace.save("one.sqlite"))["verdict"]
    trace.range("load", 50, 80, thread=thread_id(7, 8))
    assert "and covers its busiest thread for 40.0 ms" in analyze(trace.save())["verdict"]


def test_the_gaps_of_a_saved_selection_are_not_the_hosts_work():
    trace = PythonTrace()
    trace.range("load", 0, 40)
    trace.range("train", 40, 500)
    trace.range("load", 500, 530)
    gpuprof("export", "-t", "sqlite", "--region=load", "-o", "part.sqlite", trace.save())
    for words in (["--region=load", "t.sqlite"], ["part.sqlite"]):
        assert sum(analyze(*words)["host"]["time_by_part"].values()) == 70 * MS
