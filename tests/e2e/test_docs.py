"""Runs the manual's commands, on stand-ins for the programs and traces that they name."""

import gzip
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import jetsons
import machines
import pytest
from harness import (
    BUILD,
    FIXTURE,
    GPUPROF,
    ROOT,
    SCENARIO,
    cupti_double,
    diagnostics,
    gpuprof,
    launch,
    wait_until,
)
from made_up_jobs import data_parallel
from renderers import CODECS, ENCODE, VULKAN

PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
LAUNCHER = re.compile(r"(mpirun|mpiexec|srun|torchrun)\S* (.* )?(?=gpuprof )")
RANKS = dict.fromkeys(["OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID", "RANK"], "0")
NEEDS_A_GPU = "gpuprof selftest"
KERNEL = {"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": 1, "dur": 2}
SMI_ROW = "2026/01/02 03:04:05.678, 50 %, 100.00 W\n"
INPUTS = {
    "graph.json": json.dumps({"Layers": ["conv"]}).encode(),
    "build.log": b"[I] [TRT] [DlaLayer] conv\n",
    "profile.json": json.dumps(
        [{"count": 2}, {"name": "conv", "timeMs": 2, "averageMs": 1, "percentage": 100}]
    ).encode(),
    "model.pt.trace.json.gz": gzip.compress(json.dumps({"traceEvents": [KERNEL]}).encode()),
    "smi.csv": ("timestamp, utilization.gpu [%], power.draw [W]\n" + SMI_ROW).encode(),
    "noheader.csv": SMI_ROW.encode(),
    "tegrastats.log": f"01-02-2026 03:04:05 {jetsons.ORIN}\n".encode(),
}


def commands_of(page):
    for block in re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        typed = ""
        for line in block.replace("\\\n", "").splitlines():
            typed += line + "\n"
            try:
                shlex.split(typed, comments=True)
            except ValueError:
                continue
            launcher = LAUNCHER.match(typed)
            text, typed = typed[launcher.end() if launcher else 0 :].strip(), ""
            if text.startswith("gpuprof ") and not text.startswith(NEEDS_A_GPU):
                yield text


def write_program(name, body):
    Path(name).write_text(f"#!/bin/sh\n{body}\n")
    Path(name).chmod(0o755)


def stock_folder():
    # The GPU idles while a helper works, so that there are samples in a gap.
    script = FIXTURE.with_suffix(".script").read_text() + "sleep\tns=200000000\n"
    Path("app.script").write_text(script + "\n".join(launch(7)) + "\n")
    helper = "while [ ! -e over ]; do :; done &"
    write_program(
        "app", f"rm -f over; {helper} {BUILD}/tests/cupti_player13 < app.script; : > over"
    )
    shutil.copy("app", "trtexec")
    write_program("renderer", f"exec {VULKAN} frames=8 draws=1 queue_label=1")
    write_program("transcode", f"LD_LIBRARY_PATH={CODECS['LD_LIBRARY_PATH']} exec {ENCODE}")
    write_program("server", f"exec {SCENARIO} ranges=5 sleep=100000")
    write_program("python", f'exec {sys.executable} "$@"')
    write_program("flamegraph.pl", "exec cat")
    for name in ("train.py", "script.py"):
        Path(name).write_text("import os; os.execv('./app', ['app'])")
    data_parallel(2).save("ranks")
    for name, content in INPUTS.items():
        Path(name).write_bytes(content)


def prepare_traces(text):
    """Pages reuse names, and read traces that they do not record."""
    for pattern in re.findall(r"(?<!-o) ([\w*]+\.sqlite)\b", text):
        for name in {pattern.replace("*", rank) for rank in "01"}:
            if not Path(name).exists():
                shutil.copy(FIXTURE, name)
    if output := re.search(r"gpuprof profile .*?-o '?([\w.]+)(%q)?", text):
        Path(output[1] + ("0" if output[2] else "") + ".sqlite").unlink(missing_ok=True)


def session_count():
    return len(json.loads(gpuprof("sessions", "list", "-f", "json").stdout))


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(commands_of(page))], ids=lambda page: page.stem
)
def test_the_commands_of_a_page(page, request):
    if any("--remote" in text for text in commands_of(page)):
        home = request.getfixturevalue("host").home
        (home / "project").mkdir(exist_ok=True)
        shutil.copy(SCENARIO, home / "project/app")
    stock_folder()
    env = {**os.environ, **machines.nvswitch().env(), **cupti_double(), **RANKS, "BROWSER": "true"}
    env["PATH"] = f"{GPUPROF.parent}:{Path.cwd()}:{env['PATH']}"
    servers = []
    try:
        for text in commands_of(page):
            prepare_traces(text)
            if text.startswith("gpuprof monitor"):
                Path("overnight.sqlite").unlink(missing_ok=True)
                text = re.sub(r"monitor( [dp]mon)?", r"\g<0> --count 1", text.removesuffix("&"))
            if text.endswith("&"):
                servers.append(subprocess.Popen(["bash", "-c", f"exec {text[:-1]}"], env=env))
                wait_until(lambda: session_count() == len(servers))
                continue
            done = subprocess.run(
                ["bash", "-o", "pipefail", "-c", text], env=env, capture_output=True, timeout=120
            )
            if b"no CPU samples" in done.stderr and "no-cpu-sampling" in diagnostics("run.sqlite"):
                continue
            assert done.returncode == 0 and b"cannot trace" not in done.stderr, (text, done.stderr)
    finally:
        for server in servers:
            server.send_signal(signal.SIGTERM)
            server.wait()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_of_a_page(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
