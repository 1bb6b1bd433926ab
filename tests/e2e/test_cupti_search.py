"""Which CUPTI the collector takes, in the layouts that toolkits, conda and pip make."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, cupti_double, diagnostics, profile, sql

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


def put_refusing_cupti(folder, major=MAJOR):
    """A real one, which finds no GPU."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"libcupti.so.{major}"
    path.symlink_to(cupti_double(12)["REAL_CUPTI"])
    return path


def why_not_traced():
    [(message,)] = sql("SELECT message FROM GPUPROF_DIAGNOSTICS WHERE code = 'no-cuda'")
    return message


def test_one_that_refuses_to_start_is_passed_over(driver, root):
    put_refusing_cupti(root / "lib")
    usable = put_cupti(root / "lib", MAJOR - 1)
    assert chosen(driver, CONDA_PREFIX=str(root)) == usable
    assert diagnostics() == {"cupti-fallback": 1}


def test_if_all_refuse_each_is_named_once(driver, root):
    paths = [put_cupti(root / "lib", major) for major in (MAJOR, MAJOR - 1)]
    folder = str(root / "lib")
    chosen(
        driver,
        CONDA_PREFIX=str(root),
        LD_LIBRARY_PATH=folder,
        CUPTI_DOUBLE_FAIL="cuptiSubscribe=35",
    )
    assert [why_not_traced().count(f"{path} did not start") for path in paths] == [1, 1]


def test_no_other_is_tried_if_a_tool_holds_cupti(driver, root):
    first, _ = (put_cupti(root / "lib", major) for major in (MAJOR, MAJOR - 1))
    assert chosen(driver, CONDA_PREFIX=str(root), CUPTI_DOUBLE_FAIL="cuptiSubscribe=39") == first
    assert why_not_traced().count("did not start") == 1


@pytest.mark.parametrize("is_loaded", [False, True])
def test_no_other_is_tried_past_the_users_or_the_programs_choice(driver, root, is_loaded):
    refusing = put_refusing_cupti(root / "own")
    put_cupti(root / "lib")
    if is_loaded:
        chosen(driver, refusing, CONDA_PREFIX=str(root))
    else:
        chosen(driver, GPUPROF_CUPTI=str(refusing), CONDA_PREFIX=str(root))
    assert why_not_traced().count("did not start") == 1


def test_a_library_that_is_no_cupti_is_unloaded_again(driver, root):
    wrong = put(root / "libcupti.so.13", driver)
    script = PROGRAM + f"; print({str(wrong)!r} in open('/proc/self/maps').read())"
    done = profile(sys.executable, "-c", script, env={"GPUPROF_CUPTI": str(wrong)})
    assert done.stdout == "False\n" and "lacks" in why_not_traced()
