"""A checksum for each block of a large file, so that no damaged byte of it is ever passed on."""

import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import IO

from store.blobs.protocol import Blobs
from store.errors import BlobMissingError

BLOCK_BYTES = 1 << 20  # Stored checksums depend on it.

# CRC-32 writes a polynomial with its lowest power in the highest bit.
_CRC_POLYNOMIAL, _ONE = 0xEDB88320, 1 << 31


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


def combined_crc32(checksums: Sequence[int], size: int) -> int:
    """Return a file's CRC-32 from its blocks', as zlib's `crc32_combine` does. Python lacks it."""
    crc = 0
    for number, checksum in enumerate(checksums):
        length = min(BLOCK_BYTES, size - number * BLOCK_BYTES)
        crc = checksum ^ (crc and _multiply(crc, _x_to_the(8 * length)))
    return crc


@lru_cache(maxsize=256)
def _x_to_the(power: int) -> int:
    if power < 32:
        return _ONE >> power
    root = _x_to_the(power // 2)
    return _multiply(_multiply(root, root), _ONE >> power % 2)


def _multiply(a: int, b: int) -> int:
    """Multiply two polynomials over GF(2), modulo the CRC's own."""
    product = 0
    for power in range(32):
        if a & _ONE >> power:
            product ^= b
        b = b >> 1 ^ _CRC_POLYNOMIAL * (b & 1)
    return product
