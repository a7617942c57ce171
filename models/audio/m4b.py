"""Joins chapters of AAC into one M4B by copying their packets.

An encoder adds a packet of priming before a chapter and pads its last one, and over a book these
add up to a drift. Here a chapter is stitched to whole packets, so there is no padding, and opens
with silence, so its priming can be dropped. The book has exactly the frames of its chapters.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import IO, cast

import av
from av.container import OutputContainer
from av.stream import Disposition

from models.audio.covers import CoverImage
from models.audio.formats import AAC_PACKET_FRAMES, CD_SAMPLE_RATE, FORMATS
from models.audio.mp4_index import (
    PacketSizes,
    add_freeform_tags,
    read_packets,
    rewrite_packet_table,
)
from models.audio.tags import fitted_to

# Raise it when the same chapters would give another book, so that cached ones are not reused.
BINDING_VERSION = 1
# Nero's list holds no more, and some players prefer it to QuickTime's, which has no limit.
NERO_CHAPTERS = NERO_TITLE_BYTES = 255
PACKETS_PER_RUN = 512

_FRAME = Fraction(1, CD_SAMPLE_RATE)
_AUDIOBOOK = {"media_type": "2"}
# MP4 has no field for these, so FFmpeg would drop them.
_FREEFORM_TAGS = ("subtitle", "series", "series-part", "publisher", "isbn", "language")


@dataclass(frozen=True)
class ChapterMark:
    title: str
    frames: int


def bind(
    file: IO[bytes],
    marks: Sequence[ChapterMark],
    chapters: Iterable[IO[bytes]],
    tags: Mapping[str, str],
    cover: CoverImage | None,
    on_progress: Callable[[], None],
) -> None:
    """Write the M4B. There is a chapter file for each mark, and they are read one at a time."""
    options = {
        "fflags": "+bitexact",
        "brand": "M4B ",
        # With the index first, a phone can play it before it has it all.
        "moov_size": str(_index_bytes(marks, tags, cover)),
    }
    if len(marks) > NERO_CHAPTERS:
        options["movflags"] = "+disable_chpl"
    edges = list(pairwise([0, *accumulate(mark.frames for mark in marks)]))
    runs: list[PacketSizes] = []
    with av.open(file, "w", FORMATS["m4b"].container, container_options=options) as book:
        book.metadata.update(fitted_to("m4b", tags) | _AUDIOBOOK)
        book.set_chapters(
            [
                {
                    "id": number,
                    "start": start,
                    "end": end,
                    "time_base": _FRAME,
                    "metadata": {"title": _truncate_title(mark.title)},
                }
                for number, (mark, (start, end)) in enumerate(zip(marks, edges, strict=True))
            ]
        )
        for chapter, (start, end) in zip(chapters, edges, strict=True):
            if not start:
                with av.open(chapter, "r", "mp4") as source:
                    book.add_stream_from_template(source.streams.audio[0])
                _add_cover(book, cover)
            for run in _copy_packets(chapter, book, start, end):
                runs.append(run)
                on_progress()
    add_freeform_tags(file, {name: tags[name] for name in _FREEFORM_TAGS if name in tags})
    rewrite_packet_table(file, runs)


def _copy_packets(
    chapter: IO[bytes], book: OutputContainer, start: int, end: int
) -> Iterator[PacketSizes]:
    """Copy all of a chapter's packets but the priming one, and yield the sizes of each run."""
    offset, sizes = read_packets(chapter)
    if (frames := (len(sizes) - 1) * AAC_PACKET_FRAMES) != end - start:
        raise ValueError(f"a chapter has {frames} frames, and should have {end - start}")
    chapter.seek(offset + int(sizes[0]))
    for first in range(1, len(sizes), PACKETS_PER_RUN):
        run = sizes[first : first + PACKETS_PER_RUN]
        packet = av.Packet(chapter.read(int(run.sum())))
        packet.stream, packet.time_base, packet.is_keyframe = book.streams.audio[0], _FRAME, True
        packet.pts = packet.dts = start + (first - 1) * AAC_PACKET_FRAMES
        packet.duration = len(run) * AAC_PACKET_FRAMES
        book.mux_one(packet)
        yield run


def _add_cover(book: OutputContainer, cover: CoverImage | None) -> None:
    if cover is None:
        return
    stream = book.add_mux_stream(cover.codec, width=cover.width, height=cover.height)
    stream.disposition = Disposition.attached_pic
    packet = av.Packet(cover.content)
    packet.stream, packet.time_base = cast(av.VideoStream, stream), _FRAME
    packet.pts = packet.dts = 0
    book.mux_one(packet)


def _truncate_title(title: str) -> str:
    return title.encode()[:NERO_TITLE_BYTES].decode(errors="ignore")


def _index_bytes(
    marks: Sequence[ChapterMark], tags: Mapping[str, str], cover: CoverImage | None
) -> int:
    """Overestimate the index's size. Reserving room saves writing the book a second time."""
    packets = sum(mark.frames for mark in marks) // AAC_PACKET_FRAMES
    runs = packets // PACKETS_PER_RUN + len(marks)
    text = sum(2 * len(value.encode()) for value in tags.values())
    picture = len(cover.content) if cover else 0
    return 4 * packets + 32 * runs + 320 * len(marks) + text + picture + 8192
