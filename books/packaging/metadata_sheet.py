"""Lists what shops' upload forms ask about a finished book, as a table."""

from collections.abc import Iterator
from itertools import chain

from books.report import in_chunks
from books.report_csv import csv_line
from models.audio.subtitles import EXTENSIONS as SUBTITLE_EXTENSIONS
from models.audio.tags import AUTHORIZED_REPLICA, disclosure, narration_term
from store.database import Database
from store.jobs.books import get_book, voices_of
from store.jobs.outputs import all_outputs, chapter_lengths
from store.jobs.status import Job

FILE_NAME = "metadata.csv"

_Row = tuple[str, str | None] | tuple[str, str, str]


def as_csv(db: Database, job: Job, warnings: list[str]) -> Iterator[bytes]:
    """It takes what the report takes, so that one route can send either."""
    rows = chain([("field", "value", "length")], _details(db, job), _contents(db, job))
    return in_chunks(chain(["\ufeff"], (csv_line([*row, None][:3]) for row in rows)))


def _details(db: Database, job: Job) -> Iterator[_Row]:
    """Yield every field, so that an empty cell shows what is still to be supplied."""
    book, voices = get_book(db, job.owner, job.id), voices_of(db, job.id)
    kinds = {"has_clone": any(voice.is_cloned for voice in voices), "has_consent": book.has_consent}
    term = narration_term(**kinds)
    spoken = next((voice.language for voice in voices if voice.language), None)
    yield "Title", book.title or job.title
    yield "Subtitle", book.subtitle
    yield "Author", book.author
    yield "Narrator", book.narrator or term
    yield "Series", book.series
    yield "Series number", book.series_number
    yield "Publisher", book.publisher
    yield "ISBN", book.isbn
    yield "Publication date", book.date
    yield "Language", book.language or (spoken and spoken.replace("_", "-"))
    yield "Description", book.description
    yield "Copyright", book.copyright
    yield "Narration", term
    yield "Disclosure", disclosure(**kinds)
    yield (
        "ONIX list 19 code",
        "08 (synthesised voice, based on a real voice actor)"
        if term == AUTHORIZED_REPLICA
        else "07 (synthesised voice, unspecified)",
    )
    yield "Voices", ", ".join(dict.fromkeys(f"{each.name} ({each.engine})" for each in voices))
    yield "Running time", _clock(sum(seconds for _, seconds in chapter_lengths(db, job.id)))


def _contents(db: Database, job: Job) -> Iterator[_Row]:
    for title, seconds in chapter_lengths(db, job.id):
        yield "Chapter", title or job.title, _clock(seconds)
    for output in all_outputs(db, job.owner, job.id):
        if output.name.rpartition(".")[2] not in SUBTITLE_EXTENSIONS:
            yield "File", output.name, _clock(output.audio.seconds)


def _clock(seconds: float) -> str:
    minutes, whole_seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{whole_seconds:02}"
