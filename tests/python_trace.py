"""Makes up a trace with Python samples. Times are in milliseconds."""

import contextlib
import re
import sqlite3

MS = 1_000_000
RUNNING, NATIVE, BLOCKED, WAITING_FOR_GIL = 1, 2, 3, 4
LIB = "/usr/lib/python3.12"
COLUMNS = {
    "StringIds": "id, value",
    "NVTX_EVENTS": "start, end, eventType, text, globalTid, domainId",
    "OSRT_API": "start, end, eventClass, globalTid, nameId",
    "CUPTI_ACTIVITY_KIND_RUNTIME": "start, end, eventClass, globalTid, correlationId, nameId",
    "CUPTI_ACTIVITY_KIND_KERNEL": "start, end, deviceId, streamId, correlationId, globalPid, "
    "demangledName, shortName",
    "GPUPROF_PYTHON_SAMPLES": "start, end, globalTid, nameId, state, callchainId",
    "GPUPROF_PYTHON_BACKTRACES": "start, end, globalTid, nameId, callchainId",
    "GPUPROF_PYTHON_FRAMES": "id, function, file, line, stackDepth",
}


def thread_id(pid, tid):
    return pid << 24 | tid


MAIN = thread_id(7, 7)


def frame(text):
    """From "train.py:12 main". A file with no folder is the program's own."""
    file, line, function = re.fullmatch(r"(.*?):(\d+) (.*)", text).groups()
    return function, file if file[0] in "/<" else f"/work/{file}", int(line)


class PythonTrace:
    def __init__(self):
        self.strings, self.stacks, self.domains = {}, {}, {}
        self.rows = {table: [] for table in COLUMNS}

    def text(self, value):
        return self.strings.setdefault(value, len(self.strings) + 1)

    def stack(self, frames):
        """Outermost first."""
        if tuple(frames) not in self.stacks:
            number = self.stacks[tuple(frames)] = len(self.stacks) + 1
            for depth, (function, file, line) in enumerate(map(frame, reversed(frames))):
                row = (number, self.text(function), self.text(file), line, depth)
                self.rows["GPUPROF_PYTHON_FRAMES"].append(row)
        return self.stacks[tuple(frames)]

    def add(self, table, start, end, *rest):
        self.rows[table].append((round(start * MS), round(end * MS), *rest))

    def sample(self, start, end, *frames, state=RUNNING, thread=MAIN):
        name = self.text(frames[-1])
        self.add("GPUPROF_PYTHON_SAMPLES", start, end, thread, name, state, self.stack(frames))

    def range(self, name, start, end, domain=None, thread=MAIN):
        key = (domain, thread >> 24)
        if domain and key not in self.domains:
            self.domains[key] = len(self.domains) + 1
            self.add("NVTX_EVENTS", 0, 0, 75, domain, thread, self.domains[key])
        self.add("NVTX_EVENTS", start, end, 59, name, thread, self.domains.get(key, 0))

    def os_call(self, name, start, end, thread=MAIN):
        self.add("OSRT_API", start, end, 27, thread, self.text(name))

    def call(self, name, start, end, *frames):
        correlation = len(self.rows["CUPTI_ACTIVITY_KIND_RUNTIME"]) + 1
        self.add("CUPTI_ACTIVITY_KIND_RUNTIME", start, end, 0, MAIN, correlation, self.text(name))
        if frames:
            stack = self.stack(frames)
            self.add("GPUPROF_PYTHON_BACKTRACES", start, end, MAIN, self.text(name), stack)
        return correlation

    def kernel(self, launched, start, end, name="k"):
        correlation = self.call("cudaLaunchKernel", launched, launched + 0.005)
        names = [self.text(name)] * 2
        self.add("CUPTI_ACTIVITY_KIND_KERNEL", start, end, 0, 7, correlation, 7 << 24, *names)

    def save(self, path="t.sqlite"):
        self.rows["StringIds"] = [(number, text) for text, number in self.strings.items()]
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            for table, columns in COLUMNS.items():
                database.execute(f"CREATE TABLE {table} ({columns})")
                marks = ", ".join("?" * (columns.count(",") + 1))
                database.executemany(f"INSERT INTO {table} VALUES ({marks})", self.rows[table])
        return path
