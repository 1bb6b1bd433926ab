"""Makes up traces of renderers and video pipelines, as nsys would store them. Times are in ms."""

import contextlib
import json
import sqlite3
from pathlib import Path

from harness import gpuprof

PROCESS = 1 << 48 | 70 << 24
MAIN, WORKER = 70, 71
SPAN = "start, end, eventClass, globalTid"
TABLES = {
    "VULKAN_API": f"{SPAN}, nameId, correlationId, contextId",
    "VULKAN_DEBUG_API": f"{SPAN}, nameId, correlationId, textId",
    "VULKAN_WORKLOAD": f"{SPAN}, nameId, correlationId, contextId, textId",
    "OPENGL_API": f"{SPAN}, nameId, correlationId",
    "OPENGL_WORKLOAD": f"{SPAN}, nameId, correlationId, endCorrelationId",
    "OSRT_API": f"{SPAN}, nameId, returnValue",
    "NVVIDEO_DECODER_API": f"{SPAN}, nameId",
    "NVTX_EVENTS": "start, end, eventType, globalTid, textId, domainId",
    "CUPTI_ACTIVITY_KIND_RUNTIME": f"{SPAN}, nameId, correlationId, returnValue",
    "CUPTI_ACTIVITY_KIND_KERNEL": "start, end, deviceId, globalPid, demangledName, shortName,"
    " correlationId, contextId, streamId",
    "GPU_METRICS": "timestamp, typeId, metricId, value",
}


def ns(time):
    return round(time * 1e6)


def analyze(*words):
    return json.loads(gpuprof("analyze", "-f", "json", *words, "t.sqlite").stdout)


class Program:
    """One thread's calls follow each other, and so does the work of one queue."""

    def __init__(self):
        self.now = 1
        self.queue_free = 0
        self.correlation = 0
        self.thread = MAIN
        self.strings = {}
        self.rows = {table: [] for table in TABLES}

    def string(self, text):
        return text and self.strings.setdefault(text, len(self.strings) + 1)

    def add(self, table, start, end, kind, name, *rest):
        row = (ns(start), ns(end), kind, PROCESS | self.thread, self.string(name), *rest)
        self.rows[table].append(row)

    def call(self, name, time=0, until=0):
        start, self.now = self.now, max(self.now + time, until)
        self.correlation += 1
        self.add("VULKAN_API", start, self.now, 53, name, self.correlation, 1)

    def work(self, time):
        self.now += time

    def block(self, name, time):
        self.add("OSRT_API", self.now, self.now + time, 27, name, 0)
        self.now += time

    def decode(self, time):
        self.add("NVVIDEO_DECODER_API", self.now, self.now + time, 86, "cuvidMapVideoFrame64")
        self.now += time

    @contextlib.contextmanager
    def range(self, name):
        start = self.now
        yield
        self.add("NVTX_EVENTS", start, self.now, 59, name, 0)

    def record_label(self, text, time=0.01):
        self.correlation += 1
        for name, label in (
            ("vkCmdBeginDebugUtilsLabelEXT", text),
            ("vkCmdEndDebugUtilsLabelEXT", None),
        ):
            self.add(
                "VULKAN_DEBUG_API",
                self.now,
                self.now,
                66,
                name,
                self.correlation,
                self.string(label),
            )
            self.now += time * bool(label)

    def submit(self, not_before=0, **passes):
        """Each pass is a label and its time. Returns when the work will end."""
        self.call("vkQueueSubmit")
        start = at = max(self.now, self.queue_free, not_before)
        for text, time in passes.items():
            begin = "vkCmdBeginDebugUtilsLabelEXT"
            self.add(
                "VULKAN_WORKLOAD", at, at + time, 54, begin, self.correlation, 1, self.string(text)
            )
            at += time
        self.add("VULKAN_WORKLOAD", start, at, 54, "vkQueueSubmit", self.correlation, 1, None)
        self.queue_free = at
        return at

    def wait(self, until):
        self.call("vkWaitForFences", until=until)

    def present(self, until=0):
        self.call("vkQueuePresentKHR", until=until)

    def kernel(self, time):
        """Launches one and waits for it."""
        self.correlation += 2
        start, name = self.now + 0.005, self.string("filter")
        runtime = "CUPTI_ACTIVITY_KIND_RUNTIME"
        self.add(runtime, self.now, start, 0, "cudaLaunchKernel", self.correlation - 1, 0)
        self.now += time
        self.add(runtime, start, self.now, 0, "cudaStreamSynchronize", self.correlation, 0)
        kernel = (ns(start), ns(self.now), 0, PROCESS, name, name, self.correlation - 1, 1, 7)
        self.rows["CUPTI_ACTIVITY_KIND_KERNEL"].append(kernel)

    def save(self, path="t.sqlite", decoder_load=None):
        Path(path).unlink(missing_ok=True)
        if decoder_load:
            self.rows["GPU_METRICS"] = [(ns(t), 0, 1, decoder_load) for t in range(int(self.now))]
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            database.execute("CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT)")
            database.executemany(
                "INSERT INTO StringIds (value, id) VALUES (?, ?)", self.strings.items()
            )
            database.execute(
                "CREATE TABLE TARGET_INFO_GPU_METRICS AS SELECT 0 typeId, 1 metricId,"
                " 'NVDEC Utilization [%]' metricName"
            )
            for table, rows in self.rows.items():
                database.execute(
                    f"CREATE TABLE {table} ({TABLES[table].replace(',', ' INTEGER,')} INTEGER)"
                )
                marks = ",".join("?" * len(TABLES[table].split(",")))
                database.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        return path


def renderer(path="t.sqlite", frames=101, host=2, shadows=3, lighting=5, in_flight=1, odd=None):
    """`odd` maps a frame's number to what it does first, which may return other passes."""
    program = Program()
    ends = [0] * in_flight
    for number in range(1, frames + 1):
        passes = {"shadows": shadows, "lighting": lighting}
        passes |= (odd or {}).get(number, lambda _: None)(program) or {}
        for label in passes:
            program.record_label(label)
        program.work(host - 0.01 * len(passes))
        ends.append(program.submit(**passes))
        program.wait(ends[-in_flight])
        program.present()
    return program.save(path)
