"""`monitor` beside nvidia-smi, and the pids that NVML gives."""

import contextlib
import csv
import json
import subprocess
from collections.abc import Iterable, Iterator

import pytest
from gpukit import GPUPROF, needs
from gpukit.commands import analyze, finding_costs, profile, run
from gpukit.plugin import note

pytestmark = [needs.gpu(), needs.tool("nvidia-smi")]

FIXED_FIELDS = (
    *("index", "name", "uuid", "pci.bus_id", "driver_version", "compute_cap", "memory.total"),
    *("power.limit", "clocks.max.sm", "clocks.max.memory", "persistence_mode", "compute_mode"),
    "mig.mode.current",
)
# How far a reading may lie outside nvidia-smi's from just before and just after it.
CHANGING_FIELDS = {
    "memory.used": 64,
    "utilization.gpu": 20,
    "temperature.gpu": 3,
    "power.draw": 25,
    "clocks.sm": 100,
}


def query(fields: Iterable[str], *program: object, of: str = "gpu") -> list[dict[str, str]]:
    names = list(fields)
    text = run(*program, f"--query-{of}={','.join(names)}", "--format=csv,noheader,nounits").out
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    # Missing values are spelled in several ways, all in brackets.
    cells = [["[N/A]" if cell.startswith("[") else cell for cell in row] for row in rows if row]
    return [dict(zip(names, row, strict=True)) for row in cells]


@contextlib.contextmanager
def busy_gpu() -> Iterator[int]:
    """Gives the pid of a program that has kept the GPU busy for a second, and goes on."""
    command = [str(needs.program("timed_spins")), "30", "1200", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            if not process.stdout.readline():
                # Again, for the reason.
                run(*command)
            yield process.pid
        finally:
            process.kill()


def check_changing_values() -> list[dict[str, str]]:
    before = query(CHANGING_FIELDS, "nvidia-smi")
    ours = query(CHANGING_FIELDS, GPUPROF, "monitor")
    after = query(CHANGING_FIELDS, "nvidia-smi")
    note(f"gpuprof: {ours}")
    note(f"nvidia-smi, before and after: {before}, {after}")
    assert ours
    for first, row, last in zip(before, ours, after, strict=True):
        for field, slack in CHANGING_FIELDS.items():
            if "[N/A]" in (first[field], row[field], last[field]):
                assert row[field] in (first[field], last[field]), field
            else:
                low, high = sorted([float(first[field]), float(last[field])])
                assert low - slack <= float(row[field]) <= high + slack, field
    return ours


def test_fixed_values() -> None:
    ours = query(FIXED_FIELDS, GPUPROF, "monitor")
    assert ours and ours == query(FIXED_FIELDS, "nvidia-smi")


def test_changing_values() -> None:
    check_changing_values()


def test_changing_values_under_load() -> None:
    with busy_gpu():
        rows = check_changing_values()
        flags = ["--format=json", "--count=3", "--loop-ms=200", "-o", "monitor"]
        samples = [json.loads(text) for text in run(GPUPROF, "monitor", *flags).out.splitlines()]
    note(f"The last sample: {samples[-1]}")
    uuids = [row["uuid"] for row in query(["uuid"], "nvidia-smi")]
    assert [sample["uuid"] for sample in samples] == 3 * uuids
    uses = [row["utilization.gpu"] for row in rows]
    assert any(use == "[N/A]" or float(use) >= 50 for use in uses), "no GPU looks busy"


@pytest.mark.question("Which pids does NVML give, in a container or under gVisor?")
def test_pids() -> None:
    with busy_gpu() as pid:
        ours = query(["pid"], GPUPROF, "monitor", of="compute-apps")
        theirs = query(["pid"], "nvidia-smi", of="compute-apps")
    system = needs.this_machine().facts["System"]
    note(f"NVML lists {[row['pid'] for row in theirs]} for pid {pid}, on {system}")
    assert ours == theirs


def test_a_program_does_not_share_the_gpu_with_itself() -> None:
    probe = needs.program("timed_spins")
    if others := query(["pid"], "nvidia-smi", of="compute-apps"):
        pytest.skip(f"needs a GPU with no other program, and there are {others}")
    trace, _ = profile("alone", probe, 20, 100, 0)
    trace.expect_kernels(20)
    assert trace.rows("SELECT * FROM gpu_samples"), "the GPU was not sampled"
    assert "shared-gpu" not in finding_costs(analyze(trace))
