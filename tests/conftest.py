import os
import shutil
import tempfile

import pytest
from browser import chromium, viewer  # noqa: F401
from harness import stop_started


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
