import pytest
from harness import gpuprof, play, report, sql, unified_memory_lines
from kit import KIT, assert_same_table, needs_kit, tool, unpack

pytestmark = needs_kit


def test_nsys_metrics():
    path = unpack("torch-mnist-pinned-gpumetrics")
    wanted = sql(
        "SELECT metricName, count(*), avg(value), max(value) FROM GPU_METRICS "
        "JOIN TARGET_INFO_GPU_METRICS USING (typeId, metricId) GROUP BY 1",
        path,
    )
    rows = report("gpu_metrics", "--fold-numbers", path)
    found = {(row["Region"], row["Metric"]): row for row in rows}
    for name, count, mean, most in wanted:
        row = found["(all)", name]
        assert (row["Samples"], row["Avg"], row["Max"]) == (
            count,
            pytest.approx(mean, abs=0.051),
            most,
        )
    busy = found["Epoch # > Train > Batch #", "SM Active"]["Avg"]
    assert busy > 50 > 5 > found["Epoch # > Train > Data loading", "SM Active"]["Avg"]


def test_a_real_nvidia_smi_log():
    path = KIT / "corpus/smi/query-gpu-loop-noheader.csv"
    fields = "timestamp,utilization.gpu,utilization.memory,memory.used,memory.free,temperature.gpu,power.draw"
    found = {row["Metric"]: row for row in report("gpu_metrics", "--query-gpu", fields, path)}
    watts = [float(line.split(", ")[-1].split()[0]) for line in path.read_text().splitlines()]
    assert found["Power"]["Samples"] == len(watts)
    assert found["Power"]["Avg"] == pytest.approx(sum(watts) / len(watts), abs=0.051)


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", ["um_sum", "um_sum:rows=100", "um_total_sum"])
def test_unified_memory_reports_equal_nsys(name):
    play(unified_memory_lines(), "--cuda-um-cpu-page-faults", "--cuda-um-gpu-page-faults")
    words = ["stats", "-q", "-r", name, "-f", "csv", "t.sqlite"]
    theirs = tool("nsys", *words)
    assert theirs.count("\n") > 1
    assert_same_table(theirs, gpuprof(*words).stdout)
