"""The ncu command of each hot kernel, tried on a model of ncu's filters."""

import json
import re
import shlex
import sqlite3
from pathlib import Path

import pytest
from harness import gpuprof, line, play, sql

FLOAT, DOUBLE = "_Z5scaleIfEvPT_", "_Z5scaleIdEvPT_"
NCCL = "_Z22ncclDevKernel_SendRecv24ncclDevKernelArgsStorageILm4096EE"
US = 1000


def launches(names, first=1, length=100 * US, **fields):
    """Each kernel's duration is `length` and its place in the run, so that it can be told apart."""
    lines = []
    for number, name in enumerate(names, first):
        start = number * 1000 * US
        lines += [
            line("call", name="cudaLaunchKernel_v7000", id=number, start="now", end="now"),
            line(
                "kernel", name=name, id=number, start=start, end=start + length + number, **fields
            ),
        ]
    return lines


def timely(names, first=1):
    """Launches at the present moment, for a capture window."""
    lines = []
    for number, name in enumerate(names, first):
        lines += [line("call", name="cudaLaunchKernel_v7000", id=number, start="now", end="now")]
        lines += [line("kernel", name=name, id=number, start="now", end=900_000 * US + number)]
    return lines


def run(lines, *words):
    play([*lines, line("sleep", ns=50_000 * US)], "-f", *words)


def hot(*words):
    done = gpuprof("analyze", "-f", "json", *(words or ["t.sqlite"]))
    return json.loads(done.stdout)["hot_kernels"]


def option(kernel, name):
    words = [part for word in shlex.split(kernel["ncu"]) for part in word.split("=", 1)]
    return words[words.index(name) + 1] if name in words else None


def picked(kernel, names):
    """The place in the run, from 1, of the launch that ncu would profile."""
    assert option(kernel, "--kernel-name-base") == "mangled"
    places = [n for n, name in enumerate(names, 1) if name == option(kernel, "--kernel-name")]
    return places[int(option(kernel, "--launch-skip"))]


def place_of_example(kernel):
    return (kernel["example"]["end_ns"] - kernel["example"]["start_ns"]) % US


def doubts(kernel):
    assert kernel["ncu"] and not kernel["ncu_exact"]
    return " ".join(kernel["ncu_notes"])


@pytest.mark.parametrize(
    "selection", [[], ["--region=late"], ["--from=9ms"], ["--stream=9"], ["--kernel=<double>"]]
)
def test_it_picks_the_example_whatever_is_selected(selection):
    early, late = [FLOAT, DOUBLE, FLOAT] * 2, [DOUBLE, FLOAT] * 5
    run(
        [
            *launches(early, length=US),
            line("push", name="late"),
            *launches(late, first=7, stream=9),
            "pop",
        ]
    )
    kernels = hot(*selection, "t.sqlite")
    assert kernels
    for kernel in kernels:
        assert picked(kernel, early + late) == place_of_example(kernel) > len(early)
        assert (kernel["ncu_exact"], kernel["ncu_notes"]) == (True, [])


def test_a_saved_selection_says_that_it_is_one():
    run(launches([FLOAT] * 9))
    gpuprof("export", "--type=sqlite", "-o", "whole.sqlite", "t.sqlite")
    assert hot("whole.sqlite") == hot()
    gpuprof("export", "--type=sqlite", "--from=6ms", "-o", "part.sqlite", "t.sqlite")
    assert "only a selection" in doubts(hot("part.sqlite")[0])


def test_the_profiler_api_starts_the_count():
    window = ["profiler_start", *timely([FLOAT] * 3, first=6), "profiler_stop"]
    again = ["profiler_start", *timely([FLOAT] * 3, first=9), "profiler_stop"]
    lines = [*launches([FLOAT] * 5), line("sleep", ns=20_000 * US), *window, *again]
    run(lines, "-c", "cudaProfilerApi", "--capture-range-end=repeat")
    (first,) = hot("t.1.sqlite")
    assert option(first, "--profile-from-start") == "off" and first["ncu_exact"]
    assert int(option(first, "--launch-skip")) < 3
    assert "earlier capture ranges" in doubts(hot("t.2.sqlite")[0])


@pytest.mark.parametrize("later", [0, 3])
def test_kernels_that_were_queued_before_the_profiler_api_are_not_counted(later):
    calls, queued = timely([FLOAT] * 4)[::2], timely([FLOAT] * 4)[1::2]
    window = ["profiler_start", *queued, *timely([FLOAT] * later, first=5), "profiler_stop"]
    run([*calls, line("sleep", ns=20_000 * US), *window], "-c", "cudaProfilerApi")
    (kernel,) = hot()
    if later:
        starts = [start for (start,) in sql("SELECT start FROM kernels ORDER BY start")]
        assert starts[4 + int(option(kernel, "--launch-skip"))] == kernel["example"]["start_ns"]
        assert kernel["ncu_exact"]
    else:
        assert "before cudaProfilerStart" in doubts(kernel)


@pytest.mark.parametrize(
    "words", [["-c", "nvtx", "-p", "w"], ["--delay=10ms"], ["--flight-recorder=30s"]]
)
def test_other_windows_cannot_know(words):
    run(
        [line("sleep", ns=300_000 * US), line("push", name="w"), *timely([FLOAT] * 3), "pop"],
        *words,
    )
    (kernel,) = hot()
    assert option(kernel, "--kernel-name") == FLOAT and not option(kernel, "--profile-from-start")
    assert "before the capture window" in doubts(kernel)
    for form in ("column", "markdown"):
        text = " ".join(gpuprof("analyze", "-f", form, "t.sqlite").stdout.split())
        assert "perhaps another launch" in text


def test_a_call_of_profiler_stop_must_not_end_the_count():
    run([line("call", name="cudaProfilerStop_v4000", id=1, start=0, end=1), *launches([FLOAT], 2)])
    assert " --disable-profiler-start-stop " in hot()[0]["ncu"]


def test_graph_nodes_count_in_the_order_that_they_ran():
    def graph(stream_of):
        lines = [line("call", name="cudaGraphLaunch_v10000", id=1, start="now", end="now")]
        for place, length in ((3, 100), (4, 100), (2, 1), (1, 300), (5, 100)):
            at = {"start": place * 1000 * US, "end": (place * 1000 + length) * US + place}
            lines.append(line("kernel", name=FLOAT, id=1, stream=stream_of(place), **at))
        return lines

    run(graph(lambda place: 7))
    (kernel,) = hot()
    assert picked(kernel, [FLOAT] * 5) == place_of_example(kernel) and kernel["ncu_exact"]
    run(graph(lambda place: 7 + place % 2))
    assert "other streams" in doubts(hot()[0])


@pytest.mark.parametrize(
    ("change", "doubt"),
    [
        (
            "INSERT INTO GPUPROF_DIAGNOSTICS VALUES ('loss', 'spool-full', 1, NULL, 'x')",
            "were lost",
        ),
        (
            "UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET globalPid = 5 << 24 WHERE correlationId = 4",
            "Other processes",
        ),
        (
            "INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE SELECT 0, 1, deviceId, contextId, NULL, "
            "streamId, NULL, globalPid, 1, 1 FROM CUPTI_ACTIVITY_KIND_KERNEL LIMIT 1",
            "inside CUDA graphs",
        ),
        ("DELETE FROM GPUPROF_META WHERE name = 'capture_start'", "start of the run"),
    ],
)
def test_launches_that_the_trace_cannot_place(change, doubt):
    run(launches([FLOAT] * 4))
    database = sqlite3.connect("t.sqlite", isolation_level=None)
    database.execute(change)
    database.close()
    assert doubt in doubts(hot()[0])


@pytest.mark.parametrize(
    ("name", "waits"),
    [
        (NCCL, True),
        ("_ZN4vllm26cross_device_reduce_1stageIfLi2EEEvPT_", True),
        ("oneShotAllReduceKernel", True),
        ("small_reduce", False),
        ("triton_poi_fused_add_all_reduce_0", False),
    ],
)
def test_kernels_that_wait_for_others_get_none(name, waits):
    run([*launches([name] * 3), *launches([FLOAT] * 2, first=4)])
    first, second = hot()
    assert (first["ncu"] is None) == waits
    for form in ("column", "markdown"):
        text = gpuprof("analyze", "-f", form, "t.sqlite").stdout
        assert (second if waits else first)["ncu"] in text
        assert ("would hang" in " ".join(text.split())) == waits


def test_a_pytorch_trace_has_only_demangled_names():
    names = ["void at::k<4, float>(float*)", "void at::k<4, double>(double*)"]
    names += ["void at::k<4, float>(float*, int)", "k"]
    events = [
        {"ph": "X", "cat": "kernel", "name": name, "pid": 0, "tid": 7, "ts": 100 * n + 1, "dur": 50}
        | {"args": {"device": 0, "stream": 7, "correlation": n + 1}}
        for n, name in enumerate(names)
    ]
    Path("t.json").write_text(json.dumps({"traceEvents": events}))
    kernels = hot("t.json")
    assert len(kernels) == len(names)
    for kernel in kernels:
        wanted = option(kernel, "--kernel-name")
        pattern = wanted[6:] if wanted.startswith("regex:") else f"^{wanted}$"
        assert [name for name in names if re.search(pattern, name)] == [kernel["name"]]
        assert "start of the run" in doubts(kernel) and "PROGRAM" in doubts(kernel)
