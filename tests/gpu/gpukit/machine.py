"""What this machine has, found without importing a framework or loading the driver here."""

import importlib.metadata
import json
import os
import platform
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from gpukit import GPUPROF, KIT, WORKLOADS
from gpukit.processes import execute

PACKAGES = ("pytest", "torch", "triton", "jax")
SMI_FIELDS = "name,driver_version,memory.total,mig.mode.current"


@dataclass
class Machine:
    gpu: str | None
    why_no_gpu: str | None
    packages: dict[str, str]
    # The checks of `gpuprof status`, by name.
    status: dict[str, dict[str, str]]
    facts: dict[str, str]


def manifest() -> dict[str, str]:
    """What scripts/gpu-kit wrote about the build."""
    return dict(line.split(" ", 1) for line in (KIT / "manifest.txt").read_text().splitlines())


def glibc_version() -> str:
    return (os.confstr("CS_GNU_LIBC_VERSION") or "none 0").split()[1]


def glibc_shortfall(needed: str) -> str | None:
    have, need = ([int(n) for n in text.split(".")[:2]] for text in (glibc_version(), needed))
    return f"glibc {needed}, and this machine has {glibc_version()}" if have < need else None


def _output(*words: object, seconds: float) -> str:
    if not shutil.which(str(words[0])):
        return "not found"
    done = execute(*words, seconds=seconds)
    if done.status is None:
        return f"no answer in {seconds} s"
    return done.out.strip() or f"status {done.status}: {done.errors.strip()}"


def _packages() -> dict[str, str]:
    versions = {}
    for name in PACKAGES:
        try:
            versions[name] = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            continue
    return versions


def _processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    return f"{len(os.sched_getaffinity(0))} x {models[0] if models else platform.machine()}"


def survey() -> Machine:
    """The time limits here come out of the run's own."""
    driver = _output(sys.executable, WORKLOADS / "find_gpu.py", seconds=15)
    gpu = driver.removeprefix("GPU ") if driver.startswith("GPU ") else None
    text = _output(GPUPROF, "status", "-f", "json", seconds=8)
    checks = json.loads(text)["checks"] if text.startswith("{") else []
    packages = _packages()
    facts = {
        "gpuprof": f"{_output(GPUPROF, '--version', seconds=2)}, commit {manifest()['commit']}",
        "GPU": gpu or f"none: {driver}",
        "nvidia-smi": _output(
            "nvidia-smi", f"--query-gpu={SMI_FIELDS}", "--format=csv,noheader", seconds=5
        ),
        "Processor": _processor(),
        "System": f"Linux {platform.release()}, glibc {glibc_version()}, user {os.geteuid()}",
        "Python": ", ".join([platform.python_version(), *map(" ".join, packages.items())]),
        "ncu": _output("ncu", "--version", seconds=2).splitlines()[-1],
    }
    facts |= {f"status: {c['name']}": f"{c['status']}: {c['detail']}" for c in checks}
    if not checks:
        facts["status"] = text
    return Machine(gpu, None if gpu else driver, packages, {c["name"]: c for c in checks}, facts)
