"""What a newcomer's first command meets on a fresh machine."""

import os
import subprocess
from pathlib import Path

from harness import ROOT

LOCKED = "E: Could not get lock /var/lib/apt/lists/lock. It is held by process 1 (apt-get)"


def install_with(apt_get):
    for name, script in {"apt-get": apt_get, "dpkg-query": "exit 1", "sudo": '"$@"'}.items():
        Path(name).write_text(f"#!/bin/sh\n{script}\n")
        Path(name).chmod(0o755)
    return subprocess.run(
        ["bash", "-ec", f"source {ROOT}/scripts/common.sh; need_packages wanted"],
        env={**os.environ, "PATH": f"{Path.cwd()}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )


def test_installing_waits_for_apts_lock():
    done = install_with(f'mkdir "tried-$1" && echo "{LOCKED}" >&2 && exit 100; echo "$@" >>done')
    assert done.returncode == 0 and "Waiting for" in done.stderr
    assert [line.split()[-1] for line in Path("done").read_text().splitlines()] == ["-qq", "wanted"]


def test_another_failure_of_apt_is_shown_at_once():
    done = install_with('echo "E: Unable to locate package" >&2; exit 100')
    assert (
        done.returncode == 1 and "Unable to locate" in done.stderr and "Waiting" not in done.stderr
    )
