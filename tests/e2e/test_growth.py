"""Memory on inputs of awkward shapes. scripts/check-growth measures time as well."""

import pytest
from harness import gpuprof
from pytorch_trace import PytorchTrace

pytestmark = [pytest.mark.unsanitized]


def peak_memory(*words):
    """Measured through a small parent, since a child starts with its parent's peak."""
    return int(gpuprof(*words, under=["time", "-f", "%M"]).stderr.split()[-1])


def with_missing_pops(steps):
    made = PytorchTrace()
    for step in range(steps):
        made.add("user_annotation", f"step {step}", 1000 * step, 1000 * (steps - step))
        made.launch("gemm", 1000 * step + 10, 900)
    return made.save(f"{steps}.json")


@pytest.mark.parametrize(
    "words",
    [
        ["regions", "-f", "csv"],
        ["stats", "-r", "nvtx_kern_sum"],
        ["export", "--json", "-o", "-"],
        ["export", "--type=html", "-o", "-"],
        ["diff", None],
    ],
)
def test_a_missing_pop_in_each_step(words):
    small, large = (
        peak_memory(*(word or path for word in words), path)
        for path in map(with_missing_pops, (800, 8000))
    )
    assert large < 10 * small


def with_a_gpu_for_each_step(steps):
    made = PytorchTrace()
    for step in range(steps):
        made.device = step
        made.add("user_annotation", "step", 1000 * step, 990)
        made.launch("ncclDevKernel_AllReduce_Sum_f32_RING_LL", 1000 * step + 10, 900)
    return made.save(f"{steps}.json")


@pytest.mark.parametrize("words", [["analyze"], ["stats", "-r", "collectives"]])
def test_a_gpu_for_each_step(words):
    small, large = (peak_memory(*words, with_a_gpu_for_each_step(steps)) for steps in (300, 3000))
    assert large < 10 * small


def test_a_row_for_each_rank_costs_little_more_than_their_sum():
    made = PytorchTrace()
    for index in range(50):
        made.launch(f"kernel {index}", 1000 * index, 900)
    paths = [made.save(f"rank{rank}.json") for rank in range(512)]
    # --from merges the files in memory. Without it they are read one by one, and a sum takes less.
    merged_sum = peak_memory("stats", "--from", "0", *paths)
    assert peak_memory("stats", "--per-rank", "--from", "0", *paths) < 3 * merged_sum
    assert peak_memory("stats", "--per-rank", *paths) < 2 * merged_sum


def test_query_stops_at_its_limit():
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"
    found = gpuprof("query", "--limit=3", with_missing_pops(1), endless)
    assert found.stdout.split()[2:6] == ["1", "2", "3", "Not"]
