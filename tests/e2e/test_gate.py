"""diff, check and the stats gate, on made-up runs whose differences are known."""

import csv
import io
import json
import random
import re
import shutil
import sqlite3
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import FIXTURE, ROOT, error_of, gpuprof, line, play, profile

USUAL = {"gemm": 1000, "gemm_tail": 500, "tiny": 2}


def run(path, kernels=USUAL, steps=10, copy=(100, 4000), pause=0, jitter=0, gpu="Test GPU"):
    """A PyTorch trace. Each step copies (microseconds, bytes), then runs the kernels in 'forward'."""
    chance = random.Random(path)
    events = []
    now = 1000.0

    def add(category, name, start, duration, **args):
        place = {"pid": 5, "tid": 5, "ts": round(start, 3), "dur": round(duration, 3)}
        events.append({"ph": "X", "cat": category, "name": name, **place, "args": args})

    def work(call, category, name, duration, **args):
        nonlocal now
        duration *= 1 + chance.uniform(-jitter, jitter)
        link = len(events) + 1
        add("cuda_runtime", call, now, 1, correlation=link)
        add(category, name, now + 1, duration, correlation=link, device=0, stream=7, **args)
        now += duration + 2

    for step in range(steps):
        start = now
        now += pause + 1
        if copy:
            work(
                "cudaMemcpyAsync",
                "gpu_memcpy",
                "Memcpy HtoD (Pinned -> Device)",
                copy[0],
                bytes=copy[1],
            )
        forward = now
        for name, durations in kernels.items():
            for duration in durations if isinstance(durations, list) else [durations]:
                work("cudaLaunchKernel", "kernel", name, duration)
        add("user_annotation", "forward", forward - 0.5, now - forward)
        add("user_annotation", f"step {step}", start, now - start)
    devices = [{"id": 0, "name": gpu}]
    document = {"schemaVersion": 1, "deviceProperties": devices, "traceEvents": events}
    Path(path).write_text(json.dumps(document))
    return path


def diff(*words):
    return json.loads(gpuprof("diff", "-f", "json", *words).stdout)


def trends(changes):
    return [(change["name"], change["trend"]) for change in changes]


def check(budget, *words, status=0):
    Path("b.toml").write_text(budget)
    done = gpuprof("check", "--budget", "b.toml", "-f", "json", *words, status=status)
    return [row for row in json.loads(done.stdout) if row["Line"] or row["Result"] != "pass"]


def gate(base, new, limit="5%", status=0):
    done = gpuprof(
        "stats", "-f", "json", "--baseline", base, "--fail-above", limit, new, status=status
    )
    json.loads(done.stdout)
    return done.stderr


def lossy_copy(path):
    shutil.copy(FIXTURE, path)
    with sqlite3.connect(path) as database:
        database.execute(
            "INSERT INTO GPUPROF_DIAGNOSTICS (severity, code, count, message) "
            "VALUES ('loss', 'spool-full', 7, '7 records dropped')"
        )
    return path


def test_diff_ranks_what_grew_shrank_came_and_went():
    base = run("a.json")
    found = diff(base, run("b.json", {"gemm": 1100, "gemm_tail": 200, "fresh": 50}))
    assert trends(found["changes"]) == [
        ("gemm_tail", "shrank"),
        ("gemm", "grew"),
        ("fresh", "new"),
        ("tiny", "gone"),
    ]
    assert [c["change_ns"] for c in found["changes"]] == [-3_000_000, 1_000_000, 500_000, -20_000]
    assert found["regions"][0]["name"] == "step # > forward"
    totals = {total["name"]: total["change_ns"] for total in found["totals"]}
    assert totals["GPU busy"] == totals["Kernel time"] == -1_520_000 and totals["Copy time"] == 0
    assert not found["warnings"] and not found["per_step"]
    assert "No changes." in gpuprof("diff", base, base).stdout


def test_diff_tells_noise_from_change():
    found = diff(run("a.json", jitter=0.1), run("b.json", {**USUAL, "tiny": 3}, jitter=0.1))
    assert trends(found["changes"])[0] == ("tiny", "grew")
    assert [change["trend"] for change in found["changes"][1:]] == ["noise"] * 3


def test_a_small_change_to_every_instance_is_not_noise():
    sizes = [1, 5000, 30, 700, 9]
    base = run("a.json", {"k": sizes}, steps=1)
    new = run("b.json", {"k": [size * 1.02 for size in sizes]}, steps=1)
    assert trends(diff(base, new)["changes"]) == [("k", "grew")]


def test_diff_is_per_step_when_the_counts_differ():
    base, new = run("a.json"), run("b.json", {**USUAL, "gemm": 1100}, steps=25)
    found = diff(base, new)
    assert found["per_step"] and (found["base"]["steps"], found["new"]["steps"]) == (10, 25)
    assert [(c["name"], c["change_ns"]) for c in found["changes"]] == [("gemm", 100_000)]
    assert {region["change_ns"] for region in found["regions"]} == {100_000}
    whole = diff("--whole-run", base, new)
    assert whole["changes"][0]["change_ns"] == 17_500_000 and "steps" in whole["warnings"][0]


def test_the_same_work_cut_into_other_steps_is_compared_whole():
    found = diff(
        run("a.json", {"k": [50, 50]}, copy=None), run("b.json", {"k": 50}, steps=20, copy=None)
    )
    assert not found["per_step"] and not found["changes"]


def test_diff_shows_findings_and_host_time():
    found = diff(run("a.json"), run("b.json", pause=50_000))
    assert not found["changes"] and ("cpu-bound", "new") in trends(found["findings"])
    assert [(r["kind"], r["name"]) for r in found["regions"]] == [("region_wall", "step #")]


def test_diff_matches_kernels_across_tools_and_warns():
    play([line("kernel", name="_Z5scaleILi4EEvPf", id=1, start="now", end="now")])
    with sqlite3.connect("t.sqlite") as database:
        database.execute(
            "UPDATE StringIds SET value = 'void scale<(int)4>(float *)' WHERE value LIKE 'void %'"
        )
    found = diff("t.sqlite", run("b.json", {"void scale<4>(float*)": 9}, steps=1, copy=None))
    assert trends(found["changes"]) == [("void scale<4>(float*)", "grew")]
    assert any("recorder differs" in warning for warning in found["warnings"])
    found = diff(run("a.json"), run("b.json", gpu="Other GPU"))
    assert found["warnings"] == ["the GPU differs: Test GPU, then Other GPU"]


def test_diff_selects_in_both_and_writes_each_format():
    name = "a|<b>,=c"
    base, new = run("a.json", {name: 10, "z": 10}), run("b.json", {name: 20, "z": 900})
    assert trends(diff("--kernel", "a|", base, new)["changes"]) == [(name, "grew")]
    rows = list(csv.DictReader(io.StringIO(gpuprof("diff", "-f", "csv", base, new).stdout)))
    assert (rows[1]["Name"], rows[1]["Change (ns)"]) == (name, "100000")
    gpuprof("diff", "-f", "markdown", "-o", "d.md", base, new)
    assert "| 100 us | 200 us |" in Path("d.md").read_text()
    assert r"a\|&lt;b&gt;" in Path("d.md").read_text()
    assert "--force-overwrite" in error_of("diff", "-o", "d.md", base, new)
    assert "two traces" in error_of("diff", base)
    assert "b.json: --kernel" in error_of("diff", "--kernel", "tiny", run("c.json"), new)


@pytest.mark.parametrize(
    ("rule", "key", "measured", "at_limit", "beyond"),
    [
        ("[gpu]", "max_busy_time", 16_020_000, '"16.02ms"', '"16.01ms"'),
        ("[[kernel]]\nname='gemm'", "max_time", 10_000_000, '"10ms"', '"9.99ms"'),
        ("[[kernel]]\nname='gem'", "max_count", 20, "20", "19"),
        ("[[kernel]]\nname='*_tail'", "max_mean_time", 500_000, '"500us"', '"499 us"'),
        ("[[kernel]]\nper_step=true", "min_count", 3, "3", "4"),
        ("[[region]]\nname='*'", "max_time", 16_020_000, '"16.02ms"', '"16ms"'),
        ("[[region]]\nname='forward'", "max_mean_wall_time", 1_508_000, '"1508us"', '"1.5ms"'),
        ("[[region]]\nname='step #'\nper_step=true", "max_bytes", 4000, '"4K"', '"3K"'),
        ("[[copy]]\ndirection='Host-to-Device'", "max_bytes", 40_000, "40000", "39999"),
        ("[gpu]", "min_utilization", pytest.approx(100 * 16_020 / 16_107), '"99%"', '"99.9%"'),
    ],
)
def test_absolute_limits(rule, key, measured, at_limit, beyond):
    trace = run("a.json")
    (row,) = check(f"{rule}\n{key} = {at_limit}", trace)
    assert row["Measured"] == measured
    check(f"{rule}\n{key} = {beyond}", trace, status=1)


def test_relative_limits_and_findings():
    base, new = run("a.json"), run("b.json", {**USUAL, "gemm": 1100}, pause=50_000)
    rule = "[[kernel]]\nname = 'gemm'\nmax_time_growth = '{}'"
    check(rule.format("10%"), "--baseline", base, new)
    (row,) = check(rule.format("5%"), "--baseline", base, new, status=1)
    assert row["Message"] == "11.0 ms, was 10.0 ms: +10.0%, limit +5%" and row["Line"] == 3
    assert "b.toml:3: max_time_growth is relative" in error_of("check", "--budget", "b.toml", new)
    check("[gpu]\nmax_utilization_drop = '5%'", "--baseline", base, new, status=1)
    check("[gpu]\nmax_utilization_drop = '5%'", "--baseline", new, base)
    check("[[finding]]\nid = 'cpu-bound'\nmax_count = 0", base)
    check("[[finding]]\nid = 'cpu-bound'\nmax_share = '50%'", new, status=1)


def test_what_cannot_be_measured_fails():
    trace = run("a.json")
    (row,) = check("[[region]]\nname = 'foward'\nmax_time = '1s'", trace, status=1)
    assert "matches nothing" in row["Message"] and "'forward'" in row["Message"]
    optional = "[[kernel]]\nname = 'absent'\noptional = true\nmax_count = 0"
    check(optional, trace)
    profile("true", "x")
    assert [row["Limit"] for row in check(optional, "t.sqlite", status=1)] == [
        "not_empty",
        "max_count",
    ]
    assert "no GPU work" in gate(trace, "t.sqlite", status=1)
    row = check(optional, lossy_copy("lossy.sqlite"), status=1)[0]
    assert (row["Limit"], row["Message"]) == ("no_lost_events", "7 records dropped")
    assert "FAIL: lossy.sqlite lost events" in gate(FIXTURE, "lossy.sqlite", status=1)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (
            "[[kernel]]\nmax_tme = '1s'",
            ":2: max_tme: unknown key in a kernel rule; did you mean 'max_time'",
        ),
        ("\n[[kernels]]\nmax_time = '1s'", ":2: unknown table 'kernels'; did you mean 'kernel'"),
        ("max_time = '1s'", ":1: 'max_time' is in no rule"),
        ("[[kernel]]\nmax_time = 5", ":2: max_time: write a time"),
        ("[[kernel]]\nmax_time = '5'", ":2: max_time: write a time"),
        ("[[kernel]]\nmax_time = '-5ms'", ":2: max_time: '-5ms' is not a duration"),
        ("[[kernel]]\nmax_count = nan", ":2: max_count: write a count"),
        ("[gpu]\n\nmin_utilization = 0.8", ":3: min_utilization: write a percentage"),
        ("[gpu]\nmin_utilization = 80%", ":2: not valid TOML"),
        (
            "[[finding]]\nid = 'sync_stall'",
            ":2: id: 'sync_stall' is unknown; did you mean 'sync-stall'",
        ),
        ("[[kernel]]\nname = 'gemm'", ":1: this kernel rule has no limit"),
        ("# nothing", " has no rules"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, wanted):
    Path("b.toml").write_text(text)
    assert "b.toml" + wanted in error_of("check", "--budget", "b.toml", FIXTURE)


def test_budgets_saved_on_windows():
    text = "\ufeff[[kernel]]\r\nname = 'gemm'\r\nmax_count = 9\r\n"
    assert check(text, run("a.json"), status=1)[0]["Line"] == 3
    Path("b.toml").write_bytes(text.encode("utf-16-le"))
    assert "FAIL" in gpuprof("check", "--budget", "b.toml", "a.json", status=1).stdout


def test_a_starting_budget_and_junit_keep_odd_names():
    name = 'k<"a">&\\[*]\n\x7f\uffff'
    base = run("a.json", {name: 1000, "other": 9000})
    gpuprof("check", "--write-budget", "b.toml", base)
    assert "Passed all" in gpuprof("check", "--budget", "b.toml", base).stdout
    slower = run("b.json", {name: 1200, "other": 9000})
    done = gpuprof("check", "--budget", "b.toml", "--junit", "r.xml", slower, status=1)
    assert done.stdout.startswith("FAIL  kernel k<")
    suite = ElementTree.parse("r.xml").find("testsuite")
    (failed,) = suite.findall("testcase[failure]")
    assert failed.get("name").startswith('k<"a">&') and suite.get("failures") == "1"
    assert int(suite.get("tests")) == len(suite)
    gpuprof("check", "--write-budget", "b.toml", "--force-overwrite", "--headroom", "25%", base)
    gpuprof("check", "--budget", "b.toml", slower)


def test_the_manuals_budget_is_valid():
    (text,) = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.S)
    trace = run("a.json", {"gemm": 200})
    assert len(check(text, "--baseline", trace, trace)) == 8


def test_the_stats_gate():
    base = run("a.json")
    assert "passed" in gate(base, base, "0%")
    slower = run("b.json", {**USUAL, "gemm_tail": 550})
    assert gate(base, slower, status=1).count("FAIL") == 1
    assert "kernel gemm_tail grew" in gate(base, slower, "9.9%", status=1)
    gate(base, slower, "10%")
    gate(slower, base)
    gate(base, run("b.json", {**USUAL, "tiny": 6}))
    assert "Copy time grew" in gate(base, run("b.json", copy=(110, 4000)), status=1)
    assert "Kernel time grew" in gate(base, run("b.json", {**USUAL, "fresh": 100}), status=1)
    assert "--fail-above" in error_of("stats", "--baseline", base, base)
    assert "--baseline" in error_of("stats", "--fail-above", "5%", base)
    assert "like 5%" in error_of("stats", "--baseline", base, "--fail-above", "0.05", base)


def test_without_gpu_work_wall_time_is_gated():
    base, slower = (run(f"{n}.json", {}, copy=None, pause=n) for n in (1000, 1100))
    assert "wall time of region 'step #'" in gate(base, slower, status=1)
    gpuprof("check", "--write-budget", "b.toml", "--headroom", "1%", base)
    gpuprof("check", "--budget", "b.toml", base)
    gpuprof("check", "--budget", "b.toml", slower, status=1)
