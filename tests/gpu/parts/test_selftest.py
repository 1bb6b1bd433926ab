"""gpuprof's own test, and what can be shown of the kit's gpuprof with no GPU."""

import json
from pathlib import Path

from gpukit import GPUPROF, needs
from gpukit.commands import profile, run
from gpukit.plugin import note


def test_ranges_on_the_host() -> None:
    trace, _ = profile("host_pipeline", needs.program("host_pipeline"))
    assert len(trace.ranges("load")) == 20 and not trace.losses()
    rows = json.loads(run(GPUPROF, "stats", "-r", "nvtx_sum", "-f", "json", trace.path).out)
    assert {row["Range"]: row["Instances"] for row in rows}[":load"] == 20


@needs.gpu()
def test_selftest() -> None:
    done = run(GPUPROF, "selftest", "-o", "selftest", status=None, seconds=40)
    for line in done.out.splitlines():
        note(f"`{line}`")
    assert done.status == 0, done.errors
    assert list(Path().glob("selftest*.sqlite"))
