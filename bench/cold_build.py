"""The CPU time of scripts/build in a new checkout, with the downloads already made."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import ROOT, duration, run, show


def build_time(revision: str, folder: str) -> float:
    checkout = Path(folder).resolve()
    run(["git", "clone", "-q", "--shared", ROOT, checkout])
    run(["git", "-C", checkout, "checkout", "-q", "--detach", revision])
    (checkout / ".cache").symlink_to(ROOT / ".cache")
    seconds = run([checkout / "scripts/build"]).cpu_seconds
    shutil.rmtree(checkout)
    return seconds


def cold_build(release: str) -> None:
    # At once, since the machine's speed changes within minutes.
    with ThreadPoolExecutor() as pool:
        ours, theirs = pool.map(build_time, ["HEAD", release], ["ours", "theirs"])
    show(
        f"CPU time of a cold build, beside {release}",
        duration(ours),
        duration(theirs),
        ours / theirs,
    )
