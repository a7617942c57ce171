"""Opens a ZIP archive, such as an EPUB or a workbook, with limits on what it may unpack to."""

import unicodedata
import zipfile
import zlib
from typing import IO

from books.errors import InvalidRequestError, invalid_manuscript, past_limit
from configs.limits import (
    MAX_ARCHIVE_ENTRIES,
    MAX_EXPANSION,
    MAX_UNPACKED_BYTES,
    MAX_UNQUESTIONED_BYTES,
    MB,
)

ARCHIVE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    ValueError,
    NotImplementedError,
)


class Archive:
    """Finds a member whatever its case or Unicode form, as authors' file systems do."""

    def __init__(self, file: IO[bytes]) -> None:
        file.seek(0)
        entries = sum(chunk.count(b"PK\1\2") for chunk in iter(lambda: file.read(MB), b""))
        if entries > MAX_ARCHIVE_ENTRIES:
            raise past_limit(f"The archive has over {MAX_ARCHIVE_ENTRIES:,} files. Split the book.")
        allowed = min(MAX_UNPACKED_BYTES, max(MAX_UNQUESTIONED_BYTES, MAX_EXPANSION * file.tell()))
        try:
            self._zip = zipfile.ZipFile(file)
        except ARCHIVE_ERRORS as error:
            raise damaged(str(error)) from error
        self.entries = self._zip.infolist()
        self._by_name = {entry.filename: entry for entry in self.entries}
        self._by_normalised_name = {
            _normalised(name): entry for entry in self.entries for name in _spellings(entry)
        }
        _check(self.entries, allowed)

    def find(self, name: str) -> str | None:
        entry = self._by_name.get(name) or self._by_normalised_name.get(_normalised(name))
        return entry.filename if entry else None

    def size(self, name: str) -> int:
        return self._by_name[name].file_size

    def open(self, name: str) -> IO[bytes]:
        return self._zip.open(name)

    def read(self, name: str, max_bytes: int) -> bytes:
        if self.size(name) > max_bytes:
            raise too_large(name, max_bytes)
        try:
            with self.open(name) as member:
                return member.read(self.size(name) + 1)
        except ARCHIVE_ERRORS as error:
            raise damaged(f"{name}: {error}") from error


def damaged(cause: str) -> InvalidRequestError:
    return invalid_manuscript(f"The file is damaged ({cause}). Download or export it again.")


def too_large(name: str, max_bytes: int) -> InvalidRequestError:
    return past_limit(f"{name} unpacks to more than {max_bytes // MB} MB. Split the book.")


def _check(entries: list[zipfile.ZipInfo], allowed_bytes: int) -> None:
    """Check the stated sizes, which can be trusted because `zipfile` reads no further."""
    if sum(entry.file_size for entry in entries) > allowed_bytes:
        raise too_large("The archive", allowed_bytes)
    for entry in entries:
        if entry.flag_bits & 1:
            raise invalid_manuscript("The file is locked with a password. Save it without one.")
        # The other methods cannot be unpacked a little at a time.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise damaged(f"{entry.filename} is packed by a method that books do not use")


def _spellings(entry: zipfile.ZipInfo) -> list[str]:
    """Return the name also as UTF-8, which many tools write without saying so."""
    try:
        return [entry.filename, entry.filename.encode("cp437").decode()]
    except UnicodeError:
        return [entry.filename]


def _normalised(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").casefold()
