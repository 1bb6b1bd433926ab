import csv
import io
import json
import sys

import pytest
from harness import BUILD, SCENARIO, diagnostics, gpuprof, profile, range_counts, report, sql

AWKWARD = [
    'quote" comma, tab\t',
    "new\nline\r",
    "\x1b[31mred\x07",
    "bad \\xff\\xfe utf8",
    "=1+1",
    "x" * 2**20,
]


@pytest.fixture
def features():
    profile(BUILD / "tests/nvtx_features")


def test_ranges_keep_domains_strings_and_attributes(features):
    assert sql("SELECT name, domain, category FROM ranges ORDER BY start LIMIT 3") == [
        ("outer", "", None),
        ("wide 🚀", "", None),
        ("registered", "wide dömain", 4),
    ]
    assert sql("SELECT color FROM NVTX_EVENTS WHERE textId") == [(0xFF00FF00,)]
    assert ("fourth", 4) in sql("SELECT text, category FROM NVTX_EVENTS WHERE eventType = 33")
    assert (diagnostics()["surplus-pops"], diagnostics()["surplus-ends"]) == (1, 2)


def test_a_range_can_end_on_another_named_thread(features):
    assert sql("""SELECT text, (SELECT value FROM ThreadNames t JOIN StringIds ON id = nameId WHERE t.globalTid = e.globalTid),
                  (SELECT value FROM ThreadNames t JOIN StringIds ON id = nameId WHERE t.globalTid = e.endGlobalTid)
                  FROM NVTX_EVENTS e WHERE endGlobalTid""") == [
        ("across threads", "main thread", "closer")
    ]


def test_payloads(features):
    marks = dict(sql("SELECT name, payload FROM marks"))
    assert [marks[name] for name in ("i64", "f64", "u32", "i32", "f32")] == [
        -5,
        1.5,
        2**32 - 1,
        -7,
        0.25,
    ]
    structured = {
        "small": -3,
        "bytes": 4096,
        "operation": "Max",
        "shape": [1, 2, 3],
        "label": 'a"b',
        "note": "offset",
    }
    assert json.loads(marks["from payload"]) == structured
    assert (
        json.loads(sql("SELECT payload FROM ranges WHERE name = 'from payload'")[0][0])
        == structured
    )
    events = json.loads(gpuprof("export", "--json", "-o", "-", "t.sqlite").stdout)["traceEvents"]
    assert [event["args"]["payload"] for event in events if event["name"] == "u64"] == [2**64 - 1]


def test_awkward_names_survive_every_output(features):
    assert all(range_counts()[name] == 1 for name in AWKWARD) and range_counts()[""] == 3
    assert set(AWKWARD) <= {row["Name"] for row in report("regions")}
    csv.field_size_limit(sys.maxsize)
    for name, delimiter in (("csv", ","), ("tsv", "\t")):
        gpuprof("regions", "-f", name, "-o", "out", "t.sqlite")
        with open(f"out_regions.{name}", newline="") as file:
            names = {row["Name"] for row in csv.DictReader(file, delimiter=delimiter, strict=True)}
        assert {"'=1+1" if name == "=1+1" else name for name in AWKWARD} <= names
    for name in ("column", "markdown"):
        text = gpuprof("stats", "-r", "nvtx_sum,regions", "-f", name, "t.sqlite").stdout
        assert "31mred" in text and not any(ord(c) < 32 for c in text.replace("\n", ""))
    events = json.load(io.StringIO(gpuprof("export", "--json", "-o", "-", "t.sqlite").stdout))
    assert set(AWKWARD) <= {event["name"] for event in events["traceEvents"]}


def test_the_cpp_wrapper():
    profile(SCENARIO, "scoped=from C++")
    assert range_counts() == {"from C++": 1}


@pytest.mark.unsanitized
def test_the_python_package():
    script = """
import nvtx
with nvtx.annotate("outer é", color="red", domain="app", category="io", payload=7):
    nvtx.mark("here", domain="app")
    nvtx.end_range(nvtx.start_range("async", domain="app"))
nvtx.push_range("plain"); nvtx.pop_range()
"""
    profile(sys.executable, "-c", script)
    assert sql("SELECT name, domain, style, payload FROM ranges ORDER BY start") == [
        ("outer é", "app", "PushPop", 7),
        ("async", "app", "StartEnd", None),
        ("plain", "", "PushPop", None),
    ]
    assert sql("SELECT name FROM marks") == [("here",)]
    assert sql("SELECT text FROM NVTX_EVENTS WHERE eventType = 33") == [("io",)]


@pytest.mark.unsanitized
def test_the_real_nccl_and_its_schema():
    import ctypes.util

    library = ctypes.util.find_library("nccl")
    if not library:
        pytest.skip("NCCL is not installed")
    # The call fails for lack of a communicator, after its range has begun.
    call = (
        f"import ctypes; ctypes.CDLL({library!r}).ncclAllReduce(None, None, 1000, 7, 2, None, None)"
    )
    profile("-t", "nvtx", sys.executable, "-c", call)
    ((domain, payload, left_open),) = sql(
        "SELECT domain, payload, left_open FROM ranges WHERE name = 'ncclAllReduce'"
    )
    assert (domain, left_open) == ("NCCL", 0) and 4000 in json.loads(payload).values()


@pytest.mark.parametrize(
    ("flag", "kept"),
    [
        ("--nvtx-domain-include=a,default", {"a", "none"}),
        ("--nvtx-domain-exclude=a,default", {"ab"}),
        ("--trace=cuda", set()),
    ],
)
def test_domains_can_be_filtered(flag, kept):
    steps = [
        "label=none",
        "ranges=1",
        "domain=a",
        "label=a",
        "ranges=1",
        "domain=ab",
        "label=ab",
        "ranges=1",
    ]
    profile(flag, SCENARIO, *steps)
    assert set(range_counts()) == kept
