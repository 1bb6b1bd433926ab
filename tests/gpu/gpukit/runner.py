"""Runs each part in a pytest of its own, under a time limit, and reports as it goes."""

import argparse
import importlib.util
import json
import os
import shutil
import signal
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from gpukit import KIT, archive, report
from gpukit.machine import Machine, glibc_shortfall, manifest, survey
from gpukit.processes import adopt_orphans, end_descendants, execute
from gpukit.results import Check, Outcome, Part, read_checks

# No part runs past this. The rest of 8 minutes is for ending and archiving the last one.
RUN_SECONDS = 465
MOST_PART_SECONDS = 440
# A part may use time that earlier ones left, up to this many times its own.
MOST_STRETCH = 3
LOG_TAIL_CHARACTERS = 2000
PYTEST_STATUSES_OF_A_WHOLE_RUN = (0, 1)


def read_parts(path: Path) -> list[Part]:
    lines = [line.split() for line in path.read_text().splitlines() if line and line[0] != "#"]
    return [Part(name, float(seconds)) for name, seconds in lines]


def time_limit(part: Part, later: list[Part], seconds_left: float) -> float:
    """Later parts keep their own time, unless there is too little for all. Then all share alike."""
    reserved = sum(other.limit for other in later)
    share = seconds_left * part.limit / (part.limit + reserved)
    return max(
        0, min(MOST_STRETCH * part.limit, max(seconds_left - reserved, min(share, part.limit)))
    )


def run_part(part: Part, seconds: float, folder: Path, scratch: Path) -> None:
    """The part works in `folder`, whose files are archived."""
    log, output = scratch / f"{part.name}.jsonl", folder / "pytest.log"
    began = time.monotonic()
    done = execute(
        *(sys.executable, "-m", "pytest", KIT / f"parts/test_{part.name}.py"),
        *("-c", KIT / "parts/pytest.ini", "--basetemp", scratch / "pytest"),
        seconds=seconds,
        env={"GPU_KIT_LOG": str(log)},
        cwd=folder,
    )
    survivors = end_descendants()
    part.seconds = time.monotonic() - began
    part.checks = read_checks(log)
    output.write_text(done.out + done.errors)
    if done.status is None:
        problem = f"it was stopped after {seconds:.0f} s"
    elif done.status not in PYTEST_STATUSES_OF_A_WHOLE_RUN or (
        done.status and not any(check.is_bad for check in part.checks)
    ):
        problem = f"pytest ended with status {done.status}"
    elif survivors:
        problem = f"processes {survivors} could not be killed"
    else:
        return
    tail = (done.out + done.errors)[-LOG_TAIL_CHARACTERS:]
    part.checks.append(Check("the part as a whole", Outcome.FAILED, f"{problem}\n{tail}"))


def write_report(output: Path, machine: Machine, parts: list[Part]) -> None:
    staged = output / "report.new"
    staged.write_text(report.render(machine, parts))
    staged.replace(output / "report.md")


def prepare_environment(scratch: Path) -> None:
    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(name, None)
    # gpuprof then finds the CUPTI of PyTorch's wheels for other programs too.
    os.environ.setdefault("VIRTUAL_ENV", sys.prefix)
    os.environ.update(
        GPU_KIT_MACHINE=str(scratch / "machine.json"),
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
        PYTHONUNBUFFERED="1",
        PYTHONPATH=os.pathsep.join(filter(None, [str(KIT), os.environ.get("PYTHONPATH")])),
    )


def run_parts(parts: list[Part], output: Path, scratch: Path) -> int:
    deadline = time.monotonic() + RUN_SECONDS
    prepare_environment(scratch)
    machine = survey()
    (scratch / "machine.json").write_text(json.dumps(asdict(machine)))
    waiting = [part for part in parts if part.is_chosen]
    try:
        while waiting:
            write_report(output, machine, parts)
            part = waiting.pop(0)
            folder = scratch / "parts" / part.name
            folder.mkdir(parents=True)
            run_part(part, time_limit(part, waiting, deadline - time.monotonic()), folder, scratch)
            part.left_out_files = archive.add_folder(output / "traces.zip", folder)
            print(f"{part.name}: {report.tally(part.checks)}; {part.seconds:.0f} s", flush=True)
            for check in part.checks:
                if check.outcome != Outcome.PASSED:
                    why = f": {check.reason}" if check.outcome == Outcome.SKIPPED else ""
                    print(f"  {check.outcome} {check.name}{why}", flush=True)
    finally:
        end_descendants()
        write_report(output, machine, parts)
    status, summary = report.verdict(machine, parts)
    print(f"{summary}\nSee {output / 'report.md'}")
    return status


def why_it_cannot_start(parts: list[Part]) -> str | None:
    if not (KIT / "manifest.txt").exists():
        return "these are the kit's sources; scripts/gpu-kit makes the kit"
    if shortfall := glibc_shortfall(manifest()["gpuprof_glibc"]):
        return f"this gpuprof needs {shortfall}; make the kit with scripts/gpu-kit --tarball"
    if not importlib.util.find_spec("pytest"):
        return f"{sys.executable} has no pytest; start the kit with a Python that has"
    if sum(part.limit for part in parts) > MOST_PART_SECONDS:
        return f"the limits in parts/parts.txt add up to over {MOST_PART_SECONDS} s"
    return None


def main() -> int:
    parts = read_parts(KIT / "parts/parts.txt")
    names = [part.name for part in parts]
    parser = argparse.ArgumentParser(
        description="Checks gpuprof on this machine's GPU, in under 8 minutes.",
        epilog=f"The parts are {', '.join(names)}. The exit status is 0 for a pass on a GPU, "
        "1 for a failure, 2 if the kit cannot start, and 3 if nothing was shown on a GPU.",
    )
    parser.add_argument("output", type=Path, help="the folder for report.md and traces.zip")
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="PART")
    parser.add_argument("--without", nargs="+", choices=names, default=[], metavar="PART")
    arguments = parser.parse_args()
    if reason := why_it_cannot_start(parts):
        parser.exit(2, f"run: {reason}\n")
    output = arguments.output.resolve()
    if any((output / name).exists() for name in ("report.md", "traces.zip")):
        parser.exit(2, f"run: {output} holds an earlier run; name another folder\n")
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.exit(2, f"run: cannot make {output}: {error.strerror}\n")
    for part in parts:
        part.is_chosen = part.name in arguments.only and part.name not in arguments.without

    adopt_orphans()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    scratch = Path(tempfile.mkdtemp(prefix="gpu-kit-"))
    try:
        return run_parts(parts, output, scratch)
    finally:
        end_descendants()
        shutil.rmtree(scratch, ignore_errors=True)
