"""Writes a trace's tables as Parquet files."""

from __future__ import annotations

import tempfile
from pathlib import Path

from ._library import Error
from ._table import Table
from ._trace import Trace, table_names

# Rows are in order of their starts, so these mostly rise a little from one to the next.
_RISING = {"start", "correlation", "event_sync_id"}


def check_folder(folder: Path, overwrite: bool) -> None:
    """Before any work is done."""
    try:
        import pyarrow.parquet  # noqa: F401
    except ImportError:
        raise Error("writing Parquet needs pyarrow; run pip install 'gpuprof[parquet]'") from None
    if folder.exists() and not folder.is_dir():
        raise Error(f"{folder} is a file; name a folder with -o")
    for name in table_names():
        if not overwrite and (folder / f"{name}.parquet").exists():
            raise Error(f"{folder / name}.parquet exists; pass --force-overwrite to replace it")


def _write_table(table: Table, path: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    encodings = {name: "DELTA_BINARY_PACKED" for name in table.columns if name in _RISING}
    if "duration" in table.columns:
        encodings["duration"] = "BYTE_STREAM_SPLIT"
    reader = pyarrow.RecordBatchReader.from_stream(table)
    with pyarrow.parquet.ParquetWriter(
        path,
        reader.schema,
        compression="zstd",
        compression_level=9,
        use_dictionary=[name for name in table.columns if name not in encodings],
        column_encoding=encodings,
    ) as writer:
        for batch in reader:
            writer.write_batch(batch)


def write_tables(trace: Trace, folder: Path) -> list[tuple[Path, int]]:
    """Gives each file and its number of rows. A table with no rows gets no file."""
    folder.mkdir(parents=True, exist_ok=True)
    written = []
    with tempfile.TemporaryDirectory(prefix=".gpuprof-", dir=folder) as staging:
        for name in table_names():
            if table := trace.table(name):
                _write_table(table, Path(staging, f"{name}.parquet"))
                written.append((folder / f"{name}.parquet", len(table)))
        # Another trace's tables must not stay among these.
        for name in table_names():
            (folder / f"{name}.parquet").unlink(missing_ok=True)
        for path, _ in written:
            Path(staging, path.name).replace(path)
    return written
