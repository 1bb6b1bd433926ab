"""Runs a made-up program under CUDA's rules, and saves what nsys would. Times are microseconds.

It shares no code with the replay, so running a program with and without a fix gives the true saving.
"""

import contextlib
import json
import sqlite3
from collections import defaultdict
from pathlib import Path

from harness import gpuprof

CALL = 4
LATENCY = 1
QUEUE = 1024
NULL_STREAM = 7
NONE = 2**32 - 1
PAGEABLE, PINNED, DEVICE = 0, 1, 2
GPUS = {
    "A100": {"name": "NVIDIA A100-SXM4-80GB", "smCount": 108, "computeMajor": 8, "computeMinor": 0},
    "A40": {"name": "NVIDIA A40", "smCount": 84, "computeMajor": 8, "computeMinor": 6},
    "GTX": {"name": "NVIDIA GeForce GTX 1070", "smCount": 15, "computeMajor": 6, "computeMinor": 1},
}
P = "CUPTI_ACTIVITY_KIND_"


class Program:
    def __init__(self, gpu="A100", pid=50, device=0, has_wait_records=True):
        self.model, self.pid, self.tid, self.device = GPUS[gpu], pid, pid, device
        self.has_wait_records = has_wait_records
        self.now = 1000
        self.strings, self.tables = {}, defaultdict(list)
        # When each stream, engine and event is done.
        self.streams, self.engines, self.events = defaultdict(int), defaultdict(int), {}
        self.blocking = set()
        self.ends, self.on_sms = [], []
        self.first_launch = None

    def add(self, table, start, end, **columns):
        for key in ("nameId", "demangledName", "shortName", "textId"):
            if key in columns:
                columns[key] = self.strings.setdefault(columns[key], len(self.strings))
        self.tables[table].append({"start": round(start * 1e3), "end": round(end * 1e3)} | columns)

    def on_thread(self, table, start, **columns):
        self.add(table, start, self.now, globalTid=self.pid << 24 | self.tid, **columns)

    def on_stream(self, table, start, end, stream, **columns):
        """It belongs to the next call."""
        ids = {"deviceId": self.device, "contextId": 1, "streamId": stream}
        ids |= {"correlationId": len(self.tables[P + "RUNTIME"]) + 1, "globalPid": self.pid << 24}
        self.add(P + table, start, end, **ids, **columns)

    def call(self, name, length=CALL, until=0):
        start, self.now = self.now, max(self.now, until) + length
        number = len(self.tables[P + "RUNTIME"]) + 1
        self.on_thread(P + "RUNTIME", start, nameId=name, correlationId=number, eventClass=0)

    def ready(self, stream, issue=CALL):
        """When the call has room in the queue, and when its work can start."""
        self.first_launch = self.first_launch or self.now
        room = self.ends[-QUEUE] if len(self.ends) >= QUEUE else 0
        others = self.blocking if stream == NULL_STREAM else set()
        if stream in self.blocking:
            others = {NULL_STREAM}
        waits = [self.streams[each] for each in {stream, *others}]
        return room, max(max(self.now, room) + issue, *waits) + LATENCY

    def done(self, stream, end):
        self.streams[stream] = end
        self.ends.append(end)

    def kernel(self, name, duration, stream=NULL_STREAM, blocks=50_000, threads=256, **more):
        """`more` has registers, shared (bytes), and issue (the call's length)."""
        issue = more.get("issue", CALL)
        room, start = self.ready(stream, issue)
        share = 0 if name.startswith("nccl") else min(1, blocks / self.model["smCount"])
        self.on_sms = [each for each in self.on_sms if each[0] > start]
        while sum(used for _, used in self.on_sms) + share > 1.001:
            start = min(self.on_sms)[0] + LATENCY
            self.on_sms = [each for each in self.on_sms if each[0] > start]
        self.on_sms.append((start + duration, share))
        shape = {
            "gridX": blocks,
            "blockX": threads,
            "gridY": 1,
            "gridZ": 1,
            "blockY": 1,
            "blockZ": 1,
        }
        shape |= {
            "registersPerThread": more.get("registers", 32),
            "staticSharedMemory": more.get("shared", 0),
        }
        self.on_stream(
            "KERNEL", start, start + duration, stream, demangledName=name, shortName=name, **shape
        )
        self.done(stream, start + duration)
        self.call("cudaLaunchKernel", issue, room)

    def copy(self, way, size, stream=NULL_STREAM, memory=PINNED, blocks=False, rate=None):
        """`way` is up, down or peer. `rate` is in bytes a microsecond."""
        room, start = self.ready(stream)
        start = max(start, self.engines[way])
        end = self.engines[way] = start + 1 + size / (rate or (25_000 if memory else 8000))
        kind, source, destination = {
            "up": (1, memory, DEVICE),
            "down": (2, DEVICE, memory),
            "peer": (10, DEVICE, DEVICE),
        }[way]
        self.on_stream(
            "MEMCPY",
            start,
            end,
            stream,
            bytes=size,
            copyKind=kind,
            srcKind=source,
            dstKind=destination,
        )
        self.done(stream, end)
        if blocks or memory == PAGEABLE:
            self.call("cudaMemcpy", 1, end)
        else:
            self.call("cudaMemcpyAsync", CALL, room)

    def wait(self, name, until, stream=NONE, event=NONE):
        if self.has_wait_records:
            self.on_stream(
                "SYNCHRONIZATION", self.now, max(self.now, until), stream, eventId=event, syncType=0
            )
        self.call(name, 1, until)

    def sync(self, stream=None):
        if stream is None:
            self.wait("cudaDeviceSynchronize", max(self.streams.values()))
        else:
            self.wait("cudaStreamSynchronize", self.streams[stream], stream)

    def record(self, event, stream):
        self.events[event] = self.streams[stream]
        if self.has_wait_records:
            self.on_stream("CUDA_EVENT", 0, 0, stream, eventId=event)
        self.call("cudaEventRecord", 1)

    def await_event(self, event, stream):
        self.streams[stream] = max(self.streams[stream], self.events[event])
        self.wait("cudaStreamWaitEvent", 0, stream, event)

    def sync_event(self, event):
        self.wait("cudaEventSynchronize", self.events[event], event=event)

    def poll(self, stream):
        while self.now < self.streams[stream]:
            self.call("cudaStreamQuery", 1)
            self.now += 9

    def host(self, duration, name=None, os_call=None):
        with self.range(name):
            start, self.now = self.now, self.now + duration
            if os_call:
                self.on_thread("OSRT_API", start, nameId=os_call, eventClass=27)

    def mpi(self, name, size, duration):
        start, self.now = self.now, self.now + duration
        self.on_thread("MPI_P2P_EVENTS", start, textId=name, size=size)

    @contextlib.contextmanager
    def range(self, name):
        start = self.now
        yield
        if name:
            self.on_thread("NVTX_EVENTS", start, text=name, eventType=59)

    def steps(self, count):
        for step in range(count):
            with self.range(f"step {step}"):
                yield step

    def elapsed(self):
        """In nanoseconds, from the first launch to the end of the GPU's work."""
        return round(1e3 * (max(self.ends) - self.first_launch))

    def save(self, path="t.sqlite"):
        flags = {
            stream: 3 if stream == NULL_STREAM else 1 if stream in self.blocking else 2
            for stream in self.streams
        }
        ids = {"hwId": 0, "vmId": 0, "processId": self.pid, "contextId": 1}
        tables = self.tables | {
            "StringIds": [{"id": id, "value": text} for text, id in self.strings.items()],
            "TARGET_INFO_GPU": [{"id": self.device, "vmId": 0} | self.model],
            "TARGET_INFO_CUDA_STREAM": [
                ids | {"streamId": stream, "flag": flag} for stream, flag in flags.items()
            ],
        }
        Path(path).unlink(missing_ok=True)
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            for name, rows in tables.items():
                database.execute(f"CREATE TABLE {name} ({', '.join(rows[0])})")
                marks = ", ".join("?" * len(rows[0]))
                database.executemany(
                    f"INSERT INTO {name} VALUES ({marks})", (list(row.values()) for row in rows)
                )
        return path


def run(write, *arguments, **options):
    program = Program(**options)
    write(program, *arguments)
    return program


def analyze(program):
    return json.loads(gpuprof("analyze", "-f", "json", program.save()).stdout)


def what_if(program, *speed_ups):
    flags = [word for each in speed_ups for word in ("--speed-up", each)]
    return json.loads(gpuprof("whatif", "-f", "json", *flags, program.save()).stdout)
