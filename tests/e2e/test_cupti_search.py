"""Which CUPTI the collector takes, in the layouts that toolkits, conda and pip make."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, cupti_double, profile, sql

pytestmark = pytest.mark.unsanitized

# A version that no CUPTI on this machine can have, so that only the test's copies count.
MAJOR = 77
PACKAGES = "lib/python3.12/site-packages"
PROGRAM = """import ctypes, os, sys
for library in sys.argv[1:]: ctypes.CDLL(library)
ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection()"""


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    path = tmp_path_factory.mktemp("driver") / "libcuda.so.1"
    subprocess.run(
        ["cc", "-xc", "-", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", path],
        input=f"int cuDriverGetVersion(int* version) {{ *version = {MAJOR}000; return 0; }}",
        text=True,
        check=True,
    )
    return path


@pytest.fixture
def root(tmp_path):
    return tmp_path / "a [root]*"


def put(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, path))


def put_cupti(folder, major=MAJOR):
    return put(folder / f"libcupti.so.{major}", cupti_double()["GPUPROF_CUPTI"])


def chosen(*loaded, **env):
    env["REAL_CUPTI"] = cupti_double()["REAL_CUPTI"]
    profile("-t", "cuda", sys.executable, "-c", PROGRAM, *loaded, env=env)
    [(path,)] = sql("SELECT cuptiPath FROM GPUPROF_PROCESSES")
    return Path(path).resolve()


@pytest.mark.parametrize(
    ("variable", "folder"),
    [
        ("CUDA_HOME", "lib64"),
        ("CUDA_PATH", "extras/CUPTI/lib64"),
        ("CONDA_PREFIX", "lib"),
        ("CONDA_PREFIX", "targets/sbsa-linux/lib"),
        ("CONDA_PREFIX", f"{PACKAGES}/nvidia/cuda_cupti/lib"),
        ("VIRTUAL_ENV", f"{PACKAGES}/nvidia/cu13/lib"),
        ("LD_LIBRARY_PATH", "."),
    ],
)
def test_under_a_variable(driver, root, variable, folder):
    cupti = put_cupti(root / folder)
    assert chosen(driver, **{variable: str(root)}) == cupti


@pytest.mark.parametrize(
    ("library", "folder"),
    [
        ("lib/libcudart.so.12", "lib"),
        ("lib64/libcudart.so.12", "extras/CUPTI/lib64"),
        ("targets/x86_64-linux/lib/libcudart.so.12", "extras/CUPTI/lib64"),
        (f"{PACKAGES}/torch/lib/libtorch_cuda.so", f"{PACKAGES}/nvidia/cuda_cupti/lib"),
        ("dist-packages/torch/lib/libtorch_cuda.so", "dist-packages/nvidia/cu13/lib"),
    ],
)
def test_the_programs_own_comes_before_a_newer_toolkits(driver, root, library, folder):
    cupti = put_cupti(root / folder, MAJOR - 1)
    toolkit = put_cupti(Path("toolkit/lib64").absolute()).parent.parent
    assert chosen(driver, put(root / library, driver), CUDA_HOME=str(toolkit)) == cupti


def test_in_the_toolkit_whose_nvcc_is_on_the_path(driver, root):
    cupti = put_cupti(root / "extras/CUPTI/lib64")
    put(root / "bin/nvcc", "/bin/true")
    assert chosen(driver, PATH=f"{os.environ['PATH']}:{root}/bin") == cupti


def test_one_newer_than_the_driver_is_passed_over(driver, root):
    _, usable, _ = (put_cupti(root / "lib", major) for major in (MAJOR + 1, MAJOR - 1, MAJOR - 2))
    assert chosen(driver, CONDA_PREFIX=str(root)) == usable


def test_in_the_environment_that_gpuprof_is_installed_in(driver, root, monkeypatch):
    cupti = put_cupti(root / PACKAGES / "nvidia/cu13/lib")
    for file in ("lib/gpuprof/libgpuprof_collector.so", "bin/gpuprof"):
        put(root / file, BUILD / file)
    monkeypatch.setattr("harness.GPUPROF", root / "bin/gpuprof")
    assert chosen(driver) == cupti
