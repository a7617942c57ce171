"""Stores a book's metadata, and the text that was not spoken."""

from dataclasses import asdict, dataclass, fields

from sqlalchemy import Connection, insert, select
from typing_extensions import TypedDict  # Pydantic needs this one before Python 3.12.

from store.database import Database
from store.errors import JobNotFoundError
from store.tables import books, jobs


class LeftOut(TypedDict):
    kind: str
    text: str
    row: int | None  # The text stood in this row, or just before it.


@dataclass(frozen=True)
class StoredBook:
    title: str | None
    author: str | None
    narrator: str | None
    language: str | None
    cover_blob: str | None
    cover_media_type: str | None
    left_out: list[LeftOut]


def add_book(tx: Connection, job_id: str, book: StoredBook) -> None:
    tx.execute(insert(books).values(job_id=job_id, **asdict(book)))


def get_book(db: Database, owner: str, job_id: str) -> StoredBook:
    columns = [books.c[field.name] for field in fields(StoredBook)]
    query = select(*columns).join(jobs).where(jobs.c.owner == owner, jobs.c.id == job_id)
    with db.read() as tx:
        row = tx.execute(query).one_or_none()
    if row is None:
        raise JobNotFoundError(job_id)
    return StoredBook(*row)
