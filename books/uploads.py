"""The files that come with a request. A spec names each by its hash."""

import hashlib
from dataclasses import dataclass
from typing import IO

from store.blobs.protocol import CHUNK_BYTES


@dataclass(frozen=True)
class StoredFile:
    filename: str
    sha256: str
    size: int


class Uploads:
    def __init__(self) -> None:
        self._files: dict[str, IO[bytes]] = {}

    def add(self, filename: str, file: IO[bytes]) -> StoredFile:
        sha256 = hashlib.sha256()
        file.seek(0)
        while chunk := file.read(CHUNK_BYTES):
            sha256.update(chunk)
        self._files[sha256.hexdigest()] = file
        return StoredFile(filename, sha256.hexdigest(), file.tell())

    def open(self, stored: StoredFile) -> IO[bytes]:
        file = self._files[stored.sha256]
        file.seek(0)
        return file

    def resolve(self, source: StoredFile | str) -> IO[bytes] | str:
        """Open a field that holds either a file or a text, such as a URL."""
        return source if isinstance(source, str) else self.open(source)
