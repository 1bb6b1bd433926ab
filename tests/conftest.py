import os
import shutil
import signal
import tempfile

import pytest
from aarch64 import aarch64  # noqa: F401
from browser import chromium, viewer  # noqa: F401
from harness import stop_started
from renderers import display, x_server  # noqa: F401
from ssh_hosts import host, ssh_server  # noqa: F401

# Under `nohup ... &` these are ignored, and every program that a test starts would inherit that.
# A handler that does nothing protects the tests as well, and is not inherited.
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)

# GCC 12's leak checker takes a thread-local block that lies 16 bytes into a page for one with an
# old glibc header, and crashes. It finds those blocks without this, as allocations of the loader.
os.environ.setdefault("LSAN_OPTIONS", "intercept_tls_get_addr=0")


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    """Each test works in an empty folder, and sees no sessions but its own."""
    monkeypatch.chdir(tmp_path)
    # Not under tmp_path, which can be too long for a socket's address.
    parent = tempfile.mkdtemp(prefix="gpuprof-test-")
    monkeypatch.setenv("GPUPROF_SESSION_DIR", os.path.join(parent, "sessions"))
    # Two runs of Open MPI at once race to make and remove the folder that they would share.
    monkeypatch.setenv("OMPI_MCA_orte_tmpdir_base", parent)
    yield
    stop_started()
    shutil.rmtree(parent)
