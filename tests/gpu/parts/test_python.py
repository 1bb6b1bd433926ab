"""The Python stacks of CUDA calls."""

import sys
from pathlib import Path

import pytest
from gpukit import needs
from gpukit.commands import profile

pytestmark = needs.gpu()

CALLER = """\
from ctypes import CDLL, byref, c_void_p
driver, context, stream = CDLL("libcuda.so.1"), c_void_p(), c_void_p()
def wait_for_loss():
    assert driver.cuStreamSynchronize(stream) == 0
assert driver.cuInit(0) == 0
assert driver.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
assert driver.cuCtxSetCurrent(context) == 0
assert driver.cuStreamCreate(byref(stream), 0) == 0
for _ in range(20):
    wait_for_loss()
"""


def test_cuda_calls_have_python_stacks() -> None:
    Path("caller.py").write_text(CALLER)
    flags = ("--python-backtrace=cuda", "--cudabacktrace=sync:0")
    trace, _ = profile("python", *flags, sys.executable, "caller.py")
    if trace.rows("SELECT 1 FROM GPUPROF_DIAGNOSTICS WHERE code = 'unknown-python'"):
        pytest.skip("needs a release build of CPython 3.9 to 3.14")
    frames = trace.rows(
        """SELECT function, line, count(*) FROM python_backtraces JOIN python_frames USING (stack)
        WHERE name = 'cuStreamSynchronize' GROUP BY depth, function, line ORDER BY depth"""
    )
    assert [tuple(row) for row in frames] == [("wait_for_loss", 4, 20), ("<module>", 10, 20)]
    joined = "SELECT 1 FROM calls JOIN python_backtraces USING (process, tid, name, start, end)"
    assert len(trace.rows(f"{joined} WHERE name = 'cuStreamSynchronize'")) == 20
