"""gpu_work and Parquet on real traces."""

import collections
import lzma
from pathlib import Path

import duckdb
import pyarrow
import pytest
from harness import package, python, report, sql
from kit import KIT, needs_kit, unpack, with_large_ones_slow

pytestmark = [needs_kit, pytest.mark.unsanitized, pytest.mark.filterwarnings("ignore::UserWarning")]
TRACES = sorted(
    path
    for folder in ("nsys", "kineto", "nvprof", "pairs", "ncu")
    for path in KIT.glob(f"corpus/{folder}/*")
    if ".sql" in path.name or ".nvprof" in path.name or path.name.endswith(".json.gz")
)


@pytest.mark.parametrize("path", with_large_ones_slow(TRACES, TRACES))
def test_gpu_work_sums_to_regions(path):
    if path.suffix == ".xz":
        Path(path.stem).write_bytes(lzma.decompress(path.read_bytes()))
        path = Path(path.stem)
    work = pyarrow.table(package().open(path).table("gpu_work"))
    work.validate(full=True)
    own = collections.Counter()
    for row in (
        work.group_by(["region", "kind"])
        .aggregate([("duration", "sum"), ("duration", "count")])
        .to_pylist()
    ):
        region = row["region"] or "(outside any range)"
        own.update(
            {(region, "time"): row["duration_sum"], (region, row["kind"]): row["duration_count"]}
        )
    # The report counts a region's children too, and lists them after it.
    wanted, outer = collections.Counter(), []
    columns = {
        "time": "GPU Time (ns)",
        "kernel": "Kernels",
        "copy": "Copies",
        "memset": "Memsets",
        "graph": "Graphs",
    }
    for row in report("regions", path):
        outer[row["Depth"] :] = [row["Path"]]
        for key, column in columns.items():
            wanted[row["Path"], key] += row[column]
            if row["Depth"]:
                wanted[outer[-2], key] -= row[column]
    assert own == wanted


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        ("torch-mnist-pinned-gpumetrics", "nsys"),
        ("torch-mnist-nvtx", "nsys"),
        ("transformer-bf16", "pairs"),
    ],
)
def test_an_event_takes_at_most_seven_bytes_in_parquet(name, folder):
    path = unpack(name, folder)
    python("-m", "gpuprof", "parquet", path, "-o", "out")
    files = [file for file in Path("out").iterdir() if file.stem != "gpu_work"]
    events = sum(duckdb.sql(f"SELECT count(*) FROM '{file}'").fetchall()[0][0] for file in files)
    assert sum(file.stat().st_size for file in files) <= 7 * events
    kernels = duckdb.sql("SELECT count(*), sum(duration), max(start) FROM 'out/kernels.parquet'")
    assert kernels.fetchall() == sql(
        "SELECT count(*), sum(end - start), max(start) FROM CUPTI_ACTIVITY_KIND_KERNEL", path
    )
