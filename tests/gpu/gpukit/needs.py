"""Marks that skip a check, and say what this machine lacks."""

import functools
import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from gpukit import PROGRAMS
from gpukit.machine import Machine, glibc_shortfall, manifest
from gpukit.processes import execute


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


def cublas(name: str) -> dict[str, str]:
    """The environment in which a program finds cuBLAS: the system's, or else one that pip installed,
    as it does for PyTorch. Skips the running check if there is none."""
    if not (path := program(name)).exists():
        pytest.skip(f"needs {name}, and the kit was made without cuBLAS")
    found = [lib for folder in sys.path for lib in Path(folder).glob("nvidia/*/lib/libcublas.so.*")]
    inherited = os.environ.get("LD_LIBRARY_PATH", "")
    for folder in ["", *(str(library.parent) for library in found)]:
        env = {"LD_LIBRARY_PATH": ":".join(filter(None, [inherited, folder]))}
        # The loader lists the libraries, and does not run the program.
        listed = execute(path, seconds=10, env=env | {"LD_TRACE_LOADED_OBJECTS": "1"}).out
        if not (missing := re.findall(r"(\S+) => not found", listed)):
            return env
    pytest.skip(f"{name} needs {missing[0]}; add its folder to LD_LIBRARY_PATH")
