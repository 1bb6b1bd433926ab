"""How workloads/late_rank.py is recorded on two GPUs, and what gpuprof must say of it."""

from collections.abc import Mapping, Sequence
from typing import Any

from pytest import approx

from gpukit import WORKLOADS

STEPS = 20
BYTES = 4 << 20
LATE_NS = 50_000_000
TRACES = ["rank0.sqlite", "rank1.sqlite"]


def command(python: object, gpuprof: object) -> list[object]:
    return [
        *(python, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"),
        *("--no-python", gpuprof, "profile", "-o", "rank%q{RANK}"),
        *(python, WORKLOADS / "late_rank.py", STEPS, BYTES, LATE_NS / 1e9),
    ]


def expect_late_rank(collectives: Sequence[Mapping[str, Any]], analysis: Mapping[str, Any]) -> None:
    rows = [row for row in collectives if row["Operation"] == "AllReduce"]
    counts = [(row["Rank"], row["Ranks"], row["Matched"], row["Bytes"]) for row in rows]
    assert counts == [(rank, 2, STEPS, STEPS * BYTES) for rank in (0, 1)], rows
    assert rows[0]["Waits Most For"] == 1, rows
    assert rows[0]["Waiting (ns)"] == approx(STEPS * LATE_NS, rel=0.1), rows
    found = [finding for finding in analysis["findings"] if finding["id"] == "straggler"]
    assert [finding["ranks"] for finding in found] == [[1]], analysis["verdict"]
    assert found[0]["saving_ns"] == approx(STEPS * LATE_NS, rel=0.15), analysis["verdict"]
