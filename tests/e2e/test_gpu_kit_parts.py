"""The GPU kit's real parts: with no GPU, on the doubles, and on traces known by construction."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import machines
import pytest
from gpu_kits import (  # noqa: F401
    DRIVER,
    doubled_gpu,
    kit,
    needs_no_gpu,
    needs_nvcc,
    put,
    run_kit,
)
from gpukit import cost
from gpukit.commands import finding_costs
from gpukit.cost import Estimate
from gpukit.examples import EXAMPLES
from gpukit.trace import Trace
from gpukit.turns import Worker, take_turns
from harness import BUILD, ROOT, cupti_double, gpuprof, line, play

pytestmark = pytest.mark.unsanitized

MS = 1_000_000
PLAYER = BUILD / "tests/cupti_player13"
# What nvidia-smi prints for machines.one_gpu(cpus=range(20), numa_nodes=[0]).
SMI = """#!{python}
import sys
VALUES = {{
    "index": 0, "name": "NVIDIA H100 80GB HBM3", "uuid": "{uuid}", "pci.bus_id": "00000000:18:00.0",
    "driver_version": "580.65.06", "compute_cap": "9.0", "memory.total": 81920,
    "power.limit": "700.00", "clocks.max.sm": 1980, "clocks.max.memory": 2619,
    "persistence_mode": "Enabled", "compute_mode": "Default", "mig.mode.current": "Disabled",
    "memory.used": 20480, "utilization.gpu": 87, "temperature.gpu": 60, "power.draw": "350.50",
    "clocks.sm": 1980,
}}
query, _, fields = sys.argv[1].partition("=")
if query == "--query-gpu":
    print(", ".join(str(VALUES[field]) for field in fields.split(",")))
elif query == "--query-compute-apps":
    print(1)
elif sys.argv[2:] == ["-m"]:
    print("\\t\\x1b[4mGPU0\\tNIC0\\tCPU Affinity\\tNUMA Affinity\\tGPU NUMA ID\\x1b[0m")
    print("GPU0\\t X \\tSYS\\t0-19\\t0\\t\\tN/A\\nNIC0\\tSYS\\t X \\n\\nLegend:")
elif query == "topo":
    print(" \\t\\x1b[4mGPU0\\t\\x1b[0m\\n GPU0\\tX\\t\\n\\nLegend:")
"""


def one_gpu(kit, **overrides):
    put(Path("tools/nvidia-smi"), SMI.format(python=sys.executable, uuid=machines.uuid(0)))
    put(kit / "programs/timed_spins", "#!/bin/sh\necho running=1; exec sleep 600")
    keys = {"cpus": list(range(20)), "numa_nodes": [0], "processes": [machines.Process(1)]}
    return doubled_gpu(machines.one_gpu(**keys | overrides))


def stand_in(kit, name, **scripts):
    """A program that plays the script named by its first argument, or else `plain`."""
    for argument, lines in scripts.items():
        put(Path(f"{name}.{argument}"), "\n".join(lines) + "\n")
    script = f'"{Path(name).resolve()}.${{1:-plain}}"'
    put(kit / "programs" / name, f"#!/bin/sh\necho spin_finished=0; exec {PLAYER} < {script}")


def kernels(ids, name="tick", **fields):
    now = {"start": "now", "end": "now"}
    for number in ids:
        yield line("call", name="cudaLaunchKernel_v7000", id=number, **now)
        yield line("kernel", name=name, id=number, **now | fields)


def in_range(name, lines):
    return [line("push", name=name), *lines, "pop"]


@needs_no_gpu
def test_with_no_gpu_each_check_is_skipped_by_name_with_its_reason(kit):
    done = run_kit(kit, status=3)
    assert done.outcomes.pop("ranges_on_the_host") == "passed"
    assert set(done.outcomes.values()) <= {"skipped", "passed"} and len(done.outcomes) > 50
    assert "- skipped `selftest`: needs a GPU: " in done.report
    for name in EXAMPLES:
        assert done.outcomes[f"example[{name}]"] == "skipped"
    questions = {row.split("|")[1] for row in done.report.splitlines() if "Not answered" in row}
    assert len(questions) == 18


def test_selftest_monitor_and_topo_pass_on_the_doubles(kit):
    done = run_kit(kit, "--only", "selftest", "monitor", "topo", status=0, env=one_gpu(kit))
    assert done.outcomes.pop("a_program_does_not_share_the_gpu_with_itself") == "skipped"
    assert list(done.outcomes.values()) == ["passed"] * 8
    assert ", 0 failed`" in done.report and "NVML lists ['1'] for pid " in done.report
    assert "selftest/selftest.sqlite" in zipfile.ZipFile("out/traces.zip").namelist()


def test_selftest_monitor_and_topo_catch_false_answers(kit):
    env = one_gpu(kit, max_sm_clock=1000, temperature=70, cpus=[0]) | {
        "DRIVER_DOUBLE_FAULT": "lose"
    }
    done = run_kit(kit, "--only", "selftest", "monitor", "topo", status=1, env=env)
    for name in ("selftest", "fixed_values", "changing_values", "matrix[-m]"):
        assert done.outcomes[name] == "FAILED"


def test_kernels_that_vanish_fail_unless_a_loss_is_reported(kit):
    finished = [text for n in range(1, 101) for text in in_range("finished", kernels([n]))]
    stand_in(
        kit,
        "ending",
        kill=[*finished, line("sleep", ns=1000 * MS), "kill"],
        exit=finished,
        reset=[
            *finished,
            *kernels(range(101, 112)),
            *in_range("after reset", kernels(range(112, 117))),
        ],
    )
    done = run_kit(kit, "--only", "endings", status=1, env=doubled_gpu())
    assert done.outcomes == {"sigkill": "passed", "exit": "FAILED", "reset": "passed"}
    assert "lost in silence" in done.report and "116 of 116 kernels were kept" in done.report


FRAMEWORK_PART = """
from pathlib import Path
import pytest
from gpukit.framework_runs import FrameworkChecks, Runs
from gpukit.trace import Trace

class TestMadeUp(FrameworkChecks):
    workloads = gpu_bound = ("true", "count", "time", "events", "value")

    @pytest.fixture
    def runs(self):
        folder = Path({folder!r})
        return Runs(Trace(folder / "t.sqlite"), folder / "ours", folder / "theirs")
"""


def test_each_disagreement_with_torch_profiler_or_events_fails_its_own_check(kit):
    """Each workload is a marker of 1 ms, four kernels of 2 ms, and another marker."""
    lines = []
    names = ["spin_kernel", *["_Z4gemmv"] * 4, "spin_kernel"]
    for index, fault in enumerate(["true", "count", "time", "events", "value"]):
        edges = [(20 * index + ms) * MS for ms in (1, 2, 4, 6, 8, 10, 11)]
        work = [
            text
            for n, name in enumerate(names)
            for text in kernels([10 * index + n + 1], name, start=edges[n], end=edges[n + 1])
        ]
        lines += in_range(f"measured {fault}", work)
        theirs = [{"cat": "kernel", "name": "spin_kernel", "dur": 1000}] * 2
        gemm = {"cat": "kernel", "name": "_Z4gemmv", "dur": 2500 if fault == "time" else 2100}
        theirs += [gemm] * 4 + [{"cat": "cuda_runtime", "name": "cudaLaunchKernel", "dur": 5}]
        theirs += [{"cat": "kernel", "name": "other", "dur": 1}] * (fault == "count")
        put(Path(f"theirs/{fault}.trace.json"), json.dumps({"traceEvents": theirs}))
        put(Path(f"theirs/{fault}.json"), json.dumps({"value": 2 if fault == "value" else 1}))
        events = 9.5 * MS if fault == "events" else 9.05 * MS
        put(Path(f"ours/{fault}.json"), json.dumps({"value": 1, "events_ns": events}))
    play([*lines, line("sleep", ns=100 * MS)])
    put(kit / "parts/test_jax.py", FRAMEWORK_PART.format(folder=os.getcwd()))
    done = run_kit(kit, "--only", "jax", status=1, env=doubled_gpu())
    assert {name for name, outcome in done.outcomes.items() if outcome != "passed"} == {
        "against_torch_profiler[count]",
        "against_torch_profiler[time]",
        "against_cuda_events[events]",
        "the_result_is_unchanged[value]",
    }
    assert "gpuprof: 6 kernels, 8.000 ms" in done.report
    assert "9.000 ms traced, 9.050 ms by events; 99% busy" in done.report


def test_a_trace_gives_each_kernel_its_gpu_and_its_call():
    play(
        [
            line("device", device=0, name="A", uuid=0xAB),
            line("device", device=1, name="B", uuid=0xCD),
            *kernels([1], device=1, gx=7),
            line("kernel", name="node", id=2, node=5, start="now", end="now"),
            line("copy", kind=2, bytes=64, id=3, device=1, start="now", end="now"),
        ]
    )
    trace = Trace(Path("t.sqlite"))
    found = [(k.name, k.gpu_uuid[-2:], k.blocks, k.calls, k.is_graph_node) for k in trace.kernels()]
    assert found == [("tick", "cd", 7, 1, False), ("node", "ab", 0, 0, True)]
    assert [(c.kind, c.size, c.device) for c in trace.copies()] == [("Device-to-Host", 64, 1)]


def test_drift_cancels_and_an_outlier_does_not_move_the_cost():
    baseline = [100 + 10 * number for number in range(9)]
    extra = [1, 2, 3, 4, 5, 6, 7, 8, 500]
    found = cost.added([a + b for a, b in zip(baseline, extra, strict=True)], baseline)
    # The deviations from 5 have a median of 2.
    assert (found.value, found.noise) == (5, pytest.approx(2 * 1.2533 * 1.4826 * 2 / 3))
    assert cost.show_added(Estimate(500, 20), Estimate(4000, 0)) == "+0.50 ± 0.02 us (+12.50%)"


@pytest.mark.parametrize(
    ("added", "noise", "control", "is_met"),
    [(5, 1, 0, True), (15, 1, 0, False), (9, 2, 0, None), (11, 2, 0, None), (5, 1, -6, None)],
)
def test_a_target_is_met_or_missed_only_beyond_the_noise(added, noise, control, is_met):
    assert cost.is_within(Estimate(added, noise), Estimate(10, 0), Estimate(control, 0)) is is_met


def test_workers_take_turns_in_a_rotating_order():
    """Each answers with the number of turns that all have had."""
    command = ["sh", "-c", "echo ready; while read name; do echo >> turns; wc -l < turns; done"]
    under = [BUILD / "bin/gpuprof", "profile", "-o", "t", *command]
    workers = {"a": Worker(command), "b": Worker(under, is_gpuprof=True), "c": Worker(command)}
    assert take_turns(workers, ["x"], 2) == {"x": {"a": [6, 8], "b": [4, 9], "c": [5, 7]}}
    assert not Trace(Path("t.sqlite")).losses()


@needs_nvcc
@needs_no_gpu
@pytest.mark.skipif(not DRIVER, reason="needs the driver library")
def test_each_probe_starts_on_the_real_driver_and_says_why_it_cannot_run(kit):
    arguments = {"timed_spins": ["1", "1", "0"], "ending": ["exit"]}
    folders = [DRIVER.parent, Path(cupti_double()["REAL_CUPTI"]).parent, machines.LIBRARY.parent]
    env = {**machines.one_gpu().env(), "LD_LIBRARY_PATH": ":".join(map(str, folders))}
    names = [source.stem for source in ROOT.glob("tests/gpu/probes/*.cpp")]
    assert names
    for name in names:
        words = [kit / "programs" / name, *arguments.get(name, [])]
        done = subprocess.run(words, env=env, input="", capture_output=True, text=True, timeout=60)
        assert done.returncode == 77 and "cannot run: no CUDA-capable" in done.stderr, done

    probe = kit / "programs/nvml_then_fork"
    out = gpuprof("profile", "-t", "cuda", probe, env=env, status=77).stdout
    assert "injected_at_start=0" in out and "injected_by_cuda=1" in out


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_real_recording_of_an_example_gets_its_findings(name):
    path = ROOT / f"tests/fixtures/recordings/{name}.sqlite"
    if not path.exists():
        pytest.skip("no GPU has recorded it yet")
    Trace(path).expect_kernels(EXAMPLES[name].kernels)
    found = finding_costs(json.loads(gpuprof("analyze", "-f", "json", path).stdout))
    assert set(EXAMPLES[name].findings) <= set(found)
