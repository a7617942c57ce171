"""Makes a book's retail sample from the takes of one of its chapters."""

from collections.abc import Iterable
from dataclasses import replace

from books.packaging.tags import file_tags
from models.audio.formats import Delivery
from models.audio.standards import margins_of
from models.text.cleaning import ends_with_stop
from store.jobs.books import SAMPLE_STEM, SAMPLE_TITLE, SampleStart, StoredBook
from store.stages.assembly import OutputFile, Part
from tasks.stages.common.stitched_file import Recipe, StitchedFiles

MAX_SECONDS = 300
ENCODER_PADDING_SECONDS = 0.5
# The sample gives up this much to end with a paragraph, and not just with a sentence.
PARAGRAPH_SECONDS = 45


def make_sample(
    files: StitchedFiles, book: StoredBook, start: SampleStart, delivery: Delivery
) -> tuple[str, OutputFile]:
    """Return its name and its file, which is mastered as the chapters are."""
    if delivery.is_bound:
        delivery = replace(delivery, format="mp3")
    margins = margins_of(delivery)
    seconds = MAX_SECONDS - ENCODER_PADDING_SECONDS - (margins.start_ms + margins.end_ms) / 1000
    parts = excerpt(files.parts(start["chapter"], start["segment"]), seconds)
    parts[-1:] = [replace(last, pause_after_ms=0) for last in parts[-1:]]
    name = f"{SAMPLE_STEM}.{delivery.extension}"
    tags = file_tags(book, SAMPLE_TITLE, book.title, None)
    return name, files.find_or_make(Recipe(name, delivery, tags, book, 0, lambda: parts))


def excerpt(parts: Iterable[Part], max_seconds: float) -> list[Part]:
    """Return as many of the parts as fit in the time and end with a sentence."""
    kept: list[Part] = []
    seconds, sentence_ends, paragraph_ends = 0.0, [], []
    for part in parts:
        # In dialogue, a sentence may go on after its question mark.
        if kept and ends_with_stop(kept[-1].source) and not part.source.lstrip()[:1].islower():
            sentence_ends.append(len(kept))
            if part.row != kept[-1].row and seconds > max_seconds - PARAGRAPH_SECONDS:
                paragraph_ends.append(len(kept))
        seconds += part.take.seconds if part.take else 0
        if kept and seconds > max_seconds:
            return kept[: (paragraph_ends or sentence_ends or [len(kept)])[-1]]
        seconds += part.pause_after_ms / 1000
        kept.append(part)
    return kept
