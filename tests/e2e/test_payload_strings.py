"""Long registered strings in structured payloads, which XLA gives each of its ranges."""

import json
from pathlib import Path

import pytest
from harness import BUILD, ROOT, diagnostics, gpuprof, profile, sql

FEATURES = BUILD / "tests/nvtx_features"
COUNT = 5000


def hlo(letter="x"):
    return f'HLO "é"\n{letter * 3000}'


def payload(number, letter="x"):
    sources = ["short", hlo(letter), None]
    return {"HLO": hlo(letter), "step": number, "sources": sources}


def record(name="t", letter="x"):
    done = profile("-t", "nvtx", FEATURES, "registered", COUNT, hlo(letter))
    assert "none lost" in done.stderr
    Path("t.sqlite").rename(f"{name}.sqlite")


def payloads(path):
    return [json.loads(text) for (text,) in sql("SELECT payload FROM ranges ORDER BY start", path)]


def is_small(path, bytes_for_each):
    return Path(path).stat().st_size < 400_000 + COUNT * bytes_for_each


def test_it_is_stored_once_and_sql_has_all_of_it():
    record()
    assert is_small("t.sqlite", 150)
    assert sql("SELECT value FROM StringIds WHERE length(value) > 1000") == [(hlo(),)]
    assert payloads("t.sqlite") == [payload(number) for number in range(COUNT)]
    assert sql("SELECT name = json_extract(payload, '$.HLO') FROM marks") == [(1,)]


def test_the_documented_queries():
    record()
    page = (ROOT / "docs/trace-format.md").read_text()
    queries = [block.split("```")[0] for block in page.split("```sql")[1:]]
    assert len(queries) == 2
    for query in queries:
        rows = json.loads(gpuprof("query", "-f", "json", "t.sqlite", query).stdout)
        assert rows == [{"hlo": hlo(), "ranges": COUNT}]


def test_copies_selections_and_merges_keep_the_right_text():
    record("a", "x")
    record("b", "y")
    gpuprof("export", "--type=sqlite", "-o", "both.sqlite", "a.sqlite", "b.sqlite")
    assert is_small("both.sqlite", 300)
    assert payloads("both.sqlite") == [payload(n, letter) for letter in "xy" for n in range(COUNT)]
    query = "SELECT DISTINCT json_extract(payload, '$.HLO') AS hlo FROM ranges"
    done = gpuprof("query", "-f", "json", "--rank=1", "a.sqlite", "b.sqlite", query)
    assert json.loads(done.stdout) == [{"hlo": hlo("y")}]


@pytest.mark.parametrize("kind", ["json", "perfetto", "nsys2json", "html"])
def test_exports_stay_small(kind):
    record()
    gpuprof("export", "--type", kind, "-o", "out", "t.sqlite")
    assert is_small("out", 600)
    assert kind == "html" or b"$string" not in Path("out").read_bytes()


def test_a_timeline_has_the_text_in_the_first_event_that_is_selected():
    record()
    ((start,),) = sql("SELECT start FROM ranges ORDER BY start LIMIT 1 OFFSET 100")
    done = gpuprof("export", "--json", f"--from={start}ns", "-o", "-", "t.sqlite")
    events = [event for event in json.loads(done.stdout)["traceEvents"] if event["name"] == "thunk"]
    first, *rest = sorted(events, key=lambda event: event["ts"])
    assert json.loads(first["args"]["data"])["HLO"] == hlo()
    assert {json.loads(event["args"]["data"])["HLO"] for event in rest} == {
        f"{hlo()[:39]}… [in full in the event at {round(first['ts'] * 1000)} ns]"
    }


def test_what_cannot_be_decoded_is_counted():
    assert "incomplete" in profile("-t", "nvtx", FEATURES, "faulty").stderr
    assert diagnostics() == {"partial-payloads": 3}
    found = {name: json.loads(text) for name, text in sql("SELECT name, payload FROM marks")}
    assert found == {
        "whole": {"$string": 7, "real": "inf", "handle": None},
        "cut short": {"$string": 7, "real": None, "handle": None},
        "never registered": {"$string": 7, "real": "inf", "handle": "[unknown]"},
        "ragged": {"value": [7]},
    }
