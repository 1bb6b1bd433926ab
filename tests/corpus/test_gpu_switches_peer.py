"""Our table of GPU context switches, beside the real nsys."""

from harness import launch, line, play, sql
from kit import needs_kit, nsys_profile, tool


@needs_kit
def test_nsys_declares_the_same_table_and_reads_our_trace():
    switches = [line("gpu_switch", context=1, at="now", operation=n) for n in (1, 2)]
    play([*launch(1), *switches], "--gpuctxsw", major=13.5)
    nsys_profile("-t", "nvtx", "-s", "none", "--cpuctxsw=none", "-o", "theirs", "true")
    tool("nsys", "export", "--type=sqlite", "--lazy=false", "-o", "n.sqlite", "theirs.nsys-rep")
    for query in (
        "SELECT * FROM pragma_table_info('GPU_CONTEXT_SWITCH_EVENTS')",
        "SELECT * FROM ENUM_GPU_CTX_SWITCH WHERE id >= 0",
    ):
        assert sql(query) == sql(query, "n.sqlite") != []
    assert len(sql("SELECT * FROM GPU_CONTEXT_SWITCH_EVENTS")) == 2
    assert '"k"' in tool("nsys", "stats", "-r", "cuda_gpu_kern_sum", "-f", "json", "t.sqlite")
