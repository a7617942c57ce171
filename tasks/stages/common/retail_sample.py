"""Makes a book's retail sample from the takes of one of its chapters."""

from dataclasses import replace

from books.packaging.sample import MAX_SECONDS, excerpt
from books.planning.output_names import file_tags
from models.audio.formats import Delivery
from models.audio.standards import margins_of
from store.jobs.books import SAMPLE_STEM, SAMPLE_TITLE, SampleStart, StoredBook
from store.stages.assembly import OutputFile
from tasks.stages.common.stitched_file import Recipe, StitchedFiles

ENCODER_PADDING_SECONDS = 0.5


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
