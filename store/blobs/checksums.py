"""A checksum for each block of a large file, so that no damaged byte of it is ever passed on."""

import zlib
from collections.abc import Iterator, Sequence
from typing import IO

from store.blobs.protocol import Blobs
from store.errors import BlobMissingError

BLOCK_BYTES = 1 << 20  # Stored checksums depend on it.


def checksums_of(file: IO[bytes]) -> list[int]:
    file.seek(0)
    return [zlib.crc32(block) for block in iter(lambda: file.read(BLOCK_BYTES), b"")]


def read_checked(
    blobs: Blobs, name: str, checksums: Sequence[int], start: int, stop: int
) -> Iterator[bytes]:
    """Raises `BlobMissingError` in place of a block that is missing or damaged."""
    numbers = range(start // BLOCK_BYTES, -(-stop // BLOCK_BYTES))
    if not numbers:
        return
    chunks = blobs.read(name, numbers.start * BLOCK_BYTES, numbers.stop * BLOCK_BYTES)
    pending = b""  # A chunk that is just one block is never copied.
    for number in numbers:
        while len(pending) < BLOCK_BYTES and (chunk := next(chunks, b"")):
            pending += chunk
        block, pending = pending[:BLOCK_BYTES], pending[BLOCK_BYTES:]
        if zlib.crc32(block) not in checksums[number : number + 1]:
            raise BlobMissingError(name)
        offset = number * BLOCK_BYTES
        yield block[max(0, start - offset) : stop - offset]
