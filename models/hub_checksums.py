"""Checks the large files in the hub's cache, whose client checks only their length."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

CHUNK_BYTES = 1 << 22


def drop_if_damaged(path: Path, on_progress: Callable[[], None] = lambda: None) -> bool:
    """Delete a snapshot's file if its blob is not named by its SHA-256. Each is hashed once."""
    try:
        blob = path.parent / path.readlink()
        status = blob.stat()
    except OSError:  # Not a link, as where the file system has none.
        return False
    stamp = blob.parents[1] / ".checked" / blob.name
    version = f"{status.st_size} {status.st_mtime_ns}"
    with suppress(OSError):
        if stamp.read_text() == version:
            return False
    if not re.fullmatch("[0-9a-f]{64}", blob.name):
        return False
    is_damaged = blob.name not in _valid_names(blob, status.st_size, on_progress)
    with suppress(OSError):  # The cache may be read-only.
        if is_damaged:
            blob.unlink(missing_ok=True)
            path.unlink()
        else:
            for abandoned in blob.parent.glob(f"{blob.name}.*incomplete"):
                abandoned.unlink(missing_ok=True)
            stamp.parent.mkdir(exist_ok=True)
            stamp.write_text(version)
    return is_damaged


def _valid_names(blob: Path, size: int, on_progress: Callable[[], None]) -> list[str]:
    """Return the blob's valid names: its SHA-256, and for a small file git's SHA-256 too."""
    hashes = [hashlib.sha256()]
    if size <= 16 * CHUNK_BYTES:
        hashes.append(hashlib.sha256(b"blob %d\0" % size))
    with blob.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            on_progress()
            for each in hashes:
                each.update(chunk)
    return [each.hexdigest() for each in hashes]
