"""Blob storage: a local folder or S3."""

import hashlib
import io
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from configs.settings import Settings
from store.blobs.folder import FolderBlobs
from store.blobs.protocol import Blobs
from store.errors import BlobMissingError, StoreUnavailableError

__all__ = ["Blobs", "open_blobs", "read_verified"]

PROBE = "probe"
READS_OF_A_BAD_BLOB = 3


def open_blobs(settings: Settings) -> Blobs:
    if settings.storage_url is None:
        return FolderBlobs(settings.folder("data") / "blobs")
    url = urlsplit(settings.storage_url)
    if url.scheme == "file":
        return FolderBlobs(Path(url2pathname(url.netloc + url.path)))
    from store.blobs.s3 import S3Blobs  # boto3 is slow to import.

    return S3Blobs(url.netloc, url.path, settings.s3)


def read_verified(blobs: Blobs, name: str, sha256: str) -> bytes | None:
    """A small blob, or None if it is missing or is not what was stored."""
    for _ in range(READS_OF_A_BAD_BLOB):
        try:
            content = b"".join(blobs.read(name))
        except BlobMissingError:
            break
        except StoreUnavailableError:
            # In an outage this raises too. If it works, the fault is in that one blob.
            blobs.put(PROBE, io.BytesIO(b"probe"))
            b"".join(blobs.read(PROBE))
        else:
            return content if hashlib.sha256(content).hexdigest() == sha256 else None
    return None
