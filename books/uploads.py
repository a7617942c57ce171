"""The files that come with a request. A spec names each by its hash."""

import hashlib
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO, Self

from pydantic import BaseModel

from books.context import Context
from books.errors import InvalidRequestError
from models.keys import upload_blob
from store.blobs import is_intact
from store.blobs.protocol import CHUNK_BYTES


@dataclass(frozen=True)
class StoredFile:
    filename: str
    sha256: str
    size: int


def files_in(value: object) -> Iterator[StoredFile]:
    """Yield every file that a spec, or one of its fields, names."""
    if isinstance(value, StoredFile):
        yield value
    elif isinstance(value, list | BaseModel):
        for each in dict(value).values() if isinstance(value, BaseModel) else value:
            yield from files_in(each)


class Uploads:
    """An owner's files: those of the request in hand, and any that were stored before."""

    def __init__(self, context: Context, owner: str) -> None:
        self._context = context
        self._owner = owner
        self._files: dict[str, IO[bytes]] = {}
        self._copies = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._copies.close()

    @property
    def in_hand(self) -> Mapping[str, IO[bytes]]:
        return self._files

    def add(self, filename: str, file: IO[bytes]) -> StoredFile:
        sha256 = hashlib.sha256()
        file.seek(0)
        while chunk := file.read(CHUNK_BYTES):
            sha256.update(chunk)
        self._files[sha256.hexdigest()] = file
        return StoredFile(filename, sha256.hexdigest(), file.tell())

    def new_file(self) -> IO[bytes]:
        """Return a temporary file that lasts until these uploads are closed."""
        scratch = self._context.settings.folder("scratch")
        return self._copies.enter_context(tempfile.TemporaryFile(dir=scratch))

    def open(self, stored: StoredFile) -> IO[bytes]:
        if stored.sha256 not in self._files:
            copy = self.new_file()
            if not is_intact(self._context.blobs, self.blob_of(stored), stored.sha256, copy):
                raise InvalidRequestError(
                    f"{stored.filename!r} is lost or damaged in storage. Send it again.",
                    code="upload_lost",
                )
            self._files[stored.sha256] = copy
        file = self._files[stored.sha256]
        file.seek(0)
        return file

    def resolve(self, source: StoredFile | str) -> IO[bytes] | str:
        """Open a field that holds either a file or a text, such as a URL."""
        return source if isinstance(source, str) else self.open(source)

    def blob_of(self, stored: StoredFile) -> str:
        return upload_blob(self._owner, stored.sha256)

    def store(self, spec: BaseModel, *, only_lost: bool = False) -> list[str]:
        """Put the spec's files into storage, and return their blobs.

        Call it again with `only_lost` in the transaction that names the blobs. They are named by
        their content, so `gc` may have taken one for an older copy that nothing used.
        """
        blobs, names = self._context.blobs, {self.blob_of(each): each for each in files_in(spec)}
        for name, stored in names.items():
            if stored.sha256 in self._files and not (only_lost and blobs.size(name) is not None):
                blobs.put(name, self.open(stored))
        return sorted(names)
