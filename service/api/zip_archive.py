"""An uncompressed ZIP whose layout is known in advance, so that any range of it can be sent.

`zipfile` can only write from the start. The records are those of PKWARE's APPNOTE, section 4.3.
"""

import hashlib
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

Reader = Callable[[int, int], Iterable[bytes]]
"""A reader yields the bytes from a start up to, and not including, a stop."""

RECORDS_PER_CHUNK = 1000

# A field at its largest value means that the true one is in a ZIP64 record.
_MAX_16, _MAX_32 = 0xFFFF, 0xFFFF_FFFF
_VERSION, _ZIP64_VERSION, _MADE_ON_UNIX = 20, 45, 3 << 8
_UTF8_NAMES, _STORED = 1 << 11, 0
_TIME, _DATE = 0, 1 << 5 | 1  # The date is always 1 January 1980, so that the bytes repeat.
_FILE_MODE = 0o100644 << 16


@dataclass(frozen=True)
class Member:
    name: str
    size: int
    crc32: int
    sha256: str
    read: Reader


class ZipArchive:
    """It calls `members` for each pass and keeps none of them, so its memory is flat."""

    def __init__(self, members: Callable[[], Iterable[Member]]) -> None:
        self._members = members
        identity = hashlib.sha256()
        count = directory_start = directory_size = 0
        for member, offset, header in self._placed():
            record = _directory_record(member, offset)
            identity.update(record + member.sha256.encode())
            count, directory_size = count + 1, directory_size + len(record)
            directory_start = offset + len(header) + member.size
        self._end = _end_records(count, directory_start, directory_size)
        self.size = directory_start + directory_size + len(self._end)
        self.etag = identity.hexdigest()

    def read(self, start: int, stop: int) -> Iterator[bytes]:
        offset = 0
        for size, read in self._parts():
            if (first := max(start - offset, 0)) < (last := min(stop - offset, size)):
                yield from read(first, last)
            if (offset := offset + size) >= stop:
                return

    def _parts(self) -> Iterator[tuple[int, Reader]]:
        for member, _, header in self._placed():
            yield _part(header)
            yield member.size, member.read
        records = (_directory_record(member, offset) for member, offset, _ in self._placed())
        while chunk := b"".join(islice(records, RECORDS_PER_CHUNK)):
            yield _part(chunk)
        yield _part(self._end)

    def _placed(self) -> Iterator[tuple[Member, int, bytes]]:
        """Yield each member with its offset and its local header."""
        offset = 0
        for member in self._members():
            header = _local_header(member)
            yield member, offset, header
            offset += len(header) + member.size


def _part(content: bytes) -> tuple[int, Reader]:
    return len(content), lambda start, stop: [content[start:stop]]


def _local_header(member: Member) -> bytes:
    extra = _zip64_extra(member.size, member.size)
    return b"PK\3\4" + _shared_fields(member, extra) + member.name.encode() + extra


def _directory_record(member: Member, offset: int) -> bytes:
    extra = _zip64_extra(member.size, member.size, offset)
    return (
        struct.pack("<4sH", b"PK\1\2", _MADE_ON_UNIX | _ZIP64_VERSION)
        + _shared_fields(member, extra)
        + struct.pack("<3H2I", 0, 0, 0, _FILE_MODE, min(offset, _MAX_32))
        + member.name.encode()
        + extra
    )


def _shared_fields(member: Member, extra: bytes) -> bytes:
    version, size = _ZIP64_VERSION if extra else _VERSION, min(member.size, _MAX_32)
    fields = version, _UTF8_NAMES, _STORED, _TIME, _DATE, member.crc32, size, size
    return struct.pack("<5H3I2H", *fields, len(member.name.encode()), len(extra))


def _zip64_extra(*values: int) -> bytes:
    large = [value for value in values if value >= _MAX_32]
    return struct.pack(f"<2H{len(large)}Q", 1, 8 * len(large), *large) if large else b""


def _end_records(count: int, start: int, size: int) -> bytes:
    short = min(count, _MAX_16), min(count, _MAX_16), min(size, _MAX_32), min(start, _MAX_32)
    end = struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, *short, 0)
    if count < _MAX_16 and start + size < _MAX_32:
        return end
    versions = _MADE_ON_UNIX | _ZIP64_VERSION, _ZIP64_VERSION
    record = struct.pack("<2H2I4Q", *versions, 0, 0, count, count, size, start)
    locator = struct.pack("<4sIQI", b"PK\6\7", 0, start + size, 1)
    return struct.pack("<4sQ", b"PK\6\6", len(record)) + record + locator + end
