"""gpuprof monitor's live view, on a pseudo-terminal."""

import contextlib
import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import termios

import machines
import pytest
from harness import GPUPROF, command
from machines import Process, Series

HOME, LEAVE = "\x1b[1H", "\x1b[?25h\x1b[?1049l"


class Terminal:
    def __init__(self):
        self.master, self.slave = os.openpty()
        self.unread = b""

    def resize(self, columns, rows):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def until(self, text):
        while text.encode() not in self.unread:
            assert select.select([self.master], [], [], 60)[0], self.unread
            self.unread += os.read(self.master, 1 << 16)
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()

    def frame(self):
        self.until(HOME)
        return re.sub(r"\x1b\[\d+H", "\n", self.until(HOME)).replace("\x1b[2K", "")

    def modes(self):
        return termios.tcgetattr(self.slave)


@contextlib.contextmanager
def live(machine, size=(100, 30), **env):
    terminal = Terminal()
    terminal.resize(*size)
    terminal.first_modes = terminal.modes()
    terminal.process = subprocess.Popen(
        command("env", "--default-signal", "setsid", "--ctty", GPUPROF, "monitor", "-lms", 20),
        env=os.environ | machine.env() | {"TERM": "xterm", "NO_COLOR": "1"} | env,
        stdin=terminal.slave,
        stdout=terminal.slave,
    )
    try:
        yield terminal
    finally:
        terminal.process.kill()
        terminal.process.wait()
        os.close(terminal.master)
        os.close(terminal.slave)


@pytest.mark.parametrize("stop", [b"q", b"\x03", signal.SIGTERM])
def test_the_terminal_is_restored(stop):
    with live(machines.one_gpu()) as terminal:
        terminal.frame()
        assert terminal.modes() != terminal.first_modes
        if isinstance(stop, bytes):
            os.write(terminal.master, stop)
        else:
            terminal.process.send_signal(stop)
        terminal.until(LEAVE)
        assert terminal.process.wait(60) == 0
        assert terminal.modes() == terminal.first_modes


def test_suspending_leaves_the_screen_and_comes_back():
    with live(machines.one_gpu()) as terminal:
        terminal.frame()
        os.write(terminal.master, b"\x1a")
        terminal.until(LEAVE)
        terminal.process.send_signal(signal.SIGCONT)
        terminal.until("\x1b[?1049h")
        assert "GPU 0" in terminal.frame()


def test_histories_alarms_and_processes():
    machine = machines.one_gpu(
        utilization=Series(0, machines.NOT_SUPPORTED, 100),
        clock_reasons=0x20,
        processes=[Process(7, "/bin/train\x1b[2J", sm=55)],
    )
    with live(machine) as terminal:
        terminal.frame()
        frame = terminal.frame()
    assert re.search(r"Utilisation +100 % ▁·█", frame) and "GPU 0  thermal slowdown" in frame
    assert re.search(r"7 train\\x1b\[2J +512 MiB █+ +55 % ▅+", frame) and "\x1b" not in frame


def test_color_unless_refused():
    with live(machines.one_gpu(), NO_COLOR="") as terminal:
        assert "\x1b[36m" in terminal.frame()


@pytest.mark.parametrize("size", [(200, 70), (80, 24), (40, 14), (12, 4), (1, 1)])
def test_it_fits_the_window(size):
    machine = machines.nvswitch(processes=[Process(7, "x" * 300, sm=5)])
    with live(machine, size) as terminal:
        lines = terminal.frame().split("\n")
    assert len(lines) == size[1] and max(map(len, lines)) <= size[0]
    assert size[0] < 40 or sum("87 %" in line for line in lines) == 8


def test_a_dumb_terminal_gets_plain_lines():
    with live(machines.one_gpu(), TERM="dumb") as terminal:
        assert "\x1b" not in terminal.until("util 87 %")
