import os
import shutil
import signal
import tempfile

import pytest
from browser import chromium, viewer  # noqa: F401
from harness import stop_started

# Under `nohup ... &` these are ignored, and every program that a test starts would inherit that.
# A handler that does nothing protects the tests as well, and is not inherited.
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    """Each test works in an empty folder, and sees no sessions but its own."""
    monkeypatch.chdir(tmp_path)
    # Not under tmp_path, which can be too long for a socket's address.
    parent = tempfile.mkdtemp(prefix="gpuprof-test-")
    monkeypatch.setenv("GPUPROF_SESSION_DIR", os.path.join(parent, "sessions"))
    yield
    stop_started()
    shutil.rmtree(parent)
