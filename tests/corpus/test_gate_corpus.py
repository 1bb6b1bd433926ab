import json
import shutil
import sqlite3
from pathlib import Path

import pytest
from harness import gpuprof
from kit import KIT, NSYS_TRACES, needs_kit, unpack

pytestmark = needs_kit


def diff(base, new):
    return json.loads(gpuprof("diff", "-f", "json", base, new).stdout)


def assert_equals_itself(trace):
    found = diff(trace, trace)
    assert found["changes"] == found["regions"] == found["findings"] == []
    assert all(total["trend"] == "same" for total in found["totals"])
    assert found["elapsed"]["verdict"] == "same" and found["causes"] == []
    gpuprof("stats", "-r", "summary", "--baseline", trace, "--fail-above", "0%", trace)
    if found["totals"]:
        gpuprof("check", "--write-budget", "start.toml", "--headroom", "0%", trace)
        gpuprof("check", "--budget", "start.toml", trace)


@pytest.mark.parametrize("name", NSYS_TRACES)
def test_an_nsys_trace_against_itself(name):
    assert_equals_itself(unpack(name))


@pytest.mark.parametrize("path", sorted(KIT.glob("corpus/kineto/*.json.gz")), ids=lambda p: p.name)
def test_a_pytorch_trace_against_itself(path):
    assert_equals_itself(path)


@pytest.mark.parametrize("name", NSYS_TRACES)
def test_a_kernel_made_slower_is_named_and_fails(name):
    base = unpack(name)
    table = "CUPTI_ACTIVITY_KIND_KERNEL"
    with sqlite3.connect(shutil.copy(base, "slow.sqlite")) as database:
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchall():
            pytest.skip("it has no kernels")
        number, kernel = database.execute(
            f"SELECT id, value FROM {table} JOIN StringIds ON id = demangledName "
            "GROUP BY id ORDER BY sum(end - start) DESC"
        ).fetchone()
        database.execute(
            f"UPDATE {table} SET end = end + (end - start) / 10 WHERE demangledName = ?", [number]
        )
    (change,) = diff(base, "slow.sqlite")["changes"]
    assert (change["name"], change["trend"]) == (kernel, "grew")
    assert change["change_percent"] == pytest.approx(10, abs=0.1)
    Path("b.toml").write_text(f"[[kernel]]\nname = '{kernel}'\nmax_time_growth = '5%'")
    gpuprof("check", "--budget", "b.toml", "--baseline", base, "slow.sqlite", status=1)
    gate = ["stats", "-r", "summary", "--baseline", base, "--fail-above"]
    gpuprof(*gate, "5%", "slow.sqlite", status=1)
    gpuprof(*gate, "11%", "slow.sqlite")


def test_copies_that_were_taken_out_come_first():
    found = diff(unpack("pageable-copy-per-iter"), unpack("pageable-copy-per-iter-fixed"))
    assert [(c["kind"], c["trend"]) for c in found["changes"][:2]] == [("copy", "shrank")] * 2
    assert found["findings"][0]["trend"] in ("gone", "shrank")


def test_peer_copies_that_became_staged_are_called_out():
    direct, staged = unpack("p2p-4gpu-overlap"), unpack("staged-4gpu-no-p2p")
    assert "became staged: 96 copies" in diff(direct, staged)["warnings"][0]
    assert not any("staged:" in warning for warning in diff(staged, direct)["warnings"])
