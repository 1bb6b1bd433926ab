"""No secret in a command or a variable reaches a file or a listing."""

import json
import shlex
import shutil
import sqlite3
from pathlib import Path

import pytest
from harness import FIXTURE, finish, gpuprof, report, start_profile, tell, wait_until

SCRIPT = (
    "export HF_TOKEN={0}; : --api-key '{0}' db.password={0} https://me:{0}@h/f?sig={0} "
    "'Authorization: Bearer {0}' --max-tokens 9; read line"
)
SECRET = "s3cr3tvalue"
BLANKED = ["bash", "-c", SCRIPT.format("[redacted]")]


def files_with_secret(*paths):
    files = [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]
    assert files
    return [file for file in files if SECRET.encode() in file.read_bytes()]


def stored_command(path):
    (row,) = (row for row in report("summary", path) if row["Item"] == "Command")
    return shlex.split(row["Value"])


def test_a_run_stores_none():
    env = {"NCCL_PROXY": f"http://me:{SECRET}@proxy"}
    process = start_profile("--", "bash", "-c", SCRIPT.format(SECRET), env=env)
    wait_until(lambda: "--max-tokens" in gpuprof("sessions", "list", "-f", "json").stdout)
    assert SECRET not in gpuprof("sessions", "list", "-f", "json").stdout
    assert files_with_secret(Path("t.sqlite.partial")) == []
    tell(process)
    finish(process)
    assert files_with_secret(Path("t.sqlite")) == []
    assert stored_command("t.sqlite") == BLANKED


@pytest.mark.parametrize("recorder", ["gpuprof", "nsys"])
def test_one_that_a_trace_holds_is_not_passed_on(recorder):
    shutil.copy(FIXTURE, "old.sqlite")
    words = ["bash", "-c", SCRIPT.format(SECRET)]
    database = sqlite3.connect("old.sqlite", isolation_level=None)
    if recorder == "gpuprof":
        update = "UPDATE GPUPROF_META SET value = ? WHERE name = 'command'"
        database.execute(update, [shlex.join(words).replace("'\"'\"'", "'\\''")])
    else:
        database.executescript(
            "DROP TABLE GPUPROF_META; CREATE TABLE META_DATA_CAPTURE (name, value)"
        )
        names = ["PROCESS_0:COMMAND", "PROCESS_0:ARGUMENT_0", "PROCESS_0:ARGUMENT_1"]
        database.executemany(
            "INSERT INTO META_DATA_CAPTURE VALUES (?, ?)", zip(names, words, strict=True)
        )
    database.close()
    assert stored_command("old.sqlite") == BLANKED
    for kind in ("sqlite", "json", "perfetto", "html"):
        gpuprof("export", "--type", kind, "-o", f"out.{kind}", "old.sqlite")
    assert files_with_secret(*Path().glob("out.*")) == []
    kernel = json.loads(gpuprof("analyze", "-f", "json", "old.sqlite").stdout)["hot_kernels"][0]
    assert shlex.split(kernel["ncu"])[-3:] == BLANKED
    assert "put the value back in place of [redacted]" in " ".join(kernel["ncu_notes"])
