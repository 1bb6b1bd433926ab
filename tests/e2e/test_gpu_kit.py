"""The GPU kit's machinery: making it, running parts, and the report."""

import os
import random
import re
import signal
import subprocess
import sys
import tarfile
import textwrap
import zipfile
from pathlib import Path

import pytest
from gpu_kits import doubled_gpu, kit, make_kit, needs_no_gpu, put, run_kit  # noqa: F401
from gpukit import archive, runner
from gpukit.results import Part
from harness import ROOT, command, has_ended, wait_until

pytestmark = pytest.mark.unsanitized

HANG = """
    import subprocess, time
    def test_before(): assert 1 + 1 == 2
    def test_hang():
        # A daemon that ignores SIGTERM.
        script = f"trap '' TERM; echo $$ > {PID}.new; mv {PID}.new {PID}; exec sleep 600"
        subprocess.run(["setsid", "--fork", "sh", "-c", script])
        time.sleep(600)
    def test_after(): assert 1 + 1 == 2
"""
GOOD = """
    import pathlib, pytest
    from gpukit.plugin import add_cost_row, note
    @pytest.mark.question("Is it so?")
    def test_good():
        note("Yes | no")
        add_cost_row(list("abcdef"))
        assert pathlib.Path("left.txt").write_text("kept") == 4
    @pytest.mark.question("And this?")
    def test_skip(): pytest.skip("needs two GPUs")
"""


def set_parts(folder, limit=60, **parts):
    put(folder / "parts/parts.txt", "".join(f"{name} {limit}\n" for name in parts))
    for name, text in parts.items():
        pid = f"PID = {str(Path('pid').resolve())!r}\n"
        put(folder / f"parts/test_{name}.py", pid + textwrap.dedent(text))


def test_the_kit_is_small_ignored_and_brings_its_libraries(kit):
    files = [path for path in kit.rglob("*") if not path.is_dir()]
    assert sum(path.stat().st_size for path in files) < 60e6
    assert not any(path.is_symlink() for path in files)
    subprocess.run(["git", "init", "-q"], check=True)
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b""
    program = kit / "gpuprof/bin/gpuprof"
    libraries = re.findall(
        r"(\S+) => (.*) \(", subprocess.check_output(["ldd", program], text=True)
    )
    outside = {name.split(".")[0] for name, path in libraries if not path.startswith(str(kit))}
    assert outside <= {"libc", "libm", "libdl", "librt", "libpthread"} and len(libraries) > 5
    seen = subprocess.check_output([program, "profile", "/usr/bin/env"], env={}, text=True)
    assert "LD_LIBRARY_PATH" not in seen and f"{kit}/gpuprof/lib/gpuprof" in seen


def test_a_tarball_takes_the_place_of_the_build_and_a_large_kit_is_refused(kit):
    put(kit / "gpuprof/from-the-tarball", "")
    with tarfile.open("g.tar.gz", "w:gz", compresslevel=0) as tarball:
        tarball.add(kit / "gpuprof", "gpuprof-1.0")
    make_kit("--tarball", "g.tar.gz", "second")
    assert Path("second/gpuprof/from-the-tarball").exists()
    with open(kit / "gpuprof/large", "wb") as large:
        large.truncate(60_000_000)
    with tarfile.open("g.tar.gz", "w:gz", compresslevel=1) as tarball:
        tarball.add(kit / "gpuprof", "gpuprof-1.0")
    assert "must stay under" in make_kit("--tarball", "g.tar.gz", "second", status=1).stderr
    assert [path.name for path in Path().glob("second*")] == ["second"]


def test_a_folder_that_is_no_kit_is_not_replaced():
    put(Path("mine/notes"), "")
    assert "is not a kit" in make_kit("mine", status=1).stderr
    assert os.listdir("mine") == ["notes"]


def test_the_run_goes_on_after_failures_and_reports_each(kit):
    set_parts(
        kit,
        failing="def test_wrong(): assert 1 + 1 == 3",
        broken="import no_such_module",
        crashing="import os\ndef test_crash(): os._exit(0)",
        good=GOOD,
    )
    done = run_kit(kit, status=1, env=doubled_gpu())
    assert done.outcomes == {
        **dict.fromkeys(["wrong", "the part as a whole", "crash"], "FAILED"),
        **{"good": "passed", "skip": "skipped"},
    }
    for text in (
        "FAILED on Test double: 1 passed, 3 failed, 1 skipped.",
        "assert (1 + 1) == 3",
        "no_such_module",
        "| Is it so? | `good` | Yes \\| no |",
        "| And this? | `skip` | Not answered (skipped): needs two GPUs |",
        "| a | b | c | d | e | f |",
        "| status: driver | ok: 580.65.06",
    ):
        assert text in done.report
    assert "skipped skip: needs two GPUs" in done.out
    assert sorted(os.listdir("out")) == ["report.md", "traces.zip"]
    assert zipfile.ZipFile("out/traces.zip").read("good/left.txt") == b"kept"


def test_a_part_that_hangs_is_killed_with_its_daemons(kit):
    set_parts(kit, hanging=HANG, good=GOOD)
    # A loaded machine may need longer to reach the hang.
    for limit in (1, 4, 16):
        put(kit / "parts/parts.txt", f"hanging {limit}\ngood 60\n")
        done = run_kit(kit, status=1, output=f"out{limit}")
        if Path("pid").exists():
            break
    assert has_ended(int(Path("pid").read_text()))
    outcomes = [done.outcomes[name] for name in ("before", "hang", "after", "good")]
    assert outcomes == ["passed", "FAILED", "NOT RUN", "passed"]
    assert f"it was stopped after {3 * limit} s" in done.report


def test_a_command_that_hangs_fails_only_its_own_check(kit):
    part = """
        from gpukit.commands import run
        def test_hang(): run("sleep", 600, seconds=0.1)
        def test_next(): assert run("echo", "here").out == "here\\n"
    """
    set_parts(kit, part=part)
    assert run_kit(kit, status=1).outcomes == {"hang": "FAILED", "next": "passed"}


def test_a_run_that_is_ended_leaves_its_report_and_no_process(kit):
    set_parts(kit, good=GOOD, hanging=HANG)
    with subprocess.Popen(command(sys.executable, kit / "run", "out"), env=os.environ) as process:
        try:
            wait_until(Path("pid").exists)
            report = Path("out/report.md").read_text()
        finally:
            process.terminate()
    assert "UNFINISHED" in report and "- passed `good`" in report
    assert process.returncode == 128 + signal.SIGTERM
    assert has_ended(int(Path("pid").read_text()))


@needs_no_gpu
def test_only_a_pass_on_a_gpu_looks_like_one(kit):
    set_parts(kit, good=GOOD, other="def test_wrong(): assert False")
    done = run_kit(kit, "--only", "good", status=3)
    assert "NOTHING SHOWN with no GPU" in done.out and "PASSED" not in done.out + done.report
    done = run_kit(kit, "--without", "other", status=0, env=doubled_gpu(), output="second")
    assert "PASSED on Test double: 1 passed, 1 skipped. Parts not chosen: other." in done.report


def test_what_keeps_it_from_starting(kit):
    assert "invalid choice" in run_kit(kit, "--only", "typo", status=2).errors
    assert "scripts/gpu-kit makes" in run_kit(ROOT / "tests/gpu", status=2).errors
    put(Path("earlier/report.md"), "")
    assert "an earlier run" in run_kit(kit, status=2, output="earlier").errors
    set_parts(kit, limit=441, good=GOOD)
    assert "add up to over 440 s" in run_kit(kit, status=2).errors
    manifest = (kit / "manifest.txt").read_text()
    put(kit / "manifest.txt", re.sub(r"gpuprof_glibc .*", "gpuprof_glibc 2.100", manifest))
    assert re.search(r"needs glibc 2\.100, .* --tarball", run_kit(kit, status=2).errors)


def test_every_part_has_a_limit():
    folder = ROOT / "tests/gpu/parts"
    parts = runner.read_parts(folder / "parts.txt")
    assert sorted(f"test_{p.name}.py" for p in parts) == sorted(p.name for p in folder.glob("*.py"))
    assert sum(part.limit for part in parts) <= runner.MOST_PART_SECONDS < runner.RUN_SECONDS < 480


@pytest.mark.parametrize("seed", range(20))
def test_parts_never_outlast_the_run_and_none_is_starved(seed):
    rng = random.Random(seed)
    waiting = [Part("", rng.uniform(1, 44)) for _ in range(10)]
    left = rng.choice([100, 465])
    has_enough = sum(part.limit for part in waiting) <= left
    while waiting:
        part = waiting.pop(0)
        limit = runner.time_limit(part, waiting, left)
        assert 0 < limit <= left + 1e-9
        assert limit >= part.limit - 1e-9 or not has_enough
        left -= limit * rng.choice([0.1, 1, 1])


def test_the_archive_leaves_out_what_does_not_fit(monkeypatch):
    monkeypatch.setattr(archive, "MOST_BYTES", 10_000)
    monkeypatch.setattr(archive, "LOG_BYTES", 3_000)
    Path("part").mkdir()
    for name, size in {"a.sqlite": 2000, "b.sqlite": 5200, "pytest.log": 5300}.items():
        Path("part", name).write_bytes(random.Random(size).randbytes(size))
    assert archive.add_folder(Path("t.zip"), Path("part")) == ["part/b.sqlite"]
    assert zipfile.ZipFile("t.zip").namelist() == ["part/a.sqlite", "part/pytest.log"]
