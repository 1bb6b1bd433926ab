"""What `cmake --install` leaves. scripts/check-packages checks the packages themselves."""

import ctypes
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, FIXTURE, ROOT, command, error_of, gpuprof, profile, report

pytestmark = pytest.mark.unsanitized


def run(*words, status=0):
    done = subprocess.run(command(*words), capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed in one place, and then moved to another."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def test_it_runs_through_a_link_with_the_libraries_that_moved_with_it(prefix, monkeypatch):
    Path("link").symlink_to(prefix / "bin/gpuprof")
    monkeypatch.setattr("harness.GPUPROF", Path("link").absolute())
    script = f"{BUILD}/examples/host_pipeline; sleep 0.02; cat /proc/self/maps"
    done = profile("-t", "nvtx,osrt", "sh", "-c", script)
    loaded = set(re.findall(r"(/.*)/(libgpuprof_\w+)\.so", done.stdout))
    folder = str(prefix / "lib/gpuprof")
    assert loaded == {(folder, "libgpuprof_collector"), (folder, "libgpuprof_osrt")}
    assert {row["Range"]: row["Instances"] for row in report("nvtx_sum")}[":load"] == 20
    assert "nanosleep" in [row["Name"] for row in report("osrt_sum")]
    gpuprof("analyze", "t.sqlite")
    gpuprof("export", "--json", "t.sqlite")


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("bash-completion/completions/gpuprof", ["completion", "bash"]),
        ("zsh/site-functions/_gpuprof", ["completion", "zsh"]),
        ("man/man1/gpuprof.1", ["manual"]),
    ],
)
def test_completions_and_the_man_page_are_where_they_are_looked_for(prefix, file, words):
    assert (prefix / "share" / file).read_text() == gpuprof(*words).stdout


def test_the_program_copied_alone_names_what_it_lacks(prefix, monkeypatch):
    Path("bin").mkdir()
    monkeypatch.setattr("harness.GPUPROF", shutil.copy(prefix / "bin/gpuprof", "bin"))
    assert "libgpuprof_collector.so is missing" in error_of("profile", "true", status=125)


# PyTorch's functions that the library for memory takes the place of.
C10_HOOKS = {
    "_ZN3c1022memoryProfilingEnabledEv",
    "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE",
}


def test_every_library_for_targets_is_installed_and_shares_no_cpp_runtime(prefix):
    built = {path.name for path in BUILD.glob("lib/gpuprof/*.so")}
    installed = list(prefix.glob("lib/gpuprof/*.so"))
    assert len(built) > 1 and {path.name for path in installed} == built
    for library in installed:
        assert not re.search(r"libstdc\+\+|libgcc_s", run("readelf", "-d", library).stdout), library
        symbols = run("nm", "-D", library).stdout
        found = set(re.findall(r" [^w] ((?:_Z|_Unwind_|__gxx_|__cxa_throw)\w*)", symbols))
        expected = C10_HOOKS if library.name == "libgpuprof_pytorch_memory.so" else set()
        assert found == expected, library


def test_a_targets_useless_libstdcxx_does_not_matter():
    Path("libstdc++.so.6").write_text("older than any")
    profile("-e", f"LD_LIBRARY_PATH={Path.cwd()}", BUILD / "tests/nvtx_features")
    assert report("nvtx_sum")


def test_find_package_builds_the_example_with_another_string_abi(prefix):
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CXX_FLAGS=-D_GLIBCXX_USE_CXX11_ABI=0"]
    run("cmake", "-GNinja", "-S", ROOT / "examples/api", "-B", ".", *settings)
    run("cmake", "--build", ".")
    kernels = report("cuda_gpu_kern_sum", FIXTURE)
    expected = [f"{row['Total Time (ns)']}\t{row['Name']}" for row in kernels]
    assert expected and run("./top_kernels", FIXTURE).stdout.splitlines() == expected
    assert "absent.sqlite" in run("./top_kernels", "absent.sqlite", status=2).stderr


def test_the_c_api_serves_other_languages(prefix):
    run("cc", "-std=c99", "-fsyntax-only", "-I", prefix / "include", "-include", "gpuprof/c_api.h", "-xc", "/dev/null")  # fmt: skip
    library = ctypes.CDLL(str(prefix / "lib/libgpuprof.so.0"))
    library.gpuprof_open.restype = ctypes.c_void_p
    library.gpuprof_report.restype = ctypes.POINTER(ctypes.c_size_t)
    library.gpuprof_last_error.restype = ctypes.c_char_p
    trace = ctypes.c_void_p(library.gpuprof_open(bytes(FIXTURE)))
    assert not library.gpuprof_report(trace, b"nonsense")
    assert b"nonsense" in library.gpuprof_last_error()
    table = library.gpuprof_report(trace, b"cuda_gpu_kern_sum")
    library.gpuprof_close(trace)
    kernels = report("cuda_gpu_kern_sum", FIXTURE)
    assert table[:2] == [len(kernels[0]), len(kernels)]
    library.gpuprof_free_table(table)


def test_missing_libraries_are_all_named_with_their_packages():
    settings = [f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("INCLUDE", "PACKAGE")]
    settings.append(f"-DCMAKE_FIND_ROOT_PATH={Path.cwd()}")
    errors = run("cmake", "-GNinja", "-S", ROOT, "-B", ".", *settings, status=1).stderr
    assert errors.count("CMake Error") == 1
    named = set(re.search("apt-get install (.*)", errors)[1].split())
    documented = re.search(
        r"apt-get install (.*?[^\\])\n", (ROOT / "docs/install.md").read_text(), re.S
    )[1]
    optional = {"libiberty-dev", "libomp-dev", "libvulkan-dev", "libegl-dev", "libffmpeg-nvenc-dev"}
    assert named == {word for word in documented.split() if word.endswith("-dev")} - optional
