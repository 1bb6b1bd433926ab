"""Makes up the trace of a TensorRT program."""

import contextlib
import sqlite3

PROCESS = 7 << 24
DOMAINS = {"": 0, "TensorRT": 1, "myelin-exec": 2}
ENQUEUE = "ExecutionContext::enqueue"


class MadeTrace:
    def __init__(self):
        self.now = 0
        self.gpu_now = 1_000_000
        self.strings = {"cudaLaunchKernel_v7000": 1}
        self.ranges = [(0, None, 75, name, PROCESS + 1, id) for name, id in DOMAINS.items() if id]
        self.calls = []
        self.kernels = []

    def tick(self):
        self.now += 10
        return self.now

    @contextlib.contextmanager
    def range(self, name, domain="TensorRT"):
        start = self.tick()
        yield
        self.ranges.append((start, self.tick(), 59, name, PROCESS + 1, DOMAINS[domain]))

    def launch(self, name, duration, tid=1):
        correlation = len(self.calls) + 1
        self.calls.append((self.tick(), self.tick(), 0, PROCESS + tid, correlation, 1))
        start, self.gpu_now = self.gpu_now, self.gpu_now + duration
        name_id = self.strings.setdefault(name, len(self.strings) + 1)
        self.kernels.append((start, self.gpu_now, 0, 7, correlation, PROCESS, name_id, name_id))

    def layer(self, name, domain="TensorRT", **kernels):
        with self.range(name, domain):
            for kernel, duration in kernels.items():
                self.launch(kernel, duration)

    def save(self, path="t.sqlite"):
        tables = {
            "StringIds (id, value)": [(id, text) for text, id in self.strings.items()],
            "NVTX_EVENTS (start, end, eventType, text, globalTid, domainId)": self.ranges,
            "CUPTI_ACTIVITY_KIND_RUNTIME (start, end, eventClass, globalTid, correlationId, nameId)": self.calls,
            "CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, streamId, correlationId, globalPid, demangledName, shortName)": self.kernels,
        }
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            for table, rows in tables.items():
                database.execute(f"CREATE TABLE {table}")
                database.executemany(
                    f"INSERT INTO {table} VALUES (?{', ?' * table.count(',')})", rows
                )
        return path
