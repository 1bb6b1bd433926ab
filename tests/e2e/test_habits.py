"""What every command line tool is expected to do."""

import os
import pty
import re
import select
import signal
import subprocess
from pathlib import Path

import pytest
from harness import FIXTURE, GPUPROF, command, error_of, gpuprof

WITH_GPUPROF = {**os.environ, "PATH": f"{GPUPROF.parent}:{os.environ['PATH']}", "TERM": "xterm"}


def command_names():
    return re.findall(r"^  (\w+)", gpuprof("--help").stdout, re.MULTILINE) + ["monitor pmon"]


def test_every_command_has_help_with_examples_and_a_place_in_the_man_page():
    page = subprocess.run(
        ["groff", "-man", "-Tascii", "-ww", "-P-cbou", "-rLL=300n"],
        input=gpuprof("manual").stdout,
        capture_output=True,
        text=True,
    )
    assert page.stderr == "" and "cuda_gpu_kern_sum" in page.stdout
    assert len(command_names()) >= 20
    for name in command_names():
        text = gpuprof("help", *name.split()).stdout
        flags, examples = text.split("Examples:")
        assert f"Usage: gpuprof {name}" in flags and f"gpuprof {name}" in examples
        assert max(map(len, flags.splitlines())) <= 100
        section = page.stdout.split(f"gpuprof {name} [OPTIONS]")[1].split("Examples:")[0]
        for flag in re.findall(r"^  (?:-\w,)?(--[\w-]+)", flags, re.MULTILINE):
            assert flag == "--help" or flag in section


def test_version():
    assert re.fullmatch(r"gpuprof \d+\.\d+\.\d+\n", gpuprof("--version").stdout)


def read_until(terminal, ending):
    seen = b""
    while ending not in seen:
        assert select.select([terminal], [], [], 60)[0], seen
        seen += os.read(terminal, 4096)
    return seen.decode()


SHELLS = {
    "bash": (["bash", "--norc"], "source <(gpuprof completion bash)"),
    "zsh": (["zsh", "-f"], "autoload compinit; compinit -u -D; source <(gpuprof completion zsh)"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_completion_in_a_real_shell(shell):
    Path("my run.sqlite").touch()
    words, setup = SHELLS[shell]
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvpe(words[0], words, WITH_GPUPROF)
    try:
        os.write(terminal, f"{setup}; echo $((40 + 2))ready\n".encode())
        read_until(terminal, b"42ready")
        for typed, wanted in {
            "anal": "analyze",
            "monitor pmon --sel": "monitor pmon --select",
            "stats --form": "stats --format",
            "stats --format=ma": "stats --format=markdown",
            "stats -r nvtx_sum,osr": "stats -r nvtx_sum,osrt_sum",
            "stats --per-rank my": "stats --per-rank my run.sqlite",
            "profile --cuda-graph-trace g": "profile --cuda-graph-trace graph",
            "profile -o x --stats sha256s": "profile -o x --stats sha256sum",
            "profile -o x cat my": "profile -o x cat my run.sqlite",
        }.items():
            # Ctrl-A and Ctrl-E turn the completed line into one that only prints itself.
            os.write(terminal, f"gpuprof {typed}\t\x01echo $((1 + 1))@ \x05 @$((1 + 2))\n".encode())
            assert f"2@ gpuprof {wanted} @3" in read_until(terminal, b"@3")
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os.close(terminal)


def test_an_unknown_shell():
    assert "bash or zsh" in error_of("completion", "fish")


@pytest.mark.parametrize("disposition", [signal.SIG_DFL, signal.SIG_IGN])
@pytest.mark.parametrize("words", [["stats"], ["analyze"], ["export", "-o", "-"]])
def test_a_closed_pipe_ends_it_quietly(words, disposition):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        command(GPUPROF, *words, FIXTURE),
        stdout=writer,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGPIPE, disposition),
    )
    os.close(writer)
    assert done.returncode == -signal.SIGPIPE and b"error" not in done.stderr


def test_long_work_shows_progress_on_a_terminal():
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n"
    pid, terminal = pty.fork()
    if pid == 0:
        os.execve(GPUPROF, command(GPUPROF, "query", FIXTURE, endless), WITH_GPUPROF)
    try:
        assert re.search(
            r"running the query \([\d.]+ s\)\r\x1b\[K", read_until(terminal, b"\x1b[K")
        )
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os.close(terminal)
