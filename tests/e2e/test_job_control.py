"""To a shell, a scheduler or a pipe, `gpuprof profile PROGRAM` behaves as PROGRAM does."""

import contextlib
import itertools
import os
import pty
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import (
    GPUPROF,
    SCENARIO,
    command,
    compile_c,
    finish,
    profile,
    range_counts,
    start_profile,
    tell,
    wait_until,
)

PROFILE = f"{GPUPROF} profile -f -o t"


class Terminal:
    """An interactive shell."""

    def __init__(self):
        self.shell, self.descriptor = pty.fork()
        if self.shell == 0:
            os.execvpe("bash", ["bash", "--norc", "-i"], {**os.environ, "TERM": "xterm"})
        self.unread = b""

    def type(self, text):
        os.write(self.descriptor, text.encode())

    def expect(self, text):
        """Returns what came before it."""
        while text.encode() not in self.unread:
            assert select.select([self.descriptor], [], [], 60)[0], self.unread
            self.unread += os.read(self.descriptor, 4096)
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()

    def pid_after(self, label):
        self.expect(label + "\r\n")
        return int(self.expect("\r\n"))


@pytest.fixture
def terminal():
    opened = Terminal()
    yield opened
    os.close(opened.descriptor)
    with contextlib.suppress(ProcessLookupError):
        os.kill(opened.shell, signal.SIGKILL)
    os.waitpid(opened.shell, 0)


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def test_ctrl_c_ends_a_scripts_loop(terminal):
    Path("loop").write_text(
        f"for i in 1 2; do {PROFILE} {SCENARIO} ranges=4 say=round$i read; done"
    )
    terminal.type("bash loop\n")
    terminal.expect("round1")
    terminal.type("\x03")
    terminal.expect("wrote")
    terminal.type('echo "status $?"\n')
    assert "round2" not in terminal.expect("status 130") and range_counts() == {"work": 4}


def test_a_crash_is_reported_as_a_shell_would():
    done = profile(SCENARIO, "ranges=1", f"raise={signal.SIGKILL:d}", status=137)
    assert "ended by signal 9 (Killed)" in done.stderr


def test_an_interrupt_for_gpuprof_alone_gives_the_programs_status():
    process = start_profile(SCENARIO, "say=ready", "read")
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    process.wait(60)
    finish(process, 130)


@pytest.mark.parametrize("stop", [f"raise={signal.SIGSTOP:d}", f"raise={signal.SIGTSTP:d}"])
def test_a_program_that_stops_itself_is_a_stopped_job(terminal, stop):
    terminal.type(f"{PROFILE} {SCENARIO} ranges=1 {stop} ranges=2 exit=7\n")
    terminal.expect("Stopped")
    terminal.type('fg; echo "status $?"\n')
    terminal.expect("status 7")
    assert range_counts() == {"work": 3}


def test_ctrl_z_and_fg(terminal):
    terminal.type(f"{PROFILE} {SCENARIO} say=pid say-pid read ranges=2\n")
    pid = terminal.pid_after("\rpid")
    for _ in range(20):
        terminal.type("\x1a")
        terminal.expect("Stopped")
        # A process that has yet to stop could still read what is typed.
        wait_until(lambda: state_of(pid) == "T")
        terminal.type("fg\n")
        wait_until(lambda: state_of(pid) != "T")
    terminal.type("\n")
    assert "Stopped" not in terminal.expect("wrote") and range_counts() == {"work": 2}


def test_gpuprof_goes_on_when_only_the_program_is_continued(terminal):
    terminal.type(f"{PROFILE} {SCENARIO} say=pid say-pid raise={signal.SIGSTOP:d} ranges=2\n")
    pid = terminal.pid_after("\rpid")
    terminal.expect("Stopped")
    os.kill(pid, signal.SIGCONT)
    terminal.expect("wrote")
    assert range_counts() == {"work": 2}


def test_workers_are_recorded_while_only_the_first_process_is_stopped(terminal):
    Path("job").write_text(
        f"""mkfifo go; echo pid; echo $$
        {SCENARIO} ranges=1 say=ready read ranges=400000 say=made <> go &
        wait"""
    )
    terminal.type(f"{PROFILE} --spool-size=4M sh job\n")
    pid = terminal.pid_after("\rpid")
    terminal.expect("ready")
    os.kill(pid, signal.SIGSTOP)
    time.sleep(0.3)
    Path("go").write_text("\n")
    terminal.expect("made")
    os.kill(pid, signal.SIGCONT)
    terminal.expect("wrote")
    assert range_counts() == {"work": 400001}


def test_recording_goes_on_under_a_stream_of_signals():
    script = f"trap '' USR1; echo ready; read line; exec {SCENARIO} ranges=400000 say=made"
    process = start_profile("--spool-size=4M", "sh", "-c", script)
    process.stdout.readline()
    for count in itertools.count():
        process.send_signal(signal.SIGUSR1)
        if count == 100:
            tell(process)
        if select.select([process.stdout], [], [], 0.002)[0]:
            break
    finish(process)
    assert range_counts() == {"work": 400000}


def test_a_scheduler_can_suspend_and_resume_the_program_through_gpuprof():
    process = subprocess.Popen(
        command(*PROFILE.split(), SCENARIO, "say-pid", "read", "ranges=2"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        process_group=0,
    )
    pid = int(process.stdout.readline())
    process.send_signal(signal.SIGTSTP)
    wait_until(lambda: state_of(pid) == state_of(process.pid) == "T")
    process.send_signal(signal.SIGCONT)
    finish(process)
    assert range_counts() == {"work": 2}


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize(
    "name", ["XCPU", "PWR", "ABRT", "VTALRM", "PROF", "RTMIN", "RTMAX", "PIPE", "SEGV", "WINCH"]
)
def test_any_signal_reaches_the_program_once(name, send):
    number = getattr(signal, "SIG" + name)
    process = start_profile(SCENARIO, f"count-signals={number:d}", "ranges=5")
    assert process.stdout.readline() == "ready\n"
    send(process.pid, number)
    assert finish(process)[0] == "signals=1\n" and range_counts() == {"work": 5}


@pytest.mark.unsanitized
@pytest.mark.parametrize("descriptor", [1, 7])
def test_a_pipe_ends_when_the_program_closes_it(descriptor):
    reader, writer = os.pipe()
    script = (
        f'exec {PROFILE} sh -c "exec {descriptor}>&-; read line" {descriptor}>&{writer} {writer}>&-'
    )
    process = subprocess.Popen(["bash", "-c", script], stdin=subprocess.PIPE, pass_fds=[writer])
    os.close(writer)
    assert select.select([reader], [], [], 60)[0] and os.read(reader, 1) == b""
    assert process.poll() is None
    process.communicate(b"\n")
    os.close(reader)


def test_a_writer_learns_that_the_program_has_closed_its_input():
    script = "import os, signal; os.close(0); print(flush=True); signal.pause()"
    process = start_profile("-t", "cuda", sys.executable, "-c", script)
    process.stdout.readline()
    with pytest.raises(BrokenPipeError):
        tell(process)


@pytest.mark.unsanitized
def test_a_trace_is_synced_before_it_gets_its_name_and_progress_shows_meanwhile(terminal):
    slow_disk = """#include <fcntl.h>
        #include <unistd.h>
        int fdatasync(int file) {
          while (access("synced", F_OK) != 0) usleep(1000);
          return 0;
        }"""
    library = compile_c(slow_disk, "slow_disk.so", "-shared", "-fPIC")
    terminal.type(f"LD_PRELOAD={library} {PROFILE} {SCENARIO} ranges=3\n")
    terminal.expect("finishing the trace (")
    assert not Path("t.sqlite").exists()
    Path("synced").touch()
    terminal.expect("wrote")
    assert range_counts() == {"work": 3}
