"""Blob storage: a local folder or S3."""

from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from configs.settings import Settings
from store.blobs.folder import FolderBlobs
from store.blobs.protocol import Blobs

__all__ = ["Blobs", "open_blobs"]


def open_blobs(settings: Settings) -> Blobs:
    if settings.storage_url is None:
        return FolderBlobs(settings.folder("data") / "blobs")
    url = urlsplit(settings.storage_url)
    if url.scheme == "file":
        return FolderBlobs(Path(url2pathname(url.netloc + url.path)))
    from store.blobs.s3 import S3Blobs  # boto3 is slow to import.

    return S3Blobs(url.netloc, url.path, settings.s3)
