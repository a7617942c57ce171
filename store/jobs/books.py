"""Stores a book's metadata, and the text that was not spoken."""

from dataclasses import dataclass, fields

from sqlalchemy import Connection, func, insert, select
from typing_extensions import TypedDict  # Pydantic needs this one before Python 3.12.

from store.database import Database
from store.errors import JobNotFoundError
from store.tables import books, jobs, segments

SAMPLE_STEM, SAMPLE_TITLE = "retail-sample", "Retail sample"


class LeftOut(TypedDict):
    kind: str
    text: str
    row: int | None  # The text stood in this row, or just before it.


class SampleStart(TypedDict):
    """Holds the positions of the chapter and the segment at which the retail sample begins."""

    chapter: int
    segment: int


@dataclass(frozen=True)
class StoredBook:
    title: str | None
    author: str | None
    narrator: str | None
    language: str | None
    cover_blob: str | None
    cover_media_type: str | None
    left_out: list[LeftOut]
    subtitle: str | None = None
    series: str | None = None
    series_number: str | None = None
    publisher: str | None = None
    isbn: str | None = None
    date: str | None = None
    description: str | None = None
    copyright: str | None = None
    has_consent: bool = False  # Each cloned voice is a kept one, which has a record of consent.
    sample: SampleStart | None = None
    epub_draft_blob: str | None = None  # It is the read-along EPUB, without its audio and times.


@dataclass(frozen=True)
class BookVoice:
    name: str
    engine: str
    language: str | None
    is_cloned: bool


def add_book(tx: Connection, job_id: str, book: StoredBook) -> None:
    tx.execute(insert(books), {"job_id": job_id, **vars(book)})


def find_book(db: Database, job_id: str) -> StoredBook | None:
    """Return None for a job that is not a book. It leaves `left_out` empty, since that is long."""
    columns = [books.c[field.name] for field in fields(StoredBook) if field.name != "left_out"]
    with db.read() as tx:
        row = tx.execute(select(*columns).where(books.c.job_id == job_id)).one_or_none()
    return None if row is None else StoredBook(**row._asdict(), left_out=[])


def voices_of(db: Database, job_id: str) -> list[BookVoice]:
    """Return the job's voices, with the one that says most first."""
    voice = segments.c["voice", "engine", "language", "reference_key"]
    query = select(*voice).where(segments.c.job_id == job_id).group_by(*voice)
    with db.read() as tx:
        rows = tx.execute(query.order_by(func.count().desc(), func.min(segments.c.position)))
        return [
            BookVoice(name, engine, language, bool(key)) for name, engine, language, key in rows
        ]


def get_book(db: Database, owner: str, job_id: str) -> StoredBook:
    columns = [books.c[field.name] for field in fields(StoredBook)]
    query = select(*columns).join(jobs).where(jobs.c.owner == owner, jobs.c.id == job_id)
    with db.read() as tx:
        row = tx.execute(query).one_or_none()
    if row is None:
        raise JobNotFoundError(job_id)
    return StoredBook(*row)
