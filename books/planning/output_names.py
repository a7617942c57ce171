"""Names and tags the files of a planned job, and warns of what players may trip on."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from books.manuscripts.book import Book
from books.packaging.tags import file_tags
from books.planning.segments import ChapterOutline
from books.spec import BookSpec
from configs.devices import CPU_SLOW
from configs.settings import Settings
from models.audio.formats import CD_SAMPLE_RATE, Delivery
from models.text.script import Diagnostics
from store.jobs.submissions import NewChapter
from store.scheduling.routing import assembly_queue

NAME_CHARACTERS = 50
# Past this, a signed 32-bit count of frames overflows, and a WAV of them passes 4 GiB.
LONG_FILE_SECONDS = 2**31 / CD_SAMPLE_RATE
# By these, a client knows the chapters that a bound book will replace.
_PART_EXTENSIONS = {"m4b": "m4a", "epub": "part.mp3"}


@dataclass(frozen=True)
class OutputFiles:
    chapters: Sequence[NewChapter]
    binding: NewChapter | None = None  # One file that joins them all.


def speech_files(
    outlines: Sequence[ChapterOutline], delivery: Delivery, settings: Settings
) -> OutputFiles:
    name = f"speech.{delivery.extension}"
    return OutputFiles([_chapter(each, "", name, {}, delivery, settings) for each in outlines])


def book_files(
    outlines: Sequence[ChapterOutline],
    book: Book,
    spec: BookSpec,
    settings: Settings,
    diagnostics: Diagnostics,
) -> OutputFiles:
    """The manuscript's own name tags no chapter, so a renamed copy finds them all cached."""
    delivery, book_title = spec.delivery, book.title or spec.name
    extension = _PART_EXTENSIONS.get(delivery.format, delivery.extension)
    width = max(2, *(len(str(outline.number)) for outline in outlines))
    chapters = []
    for outline in outlines:
        title, tags = outline.title, {}
        # Only the M4B itself is tagged, so that a new title or order encodes nothing again.
        if delivery.format == "m4b":
            title = title or (book_title if outline.number == 1 else str(outline.number))
        else:
            track = None if outline.file_stem else str(outline.number)
            tags = file_tags(book, title or book.title, book.title, track)
        # The files are numbered so that they sort. Users' text adds only letters to their names.
        numbered = f"{outline.number:0{width}}-{file_name_words(title or book_title)}".rstrip("-")
        name = f"{outline.file_stem or numbered}.{extension}"
        chapters.append(_chapter(outline, title, name, tags, delivery, settings))
    _warn_of_players(outlines, book, delivery, diagnostics)
    if not delivery.is_bound:
        return OutputFiles(chapters)
    body = outlines[1:-1] if spec.has_credits else outlines
    return OutputFiles(
        chapters, _binding(body if spec.chapters else (), book, book_title, delivery)
    )


def file_name_words(title: str) -> str:
    runs = groupby(title.lower(), lambda character: unicodedata.category(character)[0] in "LMN")
    return "-".join("".join(run) for is_word, run in runs if is_word)[:NAME_CHARACTERS]


def folder_name(title: str) -> str:
    name = file_name_words(title).rstrip("-") or "untitled"
    is_windows_device = re.fullmatch(r"con|prn|aux|nul|(com|lpt)[0-9¹²³]", name)
    return f"{name}-audio" if is_windows_device else name


def _chapter(
    outline: ChapterOutline,
    title: str,
    name: str,
    tags: dict[str, str],
    delivery: Delivery,
    settings: Settings,
) -> NewChapter:
    is_copied = delivery.is_plain_wav and settings.storage_url is None
    queue = assembly_queue(outline.estimated_seconds, is_copied=is_copied)
    return NewChapter(
        title=title,
        name=name,
        row=outline.row,
        lead_in_ms=outline.lead_in_ms,
        queue=queue,
        tags=tags,
    )


def _binding(
    excerpt: Sequence[ChapterOutline], book: Book, title: str, delivery: Delivery
) -> NewChapter:
    """`excerpt` is empty unless only some chapters were asked for."""
    stem, own_title = file_name_words(title).rstrip("-") or "book", title
    if excerpt:
        numbers = dict.fromkeys([excerpt[0].number, excerpt[-1].number])
        stem += "".join(f"-{number:03}" for number in numbers)
        own_title += f" ({'–'.join(map(str, numbers))})"
    tags = file_tags(book, own_title, title, None)
    return NewChapter(
        title=own_title,
        name=f"{stem}.{delivery.extension}",
        row=None,
        lead_in_ms=0,
        queue=CPU_SLOW,
        tags=tags,
    )


def _warn_of_players(
    outlines: Sequence[ChapterOutline], book: Book, delivery: Delivery, diagnostics: Diagnostics
) -> None:
    if delivery.format == "m4b":
        _warn_of_m4b(outlines, book, diagnostics)
    for outline in outlines:
        if delivery.format == "wav" and outline.estimated_seconds > LONG_FILE_SECONDS:
            diagnostics.warn(
                "a chapter of over 13 hours begins here. If it passes 4 GiB it is written as "
                "RF64, which not every program reads. Split it, or ask for FLAC.",
                outline.row,
            )
    if delivery.master == "acx" and delivery.of_chapters.format != "mp3":
        diagnostics.warn("ACX asks for MP3, so these files will miss its limit on the format.")


def _warn_of_m4b(outlines: Sequence[ChapterOutline], book: Book, diagnostics: Diagnostics) -> None:
    # They bring FFmpeg, which is slow to load.
    from models.audio.covers import IMAGE_FORMATS, decode_cover
    from models.audio.m4b import NERO_CHAPTERS

    if book.cover and decode_cover(book.cover.content) is None:
        diagnostics.warn(
            f"The M4B gets no cover, since the book's is not a sound {IMAGE_FORMATS}. Send one."
        )
    if sum(outline.estimated_seconds for outline in outlines) > LONG_FILE_SECONDS:
        diagnostics.warn(
            "Some older players show a wrong length for an M4B of over 13 hours. "
            "For those, render it in parts, as with --chapters 1-20."
        )
    if len(outlines) > NERO_CHAPTERS:
        diagnostics.warn(
            f"With over {NERO_CHAPTERS} chapters, the M4B lists them only in QuickTime's form. "
            "For a player that needs Nero's, render it in parts, as with --chapters 1-200."
        )
