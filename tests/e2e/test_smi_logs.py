"""nvidia-smi's logs, as people save them."""

import json
from pathlib import Path

import pytest
from harness import error_of, gpuprof, report

HEADER = "timestamp, index, utilization.gpu [%], memory.used [MiB], power.draw [W]"
TIMES = ["2026/01/13 13:59:59.500", "2026/01/13 14:00:01.000"]
ROWS = [", 3, 20 %, 1024 MiB, 70.50 W", ", 3, 80 %, 3072 MiB, 71.50 W"]


def log(times=TIMES):
    return "\n".join([HEADER, *map(str.__add__, times, ROWS)]) + "\n"


def read(content):
    Path("log.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    done = gpuprof("query", "-f", "json", "log.csv", "SELECT * FROM gpu_samples", env={"TZ": "UTC"})
    zero = gpuprof("stats", "-r", "summary", "log.csv", env={"TZ": "UTC"}).stdout
    assert "2026-01-13T13:59:59" in zero
    return [tuple(row.values()) for row in json.loads(done.stdout)], done.stderr


CLEAN = [
    (time, 3, name, value)
    for time, values in [(0, (20, 1024, 70.5)), (1_500_000_000, (80, 3072, 71.5))]
    for name, value in zip(
        ("GPU Utilization [%]", "Memory Used [MiB]", "Power [W]"), values, strict=True
    )
]

SPELLINGS = {
    "clean": log(),
    "titles": "nohup: ignoring input\n[job 7] nvidia-smi --query-gpu=index,memory.used -l 1\n\n"
    + log(),
    "title with a date": "Started, 2026/01/13 13:59:58\n" + log(),
    "semicolons and decimal commas": "sep=;\n" + log().replace(", ", ";").replace(".50 W", ",50 W"),
    "tabs": log().replace(", ", "\t"),
    "bars": log().replace(", ", " | "),
    "capitals": log().upper(),
    "empty rows": log().replace("\n", "\r\n,,,,\r\n\r\n"),
    "quotes": "\n".join(
        ",".join(f'"{cell}"' for cell in line.split(", ")) for line in log().splitlines()
    ).replace("3072", "3,072"),
    "units against numbers": log().replace("0 %", "0%").replace(" MiB", "MiB"),
    "other units": log().replace("1024 MiB", "1 GiB").replace("70.50 W", "70500 mW"),
    "no units": log().replace("0 %", "0").replace(" MiB", "").replace(" W", ""),
    "a last separator": log().replace("\n", ",\n"),
    "PowerShell": log().replace("\n", "\r\n").encode("utf-16"),
    "seconds": log(["1768312799.5", "1768312801"]),
    "milliseconds": log(["1768312799500", "1768312801000"]),
    "nanoseconds": log(["1768312799500000000", "1768312801000000000"]),
    "date and time apart": log().replace("timestamp", "date, time").replace("/13 ", "/13, "),
    "pandas": "\n".join(map("{},{}".format, ["", 0, 1], log().splitlines())),
    "points between thousands": log()
    .replace(", ", ";")
    .replace(".50 W", ",50 W")
    .replace("1024", "1.024"),
    "three decimals": log().replace("1024 MiB", "1.000 GiB").replace("0 %", "0.000 %"),
    "commas between thousands": log().replace(", ", "\t").replace(".50 W", ",500 mW"),
    "a date beside the timestamp": log()
    .replace("index", "date, index")
    .replace(", 3,", ", 2026-01-13, 3,"),
    "ISO": log(["2026-01-13T13:59:59.5Z", "2026-01-13T15:00:01+01:00"]),
    "day first": log(["13/01/2026 13:59:59.5", "13/01/2026 14:00:01"]),
    "dots": log(["13.01.2026 13:59:59.5", "13.01.2026 14:00:01"]),
    "twelve hours": log(["1/13/26 1:59:59.5 PM", "1/13/26 2:00:01 PM"]),
    "date": log(["Tue Jan 13 13:59:59.5 UTC 2026", "Tue Jan 13 14:00:01 UTC 2026"]),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same(spelling):
    assert read(SPELLINGS[spelling]) == (CLEAN, "")


def test_nothing_is_dropped_in_silence():
    text = log().replace("[W]", "[W], compute_mode").replace(" W\n", " W, Default\n")
    rows, errors = read(text.replace("80 %", "high"))
    assert len(rows) == 5
    assert "no measurements under compute_mode" in errors and "1 cell of utilization.gpu" in errors


def test_a_line_cut_short_is_not_a_low_reading():
    rows, errors = read(log() + "2026/01/13 14:00:02.000, 3, 80 %, 3072 MiB, 7")
    assert rows == CLEAN and "1 line" in errors


def test_dates_without_separators():
    rows, _ = read(log(["20260113135959", "20260113140001"]))
    assert {row[0] for row in rows} == {0, 2_000_000_000}


def test_a_time_that_a_spreadsheet_ruined():
    Path("log.csv").write_text(log(["59:59.5", "00:01.0"]))
    assert "timestamps such as '59:59.5'" in error_of("stats", "log.csv")


def without_index(rounds):
    rows = [
        f"2026/01/13 14:00:{second:02}.00{gpu}, {40 * gpu} %"
        for second, count in enumerate(rounds)
        for gpu in range(count)
    ]
    Path("log.csv").write_text("\n".join(["timestamp, utilization.gpu [%]", *rows]))
    return "log.csv"


@pytest.mark.parametrize(("rounds", "means"), [([3, 3, 3, 1], [0, 40, 80]), ([1, 1, 1], [0])])
def test_gpus_with_no_index_are_told_by_their_rounds(rounds, means):
    assert [row["Avg"] for row in report("gpu_metrics", without_index(rounds))] == means


def test_rounds_of_a_fast_loop():
    rows = [
        f"{1768312799000 + 100 * turn + 40 * gpu}, {100 * gpu} %"
        for turn in range(20)
        for gpu in (0, 1)
    ]
    Path("log.csv").write_text("\n".join(["timestamp, utilization.gpu [%]", *rows]))
    assert [row["Avg"] for row in report("gpu_metrics", "log.csv")] == [0, 100]


@pytest.mark.parametrize("field", ["uuid", "hostname"])
def test_one_index_for_two_gpus_is_refused(field):
    Path("log.csv").write_text(f"index, {field}, utilization.gpu [%]\n0, a, 0 %\n0, b, 100 %\n")
    assert "different GPUs with index 0" in error_of("stats", "log.csv")
    Path("log.csv").write_text(Path("log.csv").read_text().replace("b,", "[Unknown Error],"))
    assert [row["Avg"] for row in report("gpu_metrics", "log.csv")] == [50]


def test_uneven_rounds_ask_for_the_index():
    assert "add index to --query-gpu" in error_of("stats", without_index([3, 2, 2, 3, 2]))


def test_stats_shows_the_metrics_unasked():
    Path("log.csv").write_text(log())
    assert "GPU Utilization" in gpuprof("stats", "log.csv").stdout
    reports = json.loads(gpuprof("stats", "-f", "json", "log.csv").stdout)
    assert reports["gpu_metrics"][0]["Avg"] == 50 and reports["cuda_gpu_kern_sum"] == []
    assert "gpuprof stats shows them" in " ".join(gpuprof("analyze", "log.csv").stdout.split())


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("Tue Jan 13\n+---+\n| NVIDIA-SMI 590.1  Driver Version: 590.1 |\n", "--query-gpu="),
        ("# gpu  pid  type  sm  mem  command\n 0 9 C 5 5 app\n", "nvidia-smi pmon"),
        ("# gpu  pwr  gtemp  sm  mem\n 0 70 40 5 5\n", "nvidia-smi dmon"),
        ("version https://git-lfs.github.com/spec/v1\nsize 9\n", "git lfs pull"),
    ],
)
def test_what_is_no_trace_is_named_with_its_remedy(content, words):
    Path("file").write_text(content)
    assert words in error_of("stats", "file")
