"""One small archive of the traces and logs, since few files may come back from a GPU machine."""

import zipfile
import zlib
from pathlib import Path

MOST_BYTES = 15_000_000
# A larger file is not small, and would take too long to compress.
MOST_FILE_BYTES = 20_000_000
# Traces leave this much for the logs of later parts.
LOG_BYTES = 1_000_000


def add_folder(archive: Path, folder: Path) -> list[str]:
    """Adds the files that fit, the smallest first. Gives the names of the rest."""
    left_out = []
    files = [path for path in folder.rglob("*") if path.is_file()]
    for path in sorted(files, key=lambda path: path.stat().st_size):
        name = str(path.relative_to(folder.parent))
        used = archive.stat().st_size if archive.exists() else 0
        room = MOST_BYTES - used - (0 if path.suffix == ".log" else LOG_BYTES)
        if path.stat().st_size > MOST_FILE_BYTES or len(zlib.compress(path.read_bytes(), 1)) > room:
            left_out.append(name)
            continue
        with zipfile.ZipFile(archive, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as writer:
            writer.write(path, name)
    return left_out
