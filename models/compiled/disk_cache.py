"""Caches on disk what takes seconds to make. Everything also works without the cache."""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np
from filelock import FileLock
from huggingface_hub import constants

from models.compiled.serialisation import pack, unpack
from models.hub import acquire

T = TypeVar("T")

# In a rolling upgrade two releases share the cache, and should not keep removing each other's work.
_OTHER_VERSIONS_SECONDS = 24 * 3600


def cached(
    name: str,
    version: str,
    make: Callable[[], T],
    *,
    only_own: bool = False,
    while_waiting: Callable[[], None] = lambda: None,
) -> T:
    """Of workers that want the same thing at once, one makes it and the others wait.

    `only_own` distrusts a file of another user: machine code must not come from a shared folder.
    """
    path = Path(constants.HF_ASSETS_CACHE, "rhapsode", name, version)

    def read() -> T:
        with path.open("rb") as file:
            if only_own and os.fstat(file.fileno()).st_uid not in (0, os.geteuid()):
                raise PermissionError(path)
            found: T = unpack(file)
        return found

    with suppress(OSError, ValueError):  # The file is missing or damaged.
        return read()
    with ExitStack() as held:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(acquire(FileLock(f"{path.parent}.lock"), while_waiting))
        except OSError:  # The cache is read-only.
            return make()
        with suppress(OSError, ValueError):
            return read()
        made = make()
        with suppress(OSError):  # The disk is full.
            _write(made, path)
            return read()
        return made


@cache
def version_of(source: Path, *others: str) -> str:
    """Hash this Python file or folder, this package, and the other strings."""
    files = sorted(source.rglob("*.py")) if source.is_dir() else [source]
    files += sorted(Path(__file__).parent.glob("*.py"))
    parts = [*map(Path.read_bytes, files), *map(str.encode, others)]
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:32]


def as_array(content: bytes) -> np.ndarray:
    return np.frombuffer(content, np.uint8)


def _write(value: object, path: Path) -> None:
    for other in path.parent.iterdir():
        if time.time() - other.stat().st_mtime > _OTHER_VERSIONS_SECONDS:
            other.unlink()
    partial = path.with_name("partial")  # What a killed writer left, the next one replaces.
    try:
        with partial.open("wb") as file:
            pack(value, file)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
