"""Stands in for Nsight Compute, and refuses flags and values that the real one would.

The program tells its launches by printing "launch NAME". NCU_PAGES has the raw page of each name.
With NCU_DENIED, the user may not read the counters. Each command is logged to ncu.log.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

MAGIC = b"NVR\0"


def refuse(message: str, status: int = 1) -> None:
    print(f"==ERROR== {message}")
    sys.exit(status)


def print_report() -> None:
    parser.add_argument("--import", dest="report", type=Path)
    parser.add_argument("--csv", action="store_true", required=True)
    parser.add_argument("--page", choices=["raw"], required=True)
    parser.add_argument("--print-units", choices=["auto", "base"])
    parser.add_argument("--print-kernel-base", choices=["function", "demangled", "mangled"])
    content = parser.parse_args().report.read_bytes()
    if not content.startswith(MAGIC + b'"ID"'):
        refuse("Failed to load report file.")
    sys.stdout.buffer.write(content.removeprefix(MAGIC))


def profile() -> None:
    parser.add_argument("--set", choices=["basic", "detailed", "full", "roofline"])
    parser.add_argument("--kernel-name-base", choices=["function", "demangled", "mangled"])
    parser.add_argument("--kernel-name", required=True)
    parser.add_argument("--launch-skip", type=int, default=0)
    parser.add_argument("--launch-count", type=int, choices=[1], required=True)
    parser.add_argument("--target-processes", choices=["all", "application-only"])
    for flag in ("--rename-kernels", "--profile-from-start", "--kill"):
        parser.add_argument(flag, choices=["on", "off", "yes", "no"])
    parser.add_argument("--export", required=True)
    parser.add_argument("--force-overwrite", action="store_true")
    parser.add_argument("program", nargs=argparse.REMAINDER)
    flags = parser.parse_args()
    if "%" in flags.export.replace("%%", ""):
        refuse("Unknown macro in the name of the report.")
    report = Path(flags.export.replace("%%", "%"))
    if report.exists() and not flags.force_overwrite:
        refuse(f"File {report} already exists.")

    print("==PROF== Connected to process 4242")
    done = subprocess.run(flags.program, stdout=subprocess.PIPE, text=True)
    print(done.stdout, end="")
    if "NCU_DENIED" in os.environ:
        refuse(
            "ERR_NVGPUCTRPERM - The user does not have permission to access NVIDIA GPU Performance Counters on the target device 0."
        )
    name = flags.kernel_name
    pattern = name.removeprefix("regex:") if name.startswith("regex:") else f"^{re.escape(name)}$"
    launched = re.findall("^launch (.*)", done.stdout, re.MULTILINE)
    picked = [each for each in launched if re.search(pattern, each)][flags.launch_skip :]
    if picked:
        report.write_bytes(MAGIC + json.loads(os.environ["NCU_PAGES"])[picked[0]].encode())
    else:
        print("==WARNING== No kernels were profiled.")
    if done.returncode:
        refuse(f"The application returned an error code ({done.returncode}).", done.returncode)


with open("ncu.log", "a") as log:
    print(json.dumps(sys.argv[1:]), file=log)
parser = argparse.ArgumentParser(allow_abbrev=False)
print_report() if sys.argv[1] == "--import" else profile()
