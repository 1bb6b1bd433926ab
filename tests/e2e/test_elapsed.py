"""What diff and the gate say of elapsed time, on made-up runs."""

import csv
import io
import json
import random
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import error_of, gpuprof
from made_up_runs import Run, diff, explain, gate, training

STEP = 2_006_000


def summary(elapsed):
    return elapsed["basis"], elapsed["base_ns"], elapsed["new_ns"], elapsed["verdict"]


def test_the_change_of_a_step_is_split_into_its_causes():
    base, new = training("a.json"), training("b.json", load=1000, copy=50, gemm=1200)
    elapsed, causes = explain(base, new)
    assert summary(elapsed) == ("step", STEP, STEP + 650_000, "slower")
    assert elapsed["change_percent"] == pytest.approx(100 * 650 / 2006)
    assert causes == [
        ("idle, host working in 'step # > load'", 500_000),
        ("gemm kernels: sgemm_tn", 200_000),
        ("exposed copies: Host-to-Device", -50_000),
    ]
    first = gpuprof("diff", base, new).stdout.splitlines()[0]
    assert first == "It is slower: a step went from 2.01 ms to 2.66 ms (+32.4%)."
    assert "same" in gpuprof("diff", base, base).stdout.splitlines()[0]
    rows = list(csv.DictReader(io.StringIO(gpuprof("diff", "-f", "csv", base, new).stdout)))
    assert [(row["Kind"], row["Change (ns)"]) for row in rows[-4:-2]] == [
        ("elapsed", "650000"),
        ("cause", "500000"),
    ]
    # The first load comes before the first launch.
    whole, _ = explain(base, new, "--whole-run")
    assert whole["basis"] == "run"
    assert whole["base_ns"] == pytest.approx(10 * STEP - 500_000, abs=2000)


def test_uneven_steps_leave_unchanged_kernels_out_of_the_causes():
    chance = random.Random(1)
    base = training("a.json", 21, load=lambda _: chance.randint(490, 510))
    new = training("b.json", 34, load=lambda _: chance.randint(890, 910))
    _, causes = explain(base, new)
    assert causes == [("idle, host working in 'step # > load'", pytest.approx(400_000, abs=10_000))]


def test_the_first_cause_goes_the_way_of_the_change():
    _, causes = explain(training("a.json"), training("b.json", load=900, copy=400, gemm=500))
    assert [change for _, change in causes] == [400_000, -500_000, 300_000]


def test_a_recurring_stall_counts_and_a_lone_one_is_mentioned():
    base = training("a.json", 21)
    often = training("b.json", 21, load=lambda step: 4500 if step % 4 == 0 else 500)
    elapsed, causes = explain(base, often)
    assert summary(elapsed) == ("step", STEP, STEP + 1_000_000, "slower")
    assert elapsed["measure"] == "mean_step" and "load" in causes[0][0]
    once = training("c.json", 21, load=lambda step: 20_500 if step == 12 else 500)
    elapsed, _ = explain(base, once)
    assert (
        elapsed["verdict"] == "same"
        and "one step of the new run took 22.0 ms" in elapsed["notes"][1]
    )


def test_warm_up_is_left_out_of_named_steps():
    compiles = training("b.json", load=lambda step: 900_000 if step == 1 else 500)
    assert summary(explain(training("a.json"), compiles)[0]) == ("step", STEP, STEP, "same")


def with_extras(path, before=0, after=0, tail=0, name=None):
    run = Run()
    run.copy(100 + before)
    for _ in run.loop(10, name):
        run.kernel("solve", 998)
    run.copy(100 + after)
    run.host("write results", tail + 1)
    return run.save(path)


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ({"before": 30_000}, "exposed copies: Host-to-Device"),
        ({"after": 30_000}, "exposed copies: Host-to-Device"),
        ({"after": 30_000, "name": "step"}, "exposed copies: Host-to-Device"),
        ({"tail": 30_000}, "host time in 'write results'"),
    ],
)
def test_a_change_outside_the_steps_is_not_missed(extra, cause):
    base, new = with_extras("a.json", name=extra.get("name")), with_extras("b.json", **extra)
    elapsed, causes = explain(base, new)
    assert (elapsed["basis"], causes) == ("run", [(cause, 30_000_000)])
    gate(base, new, "--gate=time", status=1)


def test_unlike_steps_are_not_compared():
    small = training("a.json", 20)
    large = training("b.json", 10, load=800, gemm=1800, size=8000)
    elapsed, _ = explain(small, large)
    assert (elapsed["basis"], elapsed["verdict"]) == ("run", "faster")
    warnings = diff(small, training("c.json", 20, size=8000))["warnings"]
    assert "4.00 kB to the GPU, then 8.00 kB" in warnings[0]

    def checking(path, iterations, every):
        run = Run()
        for iteration in range(iterations):
            if iteration % every == 0:
                run.kernel("residual", 50)
            run.kernel("solve", 1000)
        return run.save(path)

    assert explain(checking("d.json", 40, 2), checking("e.json", 200, 4))[0]["basis"] == "run"


def window(path, load, order):
    """As much as fits in 60 ms."""
    run = Run()
    while run.now < 60_000:
        name = next(order)
        run.now += load * (name == "a")
        run.kernel(name, 100)
    return run.save(path)


def test_fewer_calls_in_a_window_are_no_quicker_kernel():
    base, new = (window(f"{load}.json", load, iter("abcb" * 999)) for load in (200, 350))
    elapsed, _ = explain(base, new)
    assert summary(elapsed) == ("step", 608_000, 758_000, "slower")
    assert diff(base, new)["changes"] == []
    gate(new, base)


def test_windows_without_steps_are_scaled_to_equal_work():
    def order():
        chance = random.Random(3)
        while True:
            yield from chance.sample("abc", 3)

    def unordered(path, gap):
        run, names = Run(), order()
        while run.now < 900_000:
            run.now += gap
            run.kernel(next(names), 100)
        return run.save(path)

    base, new = unordered("a.json", 98), unordered("b.json", 148)
    # Whole runs may have done the same job in fewer launches.
    assert "0.8 times as often" in diff(base, new)["warnings"][0]
    cut = ["--from=10ms", "--to=890ms"]
    elapsed, _ = explain(base, new, *cut)
    assert elapsed["basis"] == "run" and elapsed["change_percent"] == pytest.approx(25, abs=1)
    assert all(abs(change["change_percent"]) < 4 for change in diff(*cut, base, new)["changes"])


def test_what_is_hidden_is_no_cause():
    def overlapped(path, copy, side, main):
        run = Run()
        for _ in run.loop(10):
            run.copy(copy, is_hidden=True)
            run.kernel("solve", main, beside=("side", side))
        return run.save(path)

    base, new = overlapped("a.json", 100, 200, 1000), overlapped("b.json", 800, 600, 1100)
    assert explain(base, new)[1] == [("kernel solve", 100_000)]
    text = gpuprof("diff", base, new).stdout
    (hidden,) = (line for line in text.splitlines() if line.startswith("With little effect"))
    assert "Host-to-Device" in hidden and "side" in hidden and "solve" not in hidden


def test_overlap_and_new_names_are_no_quicker_kernel():
    def made(path, second, is_parallel):
        run = Run()
        for _ in run.loop(10):
            run.kernel("first", 1000, beside=(second, 900) if is_parallel else None)
            if not is_parallel:
                run.kernel(second, 900)
        return run.save(path)

    serial = made("a.json", "second", False)
    assert explain(serial, made("b.json", "second", True))[1][0] == (
        "overlap between kernels",
        -900_000,
    )
    assert explain(serial, made("c.json", "renamed", False))[1] == []


def job(stem, loads, waits):
    for rank, load in enumerate(loads):
        run = Run(rank)
        for _ in run.loop(10):
            run.host("load", load)
            run.kernel("sgemm_tn", 1000)
            if waits:
                run.kernel("ncclDevKernel_AllReduce", 100 + max(loads) - load)
        run.save(f"{stem}/{stem}{rank}.json")
    return stem


@pytest.mark.parametrize("waits", [True, False])
def test_of_several_ranks_the_slowest_is_explained(waits):
    base, new = job("old", [500] * 4, waits), job("new", [500, 500, 1200, 500], waits)
    elapsed, causes = explain(base, new)
    assert causes == [("idle, host working in 'step # > load'", 700_000)]
    assert "then rank 2" in elapsed["notes"][-1]
    files = sorted(Path("old").iterdir()), sorted(Path("new").iterdir())
    flagged = [f"--baseline={path}" for path in files[0]]
    for words in (["old/*.json", "new/*.json"], files[0] + files[1], flagged + files[1]):
        found = diff(*words)
        assert found["elapsed"] == elapsed and found["warnings"] == []
    assert "repeats" not in gate(base, new, status=1)


def test_sides_that_cannot_be_told_apart_are_refused():
    paths = [training(f"{name}.json") for name in ("a1", "a2", "b", "c")]
    assert "cannot tell which" in error_of("diff", *paths)
    assert "takes no number" in error_of("diff", "--runs", 5, *paths[2:])
    sized = [training(f"batch{size}.{run}.json") for size in (32, 64) for run in (1, 2)]
    assert diff("--runs", *sized[1:])["elapsed"]["new_runs"] == 2
    assert "no file matches 'z*'" in error_of("diff", "z*", "b.json")
    Path("empty").mkdir()
    assert "holds no trace" in error_of("diff", "empty", "b.json")
    assert "quote a pattern" in error_of("diff", "--runs", "--baseline", *paths[:3])


def only_ranges(path, steps, load):
    run = Run()
    for _ in run.loop(steps):
        run.host("load", load)
        run.host("solve", 1000)
    return run.save(path)


def test_ranges_alone_are_timed():
    base, new = only_ranges("a.json", 10, 500), only_ranges("b.json", 15, 800)
    elapsed, causes = explain(base, new)
    assert summary(elapsed) == ("step", 1_500_000, 1_800_000, "slower")
    assert causes == [("host time in 'step # > load'", 300_000)]
    ported, _ = explain(base, training("c.json"))
    assert summary(ported) == ("step", 1_500_000, STEP, "slower")


@pytest.mark.parametrize(
    ("change", "statuses"),
    [
        ({}, [0, 0, 0]),
        ({"load": 1000}, [1, 1, 0]),
        ({"copy": 110}, [1, 0, 1]),
        ({"copy": 110, "load": 450}, [1, 0, 1]),
        ({"copy": 110, "load": 200}, [0, 0, 1]),
        ({"steps": 20}, [1, 0, 1]),
        ({"steps": 20, "load": 200}, [1, 0, 1]),
        ({"steps": 13, "load": 0}, [0, 0, 1]),
    ],
)
def test_the_three_gates(change, statuses):
    base, new = training("a.json"), training("b.json", **change)
    gate(base, new, status=statuses[0])
    for mode, status in zip(["both", "time", "work"], statuses, strict=True):
        gate(base, new, "--gate", mode, status=status)
        found = diff("--fail-above=5%", "--gate", mode, base, new, status=status)
        assert found["gate"]["passed"] == (status == 0)
    assert "gate" not in diff(base, new)


def test_the_gate_explains_itself_in_each_format():
    base = training("a.json")
    slower, fixed = training("b.json", load=1000), training("c.json", copy=110, load=200)
    assert "main cause is idle, host working in 'step # > load'" in gate(base, slower, status=1)
    assert "note: Copy time grew" in gate(base, fixed)
    gate(base, slower, "--kernel", "sgemm")
    gate(base, slower, "--junit", "r.xml", status=1)
    (failed,) = ElementTree.parse("r.xml").findall(".//testcase[failure]")
    assert "2.01 ms to 2.51 ms" in failed.find("failure").text

    Path("b.toml").write_text("[step]\nmax_time_growth = '5%'")
    against = ["-f", "markdown", "--baseline", base]
    for text in (
        gpuprof("diff", *against, slower).stdout,
        gpuprof("stats", "--fail-above=5%", *against, slower, status=1).stdout,
        gpuprof("check", "--budget=b.toml", *against, slower, status=1).stdout,
    ):
        in_view, _, rest = text.partition("<details>")
        assert "Failed" in in_view and "2.01 ms to 2.51 ms" in in_view and "+500 us" in in_view
        assert "GPU idle" in rest and "GPU idle" not in in_view
    assert "Passed" in gpuprof("diff", *against, fixed).stdout.splitlines()[0]
    assert "--fail-above" in error_of("diff", "--junit", "s.xml", base, base)
    assert "time" in error_of("diff", "--fail-above=5%", "--gate=tmie", base, base)


@pytest.mark.parametrize(
    ("rule", "key", "microseconds"),
    [
        ("[step]", "max_time", 1506 + 550.5),
        ("[step]", "max_p90_time", 1506 + 590.1),
        ("[run]", "max_time", 101 * 1506 + sum(range(501, 601)) - 1.5),
        ("[[region]]\nname = 'load'", "max_p50_wall_time", 550),
        ("[[region]]\nname = 'load'", "max_p99_wall_time", 599),
    ],
)
def test_limits_on_steps_and_percentiles(rule, key, microseconds):
    trace = training("a.json", 101, load=lambda step: 500 + step * 37 % 101)
    for margin, status in ((1, 0), (-1, 1)):
        Path("b.toml").write_text(f"{rule}\n{key} = '{microseconds + margin}us'")
        done = gpuprof("check", "--budget", "b.toml", "-f", "json", trace, status=status)
        (row,) = (row for row in json.loads(done.stdout) if row["Line"])
        assert row["Measured"] == pytest.approx(1000 * microseconds)


def test_a_step_rule_needs_like_steps():
    Path("b.toml").write_text("[step]\nmax_time_growth = '500%'")
    base, check = training("a.json", 20), ["check", "--budget", "b.toml", "--baseline"]
    assert "not like" in gpuprof(*check, base, training("b.json", size=8000), status=1).stdout
    assert "no steps" in gpuprof(*check, base, training("c.json", 1), status=1).stdout


def test_the_first_line_says_when_the_run_disagrees_with_its_step():
    base = training("a.json", 20)
    longer = training("b.json", 40, load=200)
    stalled = training("c.json", 20, load=lambda step: 30_500 if step == 10 else 500)
    assert "steps went from 20 to 40" in gpuprof("diff", base, longer).stdout.splitlines()[0]
    assert (
        "run went from 39.6 ms to 69.6 ms" in gpuprof("diff", base, stalled).stdout.splitlines()[0]
    )


def test_a_long_slow_start_is_no_warm_up():
    new = training("b.json", 100, load=lambda step: 4500 if step < 40 else 500)
    elapsed, causes = explain(training("a.json", 100), new)
    assert elapsed["verdict"] == "slower"
    assert causes == [("idle, host working in 'step # > load'", 39 * 4_000_000)]


def two_loops(path, steps=20, train=2000, wait=200, set_up=5000):
    run = Run()
    run.kernel("initialise", set_up)
    for _ in run.loop(steps, "train_step"):
        run.kernel("sgemm_tn", train)
    for _ in run.loop(50, "eval_step"):
        run.host("score", wait)
        run.kernel("predict", 100)
    return run.save(path)


@pytest.mark.parametrize("change", [{"train": 1800}, {"steps": 19}])
def test_a_slower_second_loop_is_not_hidden_by_the_first(change):
    elapsed, causes = explain(two_loops("a.json"), two_loops("b.json", wait=500, **change))
    assert elapsed["verdict"] == "slower"
    assert causes[0] == ("idle, host working in 'eval_step # > score'", 50 * 300_000)


def test_set_up_is_gated_when_the_steps_are_compared_one_by_one():
    new = two_loops("b.json", steps=19, set_up=8000)
    assert "kernel initialise grew" in gate(two_loops("a.json"), new, status=1)


def test_a_selection_is_gated_by_its_own_work():
    def made(path, load, forward):
        run = Run()
        for _ in run.loop(10):
            run.host("load", load)
            with run.range("forward"):
                run.kernel("sgemm_tn", forward)
        return run.save(path)

    base = made("a.json", 1000, 1000)
    assert "leaves out" in gate(base, made("b.json", 2000, 1000), "--region=forward")
    gate(base, made("c.json", 100, 1200), "--region=forward", status=1)
    assert diff("--from=9s", base, "b.json")["elapsed"]["new_ns"] == 0


def test_the_steps_of_a_short_recording_are_found_by_those_of_a_long_one():
    def made(path, passes, solve):
        run = Run()
        for _ in range(passes):
            with run.range("pass"):
                run.kernel("solve", solve)
        return run.save(path)

    elapsed, _ = explain(made("a.json", 10, 998), made("b.json", 2, 1198))
    assert summary(elapsed) == ("step", 1_000_000, 1_200_000, "slower")


def test_a_kernel_launched_twice_as_often_leaves_the_steps_alike():
    def made(path, repeats):
        run = Run()
        while run.now < 50_000:
            for name, time in [("solve", 598), *[("bias", 298)] * repeats, ("check", 98)]:
                run.kernel(name, time)
        return run.save(path)

    elapsed, causes = explain(made("a.json", 1), made("b.json", 2))
    assert summary(elapsed) == ("step", 1_000_000, 1_300_000, "slower")
    assert causes[0] == ("elementwise kernels: bias", 298_000)


def test_a_server_gets_a_warning():
    run = Run()
    for _ in run.loop(20, None):
        run.now += 4000
        with run.range("request"):
            run.kernel("predict", 500)
    assert "waits for requests" in diff(run.save("a.json"), "a.json")["warnings"][0]


def test_a_name_mentions_nobody_in_a_pull_request():
    base, new = (
        training("a.json", name="@octocat step"),
        training("b.json", load=900, name="@octocat step"),
    )
    text = gpuprof("diff", "-f", "markdown", base, new).stdout
    assert "octocat" in text and "@octocat" not in text


def test_a_larger_batch_of_data_on_the_gpu_is_no_slower_step():
    def made(path, batch, time):
        run = Run()
        for _ in run.loop(640 // batch):
            run.kernel("sgemm_tn", time, blocks=batch)
            run.kernel("update", 100)
        return run.save(path)

    base, new = made("a.json", 32, 1000), made("b.json", 64, 1700)
    elapsed, _ = explain(base, new)
    assert (elapsed["basis"], elapsed["verdict"]) == ("run", "faster")
    gate(base, new)
