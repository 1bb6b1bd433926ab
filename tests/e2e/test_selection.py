"""Selection, our own reports, query and the exports, on a made-up run whose answers are known."""

import contextlib
import gzip
import json
import os
import re
import sqlite3
from pathlib import Path

import pytest
from harness import error_of, gpuprof, report, sql

STEPS = 4


@pytest.fixture(autouse=True)
def trace():
    """In each 1000 us step, `forward` launches gemm and a copy; a helper launches NCCL for `backward`."""
    events = []

    def add(category, name, start, duration, tid=1, **args):
        events.append(
            {
                "ph": "X",
                "cat": category,
                "name": name,
                "pid": 1,
                "tid": tid,
                "ts": start,
                "dur": duration,
                "args": args,
            }
        )

    def work(category, name, tid, at, start, duration, **args):
        add("cuda_runtime", "launch", at, 1, tid, correlation=at)
        add(category, name, start, duration, correlation=at, **args)

    for step in range(STEPS):
        t = 1000 * step
        add("user_annotation", f"step {step}", t, 900)
        add("user_annotation", "forward", t + 10, 90)
        add("user_annotation", "backward", t + 200, 200)
        work(
            "kernel",
            "void gemm<float>(int)",
            1,
            t + 20,
            t + 100,
            100 * (step + 1),
            device=0,
            stream=7,
        )
        work(
            "gpu_memcpy",
            "Memcpy HtoD (Pageable -> Device)",
            1,
            t + 30,
            t + 50,
            100,
            device=0,
            stream=8,
            bytes=10**6,
        )
        work("kernel", "ncclDevKernel_AllReduce", 2, t + 210, t + 400, 200, device=0, stream=9)
        work("kernel", "other", 1, t + 500, t + 600, 10, device=1, stream=7)
    Path("t.json").write_text(json.dumps({"traceEvents": events}))
    gpuprof("export", "--type", "sqlite", "t.json")


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        (["--from=2ms", "--to=0.0025"], {"gemm": 1, "ncclDevKernel_AllReduce": 1}),
        (["--region=backward"], {"ncclDevKernel_AllReduce": 4}),
        (
            ["--region=step #", "--skip-first=3", "--device=0"],
            {"gemm": 1, "ncclDevKernel_AllReduce": 1},
        ),
        (["--skip-first=step *:1", "--stream=7"], {"gemm": 3, "other": 3}),
        (["--kernel=g*m", "--kernel=oth", "--process=1"], {"gemm": 4, "other": 4}),
    ],
)
def test_every_reading_command_selects_alike(flags, wanted):
    assert {
        row["Name"]: row["Instances"]
        for row in report("cuda_gpu_kern_sum:base", *flags, "t.sqlite")
    } == wanted
    assert sum(
        row["Kernels"] for row in report("regions", *flags, "t.sqlite") if row["Depth"] == 0
    ) == sum(wanted.values())
    rows = json.loads(
        gpuprof(
            "query",
            "-f",
            "json",
            *flags,
            "t.sqlite",
            "SELECT short_name, count(*) n FROM kernels GROUP BY 1",
        ).stdout
    )
    assert {row["short_name"]: row["n"] for row in rows} == wanted
    events = json.loads(gpuprof("export", "-o", "-", *flags, "t.sqlite").stdout)["traceEvents"]
    assert sum(event.get("cat") == "cuda" for event in events) == sum(wanted.values())


def test_selected_work_keeps_its_regions():
    rows = report("regions", "--kernel=nccl", "--fold-numbers", "t.sqlite")
    assert [(row["Path"], row["Kernels"]) for row in rows[:2]] == [
        ("step #", STEPS),
        ("step # > backward", STEPS),
    ]


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--region=forwrd", "did you mean 'forward'"),
        ("--device=5", "the trace has 0, 1"),
        ("--kernel=zzzzzz", "matches nothing"),
        ("--process=9", "matches nothing"),
        ("--skip-first=2", "needs a region"),
        ("--stream=x", "whole number"),
    ],
)
def test_a_selection_that_matches_nothing_is_an_error(flag, cause):
    assert cause in error_of("stats", flag, "t.sqlite")


def test_gpu_util():
    row = report("gpu_util", "--timeunit=us", "t.sqlite")[0]
    names = [
        "Span",
        "Busy",
        "Idle",
        "Compute",
        "Copy",
        "Communication",
        "Copy Overlap",
        "Communication Overlap",
        "Exposed Communication",
    ]
    assert [row[f"{name} (us)"] for name in names] == [
        3550,
        1900,
        1650,
        1000,
        400,
        800,
        200,
        100,
        700,
    ]


def test_transfers_and_percentiles():
    (row,) = report("transfers")
    assert list(row.values()) == [
        "Host-to-Device",
        "Pageable",
        "Device",
        None,
        0,
        4,
        4 * 10**6,
        400_000,
        10_000,
        10_000,
    ]
    row = report("kernel_percentiles")[0]
    assert (row["P50 (ns)"], row["P90 (ns)"], row["Max (ns)"]) == (250_000, 370_000, 400_000)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM StringIds",
        "DROP VIEW kernels",
        "ATTACH 'new.db' AS x",
        "VACUUM INTO 'new.db'",
        "PRAGMA query_only = OFF",
        "SELECT 1; SELECT 2",
        "SELECT load_extension('x')",
        "SELECT nonsense",
        " ",
    ],
)
def test_a_query_may_only_read(statement):
    before = Path("t.sqlite").read_bytes()
    error_of("query", "t.sqlite", statement)
    assert Path("t.sqlite").read_bytes() == before and not os.path.exists("new.db")


def test_a_query_reads_other_formats():
    assert (
        gpuprof(
            "query", "-f", "csv", "t.json", "SELECT count(*) n, 0.25 x, NULL y FROM ranges;"
        ).stdout
        == "n,x,y\n12,0.25,\n"
    )


def test_gzip_holds_the_same_json():
    gpuprof("export", "--json", "--gzip", "t.sqlite")
    assert (
        gzip.decompress(Path("t.json.gz").read_bytes()).decode()
        == gpuprof("export", "-o", "-", "t.sqlite").stdout
    )


def test_nsys2json():
    def export(*flags):
        return json.loads(
            gpuprof("export", "--type=nsys2json", "-o", "-", *flags, "t.sqlite").stdout
        )

    events = export()
    assert events[0] == {
        "name": "gemm",
        "ph": "X",
        "cat": "cuda",
        "ts": 100,
        "dur": 100,
        "tid": "Stream 7",
        "pid": "Device 0",
        "args": {"NVTXRegions": ["step 0", "forward"]},
    }
    assert {(event["cat"], event["pid"]) for event in events} == {
        (cat, f"Device {n}") for cat in ("cuda", "nvtx-kernel") for n in (0, 1)
    }
    events = export(
        "--activity-type=nvtx,cuda-api",
        "--nvtx-event-prefix=step",
        '--nvtx-color-scheme={"p [01]": "good", "\\\\d": "bad"}',
    )
    assert [event["cname"] for event in events if event["tid"] == "NVTX Thread 1"] == [
        "good",
        "good",
        "bad",
        "bad",
    ]
    assert sum("correlationId" in event["args"] for event in events) == 4 * STEPS


@pytest.mark.parametrize(
    "pattern",
    [r"p [\d]", r"p[\s_][\w]$", r"^\w+\s\d$", r"[[:blank:]\d]{2}", r"\[|\d", r"[^x[]\d", r"\\d"],
)
def test_nsys2json_colours_the_ranges_that_python_would(pattern):
    flags = ["--activity-type=nvtx", "--nvtx-color-scheme", json.dumps({pattern: "good"})]
    events = json.loads(gpuprof("export", "-t", "nsys2json", "-o", "-", *flags, "t.sqlite").stdout)
    python = re.compile(pattern.replace("[:blank:]", " "))
    assert {(event["name"], "cname" in event) for event in events} == {
        (name, bool(python.search(name)))
        for name in ["forward", *(event["name"] for event in events)]
    }


def test_nsys2json_flags_are_not_ignored_in_silence():
    result = gpuprof("export", "--activity-type=nvtx", "-o", "-", "t.sqlite")
    assert "do nothing without --type nsys2json" in result.stderr


def test_a_window_read_from_a_file_is_the_window_of_the_whole_trace():
    """A PyTorch trace is loaded whole, and a database only around the window."""
    for start, end in [(105, 106), (250, 260), (1150, 2300), (950, 960)]:
        window = [f"--from={start}us", f"--to={end}us"]
        for name in ("regions", "cuda_kern_exec_trace", "nvtx_gpu_proj_sum", "cuda_api_sum"):
            assert report(name, *window, "t.sqlite") == report(name, *window, "t.json")


@pytest.mark.parametrize("words", [["--from=0"], ["--region=forward"], ["t.sqlite"]])
def test_a_selection_or_merge_keeps_every_column(words):
    with contextlib.closing(sqlite3.connect("t.sqlite")) as database:
        database.executescript(
            "ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL ADD later REAL;"
            "UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET gridId = 77, localMemoryTotal = 88, later = 1.5"
        )
    query = "SELECT DISTINCT gridId, localMemoryTotal, later FROM CUPTI_ACTIVITY_KIND_KERNEL"
    found = gpuprof("query", "-f", "csv", *words, "t.sqlite", query).stdout
    assert found.split()[1:] == ["77,88,1.5"]


def test_query_prints_an_endless_answer_as_it_comes():
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"
    found = gpuprof(
        "query", "-f", "csv", "t.json", endless, under=["sh", "-c", '"$@" | head -3', "sh"]
    )
    assert found.stdout.split() == ["i", "1", "2"]


@pytest.mark.parametrize(
    ("column", "value", "wanted"),
    [
        ("later INTEGER", "900000000", [("hi", None), (None, 900000000)]),
        ("LATER BLOB", "x'01ff'", [("hi",), (b"\x01\xff",)]),
    ],
)
def test_merged_files_may_disagree_on_a_column(column, value, wanted):
    kernels = "CUPTI_ACTIVITY_KIND_KERNEL"
    Path("u.sqlite").write_bytes(Path("t.sqlite").read_bytes())
    for path, added, given in (("t.sqlite", "later TEXT", "'hi'"), ("u.sqlite", column, value)):
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.executescript(
                f"ALTER TABLE {kernels} ADD {added}; UPDATE {kernels} SET later = {given}"
            )
    gpuprof("export", "--type=sqlite", "-o", "both.sqlite", "t.sqlite", "u.sqlite")
    columns = ", ".join(["later", "later_"][: len(wanted[0])])
    assert sql(f"SELECT DISTINCT {columns} FROM {kernels}", "both.sqlite") == wanted
