"""Reads and rewrites an MP4's table of audio packets (ISO 14496-12), and adds to its tags.

FFmpeg's writer keeps 90 bytes in memory for every packet, which is 13 MB for each hour of a book.
So it is given runs of packets as if each were one, and only this table is put right afterwards.
"""

import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.audio.formats import AAC_PACKET_FRAMES

PacketSizes = NDArray[np.uint16]

_SAMPLE_TABLE_PATH = (b"moov", b"trak", b"mdia", b"minf", b"stbl")  # The audio is the first track.
_TAG_LIST_PATH = (b"moov", b"udta", b"meta", b"ilst")
_UTF8 = 1


class _Box(NamedTuple):
    kind: bytes
    start: int
    body: int
    end: int


def read_packets(file: IO[bytes]) -> tuple[int, PacketSizes]:
    """Return the offset of the first audio packet, and the size of each in bytes."""
    table = _table(file, _path(file, _SAMPLE_TABLE_PATH)[-1])
    file.seek(table[b"stsz"].body + 4)
    common_size, count = struct.unpack(">II", file.read(8))
    sizes = (
        np.full(count, common_size) if common_size else np.frombuffer(file.read(4 * count), ">u4")
    )
    return _first_offset(file, table), sizes.astype(np.uint16)


def rewrite_packet_table(file: IO[bytes], runs: Sequence[PacketSizes]) -> None:
    """List every packet in the index."""
    path = _path(file, _SAMPLE_TABLE_PATH)
    table = _table(file, path[-1])
    count = sum(map(len, runs))
    offsets = np.cumsum([_first_offset(file, table), *(int(run.sum()) for run in runs[:-1])])
    lengths = np.array([len(run) for run in runs])
    changes = np.flatnonzero(np.diff(lengths, prepend=0))
    chunking = np.column_stack([changes + 1, lengths[changes], np.ones_like(changes)])
    # Not every player reads the wide form.
    kind, width = (b"stco", ">u4") if offsets[-1] < 2**32 else (b"co64", ">u8")
    head = b"".join(
        [
            *(_read(file, table[kept].start, table[kept].end) for kept in (b"stsd", b"sgpd")),
            _box(b"sbgp", b"roll" + struct.pack(">III", 1, count, 1)),
            _box(b"stts", struct.pack(">III", 1, count, AAC_PACKET_FRAMES)),
            _box(b"stsc", struct.pack(">I", len(chunking)) + chunking.astype(">u4").tobytes()),
            _box(kind, struct.pack(">I", len(offsets)) + offsets.astype(width).tobytes()),
            _box(b"stsz", struct.pack(">II", 0, count), more_bytes=4 * count),
        ]
    )
    sizes = (run.astype(">u4").tobytes() for run in runs)
    _replace_body(file, path, chain([head], sizes), len(head) + 4 * count)


def add_freeform_tags(file: IO[bytes], tags: Mapping[str, str]) -> None:
    """Add tags under names of our choice, in the form that iTunes uses for its own."""
    path = _path(file, _TAG_LIST_PATH)
    items = _read(file, path[-1].body, path[-1].end)
    for name, text in tags.items():
        item = _box(b"mean", b"com.apple.iTunes") + _box(b"name", name.encode())
        item += _box(b"data", bytes(4) + text.encode(), flags=_UTF8)
        items += struct.pack(">I4s", 8 + len(item), b"----") + item
    _replace_body(file, path, [items], len(items))


def _replace_body(file: IO[bytes], path: list[_Box], body: Iterable[bytes], size: int) -> None:
    """Rewrite the path's last box. The index grows into the free box that follows it."""
    moov, last = path[0], path[-1]
    free = next(_boxes(file, moov.end))
    growth = size - (last.end - last.body)
    if free.kind != b"free" or growth > free.end - free.body:
        raise ValueError("the book's index does not fit the room that was left for it")
    rest = _read(file, last.end, moov.end)
    for box in path:
        file.seek(box.start)
        file.write(struct.pack(">I", box.end - box.start + growth))
    file.seek(last.body)
    file.writelines(body)
    file.write(rest + struct.pack(">I4s", free.end - free.start - growth, b"free"))


def _boxes(file: IO[bytes], start: int, end: int | None = None) -> Iterator[_Box]:
    while (end is None or start < end) and (header := _read(file, start, start + 8)):
        size, kind = struct.unpack(">I4s", header)
        if size == 1:
            (size,) = struct.unpack(">Q", file.read(8))
        # Of the boxes that hold others, only this one begins with a version and flags.
        yield _Box(kind, start, file.tell() + 4 * (kind == b"meta"), start + size)
        start += size


def _path(file: IO[bytes], kinds: Sequence[bytes]) -> list[_Box]:
    path: list[_Box] = []
    for kind in kinds:
        within = _boxes(file, path[-1].body, path[-1].end) if path else _boxes(file, 0)
        path.append(next(box for box in within if box.kind == kind))
    return path


def _table(file: IO[bytes], stbl: _Box) -> dict[bytes, _Box]:
    return {box.kind: box for box in _boxes(file, stbl.body, stbl.end)}


def _first_offset(file: IO[bytes], table: dict[bytes, _Box]) -> int:
    box, width = (table[b"co64"], 8) if b"co64" in table else (table[b"stco"], 4)
    return int.from_bytes(_read(file, box.body + 8, box.body + 8 + width))


def _box(kind: bytes, body: bytes, more_bytes: int = 0, flags: int = 0) -> bytes:
    """Return a box of version 0."""
    return struct.pack(">I4sI", 12 + len(body) + more_bytes, kind, flags) + body


def _read(file: IO[bytes], start: int, end: int) -> bytes:
    file.seek(start)
    return file.read(end - start)
