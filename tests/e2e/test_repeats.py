"""profile --repeat, and comparisons of repeats with --runs."""

import json
import math
import random
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import SCENARIO, error_of, finish, gpuprof, profile, range_counts, start_profile
from made_up_runs import Run, diff, explain, gate, training


def runs(stem, factors):
    """A step takes 1 ms times the factor, and so does its work."""
    for number, factor in enumerate(factors):
        run = Run()
        for _ in run.loop(4):
            run.kernel("solve", 600 * factor - 2)
            run.kernel("update", 400 * factor - 2)
        run.save(f"{stem}/{number}.json")
    return stem


def test_repeats_give_an_interval():
    base = runs("a", [1, 1, 1, 1, 1])
    new = runs("b", [1.1, 1.2, 1.3, 1.4, 9])
    elapsed, causes = explain(base, new, "--runs")
    assert (elapsed["base_ns"], elapsed["new_ns"], elapsed["new_runs"]) == (1_000_000, 1_300_000, 5)
    assert causes == [("kernel solve", 180_000), ("kernel update", 120_000)]
    # 19 of the 252 orders of two samples of five have a U of 5 or less.
    assert elapsed["confidence_interval"] == pytest.approx(
        {"low_percent": 20, "high_percent": 40, "confidence_percent": 100 * (1 - 2 * 19 / 252)}
    )
    assert "+20.0% to +40.0% with 85% confidence" in gate(base, new, "--runs", status=1)
    assert "too noisy" in gate(base, new, "--runs", limit="25%")
    assert "unsure" not in gate(base, new, "--runs", "--gate=time", limit="45%")


def test_too_few_or_too_noisy_runs_are_said_to_be():
    base, new = runs("a", [1, 1.01]), runs("b", [2, 2.01])
    assert "too few" in gate(base, new, "--runs", "--junit", "r.xml")
    assert ElementTree.parse("r.xml").findall(".//skipped")
    assert "too few" in gpuprof("diff", "--runs", base, new).stdout
    assert diff("--runs", base, new)["elapsed"]["confidence_interval"] is None

    base, new = runs("c", [1, 1.3, 0.8, 1.1, 1.2]), runs("d", [1.25, 0.9, 1.4, 1.05, 1.3])
    assert "too noisy" in gpuprof("diff", "--runs", base, new).stdout.splitlines()[0]
    found = diff("--runs", base, new)
    assert found["elapsed"]["verdict"] == "same" and found["elapsed"]["is_too_noisy"]
    assert {change["trend"] for change in found["changes"]} == {"noise"}


def test_work_fails_only_with_confidence():
    for side, copies in (
        ("a", [100] * 5),
        ("b", [111, 112, 113, 114, 115]),
        ("c", [90, 95, 112, 113, 114]),
    ):
        for number, copy in enumerate(copies):
            training(f"{side}/{number}.json", copy=copy)
    assert "FAIL: Copy time grew" in gate("a", "b", "--runs", status=1)
    assert "unsure: Copy time grew" in gate("a", "c", "--runs")
    for side, loads in (("d", [100] * 5), ("e", [100, 100, 100, 900, 900])):
        for number, load in enumerate(loads):
            training(f"{side}/{number}.json", copy=150, load=load)
    assert "note: Copy time grew" in gate("a", "d", "--runs")
    assert "unsure: Copy time grew" in gate("a", "e", "--runs")


def test_a_budget_on_repeats():
    def results(budget, *words, status=0):
        Path("b.toml").write_text(budget)
        done = gpuprof("check", "--budget=b.toml", "--runs", "-f", "json", *words, status=status)
        return [row["Result"] for row in json.loads(done.stdout) if row["Line"]]

    base, new = runs("a", [1] * 5), runs("b", [1.1, 1.2, 1.3, 1.4, 1.5])
    assert results("[step]\nmax_time = '1.05ms'", new, status=1) == ["FAIL"]
    assert results("[step]\nmax_time = '1.25ms'", new) == ["unsure"]
    assert results("[step]\nmax_time = '1.55ms'", new) == ["pass"]
    assert results("[step]\nmin_time = '1.55ms'", new, status=1) == ["FAIL"]
    assert results("[step]\nmax_time_growth = '15%'", "--baseline", base, new, status=1) == ["FAIL"]
    assert results("[step]\nmax_time_drop = '5%'", "--baseline", new, base, status=1) == ["FAIL"]
    few = runs("c", [2, 3])
    assert results("[[kernel]]\nmax_count = 7\nmax_time = '1us'", few, status=1) == [
        "FAIL",
        "unsure",
    ]


def test_repeats_and_ranks_are_not_mistaken_for_each_other():
    repeats = runs("a", [1, 1, 1])
    assert "look like repeats" in gate(repeats, "a/0.json")
    assert "look like repeats" in diff(repeats, "a/0.json")["warnings"][-1]
    for job in range(3):
        for rank in range(2):
            training(f"jobs/{job}/{rank}.json", rank=rank)
    assert "repeats" not in gate("jobs/0", "jobs/1")
    assert "different ranks" in gate("jobs/0", "jobs/1", "--runs")
    found = diff("--runs", "jobs/*", "jobs/*")
    assert found["elapsed"]["base_runs"] == 3 and found["warnings"] == []


def heavy_tailed(chance):
    """Student's t with three degrees of freedom, at a scale of 5%."""
    t = chance.gauss(0, 1) / math.sqrt(chance.gammavariate(1.5, 2) / 3)
    return math.exp(0.05 * t)


@pytest.mark.full
@pytest.mark.parametrize(("slowdown", "least", "most"), [(1, 0, 0.05), (1.25, 0.9, 1)])
def test_the_gate_in_a_simulation(slowdown, least, most):
    trials = 400
    chance = random.Random(1)
    failures = 0
    for _ in range(trials):
        runs("a", [heavy_tailed(chance) for _ in range(5)])
        runs("b", [slowdown * heavy_tailed(chance) for _ in range(5)])
        done = gpuprof("diff", "--runs", "--fail-above=5%", "a", "b", status=None)
        assert done.returncode in (0, 1)
        failures += done.returncode
    print(f"{failures} of {trials} failed")
    assert least <= failures / trials <= most


@pytest.mark.unsanitized
def test_each_run_starts_as_the_first_did():
    Path("input").write_text("words\n")
    script = f"cat; ulimit -Sn; echo more >&5; {SCENARIO} ranges=3 >/dev/null"
    under = ["bash", "-c", 'ulimit -Sn 200; exec "$@" <input 5>five', "bash"]
    done = profile("--repeat", 3, "--export", "json", "sh", "-c", script, under=under)
    assert done.stdout == "words\n200\n" * 3 and Path("five").read_text() == "more\n" * 3
    assert [sum(range_counts(f"t.{run}.sqlite").values()) for run in (1, 2, 3)] == [3] * 3
    assert len(list(Path().glob("t.?.json"))) == 3
    assert "look like repeats" in gpuprof("diff", "t.?.sqlite", "t.1.sqlite").stderr
    assert diff("--runs", "t.?.sqlite", "t.?.sqlite")["elapsed"]["change_percent"] == 0


def test_the_names_of_repeats():
    Path("t.2.sqlite").touch()
    assert "t.2.sqlite" in error_of("profile", "-o", "t", "--repeat", 2, "touch", "ran")
    assert not Path("ran").exists()
    assert "earlier series" in profile("--repeat", 1, "true", "x").stderr
    gpuprof("profile", "--repeat", 2, "true", "x")
    assert Path("report2.sqlite").exists()
    assert "from 1 to" in error_of("profile", "--repeat", 0, "true", "x")


def test_a_failure_or_a_signal_ends_the_series():
    done = profile("--repeat", 4, "sh", "-c", "[ ! -e t.1.sqlite ] || exit 7", status=7)
    assert "stopped after run 2 of 4" in done.stderr and not Path("t.3.sqlite").exists()

    script = "trap 'exit 0' TERM; echo ready; while :; do sleep 0.01; done"
    process = start_profile("-f", "--repeat", 3, "sh", "-c", script)
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.SIGTERM)
    assert "stopped after run 1 of 3" in finish(process)[1]
