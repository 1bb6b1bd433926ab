"""GPU samples, topology and memory in a trace, through the NVML and CUPTI doubles."""

import json
import os
from pathlib import Path

import machines
import pytest
import topologies
from harness import (
    SCENARIO,
    diagnostics,
    error_of,
    gpuprof,
    line,
    play,
    profile,
    report,
    sql,
    unified_memory_lines,
)

MS = 1_000_000


def device(number, gpu):
    """CUDA's device `number` is NVML's `gpu`, and has a context."""
    return [
        line("device", device=number, name="GPU", uuid=gpu + 1),
        line("context", device=number, context=number + 1),
    ]


def work(machine, *words, gpu=0, milliseconds=600):
    """One kernel that lasts for the whole run, launched in a range."""
    call = line("call", name="cudaLaunchKernel_v7000", id=1, start="now", end="now")
    kernel = line("kernel", name="k", id=1, start=0, end=milliseconds * MS)
    lines = [line("push", name="solve"), call, "pop", line("sleep", ns=milliseconds * MS), kernel]
    rate = "--gpu-metrics-frequency=50"
    return play([*device(0, gpu), *lines], rate, *words, env=machine.env())


def metrics(*words, region="(all)"):
    rows = report("gpu_metrics", *words)
    return {(row["Device"], row["Metric"]): row for row in rows if row["Region"] == region}


def findings():
    result = json.loads(gpuprof("analyze", "-f", "json", "t.sqlite").stdout)
    # The one kernel of these runs is most of their time, which is not what they test.
    return {each["id"]: each for each in result["findings"] if each["id"] != "slow-kernel"}


def test_the_gpu_in_use_is_found_by_uuid():
    work(machines.nvswitch().set(5, temperature=77), gpu=5)
    found = metrics()
    assert {number for number, _ in found} == {0}
    assert (found[0, "Temperature"]["Max"], found[0, "Power"]["Avg"]) == (77, 350.5)
    assert (found[0, "Tensor Active"]["Avg"], found[0, "NVLink RX"]["Unit"]) == (30, "MiB/s")
    assert metrics(region="solve")[0, "GPU Utilization"]["Avg"] == 87
    assert sql("SELECT value FROM GPUPROF_META WHERE name = 'driver_version'") == [("580.65.06",)]
    assert findings() == {}


@pytest.mark.parametrize(
    ("choice", "heats"), [("all", {50, 51, 52}), ("0,2", {50, 52}), ("none", set())]
)
def test_choosing_devices(choice, heats):
    machine = machines.Machine([machines.gpu(n, temperature=50 + n) for n in range(3)])
    work(machine, f"--gpu-metrics-devices={choice}", gpu=2, milliseconds=300)
    assert {row["Avg"] for (_, name), row in metrics().items() if name == "Temperature"} == heats


def test_a_mig_device_gets_its_gpus_samples():
    work(machines.mig(), gpu=0x11)
    assert (0, "Power") in metrics() and (0, "GPU Utilization") not in metrics()


def test_what_is_refused_is_missing_and_the_rest_goes_on():
    work(machines.restricted())
    names = {name for _, name in metrics()}
    assert "Temperature" in names and not names & {"Power", "SM Clock", "Other Processes"}


def test_a_lost_gpu_is_reported_and_the_other_goes_on():
    done = work(machines.losing_a_gpu(), "--gpu-metrics-devices=all")
    assert "GPU 1 stopped answering" in done.stderr
    assert metrics()[0, "Temperature"]["Samples"] > metrics()[1, "Temperature"]["Samples"] > 0


def test_the_launch_does_not_wait_for_nvml_and_the_trace_does():
    machine = topologies.nvswitch()
    machine.system["init_delay_ms"] = 3000
    profile("--", SCENARIO, env=machine.env())
    assert sql("SELECT duration < 2e9 FROM ANALYSIS_DETAILS") == [(1,)]
    assert sql("SELECT count(*), min(p2pRead) FROM GPUPROF_TOPOLOGY") == [(56, "OK")]


def test_without_a_driver_profile_carries_on():
    env = machines.no_driver().env()
    profile("--", SCENARIO, env=env)
    assert "no-gpu-metrics" not in diagnostics()
    done = profile("-f", "--gpu-metrics-devices=all", "--", SCENARIO, env=env)
    assert "no GPU was sampled: the NVIDIA driver is not loaded" in done.stderr


def test_samples_reach_the_exports():
    work(machines.one_gpu())
    events = json.loads(gpuprof("export", "--json", "-o", "-").stdout)["traceEvents"]
    power = [event["args"]["value"] for event in events if event["name"] == "Power [W]"]
    assert power == [350.5] * metrics()[0, "Power"]["Samples"]
    gpuprof("export", "--type=sqlite", "-o", "copy.sqlite", "t.sqlite")
    assert metrics("copy.sqlite") == metrics()
    assert 0 < metrics("--to=200ms", "t.sqlite")[0, "Power"]["Samples"] < len(power)


def test_throttling():
    work(machines.one_gpu(sm_clock=990, clock_reasons=0x20))
    (finding,) = findings().values()
    assert finding["id"] == "clock-throttle" and "thermal slowdown" in finding["evidence"]
    assert finding["cost_ns"] == pytest.approx(finding["metrics"]["affected_ns"] / 2, abs=100)
    assert metrics()[0, "Throttled"]["Avg"] == 100


def test_a_low_clock_that_was_asked_for_is_no_fault():
    work(machines.one_gpu(sm_clock=990, clock_reasons=0x2))
    assert findings() == {}


def test_unstable_clocks_spoil_a_comparison():
    work(machines.one_gpu())
    os.rename("t.sqlite", "base.sqlite")
    work(machines.one_gpu(sm_clock=machines.Series(*[1980, 1200] * 100)))
    assert list(findings()) == ["unstable-clocks"]
    text = " ".join(gpuprof("diff", "base.sqlite", "t.sqlite").stdout.split())
    assert "the SM clock differs" in text and "between 1200 and 1980 MHz" in text


@pytest.mark.parametrize(
    ("process", "is_found"),
    [
        (machines.Process(os.getpid(), sm=40), True),
        (machines.Process(os.getpid()), False),
        # Seen from a container, this may be the target itself.
        (machines.Process(2**22 + 5, sm=40), False),
    ],
)
def test_another_process_on_the_gpu(process, is_found):
    work(machines.one_gpu(processes=[process]), milliseconds=1200)
    assert ("shared-gpu" in findings()) == is_found


@pytest.mark.parametrize(
    ("machine", "verdict"),
    [(topologies.p2p_on, "possible, but not enabled"), (topologies.p2p_off, "impossible: the")],
)
def test_staged_copies_say_whether_peer_access_was_possible(machine, verdict):
    leg = {"id": 1, "bytes": 4096, "source": 3, "destination": 3}
    down = line("copy", kind=2, device=0, start=0, end=MS, **leg)
    up = line("copy", kind=1, device=1, start=MS, end=2 * MS, **leg)
    play([*device(0, 3), *device(1, 1), down, up], env=machine().env())
    assert f"Peer access was {verdict}" in findings()["p2p-staged"]["evidence"]


def test_diff_reports_a_driver_update_that_lost_peer_access():
    work(topologies.p2p_on(), milliseconds=1)
    os.rename("t.sqlite", "base.sqlite")
    updated = topologies.p2p_off()
    updated.system["driver_version"] = "590.1"
    work(updated, milliseconds=1)
    result = json.loads(gpuprof("diff", "-f", "json", "base.sqlite", "t.sqlite").stdout)
    text = " ".join(result["warnings"])
    assert "580.65.06, then 590.1" in text and "peer access was lost" in text


@pytest.mark.parametrize("major", [12, 13])
def test_the_peak_and_what_was_never_freed(major):
    def event(verb, number, region, address, size, memory=3):
        call = line("call", name="cudaMalloc_v3020", id=number, start="now", end="now")
        record = line(verb, id=number, start="now", address=address, bytes=size, memory=memory)
        return [line("push", name=region), call, record, "pop"]

    lines = [
        *event("free", 1, "setup", 0x9000, 7),
        *event("allocate", 2, "setup", 0x1000, 100),
        *event("allocate", 3, "forward", 0x2000, 500),
        *event("free", 4, "backward", 0x2000, 500),
        *event("allocate", 5, "backward", 0x2000, 300),
        *event("allocate", 6, "setup", 0x3000, 64, memory=2),
    ]
    play(lines, "--cuda-memory-usage", major=major)
    keys = ["Device", "Fact", "Bytes", "Region"]
    assert [tuple(row[key] for key in keys) for row in report("gpu_memory")] == [
        (0, "peak", 600, "forward"),
        (0, "allocated", 900, None),
        (0, "never freed", 300, "backward"),
        (0, "never freed", 100, "setup"),
        (0, "allocated before the trace", None, None),
        (None, "peak", 64, "setup"),
        (None, "allocated", 64, None),
        (None, "never freed", 64, "setup"),
    ]
    gpuprof("export", "--type=sqlite", "-o", "copy.sqlite", "t.sqlite")
    assert report("gpu_memory", "copy.sqlite") == report("gpu_memory")
    assert report("gpu_memory", "--region=forward", "t.sqlite")[0]["Bytes"] == 500
    play(lines, "-f", major=major)
    assert report("gpu_memory") == []


@pytest.mark.parametrize("major", [12, 13])
def test_unified_memory(major):
    play(unified_memory_lines(), "--cuda-um-gpu-page-faults", major=major)
    (total,) = report("um_total_sum")
    assert (total["Total CPU Page Faults"], total["Total GPU PageFaults"]) == (None, 91)
    assert findings()["uvm-migration"]["metrics"]["from_faults"] == 14
    play(unified_memory_lines(), "-f", "--cuda-um-cpu-page-faults", major=major)
    assert report("um_total_sum")[0]["Total CPU Page Faults"] == 14
    assert (len(report("um_sum")), len(report("um_sum:rows=3"))) == (10, 3)


def test_unified_memory_that_cupti_refuses():
    env = {"CUPTI_DOUBLE_FAIL": "cuptiActivityConfigureUnifiedMemoryCounter=28"}
    done = play(device(0, 0), "--cuda-um-gpu-page-faults", env=env)
    assert "unified memory was not traced" in done.stderr


HEADER = "timestamp, index, name, utilization.gpu [%], power.draw [W], fan.speed [%]\n"
ROWS = """2026/04/25 16:06:06.780, 0, NVIDIA A10, 10 %, 100.50 W, 30 %
2026/04/25 16:06:06.781, 1, NVIDIA A10, 99 %, [N/A], 30 %
2026/04/25 16:06:07.780, 0, NVIDIA A10, 30 %, 101.50 W, 40 %
"""


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROWS,
        HEADER + ROWS.replace(" %", "").replace(" W", ""),
        "\ufeff" + (HEADER + ROWS + HEADER).replace("\n", "\r\n"),
        ROWS,
    ],
)
def test_nvidia_smi_logs(text):
    Path("smi.csv").write_bytes(text.encode())
    fields = "--query-gpu=timestamp,index,name,utilization.gpu,power.draw,fan.speed"
    found = metrics(*([fields] if text == ROWS else []), "smi.csv")
    assert [found[0, name]["Avg"] for name in ("GPU Utilization", "Power", "fan.speed")] == [
        20,
        101,
        35,
    ]
    assert found[0, "fan.speed"]["Unit"] == "%"
    assert (1, "Power") not in found and found[1, "GPU Utilization"]["Max"] == 99


def test_faulty_nvidia_smi_logs():
    Path("smi.csv").write_text(ROWS)
    assert "--query-gpu" in error_of("stats", "smi.csv")
    assert "fits the 2 fields" in error_of("stats", "--query-gpu=timestamp,index", "smi.csv")
    Path("smi.csv").write_text(HEADER + ROWS + "2026/04/25 16:06:08.780, 0, NVI")
    assert "1 line of smi.csv could not be read" in gpuprof("stats", "smi.csv").stderr
