"""Makes up the CSV of Nsight Compute, for an A100 at 1 GHz, and puts a stand-in for ncu on PATH."""

import csv
import io
import json
import os
import sys
from pathlib import Path

from harness import ROOT

PEAK = ".avg.pct_of_peak_sustained_elapsed"
OP = "smsp__sass_thread_inst_executed_op_{}_pred_on.sum.per_cycle_elapsed"
SECTORS = "memory_l2_theoretical_sectors_global"
WAVEFRONTS = "memory_l1_wavefronts_shared"

Launch = dict[str, tuple[str, object]]


def measured(
    name: str = "scale(float *)",
    compute: float = 20.5,
    memory: float = 80.5,
    dram: float | None = None,
    fma: float = 250,
    blocks: int = 4320,
    gpu: str = "NVIDIA A100",
    more: dict[str, float] | None = None,
) -> Launch:
    """Units and values by column. It takes 1 ms, moves 1,000 GB/s and does 2 * fma GFLOP/s."""
    return {
        "Process ID": ("", 4242),
        "Kernel Name": ("", name),
        "CC": ("", "8.0"),
        "device__attribute_display_name": ("", gpu),
        "device__attribute_multiprocessor_count": ("", 108),
        "gpu__time_duration.sum": ("ns", 1_000_000),
        "sm__throughput" + PEAK: ("%", compute),
        "gpu__compute_memory_throughput" + PEAK: ("%", memory),
        "gpu__dram_throughput" + PEAK: ("%", memory if dram is None else dram),
        "dram__bytes.sum.per_second": ("byte/s", 10**12),
        "dram__bytes.sum.peak_sustained": ("byte/cycle", 1280),
        "dram__cycles_elapsed.avg.per_second": ("hz", 10**9),
        "smsp__cycles_elapsed.avg.per_second": ("hz", 10**9),
        "sm__sass_thread_inst_executed_op_ffma_pred_on.sum.peak_sustained": ("inst/cycle", 6912),
        **{OP.format(t + op): ("inst/cycle", 0) for t in "fdh" for op in ("add", "mul", "fma")},
        OP.format("ffma"): ("inst/cycle", fma),
        "launch__grid_size": ("", blocks),
        "launch__block_size": ("", 256),
        "launch__registers_per_thread": ("register/thread", 64),
        "launch__shared_mem_per_block_static": ("byte/block", 0),
        "launch__shared_mem_per_block_dynamic": ("byte/block", 0),
        **{metric: ("", value) for metric, value in (more or {}).items()},
    }


def as_csv(rows: list[list[object]], delimiter: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(
        rows
    )
    return text.getvalue()


def raw_page(*launches: Launch, spell=str, delimiter: str = ",") -> str:
    """`spell` writes a number."""
    units = {name: unit for launch in launches for name, (unit, _) in launch.items()}
    rows: list[list[object]] = [["ID", *units], ["", *units.values()]]
    for number, launch in enumerate(launches):
        values = [launch.get(name, ("", ""))[1] for name in units]
        rows.append([number, *(v if isinstance(v, str) else spell(v) for v in values)])
    return as_csv(rows, delimiter)


def save(text: str, path: str = "c.csv") -> str:
    Path(path).write_bytes(text.encode())
    return path


def ncu_double(pages: dict[str, str], **env: str) -> dict[str, str]:
    """The environment for tests/doubles/ncu.py. `pages` are what it measures, by mangled name."""
    Path("bin").mkdir(exist_ok=True)
    Path("bin/ncu").write_text(
        f"#!{sys.executable} -S\n" + (ROOT / "tests/doubles/ncu.py").read_text()
    )
    Path("bin/ncu").chmod(0o755)
    return {
        "PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}",
        "NCU_PAGES": json.dumps(pages),
        **env,
    }
