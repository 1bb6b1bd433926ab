"""Many files, read one at a time. The oracle for a report is the same files merged in memory."""

import gzip
import json
import re
import shutil
from pathlib import Path

import pytest
from harness import FIXTURE, error_of, gpuprof, report
from made_up_jobs import MS, analyze, data_parallel, edit_events, straggler
from playwright.sync_api import expect
from pytest import approx

# This selects everything, but only from merged files.
MERGED = ["--from", "0"]


@pytest.fixture
def job():
    data_parallel(12, lambda rank, _: 1.2 if rank == 10 else 1).save(
        offset=lambda host: 20 * MS * host
    )


def in_order(rows):
    return sorted(
        rows, key=lambda row: [str(cell) for cell in row.values() if isinstance(cell, str)]
    )


@pytest.mark.parametrize(
    "name",
    "cuda_gpu_kern_sum cuda_gpu_kern_sum:nvtx-name:base cuda_gpu_kern_gb_sum cuda_gpu_mem_time_sum "
    "cuda_gpu_mem_size_sum cuda_api_sum cuda_api_gpu_sum nvtx_sum nvtx_pushpop_sum "
    "kernel_percentiles range_percentiles regions".split(),
)
def test_a_report_equals_that_of_the_merged_files(job, name):
    for number in (12, 13):
        gpuprof("export", "-t", "sqlite", "-o", f"job/rank{number}.sqlite", FIXTURE)
    files = sorted(Path("job").iterdir())
    gpuprof("export", "-t", "sqlite", "-o", "merged.sqlite", *files)
    found, wanted = (in_order(report(name, *words)) for words in (files, ["merged.sqlite"]))
    assert len(found) == len(wanted) > 0
    for ours, theirs in zip(found, wanted, strict=True):
        assert list(ours) == list(theirs)
        for column, value in theirs.items():
            is_quantile = re.match(r"Med|P\d", column)
            assert ours[column] == (
                approx(value, rel=0.01) if is_quantile else approx(value, abs=0.11)
            )


def test_rows_for_each_rank_are_in_numeric_order(job):
    rows = report("cuda_gpu_kern_sum", "--per-rank", "job")
    assert [row["Rank"] for row in rows] == sorted(2 * list(range(12)))
    assert rows == report("cuda_gpu_kern_sum", "--per-rank", *MERGED, "job")


def test_the_json_has_every_gpu_and_the_keys_of_any_other(job):
    ours, merged = analyze("job"), analyze(*MERGED, "job")
    assert list(ours) == list(merged)
    assert ours["gpus"] == sorted(merged["gpus"], key=lambda gpu: gpu["rank"])


def test_the_order_of_the_files_does_not_matter(job):
    files = sorted(Path("job").iterdir())
    assert analyze(*files) == analyze(*reversed(files)) == analyze("job")


def test_files_without_ranks_count_in_numeric_order(job):
    for path in Path("job").iterdir():
        path.write_text(path.read_text().replace("distributedInfo", "other"))
    assert straggler(analyze("job"))["ranks"] == [10]


def test_bad_ranks_are_named_and_the_rest_are_used(job):
    Path("job/rank2.json").unlink()
    text = Path("job/rank3.json").read_text()
    Path("job/rank3.json").write_text(text[: len(text) // 2])
    Path("job/rank4.json.gz").write_bytes(gzip.compress(Path("job/rank4.json").read_bytes())[:40])
    Path("job/rank4.json").unlink()
    Path("job/rank5.json").write_bytes(b"")
    Path("job/rank11.json").unlink()
    files = [*Path("job").iterdir(), "job/rank11.json"]
    diagnosis = analyze(*files)
    assert straggler(diagnosis)["ranks"] == [10]
    assert [(gap["first"], gap["last"]) for gap in diagnosis["job"]["missing_ranks"]] == [
        (2, 2),
        (4, 5),
        (11, 11),
    ]
    notes = "\n".join(note["message"] for note in diagnosis["health"])
    for errors in (notes, gpuprof("stats", *files).stderr):
        for part in (
            "rank3.json is cut off",
            "rank4.json.gz",
            "rank5.json is empty",
            "rank11.json",
            "ranks 2, 4, 5 and 11",
        ):
            assert part in errors
    assert len(gpuprof("analyze", *files).stdout.splitlines()) <= 40


def test_a_second_recording_of_a_rank_is_not_its_peer(job):
    shutil.copy("job/rank10.json", "job/rank10.again.json")
    diagnosis = analyze("job")
    assert straggler(diagnosis)["ranks"] == [10] and diagnosis["job"]["rank_count"] == 12
    assert [note["code"] for note in diagnosis["health"]] == ["repeated-rank"]


def test_a_file_left_from_another_job_is_named_and_not_blamed(job):
    data_parallel(12, lambda rank, step: 1.5 + step / 10).save("old", offset=lambda _: -3600e6)
    shutil.copy("old/rank9.json", "job")
    diagnosis = analyze("job")
    assert straggler(diagnosis)["ranks"] == [10]
    assert any("rank 9" in note["message"] for note in diagnosis["health"])


def test_an_empty_file_keeps_its_place_among_files_without_ranks(job):
    for path in Path("job").iterdir():
        path.write_text(path.read_text().replace("distributedInfo", "other"))
    Path("job/rank3.json").write_text("")
    diagnosis = analyze("job")
    assert straggler(diagnosis)["ranks"] == [10] and "rank10.json" in diagnosis["verdict"]
    assert "rank3.json is empty" in diagnosis["health"][0]["message"]
    assert straggler(analyze("--from", "0", "job"))["ranks"] == [10]


def test_commands_that_merge_a_folder_name_what_a_crash_left(job):
    Path("job/rank12.json").write_text("")
    Path("job/rank13.json").mkdir()
    for words in (
        ["stats", "-r", "cuda_gpu_trace"],
        ["diff", "job"],
        ["export", "-t", "sqlite", "-o", "all.sqlite"],
    ):
        errors = gpuprof(*words, "job").stderr
        assert "left out: job/rank12.json" in errors and "rank13" not in errors


def test_a_wait_for_a_missing_rank_casts_doubt_on_overlap(job):
    Path("job/rank10.json").unlink()
    diagnosis = analyze("job")
    assert not straggler(diagnosis) and "may be a wait for rank 10" in diagnosis["outlook"]


def test_a_slow_rank_that_lost_one_kernel_is_still_found(job):
    def lose_a_kernel(events):
        events.remove([event for event in events if event["name"] == "gemm"][17])
        return events

    edit_events(["job/rank10.json"], lose_a_kernel)
    diagnosis = analyze("job")
    assert straggler(diagnosis)["ranks"] == [10] and diagnosis["health"]


def test_patterns_that_only_some_files_match(job):
    for rank, name in ((1, "first"), (2, "second")):
        path = Path(f"job/rank{rank}.json")
        path.write_text(path.read_text().replace("gemm", name))
    rows = report("cuda_gpu_kern_sum", "--kernel", "first", "--kernel", "second", "job")
    assert {row["Name"]: row["Instances"] for row in rows} == {"first": 36, "second": 36}
    assert "matches nothing" in error_of("stats", "--kernel", "first", "--kernel", "third", "job")


def test_a_quoted_pattern_stands_for_its_files(job):
    assert analyze("job/rank*.json") == analyze("job")


def test_what_no_file_has_is_an_error(job):
    assert "matches nothing" in error_of("analyze", "--region", "nowhere", "job")
    assert "'99' matches nothing" in error_of("stats", "--rank", "1,99", "job")
    Path("empty").mkdir()
    assert "holds no trace" in error_of("analyze", "empty")


def test_some_ranks(job):
    diagnosis = analyze("--rank", "0,1,10", "job")
    assert [gpu["rank"] for gpu in diagnosis["gpus"]] == [0, 1, 10] and not diagnosis["health"]
    assert straggler(diagnosis)["ranks"] == [10]
    assert not analyze("--rank", "0,2", *sorted(Path("job").iterdir())[:5])["health"]
    assert analyze("--rank", "4", "job")["findings"] == analyze("job/rank4.json")["findings"]


def test_the_text_fits_a_screen_however_many_are_slow():
    data_parallel(200, lambda rank, _: 1.2 + rank / 1000 if rank % 7 == 3 else 1, steps=3).save()
    text = gpuprof("analyze", "job").stdout
    assert len(text.splitlines()) <= 40 and max(map(len, text.splitlines())) <= 100
    assert "ranks 3, 10, 17, 24, 31, 38 and 23 others" in " ".join(text.split())


def test_a_hosts_name_stays_text(job):
    for path in Path("job").iterdir():
        path.write_text(path.read_text().replace('"node', '"\\u001b[2J<b>'))
    data = json.loads(Path("job/rank0.json").read_text())
    assert "\x1b" in data["host_name"] and "\x1b" not in gpuprof("analyze", "job").stdout


def test_the_page_opens_on_a_heat_map_and_holds_the_outlier(job, viewer):
    page = viewer.export("job")
    typical = analyze("job")["job"]["typical_rank"]
    expect(page.locator(".card").first).to_contain_text("Ranks by step")
    expect(page.locator(".heat")).to_contain_text(f"ranks {typical} and 10")
    box = page.locator(".heat canvas").bounding_box()
    assert box["y"] + box["height"] < 900

    def cell(rank):
        return box["x"] + 64 + (box["width"] - 64) * (rank + 0.5) / 12, box["y"] + 18 + 2.5 * 26

    read = "(canvas, y) => [...canvas.getContext('2d').getImageData(0, y, canvas.width, 1).data]"
    line = page.locator(".heat canvas").evaluate(read, 18 + 65)
    pixels = (line[4 * int(cell(rank)[0] - box["x"]) :] for rank in range(12))
    redness = [red - blue for red, _, blue, *_ in pixels]
    assert redness[10] > 50 and max(redness[:10] + redness[11:]) < 10
    page.mouse.move(*cell(10))
    # The map starts where step 0 ends.
    expect(page.locator(".tooltip")).to_contain_text("rank 10 on node2, step 3")
    page.mouse.click(*cell(10))
    start, end = viewer.view()
    assert viewer.state()["tab"] == "timeline" and end - start == approx(77e6, rel=0.05)
    expect(page.locator(".tracks")).to_contain_text(re.compile("rank 10", re.IGNORECASE))
