"""Makes GPU kits, and runs them on the doubles."""

import functools
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import machines
import pytest
from harness import BUILD, ROOT, command, cupti_double

DRIVER = next(ROOT.glob(".cache/driver/**/libcuda.so.1"), None)
HAS_GPU = any(Path("/dev").glob("nvidia[0-9]*"))
needs_no_gpu = pytest.mark.skipif(HAS_GPU, reason="needs no GPU")
needs_nvcc = pytest.mark.skipif(
    not shutil.which("nvcc") or not (BUILD / "examples/launch_bound").exists(), reason="needs nvcc"
)


def make_kit(*words, status=0):
    done = subprocess.run(
        command(ROOT / "scripts/gpu-kit", *words),
        env={**os.environ, "GPUPROF_BUILD": str(BUILD)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stderr
    return done


_made = []


def shared_kit(tmp_path_factory):
    """One for each pytest process. It must not be changed."""
    if not _made:
        folder = tmp_path_factory.mktemp("made") / "the kit"
        make_kit(folder)
        _made.append(folder)
    return _made[0]


@pytest.fixture
def kit(tmp_path_factory):
    """A copy in another place, made of hard links. Change it only through put()."""
    return shutil.copytree(
        shared_kit(tmp_path_factory), Path("moved kit").resolve(), copy_function=os.link
    )


def put(path, text):
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def doubled_gpu(machine=None):
    """The environment of a machine whose driver, CUPTI and NVML are doubles."""
    env = {**(machine or machines.one_gpu()).env(), **cupti_double()}
    env["LD_LIBRARY_PATH"] = f"{BUILD / 'tests/driver'}:{env['LD_LIBRARY_PATH']}"
    env["PATH"] = f"{Path('tools').resolve()}:{os.environ['PATH']}"
    return env


@dataclass
class KitRun:
    out: str
    errors: str
    report: str

    @functools.cached_property
    def outcomes(self):
        pattern = r"^- (passed|skipped|FAILED|NOT RUN) `(.*?)`"
        return {name: outcome for outcome, name in re.findall(pattern, self.report, re.M)}


def run_kit(kit, *words, status, env=None, python=sys.executable, output="out"):
    done = subprocess.run(
        command(python, kit / "run", output, *words),
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=500,
    )
    path = Path(output, "report.md")
    report = path.read_text() if path.exists() else ""
    assert done.returncode == status, done.stdout + done.stderr + report
    return KitRun(done.stdout, done.stderr, report)
