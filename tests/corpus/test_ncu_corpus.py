"""The ncu commands for real traces, held against SQL and against NVIDIA's own demangler."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from harness import gpuprof, sql
from kit import NSYS_TRACES, needs_kit, unpack

pytestmark = needs_kit

KERNELS = """CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds m ON m.id = mangledName
  JOIN StringIds d ON d.id = demangledName"""


def hot(*words):
    return json.loads(gpuprof("analyze", "-f", "json", *words).stdout)["hot_kernels"]


def name_filter(kernel):
    (word,) = (word for word in shlex.split(kernel["ncu"]) if word.startswith("--kernel-name="))
    return word.split("=", 1)[1]


def test_launches_are_counted_over_the_whole_run():
    path = unpack("torch-cs336-nvtx-2024.6")
    rows = sql(f"SELECT m.value, start FROM {KERNELS} ORDER BY correlationId", path)
    kernels = hot(f"--from={rows[len(rows) // 2][1]}ns", path)
    assert kernels
    for kernel in kernels:
        starts = [start for name, start in rows if name == name_filter(kernel)]
        skip = starts.index(kernel["example"]["start_ns"])
        assert f" --launch-skip {skip} " in kernel["ncu"] and kernel["ncu_exact"]


def test_traces_that_start_late_say_so():
    first = hot("--kernel=*", unpack("torch-compile-graphs-2024.6"))[0]
    assert " --profile-from-start off " in first["ncu"] and not first["ncu_exact"]
    kernels = hot(unpack("nccl-2gpu-after-2026.2"))
    assert not any(kernel["ncu_exact"] for kernel in kernels)
    assert {kernel["ncu"] for kernel in kernels if kernel["name"].startswith("nccl")} == {None}


@pytest.mark.parametrize("name", [name for name in NSYS_TRACES if "no-" not in name[:15]])
def test_a_name_as_pytorch_spells_it_finds_the_kernel_as_nvidia_spells_it(name):
    rows = sql(f"SELECT DISTINCT m.value, d.value FROM {KERNELS}", unpack(name))
    symbols = "".join(f"{symbol}\n" for symbol, _ in rows)
    plain = subprocess.check_output(["c++filt"], input=symbols, text=True).splitlines()
    nvidia = {gcc: row[1] for gcc, row in zip(plain, rows, strict=True)}
    # Shorter kernels make up the fifth of the time that is not hot.
    times = [(gcc, 10) for gcc in nvidia] + [(f"filler{n}", 5) for n in range(len(nvidia) + 1)]
    events = [
        {
            "ph": "X",
            "cat": "kernel",
            "name": gcc,
            "pid": 0,
            "tid": 7,
            "ts": 100 * n + 1,
            "dur": time,
        }
        | {"args": {"device": 0, "stream": 7, "correlation": n + 1}}
        for n, (gcc, time) in enumerate(times)
    ]
    Path("t.json").write_text(json.dumps({"traceEvents": events}))
    kernels = {kernel["name"]: kernel for kernel in hot("t.json")}
    for gcc, spelled in nvidia.items():
        if not kernels[gcc]["ncu"]:
            assert gcc.startswith("nccl")
        elif "(" not in gcc:
            assert name_filter(kernels[gcc]) == gcc
        else:
            matches = re.compile(name_filter(kernels[gcc]).removeprefix("regex:")).search
            assert set(filter(matches, nvidia.values())) == {spelled}, (spelled, gcc)
            assert set(filter(matches, nvidia)) == {gcc}
