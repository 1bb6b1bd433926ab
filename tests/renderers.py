"""Real programs that draw, on Mesa's software drivers, and those that use the codecs' doubles."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, command, gpuprof, sql

VULKAN = BUILD / "tests/vulkan_renderer"
OPENGL = BUILD / "tests/opengl_renderer"
OPENGL_WINDOW = BUILD / "tests/opengl_window"
DECODER = BUILD / "tests/video_decoder"
CODECS = {"LD_LIBRARY_PATH": str(BUILD / "tests/doubles/video")}
ENCODE = (
    "ffmpeg -v error -f lavfi -i testsrc -frames:v 30 -pix_fmt yuv420p -c:v h264_nvenc -f null -"
)
# Otherwise a shader that is new to the program may not be new to Mesa.
MESA = {"MESA_SHADER_CACHE_DISABLE": "true"}


@pytest.fixture(scope="session")
def x_server():
    reader, writer = os.pipe()
    words = f"Xvfb -displayfd {writer} -nolisten tcp -noreset -screen 0 640x480x24"
    server = subprocess.Popen(words.split(), pass_fds=[writer], stderr=subprocess.DEVNULL)
    os.close(writer)
    with open(reader) as number:
        yield ":" + number.readline().strip()
    server.terminate()
    server.wait()


@pytest.fixture
def display(x_server, monkeypatch):
    monkeypatch.setenv("DISPLAY", x_server)


def alone(*words, env=None):
    environment = {**os.environ, **MESA, **(env or {})}
    return subprocess.run(
        command(*words), capture_output=True, text=True, check=True, env=environment, timeout=120
    )


def record(traces, *words, name="t", env=None, **options):
    flags = ["-f", "true", "-o", name, *(["-t", traces] if traces else [])]
    return gpuprof("profile", *flags, *words, env={**MESA, **(env or {})}, **options)


def own_counts(output):
    """What a renderer says that it did."""
    lines = [line.split() for line in output.splitlines()]
    return {words[1]: int(words[2]) for words in lines if words[:1] == ["calls"]}


def counts(view, path="t.sqlite"):
    return dict(sql(f"SELECT name, count(*) FROM {view} GROUP BY 1", path))


def doubles_counts(path, prefix):
    lines = [line.split() for line in Path(path).read_text().splitlines()]
    return {name: int(count) for name, count in lines if name.startswith(prefix)}


def on_a_quiet_machine(check, attempts=5):
    """Other tests take the cores at times, and that slows a software GPU."""
    for _ in range(attempts - 1):
        with contextlib.suppress(AssertionError):
            return check()
    return check()
