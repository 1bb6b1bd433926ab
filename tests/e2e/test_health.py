"""Traces that cannot be true, and files that are damaged or unusual."""

import contextlib
import json
import os
import random
import shutil
import sqlite3
import struct
from pathlib import Path

import pytest
from harness import change, error_of, gpuprof, report
from pytorch_trace import PytorchTrace

KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"


def analysis(*words):
    return json.loads(gpuprof("analyze", "-f", "json", *words).stdout)


def health(*words):
    return [(note["severity"], note["code"], note["count"]) for note in analysis(*words)["health"]]


def database(steps, path="t.sqlite"):
    made = PytorchTrace()
    made.steps(steps)
    gpuprof("export", "--type=sqlite", "-o", path, made.save())
    return path


def kernel_totals(path):
    return [(row["Instances"], row["Total Time (ns)"]) for row in report("cuda_gpu_kern_sum", path)]


def test_a_healthy_trace_has_no_notes():
    assert health(database(5)) == health("t.json") == []
    assert gpuprof("stats", "t.sqlite").stderr == ""


@pytest.mark.parametrize(
    ("damage", "code", "kernels", "words"),
    [
        (
            f"UPDATE {KERNELS} SET start = 0, end = 0 WHERE rowid = 4",
            "misdated",
            7,
            "correlation id 4",
        ),
        (f"UPDATE {KERNELS} SET start = 0 WHERE rowid = 4", "misdated", 7, "left out"),
        (
            f"UPDATE {KERNELS} SET start = start - 5e9, end = end - 5e9 WHERE rowid = 2",
            "misdated",
            7,
            "left out",
        ),
        (
            f"UPDATE {KERNELS} SET end = end + 3e9 WHERE rowid = 2",
            "impossible-duration",
            8,
            "spans 6 later",
        ),
        (
            f"UPDATE {KERNELS} SET end = end + 3e9 WHERE rowid = 7",
            "impossible-duration",
            8,
            "spans 1 later",
        ),
        (
            f"UPDATE {KERNELS} SET start = start + 6e10, end = end + 6e10 WHERE rowid = 3",
            "misdated",
            7,
            "after later work",
        ),
        (f"INSERT INTO {KERNELS} SELECT * FROM {KERNELS} WHERE rowid = 8", "duplicate", 8, "copy"),
        (f"INSERT INTO {KERNELS} SELECT * FROM {KERNELS} WHERE rowid = 2", "duplicate", 8, "copy"),
        (
            f"UPDATE {KERNELS} SET start = start + 36e11, end = end + 36e11 WHERE rowid = 8",
            "misdated",
            7,
            "after all other events",
        ),
        (
            f"UPDATE {KERNELS} SET start = start + 1, end = start + 1 WHERE rowid = 5",
            "impossible-duration",
            8,
            "duration of zero",
        ),
        (f"DELETE FROM {KERNELS} WHERE rowid = 3", "no-gpu-work", 7, "1 of 8 launches"),
        (f"DELETE FROM {KERNELS} WHERE rowid = 8", "no-gpu-work", 7, "1 of 8 launches"),
        (
            f"UPDATE {KERNELS} SET demangledName = 777 WHERE rowid = 1",
            "unresolved-names",
            8,
            "StringIds",
        ),
    ],
)
def test_damage_is_counted_shown_first_and_fails_gates(damage, code, kernels, words):
    shutil.copy(database(8), "good.sqlite")
    change(damage)
    assert health("t.sqlite") == [("loss", code, 1)]
    first, verdict = gpuprof("analyze", "t.sqlite").stdout.split("\n\n")[:2]
    assert first.startswith("Loss") and words in " ".join(first.split())
    assert verdict.startswith(("The GPU's work takes", "A step takes"))
    assert words in gpuprof("stats", "t.sqlite").stderr
    assert sum(count for count, _ in kernel_totals("t.sqlite")) == kernels
    for pair in (["good.sqlite", "t.sqlite"], ["t.sqlite", "good.sqlite"]):
        gpuprof("stats", "--fail-above", "99999%", "--baseline", *pair, status=1)
    Path("b.toml").write_text("[[kernel]]\nmax_count = 99")
    assert words in gpuprof("check", "--budget=b.toml", "-f", "csv", "t.sqlite", status=1).stdout


def test_a_little_damage_warns_and_passes():
    change(f"UPDATE {KERNELS} SET start = 0, end = 0 WHERE rowid = 9", database(300))
    assert health("t.sqlite") == [("warning", "misdated", 1)]
    gpuprof("stats", "--fail-above", "1%", "--baseline", "t.sqlite", "t.sqlite")


@pytest.mark.parametrize("shift", [2_000_000, 9_000_000_000])
def test_a_shifted_clock_is_flagged_and_loses_nothing(shift):
    change(f"UPDATE {KERNELS} SET start = start - {shift}, end = end - {shift}", database(8))
    assert health("t.sqlite") == [("warning", "before-launch", 8)]
    assert kernel_totals("t.sqlite") == [(8, 7_200_000)]


@pytest.mark.parametrize("category", ["kernel", "cpu_op"])
def test_a_pytorch_event_at_zero_is_left_out_once(category):
    made = PytorchTrace()
    made.steps(4)
    (made.launch("late", 3500, 7) if category == "kernel" else made.add(category, "op", 0, 7))[
        "ts"
    ] = 0
    found = analysis(made.save())
    assert (found["gpus"][0]["span_ns"], found["gpus"][0]["start_ns"]) == (3_900_000, 20_000)
    assert health("t.json") == [("loss", "misdated", 1)]


def test_launches_that_leave_no_work_for_a_reason():
    made = PytorchTrace()
    made.call("cudaStreamBeginCapture", -900)
    made.call("cudaLaunchKernel", -800)
    made.call("cudaStreamEndCapture", -700)
    made.steps(200)
    made.call("cuLaunchKernel", 11, duration=2)
    made.call("cudaLaunchHostFunc", 500)
    made.call("cudaLaunchKernel", 199_100)
    assert health(made.save()) == []
    assert health("t.json", "--from=50ms", "--to=60ms") == []
    # Then the last launch's work must have ended.
    made.call("cudaDeviceSynchronize", 199_200, 900)
    assert health(made.save()) == [("warning", "no-gpu-work", 1)]


def test_work_that_was_still_queued_at_the_end_is_not_lost():
    made = PytorchTrace()
    for index in range(100):
        made.call("cudaLaunchKernel", 100 * index)
        if index < 10:
            made.on_gpu("kernel", "gemm", 10 + 1000 * index, 990)
    assert health(made.save()) == []
    # Then nothing can have been queued before it.
    made.call("cudaMemcpy", 10_000, 50)
    made.on_gpu("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", 10_020, 5, bytes=4)
    assert health(made.save()) == [("loss", "no-gpu-work", 90)]


def test_a_slow_launch_or_one_odd_id_makes_no_work_late():
    made = PytorchTrace()
    made.call("cudaLaunchKernel", 0, 2_000_000)
    made.on_gpu("kernel", "compiled on first use", 2_000_010, 900)
    made.launch("meanwhile", 5000, 50, tid=51)
    made.on_gpu("kernel", "odd", 6000, 50)["args"]["correlation"] = 999_999
    made.launch("later", 2_100_000, 900)
    assert health(made.save()) == []


def test_early_kernels_at_the_start_show_in_summaries():
    change(
        "UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET start = start + 9e9, end = end + 9e9;"
        f"UPDATE {KERNELS} SET start = start + 9e9, end = end + 9e9 WHERE rowid > 2",
        database(8),
    )
    assert "2 GPU operations dated" in gpuprof("stats", "t.sqlite").stderr


def test_a_trace_that_lost_all_its_copies():
    made = PytorchTrace()
    made.steps(12)
    for step in range(12):
        made.call("cudaMemcpyAsync", 1000 * step)
    made.call("cudaDeviceSynchronize", 11_100, 900)
    assert health(made.save()) == [("loss", "no-gpu-work", 12)]
    # The others may have been within the host.
    made.call("cudaMemcpyAsync", 12_100)
    made.on_gpu("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", 12_110, 5, bytes=4)
    assert health(made.save()) == []


def test_a_window_within_a_capture():
    made = PytorchTrace()
    made.steps(2)
    made.call("cudaStreamBeginCapture", 3000)
    for at in range(3100, 9000, 100):
        made.call("cudaLaunchKernel", at)
    made.call("cudaStreamEndCapture", 9100)
    made.launch("gemm", 20_000, 10)
    gpuprof("export", "--type=sqlite", "-o", "t.sqlite", made.save())
    assert health("--from=5ms", "--to=6ms", "t.sqlite") == []


def test_ranks_that_share_a_pid_are_flagged():
    made, other = PytorchTrace(), PytorchTrace(device=1)
    made.steps(4)
    for at in range(500, 4000, 1000):
        other.launch("gemm", at, 100, tid=51)
    made.events += other.events
    assert health(made.save()) == [("loss", "repeated-ids", 4)]


def test_a_converted_trace_counts_its_damage_once():
    made = PytorchTrace()
    made.steps(8)[3]["ts"] = 0
    gpuprof("export", "--type=sqlite", "-o", "t.sqlite", made.save())
    assert health("t.sqlite") == health("t.json") == [("loss", "misdated", 1)]


def test_a_kernel_with_no_name():
    made = PytorchTrace()
    del made.steps(4)[1]["name"]
    assert health(made.save()) == [("loss", "unresolved-names", 1)]


def test_a_trace_whose_kernels_are_all_lost_is_not_called_idle():
    found = analysis(change(f"DELETE FROM {KERNELS}", database(4)))
    assert "incomplete" in found["verdict"] and found["health"][0]["count"] == 4


def test_the_page_shows_damage_above_the_verdict(viewer):
    viewer.export(change(f"DELETE FROM {KERNELS} WHERE rowid = 3", database(8)))
    notice = viewer.page.locator(".notice").first
    assert "1 of 8 launches" in notice.inner_text()
    assert notice.bounding_box()["y"] < viewer.page.locator(".verdict").bounding_box()["y"]


def retyped(**expressions):
    columns = "start end deviceId streamId correlationId globalPid demangledName shortName".split()
    values = ", ".join(expressions.get(column, column) for column in columns)
    return (
        f"CREATE TABLE new ({', '.join(columns)}); INSERT INTO new SELECT {values} FROM {KERNELS};"
        f"DROP TABLE {KERNELS}; PRAGMA legacy_alter_table = ON; ALTER TABLE new RENAME TO {KERNELS}"
    )


UNUSUAL = {
    "text": retyped(
        start="CAST(start AS TEXT)", end="' ' || end || '.0'", demangledName="demangledName || ''"
    ),
    "real": retyped(start="start * 1.0", end="end * 1.0"),
    "view": f"PRAGMA legacy_alter_table = ON; ALTER TABLE {KERNELS} RENAME TO old;"
    f"CREATE VIEW {KERNELS} AS SELECT * FROM old WHERE correlationId % 500 <> 0",
    "free blocks": f"DELETE FROM {KERNELS} WHERE rowid % 400 = 0; UPDATE {KERNELS} SET gridX = 1 << 30",
    "small pages": "PRAGMA page_size = 512; PRAGMA auto_vacuum = FULL; VACUUM",
    "large pages": "PRAGMA page_size = 65536; VACUUM",
    "far ids": f"UPDATE {KERNELS} SET rowid = (rowid - 1000) << 40",
    "default": f"ALTER TABLE {KERNELS} ADD note TEXT DEFAULT 'x'",
}


def by_sql(path="t.sqlite"):
    with contextlib.closing(sqlite3.connect(path)) as opened:
        return opened.execute(f"SELECT count(*), sum(end - start) FROM {KERNELS}").fetchall()


@pytest.mark.parametrize("kind", UNUSUAL)
def test_an_unusual_file_gives_what_sql_gives(kind):
    change(UNUSUAL[kind], database(2000))
    assert kernel_totals("t.sqlite") == by_sql()


def test_a_pending_log_behind_a_link():
    with contextlib.closing(sqlite3.connect(database(10))) as writer:
        writer.executescript(f"PRAGMA journal_mode = WAL; UPDATE {KERNELS} SET end = start + 7")
        os.symlink("t.sqlite", "link.sqlite")
        assert kernel_totals("link.sqlite") == [(10, 70)]


@pytest.mark.parametrize(
    ("value", "codes"), [("NULL", {"bad-time"}), ("'soon'", {"bad-time", "wrong-type"})]
)
def test_a_time_that_is_none_is_counted(value, codes):
    change(retyped(end=f"iif(correlationId = 2, {value}, end)"), database(4))
    assert codes <= {code for _, code, count in health("t.sqlite") if count == 1}
    assert kernel_totals("t.sqlite") == [(3, 2_700_000)]


def test_kernels_stay_apart_without_their_names():
    change(f"DELETE FROM StringIds; UPDATE {KERNELS} SET demangledName = rowid % 2", database(4))
    assert kernel_totals("t.sqlite") == [(2, 1_800_000)] * 2
    assert "StringIds lacks the name of 4 rows" in gpuprof("stats", "t.sqlite").stderr


def test_a_view_that_never_ends_is_stopped():
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i AS start, i AS end FROM n WHERE i < 0"
    change(f"DROP TABLE {KERNELS}; CREATE VIEW {KERNELS} AS {endless}", database(1))
    assert "a view in place of a table takes too long" in error_of("stats", "t.sqlite")


def damaged(original, root, choose):
    """One fault in the table's root, which is an interior page, or in one of its leaves."""
    data = bytearray(original)
    size = struct.unpack_from(">H", data, 16)[0]
    size = 65536 if size == 1 else size
    top = (root - 1) * size
    count = struct.unpack_from(">H", data, top + 3)[0]
    cells = [top + at for at in struct.unpack_from(f">{count}H", data, top + 12)]
    first, second = choose.sample(cells, 2)
    leaf = (struct.unpack_from(">I", data, first)[0] - 1) * size
    fault = choose.randrange(5)
    if fault == 0:
        at = leaf + 512 * choose.randrange(size // 512)
        data[at : at + 512] = bytes(512)
    elif fault in (1, 2):
        page = (leaf, top)[fault - 1]
        cell_count = struct.unpack_from(">H", data, page + 3)[0]
        struct.pack_into(">H", data, page + 3, choose.randrange(cell_count + 3))
    elif fault == 3:
        data[first : first + 4] = data[second : second + 4]
    else:
        data[leaf + 8 : leaf + 12] = data[leaf + 10 : leaf + 12] + data[leaf + 8 : leaf + 10]
    return data


def test_a_damaged_table_is_refused_exactly_when_sqlite_finds_it_damaged():
    change("PRAGMA page_size = 4096; VACUUM", database(2000))
    original, whole = Path("t.sqlite").read_bytes(), by_sql()
    with contextlib.closing(sqlite3.connect("t.sqlite")) as opened:
        ((root,),) = opened.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [KERNELS])
    refusals = 0
    for seed in range(100):
        Path("d.sqlite").write_bytes(damaged(original, root, random.Random(seed)))
        try:
            with contextlib.closing(sqlite3.connect("d.sqlite")) as opened:
                is_sound = opened.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        except sqlite3.DatabaseError:
            is_sound = False
        if is_sound:
            assert kernel_totals("d.sqlite") == whole, seed
        else:
            refusals += 1
            assert f"is damaged in table {KERNELS}" in error_of("stats", "d.sqlite"), seed
    assert refusals > 80
