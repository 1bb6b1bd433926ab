"""Occupancy and the roofline of real reports, held against ncu's own columns."""

import csv
import lzma
from pathlib import Path

import pytest
from harness import gpuprof, report
from kit import KIT, needs_kit, unpack

pytestmark = needs_kit

REPORTS = {path.name.split(".")[0]: path for path in KIT.glob("corpus/ncu/*.csv.xz")}


def unpack_csv(name):
    Path("c.csv").write_bytes(lzma.decompress(REPORTS[name].read_bytes()))
    return "c.csv"


@pytest.mark.parametrize("name", sorted(REPORTS))
def test_occupancy_is_ncus_for_each_launch(name):
    with open(unpack_csv(name)) as file:
        launches = list(csv.DictReader(file))[1:]
    rows = {(row["Name"], row["Blocks"]): row for row in report("occupancy", "c.csv")}
    assert sum(row["Instances"] for row in rows.values()) == len(launches)
    for launch in launches:
        row = rows[launch["Kernel Name"], int(launch["launch__grid_size"])]
        assert row["Occupancy (%)"] == float(launch["sm__maximum_warps_per_active_cycle_pct"])
        assert row["Warps/SM"] == float(launch["sm__maximum_warps_avg_per_active_cycle"])
        assert row["Waves"] == pytest.approx(
            float(launch["launch__waves_per_multiprocessor"]), abs=0.0055
        )


def test_the_rooflines():
    def row(name):
        (only,) = report("roofline", unpack_csv(name))
        return only

    stencil = row("a100-stencil-cuda")
    assert (round(stencil["FLOP/Byte"], 2), stencil["Bound"], stencil["Limit"]) == (
        0.44,
        "memory",
        "bandwidth",
    )
    assert (stencil["GFLOP/s"], stencil["Peak GB/s"]) == pytest.approx((690, 2039), rel=0.005)
    assert row("rtx3070-scan")["Note"].startswith("no floating-point operations")
    basic = row("a100-stencil-basic")
    assert (basic["FLOP/Byte"], basic["Note"], basic["Bound"]) == (
        None,
        "no roofline in the report",
        "latency",
    )


def test_a_report_joins_its_trace():
    words = [unpack("a40-increase", "ncu"), "--counters", unpack_csv("a40-increase")]
    assert not gpuprof("stats", *words).stderr
    (row,) = report("occupancy", *words)
    assert (row["Occupancy (%)"], round(row["Waves"], 2), row["Achieved (%)"]) == (
        100,
        520.13,
        79.7,
    )
