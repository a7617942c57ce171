"""Uploads audio before its row is committed, and cleans up afterwards."""

import hashlib
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Literal, cast

from store.blobs import Blobs
from store.blobs.protocol import CHUNK_BYTES
from store.cache.audio import FollowUp, StoredAudio
from store.errors import StoreUnavailableError
from store.scheduling.leases import Failure
from tasks.backends import Backends


class _ProgressReader:
    """Reports each read, so that the watchdog does not take a long upload for a hang."""

    def __init__(self, file: IO[bytes], on_read: Callable[[], None]) -> None:
        self._file, self._on_read = file, on_read
        self.seek, self.tell = file.seek, file.tell

    def read(self, size: int = -1) -> bytes:
        self._on_read()
        return self._file.read(size)


def upload_audio(
    blobs: Blobs,
    kind: Literal["takes", "outputs"],
    key: str,
    file: IO[bytes],
    sample_rate: int,
    frames: int,
    on_progress: Callable[[], None] = lambda: None,
    extension: str = "wav",
) -> StoredAudio:
    file = cast(IO[bytes], _ProgressReader(file, on_progress))
    # Each writer has its own name, so one that loses a race cannot change the winner's bytes.
    name = f"{kind}/{key[:2]}/{key}-{secrets.token_hex(4)}.{extension}"
    sha256 = hashlib.sha256()
    file.seek(0)
    while chunk := file.read(CHUNK_BYTES):
        sha256.update(chunk)
    size = file.tell()
    blobs.put(name, file)
    return StoredAudio(key, name, sha256.hexdigest(), size, sample_rate, frames)


def lost_audio_failure(backends: Backends) -> Failure:
    return Failure(
        "Its audio keeps vanishing from storage. "
        "Give every worker the same RHAPSODE_STORAGE_URL, then retry the job.",
        backends.settings.work.max_attempts,
    )


def follow_up(backends: Backends, after_commit: FollowUp) -> None:
    backends.dispatcher.wake(after_commit.queues_to_wake)
    with suppress(StoreUnavailableError):  # A stray blob costs only space.
        for blob in after_commit.unused_blobs:
            backends.blobs.delete(blob)
