"""Marks that skip a check, and say what this machine lacks."""

import functools
import json
import os
import shutil
from pathlib import Path

import pytest

from gpukit import PROGRAMS
from gpukit.machine import Machine, glibc_shortfall, manifest


@functools.cache
def this_machine() -> Machine:
    return Machine(**json.loads(Path(os.environ["GPU_KIT_MACHINE"]).read_text()))


def gpu() -> pytest.MarkDecorator:
    machine = this_machine()
    return pytest.mark.skipif(not machine.gpu, reason=f"needs a GPU: {machine.why_no_gpu}")


def package(name: str) -> pytest.MarkDecorator:
    return pytest.mark.skipif(name not in this_machine().packages, reason=f"needs Python's {name}")


def tool(name: str) -> pytest.MarkDecorator:
    return pytest.mark.skipif(not shutil.which(name), reason=f"needs {name}")


def program(name: str) -> Path:
    """The path of an example or a probe. Skips the running check if it cannot start."""
    if shortfall := glibc_shortfall(manifest()["programs_glibc"]):
        pytest.skip(f"{name} needs {shortfall}; make the kit on an older system")
    if not (PROGRAMS / name).exists() and manifest()["nvcc"] == "none":
        pytest.skip(f"needs {name}, and the kit was made without nvcc or its CUPTI")
    return PROGRAMS / name
