"""Blob storage: a local folder or S3."""

import hashlib
import io
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit
from urllib.request import url2pathname

from configs.settings import Settings
from store.blobs.folder import FolderBlobs
from store.blobs.protocol import CHUNK_BYTES, Blobs
from store.errors import BlobMissingError, StoreUnavailableError

__all__ = ["Blobs", "is_intact", "open_blobs", "probe", "read_verified"]

READS_OF_A_BAD_BLOB = 8  # Storage that fails at random must not pass for one bad blob.


def open_blobs(settings: Settings) -> Blobs:
    if settings.storage_url is None:
        return FolderBlobs(settings.folder("data") / "blobs")
    url = urlsplit(settings.storage_url)
    if url.scheme == "file":
        return FolderBlobs(Path(url2pathname(url.netloc + url.path)))
    from store.blobs.s3 import S3Blobs  # boto3 is slow to import.

    return S3Blobs(url.netloc, url.path, settings.s3)


def read_verified(blobs: Blobs, name: str, sha256: str) -> bytes | None:
    """Read a small blob. Return None if it is missing or is not what was stored."""
    content = io.BytesIO()
    return content.getvalue() if is_intact(blobs, name, sha256, content) else None


def is_intact(
    blobs: Blobs,
    name: str,
    sha256: str,
    copy: IO[bytes] | None = None,
    on_progress: Callable[[], None] = lambda: None,
) -> bool:
    """Reads all of it, into `copy` if there is one."""
    for _ in range(READS_OF_A_BAD_BLOB):
        found = hashlib.sha256()
        if copy is not None:
            copy.seek(0)
            copy.truncate()
        try:
            for chunk in blobs.read(name):
                on_progress()
                found.update(chunk)
                if copy is not None:
                    copy.write(chunk)
        except BlobMissingError:
            break
        except StoreUnavailableError:
            # In an outage this raises too. If it works, the fault is in that one blob.
            probe(blobs, min(blobs.size(name) or 0, CHUNK_BYTES))
        else:
            return found.hexdigest() == sha256
    return False


def probe(blobs: Blobs, size: int = CHUNK_BYTES) -> None:
    """Raises unless the storage can keep this much, and give it back."""
    name = f"takes/probe-{secrets.token_hex(8)}"  # Where `gc` finds one that is left behind.
    blobs.put(name, io.BytesIO(bytes(size)))
    try:
        b"".join(blobs.read(name))
    except BlobMissingError as error:
        raise StoreUnavailableError(
            "The storage loses what it is given. Check it, and RHAPSODE_STORAGE_URL."
        ) from error
    finally:
        blobs.delete(name)
