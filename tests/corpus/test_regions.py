import pytest
from harness import report
from kit import needs_kit, unpack

pytestmark = [needs_kit]


@pytest.mark.parametrize(
    ("trace", "flags", "name", "kernels", "time"),
    [
        ("torch-mnist-nvtx", [], "Backward pass", 7611, 255_911_640),
        ("torch-mnist-nvtx", ["--same-thread"], "Backward pass", 5251, 25_641_470),
        ("torch-cs336-a100-55k-kernels", [], "backward", 12_300, 971_863_175),
        ("torch-cs336-a100-55k-kernels", ["--same-thread"], "backward", 30, None),
        ("trt-realcugan", [], "/conv1_down_2/Conv + PWN(/LeakyRelu_4)", 137, 174_176_647),
    ],
)
def test_known_regions(trace, flags, name, kernels, time):
    rows = [row for row in report("regions", *flags, unpack(trace)) if row["Name"] == name]
    assert sum(row["Kernels"] for row in rows) == kernels
    assert time in (None, sum(row["Kernel Time (ns)"] for row in rows))
