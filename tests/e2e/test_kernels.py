"""Occupancy, the roofline and `counters`, on made-up traces and reports with known answers."""

import csv
import json
import shlex
import sqlite3
from pathlib import Path

import pytest
from harness import FIXTURE, error_of, gpuprof, line, play, report
from ncu_reports import PEAK, SECTORS, WAVEFRONTS, as_csv, measured, ncu_double, raw_page, save
from pytorch_trace import PytorchTrace

SCALE, SUM = "_Z5scalePf", "_Z3sumPf"
NCCL = "_Z22ncclDevKernel_SendRecv24ncclDevKernelArgsStorageILm4096EE"
A100 = {"name": "NVIDIA A100", "computeMajor": 8, "computeMinor": 0, "numSms": 108}


def traced(*kernels, gpu=A100, path="t.json"):
    """Each is a name, or with it the blocks, threads, registers and shared bytes. Longest first."""
    trace = PytorchTrace()
    for i, kernel in enumerate(kernels):
        name, blocks, threads, registers, shared = (
            (kernel, 4320, 256, 64, 0) if isinstance(kernel, str) else kernel
        )
        trace.launch(name, 1000 * i, 900 - i)["args"] |= {
            "grid": [blocks, 1, 1],
            "block": [threads, 1, 1],
            "registers per thread": registers,
            "shared memory": shared,
        }
    return save(
        json.dumps({"deviceProperties": [{"id": 0, **gpu}], **json.loads(trace.text())}), path
    )


def cells(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


def test_occupancy_and_each_limiter():
    # An SM has 64 warps, 32 blocks, 65,536 registers and 164 KiB, and takes 1 KiB for each block.
    path = traced(
        ("full", 864, 256, 32, 0),
        ("small", 1728, 32, 32, 0),
        ("registers", 540, 256, 128, 0),
        ("shared", 324, 128, 32, 40 * 1024 + 1),
        ("unknown", 1, 32, 0, 0),
    )
    assert cells(report("occupancy", path), "Name", "Occupancy (%)", "Limiter", "Waves") == [
        ("full", 100, "none", 1),
        ("small", 50, "block size", 0.5),
        ("registers", 25, "registers", 2.5),
        ("shared", 18.8, "shared memory", 1),
        ("unknown", None, None, None),
    ]


@pytest.mark.parametrize("gpu", [{"name": "AMD Instinct MI250X"}, {"name": "", "warpSize": 64}])
def test_an_amd_gpu_is_not_taken_for_hopper(gpu):
    path = traced("k", gpu={**A100, "computeMajor": 9, **gpu})
    assert report("occupancy", path)[0]["Occupancy (%)"] is None
    assert "No occupancy for 1 row" in gpuprof("stats", "-r", "occupancy", path).stdout


def test_a_recording_has_the_limits_of_a_gpu_that_is_newer_than_gpuprof():
    shape = {"gx": 30, "gy": 1, "gz": 1, "bx": 128, "by": 1, "bz": 1, "registers": 16}
    play(
        [
            line("device", name="Next", sms=10, major=14, warps=40, blocks=6, shared=65536),
            line("kernel", name="k", id=1, start=0, end=9, **shape),
        ]
    )
    assert cells(report("occupancy"), "Occupancy (%)", "Waves") == [(60, 0.5)]


ROOFLINE = (
    "Duration (ns)",
    "FLOP/Byte",
    "GFLOP/s",
    "Compute (%)",
    "Memory (%)",
    "Bound",
    "Peak GB/s",
)
KNOWN = [(1e6, 0.5, 500, 20.5, 80.5, "memory", 1280)]
SCALED = measured() | {
    "gpu__time_duration.sum": ("msecond", 1),
    "dram__bytes.sum.per_second": ("Tbyte/s", 1),
    "dram__bytes.sum.peak_sustained": ("Kbyte/cycle", 1.28),
    "dram__cycles_elapsed.avg.per_second": ("cycle/nsecond", 1),
    "smsp__cycles_elapsed.avg.per_second": ("Ghz", 1),
}
DETAILS = ["ID", "Process ID", "Kernel Name", "CC", "Metric Name", "Metric Unit", "Metric Value"]


def details_page(metrics):
    return as_csv([DETAILS, *([0, 1, "k", "8.0", name, *pair] for name, pair in metrics.items())])


@pytest.mark.parametrize(
    "text",
    [
        raw_page(measured()),
        raw_page(SCALED),
        raw_page(measured(), spell="{:,}".format),
        raw_page(measured(), spell="{:.4E}".format),
        raw_page(measured(), spell=lambda n: f"{n:,}".translate({44: ".", 46: ","}), delimiter=";"),
        "\ufeff" + raw_page(measured()).replace("\n", "\r\n"),
        '==PROF== Connected\n1,2\nloss "0.1\n==ERROR== n/a\n' + raw_page(measured()) + "done\n",
        raw_page(SCALED) + raw_page(measured()),
        details_page(measured()),
    ],
    ids="plain scaled thousands powers german windows noisy joined details".split(),
)
def test_the_ways_that_a_csv_is_saved(text):
    assert cells(report("roofline", save(text)), *ROOFLINE) == KNOWN
    assert cells(report("occupancy", "c.csv"), "Occupancy (%)", "Waves") == [(50, 10)]


def test_the_details_page_has_a_bound_and_rounded_shared_memory():
    save(
        details_page(
            {
                "Duration": ("us", 2.5),
                "Memory Throughput": ("%", 30),
                "Compute (SM) Throughput": ("%", 70),
                "Block Size": ("", 128),
                "Grid Size": ("", 1),
                "Registers Per Thread": ("", 16),
                "Static Shared Memory Per Block": ("byte/block", 0),
                # 19,968 bytes, of which exactly eight blocks fit.
                "Dynamic Shared Memory Per Block": ("Kbyte/block", 19.97),
            }
        )
    )
    assert cells(report("roofline", "c.csv"), "Bound", "GFLOP/s", "Note") == [
        ("compute", None, "no roofline in the report")
    ]
    assert cells(report("occupancy", "c.csv"), "Blocks/SM", "Waves") == [(8, None)]


def test_files_that_cannot_be_used_get_the_cause():
    header, _, row = raw_page(measured()).splitlines(keepends=True)
    for text, cause in [
        (raw_page(measured())[:-30], "cut off in line 3"),
        (header + row, "unit of the duration"),
        (raw_page(measured()).replace("4320", "4.320"), "mixes decimal marks"),
        (header, "no kernel's counters"),
        ("==ERROR== ERR_NVGPUCTRPERM - no\n", "NVreg_RestrictProfilingToAdminUsers=0"),
        ("a,b\n1,2\n", "--csv --page raw"),
    ]:
        assert cause in error_of("stats", "--counters", save(text))
    assert "without --counters" in error_of("stats", "--counters", FIXTURE)
    assert "not on PATH" in error_of("analyze", save("NVR\0", "r.ncu-rep"), env={"PATH": "."})
    assert "Failed to load" in error_of("analyze", "r.ncu-rep", env=ncu_double({}))


def test_counters_alone_are_not_taken_for_a_timeline():
    traced("other", path="newest.pt.trace.json")
    done = gpuprof(
        "stats", "--counters", save(raw_page(measured(), measured("sum"))), "--kernel", "sc"
    )
    assert "scale" in done.stdout and "sum" not in done.stdout and not done.stderr
    assert "needs a trace" in error_of("stats", "-r", "gpu_util", "c.csv")
    assert "only --kernel" in error_of("stats", "--from", "1", "c.csv")
    for words in (["export"], ["diff", "c.csv"], ["regions"]):
        assert "no timeline" in error_of(*words, "c.csv")
    assert "gpuprof counters" in gpuprof("stats", "-r", "roofline").stdout


def test_tensor_operations_count_once_or_not_at_all():
    tensor = "sm__ops_path_tensor_{}.sum.{}"
    counted = {"sm__pipe_tensor_cycles_active" + PEAK: 50}
    uncounted = dict(counted)
    for name, peak in ("src_bf16_dst_fp32", 4e5), ("op_hmma_src_bf16_dst_fp32_sparsity_off", 2e5):
        counted |= {
            tensor.format(name, "per_cycle_elapsed"): 1e5,
            tensor.format(name, "peak_sustained"): peak,
        }
    save(
        raw_page(measured("a", more=counted), measured("c", fma=0))
        + raw_page(measured("b", more=uncounted))
    )
    assert sorted(
        cells(report("roofline", "c.csv"), "Name", "GFLOP/s", "Peak GFLOP/s", "Note")
    ) == [
        ("a", 100_500, 200_000, None),
        ("b", None, None, "the report does not count its tensor operations"),
        ("c", 0, None, "no floating-point operations"),
    ]


def test_what_limits_a_kernel():
    # DRAM moves 31.25 million sectors.
    def sectors(actual, ideal):
        return {SECTORS: actual * 1e6, SECTORS + "_ideal": ideal * 1e6}

    stall = "smsp__average_warps_issue_stalled_{}_per_issue_active.ratio".format
    cases = [
        ({"compute": 90, "memory": 40, "more": sectors(32, 4)}, "compute", "500 GFLOP/s"),
        ({"more": sectors(33, 31)}, "bandwidth", "1.00 TB/s of 1.28 TB/s"),
        ({"more": sectors(32, 4)}, "uncoalesced access", "8.0 times the sectors"),
        ({"more": sectors(93, 31)}, "bandwidth", "the caches absorb"),
        (
            {"dram": 30, "more": {WAVEFRONTS: 32, WAVEFRONTS + "_ideal": 2}},
            "uncoalesced access",
            "Bank conflicts",
        ),
        ({"memory": 30, "blocks": 8, "more": sectors(32, 4)}, "latency", "8 blocks for 108 SMs"),
        (
            {"memory": 30, "more": {stall("barrier"): 3, stall("wait"): 1}},
            "latency",
            "barriers for 75%",
        ),
    ]
    save("".join(raw_page(measured(f"k{i}", **case[0])) for i, case in enumerate(cases)))
    kernels = json.loads(gpuprof("analyze", "-f", "json", "c.csv").stdout)["kernels"]
    for kernel, (_, limit, evidence) in zip(
        sorted(kernels, key=lambda k: k["name"]), cases, strict=True
    ):
        assert kernel["limit"] == limit and evidence in kernel["evidence"], kernel


def test_counters_join_the_kernel_that_gcc_spells_otherwise():
    names = {
        "void at::native::(anonymous namespace)::k<4ul, true, float const*>(int, float const*)": "void at::<unnamed>::k<(unsigned long)4, 1, const float *>(int, T3)",
        "void at::native::k<2ul, true, f<float>(float)::{lambda(int)#2}>(int)": "void k<2, (bool)1, void f<float>(T1)::[lambda (instance 2)]>(int)",
        "over(double*)": "over(double *)",
        "scale(float*)": SCALE,
        "void bare<int>(int)": "bare",
    }
    decoys = ["void at::native::k<4ul, false, float const*>(int, float const*)", "over(float*)"]
    save(raw_page(*map(measured, names.values())))
    done = gpuprof("stats", "-r", "roofline", "-f", "json", traced(*names, *decoys), "c.csv")
    assert [row["Name"] for row in json.loads(done.stdout)] == list(names) and not done.stderr
    both = ["t.json", traced("sum", path="u.json"), "--counters", "c.csv"]
    assert cells(report("roofline", *both, "--kernel", "scale"), *ROOFLINE) == KNOWN
    assert {row["Rank"] for row in report("roofline", *both, "--per-rank")} == {0}


def test_counters_that_do_not_fit_the_trace_get_a_warning():
    traced("scale(float*)", "void twin<1>()", "void twin<2>()")
    for launch, warning in [
        (measured("absent"), "match no kernel"),
        (measured("twin"), "fit several kernels"),
        (measured(gpu="NVIDIA H100"), "another GPU (NVIDIA H100)"),
        (measured(blocks=7), "grid or block size"),
    ]:
        assert warning in gpuprof("stats", "--counters", save(raw_page(launch)), "t.json").stderr


def test_the_viewer_plots_the_roofline_and_gives_a_kernels_occupancy(viewer):
    name = "<img src=x onerror=alert(1)>"
    save(raw_page(measured(name), measured("fast", fma=2500), measured("integers", fma=0)))
    page = viewer.export(traced(name, "fast", "integers"), "--counters", "c.csv")
    page.wait_for_selector(".roofline li")
    slow, fast = (page.locator(".roofline .dot", has_text=n).bounding_box() for n in "12")
    assert (
        fast["x"] > slow["x"]
        and fast["y"] < slow["y"]
        and page.locator(".roofline .dot").count() == 2
    )
    text = page.locator(".roofline").text_content()
    assert (
        name in text and "FP32: 13,824 GFLOP/s, 1,280 GB/s" in text and "no floating-point" in text
    )
    viewer.sheet("Occupancy")
    page.locator(".sheet").get_by_role("button", name="fast").click()
    facts = viewer.facts()
    assert (facts["Occupancy"], facts["Occupancy limiter"], facts["Waves"]) == (
        "50%",
        "registers",
        "10.00",
    )
    assert "Counters have no timeline" in viewer.export("c.csv").locator(".verdict").text_content()


PAGES = {SCALE: raw_page(measured(SCALE)), SUM: raw_page(measured(SUM, compute=95))}
LAUNCHES = [NCCL, SCALE, SUM] * 2 + [NCCL, SCALE]


def recorded(command="./app"):
    """A trace of LAUNCHES with that command, and a program that tells them to the stand-in."""
    lines = []
    for i, name in enumerate(LAUNCHES, 1):
        lines += [
            line("call", name="cudaLaunchKernel_v7000", id=i, start="now", end="now"),
            line("kernel", name=name, id=i, start=i * 1000, end=i * 1000 + 900),
        ]
    play(lines, "-f")
    store_command(command)
    write_app(LAUNCHES)


def write_app(launches, ending=""):
    save("#!/bin/sh\n" + "".join(f"echo launch {name}\n" for name in launches) + ending, "app")
    Path("app").chmod(0o755)


def store_command(command):
    with sqlite3.connect("t.sqlite") as database:
        database.execute("UPDATE GPUPROF_META SET value = ? WHERE name = 'command'", [command])


def ncu_runs():
    logged = map(json.loads, Path("ncu.log").read_text().splitlines())
    return [words for words in logged if words[0] != "--import"]


def test_counters_measures_each_hot_kernel_but_the_collective():
    recorded("./app 'a b' $(touch x) ; touch x")
    env = ncu_double(PAGES)
    words = ["counters", "-o", "50%.csv", "t.sqlite"]
    planned = gpuprof(*words, "--dry-run", env=env).stdout
    assert not Path("ncu.log").exists()
    done = gpuprof(*words, env=env)
    assert [shlex.split(text)[1:] for text in planned.splitlines()] == ncu_runs()
    assert [run[-7:] for run in ncu_runs()] == [
        ["./app", "a b", "$(touch", "x)", ";", "touch", "x"]
    ] * 2
    assert (
        not Path("x").exists()
        and "would hang" in done.stderr
        and planned.splitlines()[0] in done.stderr
    )
    assert "limited by bandwidth" in done.stdout and "launch _Z" not in done.stdout
    assert len(list(csv.reader(Path("50%.csv").read_text().splitlines()))) == 4
    assert cells(report("roofline", "t.sqlite", "50%.csv"), "Name", "Bound") == [
        ("scale(float*)", "memory"),
        ("sum(float*)", "compute"),
    ]
    assert "limited by compute" in gpuprof("analyze", "50%.2.ncu-rep", env=env).stdout

    assert "--force-overwrite" in gpuprof(*words, env=env, status=2).stderr and len(ncu_runs()) == 2
    # The report of the earlier run must not pass for this one's.
    write_app([SCALE] * 3)
    assert "did not launch sum" in gpuprof(*words, "-f", env=env).stderr
    assert len(report("roofline", "50%.csv")) == 1


def test_counters_says_what_stands_in_its_way():
    def failure(*words, env=None):
        done = gpuprof("counters", "t.sqlite", *words, status=2, env=env or ncu_double(PAGES))
        assert not list(Path().glob("t.counters*"))
        return done.stderr.splitlines()[-1]

    recorded()
    assert "install Nsight Compute" in failure(env={"PATH": "."})
    assert "NVreg_RestrictProfilingToAdminUsers=0" in failure(env=ncu_double(PAGES, NCU_DENIED="1"))
    assert "error code (1)" in failure("--", "false")
    assert "measured no kernel" in failure("--limit", "1", "--", "true")
    assert "none of the hot kernels" in failure("--kernel", "nccl")
    for command, cause in (
        ("./gone", "is not here"),
        ("./app --token [redacted]", "secret"),
        ("", "does not say"),
    ):
        store_command(command)
        assert cause in failure() and "-- PROGRAM ARGS" in failure()

    write_app([SCALE] * 3, "exit 3")
    done = gpuprof("counters", "t.sqlite", "--", "./app", status=2, env=ncu_double(PAGES))
    assert "could not measure sum" in done.stderr and len(report("roofline", "t.counters.csv")) == 1
