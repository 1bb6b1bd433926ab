import gzip
import json
import os
import re
import shutil
import sqlite3
import struct
from pathlib import Path

import pytest
from harness import FIXTURE, error_of, gpuprof, report, sql, with_mounts


def span(category, name, start, duration, tid=5, **args):
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": 5,
        "tid": tid,
        "ts": start,
        "dur": duration,
        "args": args,
    }


def kineto(rank=0, base=1_700_000_000_000_000_000):
    gpu = {"device": 0, "stream": 7, "context": 1}
    events = [
        span("user_annotation", "step", 4203669612357.611, 100),
        span("cpu_op", "aten::mm", 4203669612360, 20.001),
        span("cuda_runtime", "cudaLaunchKernel", 4203669612361, 5, correlation=1),
        span(
            "kernel",
            "void gemm<float>(int)",
            4203669612370.123,
            7.5,
            correlation=1,
            grid=[2, 1, 1],
            **gpu,
        ),
        span("cuda_runtime", "cudaMemcpyAsync", 4203669612390, 5, correlation=2),
        span(
            "gpu_memcpy",
            "Memcpy HtoD (Pinned -> Device)",
            4203669612400,
            2,
            correlation=2,
            bytes=4000,
            **gpu,
        ),
        span("python_function", "main", 4203669612357.611, 1),
        {
            "ph": "i",
            "name": "[memory]",
            "pid": 5,
            "tid": 5,
            "ts": 4203669612365,
            "args": {"Total Allocated": 512, "Device Id": 0, "Device Type": 1},
        },
    ]
    document = {
        "schemaVersion": 1,
        "distributedInfo": {"rank": rank},
        "deviceProperties": [{"id": 0, "name": "Test GPU"}],
        "traceEvents": events,
        "baseTimeNanoseconds": base,
    }
    return json.dumps(document, indent=1).encode()


def write(name, content):
    Path(name).write_bytes(content)
    return name


def counts(*words):
    return {
        row["Item"]: row["Value"] for row in report("summary", *words) if row["Section"] == "Events"
    }


@pytest.mark.parametrize(
    "spell",
    [
        bytes,
        gzip.compress,
        lambda text: gzip.compress(text[:99]) + gzip.compress(text[99:]),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"7.5", b"75e-1"),
        lambda text: re.sub(rb"(: \d{1,9})(,?\n)", rb"\1.0\2", text),
        lambda text: text.replace(b"\n", b" " * 300_000),
    ],
)
def test_a_pytorch_trace_in_any_spelling(spell):
    name = write("any.name", spell(kineto()))
    assert [
        (row["Start (ns)"], row["Duration (ns)"], row["GrdX"], row["SrcMemKd"], row["Device"])
        for row in report("cuda_gpu_trace", name)
    ] == [(12512, 7500, 2, None, "Test GPU (0)"), (42389, 2000, None, "Pinned", "Test GPU (0)")]
    assert [(row["Path"], row["Kernels"], row["Copy Bytes"]) for row in report("regions", name)][
        :2
    ] == [("step", 1, 4000), ("step > aten::mm", 1, 0)]


def test_escapes_and_raw_control_characters_in_names():
    name = write(
        "t.json", kineto().replace(b"aten::mm", b"raw\x01\n\xff C:\\dir \\u00e9\\ud83d\\ude80\\t")
    )
    assert report("regions", name)[1]["Name"] == "raw\x01\n\\xff C:\\dir é🚀\t"


@pytest.mark.parametrize(
    "spell",
    [
        lambda text: text[: text.index(b"Memcpy HtoD")],
        lambda text: gzip.compress(text, 0)[: text.index(b"Memcpy HtoD")],
    ],
)
def test_a_cut_off_trace_yields_what_it_holds(spell):
    name = write("t.json", spell(kineto()))
    assert (counts(name)["Kernels"], counts(name)["Copies"]) == (1, 0)
    assert "cut off" in gpuprof("stats", name).stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: kineto().replace(b'"main"', b"[" * 100_000), "64 deep"),
        (lambda: gzip.compress(b'{"traceEvents": [' + b"{}," * 30_000_000), "200 times"),
        (lambda: b'{"a": "' + b"x" * (65 << 20), "64 MiB"),
        (lambda: b'{"name": "package"}', "not a trace"),
        (lambda: gzip.compress(b"hello"), "not a trace"),
        (lambda: b'{"traceEv', "cut off"),
    ],
)
def test_absurd_or_foreign_json_is_refused(content, cause):
    assert cause in error_of("stats", write("t.json", content()))


def test_an_nvprof_database():
    database = sqlite3.connect("t.nvvp")
    database.executescript(f"""
        CREATE TABLE StringTable (_id_ INTEGER PRIMARY KEY, value); INSERT INTO StringTable VALUES (1, '_Z3addPf'), (2, 'outer');
        CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (cbid, start, end, processId, threadId, correlationId);
        INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (211, 110, 120, 9, -2, 1);
        CREATE TABLE CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL (start, end, correlationId, name);
        INSERT INTO CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL VALUES (130, 180, 1, 1), (0, 0, 2, 1);
        CREATE TABLE CUPTI_ACTIVITY_KIND_MARKER (flags, timestamp, id, name, objectId DEFAULT x'{struct.pack("<Ii", 9, -2).hex()}');
        INSERT INTO CUPTI_ACTIVITY_KIND_MARKER (flags, timestamp, id, name) VALUES (4, 200, 1, 0), (2, 100, 1, 2);""")
    (row,) = report("cuda_kern_exec_sum", "t.nvvp")
    assert (row["API Name"], row["Kernel Name"], row["QMin (ns)"]) == (
        "cudaLaunchKernel",
        "add(float*)",
        10,
    )
    assert (
        report("regions", "t.nvvp")[0]["Name"],
        report("regions", "t.nvvp")[0]["Kernel Time (ns)"],
    ) == ("outer", 50)


def test_an_nsys_export_from_before_enum_tables_and_mangled_names():
    sqlite3.connect("old.sqlite").executescript("""
        CREATE TABLE StringIds AS SELECT 1 id, 'add(float*)' value UNION SELECT 2, 'cudaLaunchKernel_v7000';
        CREATE TABLE TARGET_INFO_CUDA_GPU AS SELECT 0 deviceId, 'Old GPU' name;
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS SELECT 30 start, 80 end, 0 deviceId, 1 correlationId, 1 << 24 globalPid, 1 demangledName;
        CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY AS SELECT 1 start, 5 end, 8 bytes, 1 copyKind, 1 << 24 globalPid;
        CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME AS SELECT 10 start, 20 end, 0 eventClass, (1 << 24) + 1 globalTid, 1 correlationId, 2 nameId;
        CREATE TABLE NVTX_EVENTS AS SELECT 5 start, NULL end, 59 eventType, 'open' text, (1 << 24) + 1 globalTid UNION SELECT 25, NULL, 34, 'last', 1;""")
    row = report("regions", "old.sqlite")[0]
    assert (row["Name"], row["CPU Time (ns)"], row["Kernel Time (ns)"]) == ("open", 20, 50)
    assert report("gpu_util", "old.sqlite")[0]["Device Name"] == "Old GPU"
    query = "SELECT k.name, kind, r.left_open FROM kernels k, memcpys, ranges r"
    assert gpuprof("query", "-f", "csv", "old.sqlite", query).stdout.endswith(
        "add(float*),Host-to-Device,1\n"
    )


def test_an_nsys_report_needs_nsys_on_the_path():
    name = write("r.qdrep", b"NVIDIA Tegra Profiler Report 1.")
    assert "not on PATH" in error_of("stats", name, env={"PATH": "/nonexistent"})
    for script, works in ((f'cp {FIXTURE} "$5"', True), ("echo too new; exit 1", False)):
        os.chmod(write("nsys", f"#!/bin/sh\n{script}\n".encode()), 0o755)
        done = gpuprof("stats", name, env={"PATH": f"{os.getcwd()}:/bin"}, status=0 if works else 2)
        assert "scale" in done.stdout if works else "too new" in done.stderr


def test_nsys_is_asked_for_payloads_unless_it_is_too_old_for_that():
    name = write("r.qdrep", b"NVIDIA Tegra Profiler Report 1.")
    for test in ('"$6 $7" = "--include-json true"', "$# = 6"):
        script = f'#!/bin/sh\n[ {test} ] && cp {FIXTURE} "$5"\n'
        os.chmod(write("nsys", script.encode()), 0o755)
        assert "scale" in gpuprof("stats", name, env={"PATH": f"{os.getcwd()}:/bin"}).stdout


def test_ranks_merge_on_wall_clock_time():
    names = [
        write("late.json", kineto(1, 1_700_000_000_001_000_000)),
        write("early.json", kineto(0)),
    ]
    assert [row["Start (ns)"] for row in report("cuda_gpu_trace", "--kernel=gemm", *names)] == [
        12512,
        1_012_512,
    ]
    assert [row["Instances"] for row in report("cuda_gpu_kern_sum", *names)] == [2]
    assert [
        (row["Rank"], row["Instances"]) for row in report("cuda_gpu_kern_sum", "--per-rank", *names)
    ] == [(0, 1), (1, 1)]
    assert [row["Rank"] for row in report("gpu_util", *names) if row["Scope"] == "device"] == [1, 0]
    gpuprof("export", "--type=sqlite", "-o", "t.sqlite", *names)
    assert report("regions", "--per-rank", "t.sqlite") == report("regions", "--per-rank", *names)
    assert sql("SELECT count(*), sum(value) FROM GPUPROF_COUNTERS") == [(2, 1024)]


def test_only_allowed_variables_are_passed_on():
    shutil.copy(FIXTURE, "wild.sqlite")
    sqlite3.connect("wild.sqlite").executescript("""
        DROP TABLE GPUPROF_META; INSERT INTO StringIds VALUES (999, 'printed s3cr3t-value');
        CREATE TABLE TARGET_INFO_SYSTEM_ENV (name, value); CREATE TABLE META_DATA_CAPTURE (name, value);
        INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES ('DeviceEnvironment', 'HF_TOKEN=s3cr3t-value;NCCL_DEBUG=WARN');
        INSERT INTO META_DATA_CAPTURE VALUES ('PROCESS_0:ENVIRONMENT_VARIABLE', 'X="s3cr3t-value"'), ('PROCESS_0:COMMAND', 'app'),
          ('PROCESS_0:ARGUMENT_0', 's3cr3t-value');""")
    for kind in ("sqlite", "json", "perfetto", "nsys2json"):
        gpuprof("export", "--type", kind, "-o", kind, "wild.sqlite")
        assert b"s3cr3t" not in Path(kind).read_bytes()
    assert sql("SELECT * FROM GPUPROF_ENVIRONMENT", "sqlite") == [("NCCL_DEBUG", "WARN")]
    assert "s3cr3t" not in gpuprof("stats", "-r", "summary", "wild.sqlite").stdout


def test_a_read_only_folder():
    os.mkdir("fixed")
    shutil.copy(FIXTURE, "fixed/a?b#%.sqlite")
    sqlite3.connect("fixed/a?b#%.sqlite").execute("PRAGMA journal_mode = WAL").connection.close()
    under = with_mounts("mount --bind fixed fixed && mount -o remount,bind,ro fixed")
    assert "scale" in gpuprof("stats", "fixed/a?b#%.sqlite", under=under).stdout
    assert (
        "scale"
        in gpuprof("query", "fixed/a?b#%.sqlite", "SELECT name FROM kernels", under=under).stdout
    )
