"""What is kept when a program or a window ends with work still on the GPU."""

import signal

import pytest
from gpukit import needs
from gpukit.commands import profile, said
from gpukit.plugin import note
from gpukit.processes import Finished
from gpukit.trace import Trace

pytestmark = needs.gpu()

FINISHED = 100
IN_FLIGHT = 11
AFTER_RESET = 5
NO_RESULT = -(2**31)


def check_losses(trace: Trace, done: Finished, launched: int) -> None:
    kept = len(trace.kernels())
    note(f"{kept} of {launched} kernels were kept; reported lost: {trace.losses() or 'nothing'}")
    assert len(trace.ranges("finished")) == FINISHED
    assert len(trace.kernels_launched_in(*trace.ranges("finished"))) == FINISHED
    assert kept <= launched
    if kept < launched:
        assert trace.losses() and "none lost" not in done.errors, "kernels were lost in silence"


def test_sigkill() -> None:
    trace, done = profile("kill", needs.program("ending"), "kill", status=128 + signal.SIGKILL)
    check_losses(trace, done, FINISHED + IN_FLIGHT)


@pytest.mark.question("What does the flush at exit lose?")
def test_exit() -> None:
    trace, done = profile("exit", needs.program("ending"), "exit")
    check_losses(trace, done, FINISHED + IN_FLIGHT)


@pytest.mark.question("What does cudaDeviceReset lose?")
def test_reset() -> None:
    trace, done = profile("reset", needs.program("ending"), "reset")
    has_waited = said(done)["spin_finished"] == "1"
    note(f"The reset {'waited for' if has_waited else 'did not wait for'} the running kernel")
    check_losses(trace, done, FINISHED + IN_FLIGHT + AFTER_RESET)
    assert len(trace.kernels_launched_in(*trace.ranges("after reset"))) == AFTER_RESET
    if has_waited:
        durations = [kernel.duration for kernel in trace.kernels("spin")]
        assert durations == [pytest.approx(500e6, rel=0.02)], "a kernel that finished was cut off"


def test_a_call_that_never_returns() -> None:
    trace, _ = profile("blocked", needs.program("ending"), "blocked", status=128 + signal.SIGKILL)
    blocked = trace.rows(
        "SELECT value FROM CUPTI_ACTIVITY_KIND_RUNTIME JOIN StringIds ON id = nameId "
        f"WHERE returnValue = {NO_RESULT}"
    )
    assert [name.split("_")[0] for (name,) in blocked] == ["cudaDeviceSynchronize"]


def test_a_window_that_ends_on_a_busy_gpu() -> None:
    window = ["-c", "nvtx", "-p", "window", "--capture-range-end=stop"]
    trace, _ = profile("busy", *window, needs.program("busy_window"))
    assert len(trace.kernels_launched_in(*trace.ranges("window"))) == 20
    assert not trace.losses(), trace.losses()
