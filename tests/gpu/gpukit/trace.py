"""Reads a trace with Python's SQLite, so that gpuprof does not check itself."""

import contextlib
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Kernel:
    name: str
    mangled_name: str | None
    start: int
    end: int
    blocks: int
    is_graph_node: bool
    gpu_uuid: str | None
    # The calls with its correlation id, and when the first began.
    calls: int
    launched: int | None

    @property
    def duration(self) -> int:
        return self.end - self.start


@dataclass(frozen=True)
class Range:
    name: str
    start: int
    end: int
    pid: int
    domain: str | None


@dataclass(frozen=True)
class Copy:
    kind: str
    size: int
    device: int
    correlation: int


KERNELS = """
WITH launches AS (
  SELECT process, correlation, count(*) AS calls, min(start) AS launched FROM calls GROUP BY 1, 2)
SELECT n.value, m.value, k.start, k.end, k.gridX, coalesce(k.graphNodeId, 0) != 0, g.uuid,
  coalesce(calls, 0), launched
FROM CUPTI_ACTIVITY_KIND_KERNEL k
JOIN StringIds n ON n.id = k.demangledName
LEFT JOIN StringIds m ON m.id = k.mangledName
LEFT JOIN launches ON process = k.globalPid AND correlation = k.correlationId
LEFT JOIN GPUPROF_DEVICES d ON d.globalPid = k.globalPid AND d.deviceId = k.deviceId
LEFT JOIN TARGET_INFO_GPU g ON g.id = d.gpuId
ORDER BY k.start"""


@dataclass
class Trace:
    path: Path

    def rows(self, query: str) -> list[Any]:
        address = f"{self.path.resolve().as_uri()}?mode=ro"
        with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
            return database.execute(query).fetchall()

    def kernels(self, name_part: str = "") -> list[Kernel]:
        """In the order that they started."""
        return [Kernel(*row) for row in self.rows(KERNELS) if name_part in row[0]]

    def ranges(self, name: str | None = None) -> list[Range]:
        rows = self.rows("SELECT name, start, end, pid, domain FROM ranges ORDER BY start")
        return [Range(*row) for row in rows if name in (None, row[0])]

    def kernels_launched_in(self, *ranges: Range) -> list[Kernel]:
        """By any thread, since PyTorch's backward pass and JAX launch from their own."""
        return [
            kernel
            for kernel in self.kernels()
            if kernel.launched is not None
            and any(span.start <= kernel.launched <= span.end for span in ranges)
        ]

    def kernel_totals(self, range_name: str) -> tuple[int, int]:
        """The count and time of the kernels that start within such ranges. For large traces."""
        tests = [f"start BETWEEN {span.start} AND {span.end}" for span in self.ranges(range_name)]
        count, time = self.rows(
            "SELECT count(*), total(end - start) FROM CUPTI_ACTIVITY_KIND_KERNEL "
            f"WHERE {' OR '.join(tests) or 0}"
        )[0]
        return count, int(time)

    def copies(self) -> list[Copy]:
        rows = self.rows("SELECT kind, bytes, device, correlation FROM memcpys ORDER BY start")
        return [Copy(*row) for row in rows]

    def diagnostics(self, *severities: str) -> list[str]:
        rows = self.rows("SELECT severity, code, message FROM GPUPROF_DIAGNOSTICS")
        return [f"{code}: {message}" for severity, code, message in rows if severity in severities]

    def losses(self) -> list[str]:
        return self.diagnostics("loss")

    def expect_kernels(self, count: int, name_part: str = "") -> list[Kernel]:
        """Checks that they are all there, and that nothing is reported lost."""
        kernels = self.kernels(name_part)
        notes = self.diagnostics("loss", "warning")
        assert len(kernels) == count, f"{len(kernels)} kernels of {count}; {notes}"
        assert not self.losses(), self.losses()
        return kernels
