from collections.abc import Iterator
from datetime import datetime
from typing import IO, Protocol
from urllib.parse import quote

CHUNK_BYTES = 1 << 20


class Blobs(Protocol):
    """Every method raises `StoreUnavailableError` while the storage does not work."""

    location: str
    """Where this process finds the storage. Two processes with one location share one storage."""

    def prepare(self) -> None:
        """Make the folder or bucket if it is missing."""

    def check(self) -> None: ...

    def put(self, name: str, content: IO[bytes]) -> None:
        """Store the file from its start. A reader finds all of it or none."""

    def read(self, name: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        """Raises `BlobMissingError` when called, not when first iterated."""

    def size(self, name: str) -> int | None:
        """Return the size in bytes, or None if there is no such blob."""

    def delete(self, name: str) -> None:
        """Deleting a missing blob succeeds."""

    def list_under(self, folder: str) -> Iterator[tuple[str, datetime]]:
        """Yield the name of each blob, and when it was written."""

    def link(self, name: str, file_name: str, media_type: str) -> str | None:
        """Return a fresh URL that needs no key, if this storage can make one."""


def attachment(file_name: str) -> str:
    """Return a Content-Disposition value that is safe for any name."""
    encoded = quote(file_name, safe="")
    if encoded == file_name:
        return f'attachment; filename="{file_name}"'
    return f"attachment; filename*=utf-8''{encoded}"
