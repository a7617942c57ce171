"""Names and tags the files of a planned job, and warns of what players may trip on."""

from books.manuscripts.book import Book
from books.planning.segments import Plan, file_name_words
from configs.devices import CPU_SLOW
from models.audio.formats import CD_SAMPLE_RATE, Delivery
from models.text.script import Diagnostics
from store.jobs.submissions import NewChapter

TAG_CHARACTERS = 500
# Past this, a signed 32-bit count of frames overflows, and a WAV of them passes 4 GiB.
LONG_FILE_SECONDS = 2**31 / CD_SAMPLE_RATE


def file_book(
    plan: Plan, book: Book, name: str, delivery: Delivery, diagnostics: Diagnostics
) -> None:
    """`name` is the manuscript's. It tags no chapter, so a renamed copy finds them all cached."""
    title = book.title or name
    if delivery.format == "m4b":
        for outline, chapter in zip(plan.outlines, plan.chapters, strict=True):
            chapter["title"] = chapter["title"] or (
                title if outline.number == 1 else str(outline.number)
            )
        # Only the book is tagged, so that a new title or order encodes nothing again.
        plan.name_files(title, "m4a")
        plan.binding = _binding(plan, book, title)
        _warn_of_m4b(plan, book, diagnostics)
    else:
        for outline, chapter in zip(plan.outlines, plan.chapters, strict=True):
            track = None if outline.file_stem else str(outline.number)
            chapter["tags"] = _tags(book, chapter["title"] or book.title, book.title, track)
        plan.name_files(title, delivery.format)
    for outline, chapter in zip(plan.outlines, plan.chapters, strict=True):
        if delivery.format == "wav" and outline.estimated_seconds > LONG_FILE_SECONDS:
            diagnostics.warn(
                "a chapter of over 13 hours begins here. If it passes 4 GiB it is written as "
                "RF64, which not every program reads. Split it, or ask for FLAC.",
                chapter["row"],
            )
    if delivery.master == "acx" and delivery.format != "mp3":
        diagnostics.warn("ACX asks for MP3, so these files will miss its limit on the format.")


def _binding(plan: Plan, book: Book, title: str) -> NewChapter:
    stem, own_title = file_name_words(title).rstrip("-") or "book", title
    if book.is_excerpt:
        numbers = dict.fromkeys([plan.outlines[0].number, plan.outlines[-1].number])
        stem += "".join(f"-{number:03}" for number in numbers)
        own_title += f" ({'–'.join(map(str, numbers))})"
    tags = _tags(book, own_title, title, None)
    return NewChapter(
        title=own_title, name=f"{stem}.m4b", row=None, lead_in_ms=0, queue=CPU_SLOW, tags=tags
    )


def _tags(book: Book, title: str | None, album: str | None, track: str | None) -> dict[str, str]:
    """By FFmpeg's names. Audiobook players read the narrator from `composer`."""
    tags = {
        "title": title,
        "album": album,
        "artist": book.author,
        "album_artist": book.author,
        "composer": book.narrator,
        "track": track,
        "genre": album and "Audiobook",
    }
    return {name: value[:TAG_CHARACTERS] for name, value in tags.items() if value}


def _warn_of_m4b(plan: Plan, book: Book, diagnostics: Diagnostics) -> None:
    # They bring FFmpeg, which is slow to load.
    from models.audio.covers import IMAGE_FORMATS, decode_cover
    from models.audio.m4b import NERO_CHAPTERS

    if book.cover and decode_cover(book.cover.content) is None:
        diagnostics.warn(
            f"The M4B gets no cover, since the book's is not a sound {IMAGE_FORMATS}. Send one."
        )
    if plan.estimated_seconds > LONG_FILE_SECONDS:
        diagnostics.warn(
            "Some older players show a wrong length for an M4B of over 13 hours. "
            "For those, render it in parts, as with --chapters 1-20."
        )
    if len(plan.chapters) > NERO_CHAPTERS:
        diagnostics.warn(
            f"With over {NERO_CHAPTERS} chapters, the M4B lists them only in QuickTime's form. "
            "For a player that needs Nero's, render it in parts, as with --chapters 1-200."
        )
