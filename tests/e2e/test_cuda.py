import json
import random
import sys

import pytest
from harness import (
    BUILD,
    HAS_GPU,
    REAL_DRIVER,
    cupti_double,
    diagnostics,
    finish,
    gpuprof,
    launch,
    line,
    play,
    profile,
    report,
    sql,
    start_profile,
    tell,
)

MS = 1_000_000


def kernel_count(path="t.sqlite"):
    return sql("SELECT count(*) FROM kernels", path)[0][0]


@pytest.mark.parametrize("major", [12, 13, 13.5])
def test_every_kind_of_record(major):
    at = {"start": 1000, "end": 3500, "device": 1, "context": 2, "stream": 13}
    play(
        [
            line("sync", type=3, id=5, **at),
            line("device", device=1, name="Test GPU", sms=108, uuid=0xAB),
            line("device", device=0, name="Hidden", hidden=1),
            line("context", context=2, device=1),
            line("stream", context=2, stream=13, name="upload"),
            line(
                "kernel",
                name="_ZN2ns5scaleIfEEvPT_i",
                id=1,
                gx=4,
                gy=5,
                gz=6,
                bx=32,
                by=2,
                bz=1,
                registers=40,
                static=16,
                dynamic=32,
                **at,
            ),
            line("kernel", id=6, **at),
            line("copy", kind=1, source=1, destination=3, bytes=4096, id=2, **at),
            line(
                "copy",
                kind=10,
                source=3,
                destination=3,
                bytes=8,
                id=3,
                **{"from": 1, "to": 0},
                **at,
            ),
            line("memset", destination=3, bytes=64, id=4, **at),
        ],
        major=major,
    )
    assert sql(
        "SELECT name, short_name, duration, grid_z, block_y, registers, shared_bytes, device, stream FROM kernels"
    ) == [
        ("void ns::scale<float>(float*, int)", "scale", 2500, 6, 2, 40, 48, 1, 13),
        ("[unnamed kernel]", "[unnamed kernel]", 2500, 0, 0, 0, 0, 1, 13),
    ]
    assert sql(
        "SELECT kind, source, destination, bytes, source_device, destination_device, correlation FROM memcpys"
    ) == [
        ("Host-to-Device", "Pageable", "Device", 4096, None, None, 2),
        ("Peer-to-Peer", "Device", "Device", 8, 1, 0, 3),
    ]
    assert sql("SELECT bytes, memKind FROM CUPTI_ACTIVITY_KIND_MEMSET") == [(64, 2)]
    assert sql("SELECT deviceId, syncType FROM CUPTI_ACTIVITY_KIND_SYNCHRONIZATION") == [(1, 3)]
    assert sql("SELECT id, name, smCount, uuid FROM TARGET_INFO_GPU") == [
        (1, "Test GPU", 108, "abababab-abab-abab-abab-abababababab")
    ]
    assert "Stream 13 upload" in gpuprof("export", "--json", "-o", "-", "t.sqlite").stdout
    assert diagnostics() == {}


@pytest.mark.parametrize("major", [12, 13, 13.5])
def test_records_out_of_order_from_many_threads_and_buffers(major):
    count = 6000
    records = []
    for i in range(1, count + 1):
        # Ids wrap in the middle of the run.
        shared = {
            "id": (2**32 - count // 2 + 2 * i - 1) % 2**32,
            "start": 100 * i,
            "end": 100 * i + 50,
        }
        records += [
            line("call", name="cudaLaunchKernel_v7000", tid=77, **shared),
            line("call", name="cuLaunchKernel", tid=77, **shared),
            line("kernel", name=f"k{i % 3}", **shared),
        ]
    shuffler = random.Random(major)
    shuffler.shuffle(records)
    lanes = [f"{record}\tlane={shuffler.randrange(4)}" for record in records]
    first = line("call", name="cuLaunchKernel", id=2**32 - count, start=1, end=2)
    unfinished = [
        line("kernel", name="running", start=5),
        line("kernel", name="untimed"),
        line("drop", count=9),
    ]
    done = play(
        [first, line("sleep", ns=200 * MS), *lanes, "join", *unfinished],
        "--cuda-flush-interval=1",
        major=major,
    )
    assert sql("SELECT name, count(*) FROM calls GROUP BY name") == [
        ("cuLaunchKernel", 1),
        ("cudaLaunchKernel", count),
    ]
    assert sorted(
        (row["Kernel Name"], row["Count"], row["TMax (ns)"]) for row in report("cuda_kern_exec_sum")
    ) == [(f"k{i}", count // 3, 50) for i in range(3)]
    assert diagnostics() == {"cupti-dropped": 9, "cupti-unfinished": 2}
    assert (
        "9 CUDA records dropped" in done.stderr and "dropped" in gpuprof("stats", "t.sqlite").stderr
    )


def test_a_copy_belongs_to_the_runtime_call_around_its_driver_call():
    at = {"start": 10, "end": 20}
    play(
        [
            line("call", name="cuMemcpyHtoD_v2", id=2, **at),
            line("copy", kind=1, id=2, runtime_id=1, **at),
            line("call", name="cudaMemcpy_v3020", id=1, **at),
        ]
    )
    assert (
        sql("SELECT name FROM calls JOIN memcpys USING (correlation)")
        == sql("SELECT name FROM calls")
        == [("cudaMemcpy",)]
    )


@pytest.mark.parametrize("major", [12, 13, 13.5])
@pytest.mark.parametrize(("flags", "kept"), [([], 1), (["--cuda-trace-all-apis"], 3)])
def test_trivial_calls(major, flags, kept):
    names = ["cudaGetDevice_v3020", "cuCtxGetCurrent", "cudaMalloc_v3020"]
    play(
        [line("call", name=name, id=i + 1, start=1, end=2) for i, name in enumerate(names)],
        *flags,
        major=major,
    )
    assert len(report("cuda_api_sum")) == kept


@pytest.mark.parametrize(("flags", "graphs"), [([], 0), (["--cuda-graph-trace=graph"], 1)])
def test_whole_graphs_are_traced_on_request(flags, graphs):
    play([line("graph", graph=3, id=1, start=1, end=9)], *flags)
    assert sql("SELECT count(*) FROM CUPTI_ACTIVITY_KIND_GRAPH_TRACE") == [(graphs,)]


@pytest.mark.parametrize("failure", ["", "cuptiActivityRegisterTimestampCallback=1"])
def test_nvtx_and_cuda_share_a_clock_and_thread_ids(failure):
    pause = line("sleep", ns=50 * MS)
    play(
        [line("push", name="step"), pause, *launch(1), pause, "pop", pause, *launch(2)],
        env={"CUPTI_DOUBLE_FAIL": failure},
    )
    assert [(row["Name"], row["Kernels"]) for row in report("regions")] == [
        ("step", 1),
        ("(outside any range)", 1),
    ]
    events = json.loads(gpuprof("export", "--json", "-o", "-", "t.sqlite").stdout)["traceEvents"]
    assert [event["args"]["NVTXRegions"] for event in events if event.get("cat") == "cuda"] == [
        ["step"],
        [],
    ]
    assert sorted(event["ph"] for event in events if event.get("cat") == "launch") == [
        "f",
        "f",
        "s",
        "s",
    ]


def test_a_kill_costs_only_the_records_since_the_last_flush():
    play(
        [
            *launch(1),
            line("sleep", ns=1000 * MS),
            line("kernel", name="hung", start=5),
            *launch(2),
            "kill",
        ],
        status=137,
    )
    assert kernel_count() == 1
    assert sql("SELECT severity FROM GPUPROF_DIAGNOSTICS WHERE code = 'cut-off'") == [("loss",)]


def test_stop_collects_cuptis_buffers_from_a_running_program():
    process = start_profile(
        "--cuda-flush-interval=0", BUILD / "tests/cupti_player13", env=cupti_double()
    )
    for text in [*launch(1), line("kernel", name="hung", start=5), "say"]:
        tell(process, text)
    process.stdout.readline()
    gpuprof("stop")
    assert kernel_count() == 1 and diagnostics() == {"cupti-unfinished": 1}
    finish(process)


def test_cuda_profiler_start_and_stop():
    late = line("kernel", name="runs after the stop", id=3, start=900 * MS, end=901 * MS)
    window = ["profiler_start", *launch(2, "inside"), launch(3)[0], late, "profiler_stop"]
    play(
        [*launch(1, "before"), *window, *launch(4, "after"), line("sleep", ns=60_000 * MS)],
        "-c",
        "cudaProfilerApi",
    )
    assert sql("SELECT name FROM kernels ORDER BY start") == [("inside",), ("runs after the stop",)]


@pytest.mark.parametrize(
    ("script", "env", "explanation"),
    [
        ([], {"CUPTI_DOUBLE_FAIL": "cuptiSubscribe=39"}, "another profiler"),
        ([], {"CUPTI_DOUBLE_FAIL": "cuptiActivityEnable=35"}, "privilege"),
        ([], {"GPUPROF_CUPTI": "/nowhere/libcupti.so"}, "cannot be loaded"),
        ([], {"GPUPROF_CUPTI": "libm.so.6"}, "lacks cuptiGetVersion"),
        (["fatal"], {}, "fatal error"),
        (["steal"], {}, "never came back"),
        ([line("kernel", start=10**15, end=10**15, early=1)], {}, "outside the run"),
        pytest.param(["fork"], {}, "forked after CUDA", marks=pytest.mark.unsanitized),
    ],
)
def test_when_cupti_fails_the_target_runs_on_and_the_user_is_told(script, env, explanation):
    done = play(
        [line("push", name="kept"), *launch(1), *script, "pop"], "--cuda-flush-interval=0", env=env
    )
    assert done.stdout == "played\n" and explanation in done.stderr
    assert sql("SELECT name FROM ranges") == [("kept",)]


def test_ranks_that_all_call_their_gpu_zero_are_told_apart():
    for uuid in (1, 2):
        with open(f"script{uuid}", "w") as file:
            print(line("device", name="GPU", uuid=uuid), *launch(1), sep="\n", file=file)
    profile(
        "sh",
        "-c",
        f"for s in script*; do {BUILD}/tests/cupti_player13 < $s; done",
        env=cupti_double(),
    )
    assert [row["Device"] for row in report("cuda_gpu_trace")] == ["GPU (0)", "GPU (1)"]


@pytest.mark.unsanitized
@pytest.mark.skipif(not REAL_DRIVER or HAS_GPU, reason="needs the driver library, and no GPU")
@pytest.mark.parametrize("major", [12, 13, 13.5])
def test_the_real_driver_loads_the_collector_and_real_cupti_fails_harmlessly(major):
    script = (
        f"import ctypes, nvtx; print(ctypes.CDLL('{REAL_DRIVER}').cuInit(0)); nvtx.mark('after')"
    )
    done = profile(
        sys.executable, "-c", script, env={"GPUPROF_CUPTI": cupti_double(major)["REAL_CUPTI"]}
    )
    assert done.stdout == "100\n" and f"libcupti.so.{int(major)} did not start" in done.stderr
    assert sql("SELECT name FROM marks") == [("after",)]


@pytest.mark.unsanitized
@pytest.mark.skipif(not REAL_DRIVER, reason="needs the driver library")
def test_a_cupti_that_the_program_loaded_is_the_one_used():
    own = cupti_double(12)["REAL_CUPTI"]
    profile(
        sys.executable,
        "-c",
        f"import ctypes; ctypes.CDLL('{own}'); ctypes.CDLL('{REAL_DRIVER}').cuInit(0)",
    )
    assert sql("SELECT cuptiPath, cuptiVersion FROM GPUPROF_PROCESSES") == [(own, 22)]
