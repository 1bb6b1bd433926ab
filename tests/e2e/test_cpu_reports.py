"""CPU samples and thread states in reports, findings and exports, on a run with known answers."""

import collections
import contextlib
import json
import random
import sqlite3
from pathlib import Path

import pytest
from browser import assert_same_rows, expect
from harness import FIXTURE, error_of, gpuprof, report

MS = 1_000_000
STEPS = 5
APP, LOADER = 7 << 24, 8 << 24
MAIN, WORKER = APP + 7, LOADER + 8
UNKNOWN, RUNNING, SLEEPING, EXITED = 0, 1, 2, 5
REPORTS = "cpu_flat,cpu_top_down,cpu_bottom_up,thread_states"
COLUMNS = {
    "StringIds": "id, value",
    "PROCESSES": "globalPid, pid, name",
    "NVTX_EVENTS": "start, end, eventType, text, globalTid",
    "CUPTI_ACTIVITY_KIND_RUNTIME": "start, end, eventClass, globalTid, correlationId, nameId, callchainId",
    "CUDA_CALLCHAINS": "id, symbol, module, stackDepth",
    "CUPTI_ACTIVITY_KIND_KERNEL": "start, end, deviceId, streamId, correlationId, globalPid, demangledName, shortName",
    "OSRT_API": "start, end, eventClass, globalTid, nameId",
    "COMPOSITE_EVENTS": "id, start, cpu, globalTid, cpuCycles",
    "SAMPLING_CALLCHAINS": "id, symbol, module, unresolved, kernelMode, stackDepth",
    "SCHED_EVENTS": "start, cpu, isSchedIn, globalTid, threadState",
}


class Run:
    """A trace as nsys would export it. Times are in milliseconds."""

    def __init__(self):
        self.strings = {}
        self.rows = {table: [] for table in COLUMNS}
        self.rows["PROCESSES"] = [(APP, 7, "app"), (LOADER, 8, "loader")]

    def text(self, value):
        return self.strings.setdefault(value, len(self.strings) + 1)

    def range(self, name, start, end):
        self.rows["NVTX_EVENTS"].append((start * MS, end * MS, 59, name, MAIN))

    def kernel(self, start, end, device=0):
        calls = self.rows["CUPTI_ACTIVITY_KIND_RUNTIME"]
        correlation, name = len(calls) + 1, self.text("k")
        calls.append(
            (start * MS, start * MS, 0, MAIN, correlation, self.text("cudaLaunchKernel"), None)
        )
        self.rows["CUPTI_ACTIVITY_KIND_KERNEL"].append(
            (start * MS, end * MS, device, 7, correlation, APP, name, name)
        )

    def os_call(self, name, start, end, thread=MAIN):
        self.rows["OSRT_API"].append((start * MS, end * MS, 27, thread, self.text(name)))

    def samples(self, start, end, *frames, thread=MAIN, cycles=1):
        """One in the middle of each millisecond. Frames are function[@module], outermost first."""
        events = self.rows["COMPOSITE_EVENTS"]
        for at in range(start, end):
            events.append((len(events) + 1, at * MS + MS // 2, 0, thread, cycles))
            for depth, frame in enumerate(reversed(frames)):
                function, _, module = frame.partition("@")
                ids = self.text(function), self.text(module or "/bin/app")
                flags = function.startswith("0x"), module == "[kernel.kallsyms]"
                self.rows["SAMPLING_CALLCHAINS"].append((len(events), *ids, *flags, depth))

    def on_cpu(self, start, end, then, thread=MAIN):
        self.rows["SCHED_EVENTS"] += [(start * MS, 3, 1, thread, 0), (end * MS, 3, 0, thread, then)]

    def save(self):
        self.rows["StringIds"] = [(id, text) for text, id in self.strings.items()]
        Path("t.sqlite").unlink(missing_ok=True)
        with contextlib.closing(sqlite3.connect("t.sqlite")) as database, database:
            for table, columns in COLUMNS.items():
                database.execute(f"CREATE TABLE {table} ({columns})")
                values = ", ".join("?" for _ in columns.split(","))
                database.executemany(f"INSERT INTO {table} VALUES ({values})", self.rows[table])


@pytest.fixture(autouse=True)
def run():
    """The GPU works for the first 20 ms of each 100 ms step, and once more at the end."""
    made = Run()
    for t in range(0, 100 * STEPS, 100):
        made.range("step", t, t + 100)
        made.kernel(t, t + 20)
        made.samples(t, t + 20, "main", "spin")
        made.range("prepare", t + 10, t + 80)
        made.samples(t + 20, t + 50, "main", "load", "decode")
        made.samples(t + 50, t + 55, "main", "load", "0x10@/lib/libz.so", "0x20@/lib/libz.so")
        made.samples(t + 55, t + 60, "main", "load", "0x30@/lib/libz.so")
        made.os_call("read", t + 60, t + 80)
        made.samples(t + 80, t + 90, "main", "log", "log", "decode")
        made.samples(t + 95, t + 100, "main", "log")
        made.on_cpu(t, t + 60, SLEEPING)
        made.on_cpu(t + 80, t + 90, RUNNING)
        made.on_cpu(t + 95, t + 100, EXITED if t == 400 else RUNNING)
        made.samples(t + 15, t + 20, "main", "fetch", thread=WORKER)
        made.os_call("poll", t + 5, t + 15, WORKER)
        made.os_call("write", t + 18, t + 23, WORKER)
    made.kernel(500, 520)
    made.save()
    return made


def flat(*flags):
    return {
        row["Function"]: (row["Self Samples"], row["Total Samples"])
        for row in report("cpu_flat", "t.sqlite", *flags)
    }


def own_samples(*flags):
    return {name: own for name, (own, _) in flat(*flags).items() if own}


def tree(name, *flags):
    return [
        (row["Depth"], row["Function"], row["Total Samples"])
        for row in report(name, "t.sqlite", *flags)
    ]


def states(*flags):
    (row,) = report("thread_states", "t.sqlite", *flags)
    times = (row[f"{state} (ns)"] for state in ("Running", "Off CPU", "Preempted", "Blocked"))
    return [time and time // MS for time in times]


def folded(*flags):
    lines = gpuprof("export", "--type=folded", "-o", "-", "t.sqlite", *flags).stdout.splitlines()
    return {stack: int(count) for stack, _, count in (line.rpartition(" ") for line in lines)}


def cpu_bound():
    findings = json.loads(gpuprof("analyze", "-f", "json", "t.sqlite").stdout)["findings"]
    assert findings[0]["id"] == "cpu-bound"
    return findings[0]


def test_flat_counts_recursion_once_and_unresolved_addresses_by_module():
    assert list(flat().items()) == [
        ("decode", (200, 200)),
        ("spin", (100, 100)),
        ("[libz.so]", (50, 50)),
        ("log", (25, 75)),
        ("fetch", (25, 25)),
        ("main", (0, 400)),
        ("load", (0, 200)),
    ]
    row = report("cpu_flat")[2]
    assert (row["Self (%)"], row["Module"], row["Unresolved"]) == (12.5, "/lib/libz.so", 1)


def test_top_down_is_depth_first_and_largest_first():
    assert tree("cpu_top_down") == [
        (0, "main", 400),
        (1, "load", 200),
        (2, "decode", 150),
        (2, "[libz.so]", 50),
        (1, "spin", 100),
        (1, "log", 75),
        (2, "log", 50),
        (3, "decode", 50),
        (1, "fetch", 25),
    ]


def test_bottom_up_splits_a_function_by_its_callers():
    assert tree("cpu_bottom_up", "--depth", 2, "--min-percent", 20) == [
        (0, "decode", 200),
        (1, "load", 150),
        (0, "spin", 100),
        (1, "main", 100),
    ]


def test_people_are_told_what_is_hidden():
    text = gpuprof("stats", "-r", "cpu_top_down", "--min-percent", 20, "t.sqlite").stdout
    assert "400 samples. Not shown: 3 branches under 20%" in text
    assert "spin" in text and "fetch" not in text


@pytest.mark.parametrize("seed", range(3))
def test_trees_and_folded_stacks_agree_with_a_naive_count(seed):
    chance = random.Random(seed)
    stacks = [tuple(chance.choices("abcd", k=chance.randint(1, 7))) for _ in range(500)]
    made = Run()
    for at, stack in enumerate(stacks):
        made.samples(at, at + 1, *stack)
    chance.shuffle(made.rows["SAMPLING_CALLCHAINS"])
    made.save()
    for name, step in (("cpu_top_down", 1), ("cpu_bottom_up", -1)):
        paths, found = {None: ()}, {}
        for row in report(name):
            path = paths[row["Id"]] = (*paths[row["Parent Id"]], row["Function"])
            found[path] = row["Total Samples"]
        assert found == collections.Counter(
            stack[::step][: depth + 1] for stack in stacks for depth in range(len(stack))
        )
    assert flat() == {
        name: (sum(stack[-1] == name for stack in stacks), sum(name in stack for stack in stacks))
        for name in "abcd"
    }
    assert folded() == collections.Counter(";".join(["app", *stack]) for stack in stacks)


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ("--process loader", {"fetch": 25}),
        ("--from 110ms --to 125ms", {"spin": 10, "decode": 5, "fetch": 5}),
        ("--region prepare", {"spin": 50, "decode": 150, "[libz.so]": 50}),
        ("--region prepare --skip-first 3", {"spin": 20, "decode": 60, "[libz.so]": 20}),
        ("--gpu-idle", {"decode": 200, "[libz.so]": 50, "log": 25}),
        ("--gpu-idle --region prepare", {"decode": 150, "[libz.so]": 50}),
        ("--gpu-idle --to 25ms", {"decode": 5}),
    ],
)
def test_samples_follow_the_selection(flags, wanted):
    assert own_samples(*flags.split()) == wanted
    assert sum(folded(*flags.split()).values()) == sum(wanted.values())


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ("", [375, 125, 25, 100]),
        ("--from 50ms --to 92ms", [20, 22, 2, 20]),
        ("--region prepare", [250, 100, 0, 100]),
        ("--gpu-idle", [275, 125, 25, 100]),
        ("--gpu-idle --region prepare --skip-first 4", [40, 20, 0, 20]),
    ],
)
def test_states_are_cut_to_the_selection(flags, wanted):
    assert states(*flags.split()) == wanted


def test_a_switch_with_no_reason_is_not_called_blocked():
    made = Run()
    made.on_cpu(0, 10, UNKNOWN)
    made.on_cpu(40, 50, EXITED)
    made.save()
    assert states() == [20, 30, None, None]
    assert report("thread_states")[0]["Switches"] == 1


def test_idle_summaries_count_only_the_idle_part_of_each_call_and_range():
    def totals(name, key):
        rows = report(name, "--gpu-idle", "t.sqlite")
        return {row[key]: row["Total Time (ns)"] // MS for row in rows}

    assert totals("osrt_sum", "Name") == {"read": 100, "write": 15}
    assert totals("nvtx_sum", "Range") == {":step": 400, ":prepare": 300}
    assert report("regions", "--gpu-idle", "t.sqlite")[0]["CPU Time (ns)"] == 400 * MS


def test_idle_means_all_of_a_processs_gpus_unless_one_is_named(run):
    run.kernel(20, 50, device=1)
    run.kernel(55, 60, device=1)
    run.save()
    assert own_samples("--gpu-idle") == {"decode": 170, "[libz.so]": 45, "log": 25}
    assert own_samples("--gpu-idle", "--device", 1) == {"[libz.so]": 5}


def test_idle_selection_names_what_it_cannot_do():
    assert "--kernel" in error_of("stats", "--gpu-idle", "--kernel", "k", "t.sqlite")
    assert "compare" in error_of(
        "stats", "--gpu-idle", "--baseline", "t.sqlite", "--fail-above", "5%", "t.sqlite"
    )
    made = Run()
    made.samples(0, 1, "main")
    made.save()
    assert "there is no work" in error_of("stats", "--gpu-idle", "t.sqlite")


def test_a_trace_without_samples_says_how_to_get_them():
    done = gpuprof("stats", "-r", REPORTS, "-f", "json", FIXTURE)
    assert list(json.loads(done.stdout).values()) == [[]] * 4
    assert "--sample process-tree" in done.stderr and "--cpuctxsw process-tree" in done.stderr
    assert "no CPU samples" in error_of("export", "--type=folded", "-o", "out", FIXTURE)
    assert not Path("out").exists()


def test_odd_stacks_stay_text_and_are_all_counted():
    made = Run()
    made.samples(0, 1, "a;b", "new\nline\x1b[2J")
    made.samples(1, 3)
    made.samples(3, 6, "[Max depth]@[Max depth]", "read", "vfs_read@[kernel.kallsyms]")
    made.samples(6, 9, "leaving_the_cpu", cycles=0)
    made.save()
    assert folded() == {
        r"app;a:b;new\nline\x1b[2J": 1,
        "app;[No stack]": 2,
        "app;[Max depth];read;vfs_read_[k]": 3,
    }
    text = gpuprof("stats", "-r", REPORTS, "t.sqlite").stdout
    assert (
        "\x1b" not in text
        and "6 samples, at least 83% of them without their outermost callers" in text
    )


def test_cpu_bound_names_the_functions_and_waits_of_the_gaps():
    finding = cpu_bound()
    assert finding["region"] == "prepare"
    assert [(each["name"], each["samples"]) for each in finding["functions"]] == [
        ("decode", 150),
        ("[libz.so]", 50),
    ]
    assert finding["waits"] == [{"name": "read", "time_ns": 100 * MS}]
    assert "decode (75%), [libz.so] (25%)" in finding["evidence"]
    assert "read (100" in finding["evidence"] and "--sample" not in finding["advice"]


def test_cpu_bound_names_what_other_threads_ran_during_its_waits(run):
    assert "other_functions" not in cpu_bound()
    for t in range(0, 100 * STEPS, 100):
        run.samples(t + 55, t + 75, "main", "resize", thread=WORKER)
        run.samples(t + 70, t + 75, "main", "pin", thread=MAIN + 1)
        run.samples(t + 60, t + 62, "main", "read")
    run.save()
    finding = cpu_bound()
    assert [(each["name"], each["samples"]) for each in finding["other_functions"]] == [
        ("resize", 75),
        ("pin", 25),
    ]
    assert (
        "resize (75%), pin (25%). 75% of them are from thread 8 of process 8" in finding["evidence"]
    )


def test_cpu_bound_without_samples_suggests_them(run):
    run.rows["COMPOSITE_EVENTS"].clear()
    run.save()
    finding = cpu_bound()
    assert "functions" not in finding and "--sample process-tree" in finding["advice"]


@pytest.mark.parametrize(
    ("state", "metric", "advice"),
    [(RUNNING, "preempted_ns", "more cores"), (SLEEPING, "blocked_ns", "Do this waiting")],
)
def test_cpu_bound_tells_a_thread_with_no_cpu_from_a_slow_one(state, metric, advice):
    made = Run()
    for t in range(0, 500, 100):
        made.kernel(t, t + 20)
        made.on_cpu(t, t + 30, state)
    made.save()
    finding = cpu_bound()
    assert (finding["metrics"]["running_ns"], finding["metrics"][metric]) == (40 * MS, 280 * MS)
    assert advice in finding["advice"] and "--sample" not in finding["advice"]


@pytest.mark.parametrize(
    "flags", [["--json"], ["--type=nsys2json", "--activity-type=osrt,thread-state"]]
)
def test_timelines_show_os_calls_and_states(flags):
    events = json.loads(gpuprof("export", *flags, "-o", "-", "t.sqlite").stdout)
    times, tracks = collections.Counter(), collections.defaultdict(set)
    for event in events["traceEvents"] if isinstance(events, dict) else events:
        if event.get("cat") in ("osrt", "thread_state"):
            times[event["name"]] += round(event["dur"] / 1000)
            tracks[event["cat"]].add(event["tid"])
    assert times == dict(read=100, poll=50, write=25, Running=375, Blocked=100, Preempted=25)
    assert len(tracks["thread_state"]) == 1 and not tracks["thread_state"] & tracks["osrt"]


@pytest.mark.parametrize("flags", ["", "--region prepare", "--gpu-idle"])
def test_a_converted_trace_gives_the_same_reports(flags):
    gpuprof("export", "--type=sqlite", "-o", "part.sqlite", *flags.split(), "t.sqlite")
    assert report(REPORTS, "part.sqlite") == report(REPORTS, *flags.split(), "t.sqlite")


@pytest.mark.parametrize("first_reference", [0, 1])
def test_cuda_calls_are_summed_by_their_stacks(first_reference):
    made = Run()
    calls, name = made.rows["CUPTI_ACTIVITY_KIND_RUNTIME"], made.text("cudaMemcpy")
    for i, (caller, length) in enumerate([("save", 1), ("upload", 20), ("upload", 30)]):
        start, end = 100 * i * MS, (100 * i + length) * MS
        calls.append((start, end, 0, MAIN, i + 1, name, None))
        calls.append((start - 9, end + 9, 67, MAIN, i + 1, name, i + first_reference))
        for depth, frame in enumerate(
            [("cuMemcpy", "libcuda.so.1"), (caller, "app"), ("main", "app")]
        ):
            made.rows["CUDA_CALLCHAINS"].append((i + 1, *map(made.text, frame), depth))
    made.save()
    rows = report("cuda_api_backtraces")
    assert [(row["Stack"], row["Num Calls"], row["Total Time (ns)"]) for row in rows] == [
        ("cuMemcpy <- upload <- main", 2, 50 * MS),
        ("cuMemcpy <- save <- main", 1, MS),
    ]
    assert len(report("cuda_api_backtraces", "--from", "50ms", "t.sqlite")) == 1
    assert (
        "cudaMemcpy  upload <- main"
        in gpuprof("stats", "-r", "cuda_api_backtraces", "t.sqlite").stdout
    )
    gpuprof("export", "--type=sqlite", "-o", "converted", "t.sqlite")
    assert report("cuda_api_backtraces", "converted") == rows


def test_merged_traces_add_up_and_ranks_stay_apart():
    Path("u.sqlite").write_bytes(Path("t.sqlite").read_bytes())
    assert own_samples("u.sqlite")["decode"] == 400
    rows = report("cpu_flat", "--per-rank", "t.sqlite", "u.sqlite")
    assert [(r["Rank"], r["Self Samples"]) for r in rows if r["Function"] == "decode"] == [
        (0, 200),
        (1, 200),
    ]


def test_the_summary_and_the_views_count_them():
    counts = {row["Item"]: row["Value"] for row in report("summary")}
    assert (counts["CPU samples"], counts["Thread states"]) == (400, 25)

    def query(text):
        rows = json.loads(gpuprof("query", "-f", "json", "t.sqlite", text).stdout)
        return dict(row.values() for row in rows)

    assert query(
        "SELECT function, count(*) FROM cpu_samples JOIN cpu_frames ON sample = id "
        "WHERE depth = 0 AND pid = 7 AND NOT unresolved GROUP BY 1"
    ) == {"decode": 200, "spin": 100, "log": 25}
    assert query("SELECT state, count(*) FROM context_switches GROUP BY 1") == dict(
        Running=15, Blocked=5, Preempted=9, Exited=1
    )


def test_the_page_has_the_tables_the_flame_graph_and_the_states(viewer):
    page = viewer.export("t.sqlite", fragment=f"tab=timeline&view=0_{100 * MS}")
    for time, state in (30, "running"), (70, "blocked"), (92, "preempted"):
        assert viewer.pixels(*viewer.point("Thread [7]", time * MS)) == [viewer.color(state)]
    for title, name in [
        ("CPU samples by function", "cpu_flat"),
        ("CPU samples from the bottom up", "cpu_bottom_up"),
        ("CPU samples from the top down", "cpu_top_down"),
    ]:
        viewer.sheet(title)
        # People see a module's name, and machines its path.
        wanted = [{**row, "Module": Path(row["Module"]).name} for row in report(name)]
        assert_same_rows(viewer.rows(), wanted)

    viewer.sheet("Flame graph")
    flames = page.locator(".flames canvas")
    right = flames.bounding_box()["width"] - 5
    flames.click(position={"x": 5, "y": 50})
    flames.hover(position={"x": right, "y": 50})
    expect(page.get_by_role("tooltip")).to_contain_text("load50.0% · 200 samples")
