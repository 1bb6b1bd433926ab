"""Reads GPU traces, and says where the time went.

    trace = gpuprof.open("run.sqlite", region="step *")
    pyarrow.table(trace.table("gpu_work"))  # or Polars, pandas, DuckDB
    print(trace.analyze())

Inside a program that `gpuprof profile` runs, `range`, `start` and `stop` mark and limit what is
recorded.
"""

from ._annotations import range as range
from ._annotations import start, stop
from ._job import job
from ._library import Error, TraceWarning, version
from ._table import Table
from ._trace import Document, Job, Trace, diff, report_names, table_names
from ._trace import open as open

__version__ = version()

# Without `open` and `range`, so that `from gpuprof import *` does not hide Python's own.
__all__ = [
    "Document",
    "Error",
    "Job",
    "Table",
    "Trace",
    "TraceWarning",
    "diff",
    "job",
    "report_names",
    "start",
    "stop",
    "table_names",
]
