"""Lists a batch's jobs briefly, in the order in which they joined."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import func, select

from store.database import Database
from store.jobs.drafts import IS_VISIBLE
from store.tables import idempotency_keys, jobs

PAGE_ROWS = 500


@dataclass(frozen=True)
class Entry:
    job: str
    name: str | None
    title: str
    folder: str
    status: str
    audio_seconds: float
    outputs_version: int
    idempotency_key: str | None


def list_entries(db: Database, batch_id: str, *, limit: int, after: str | None) -> list[Entry]:
    key = select(idempotency_keys.c.key).where(idempotency_keys.c.job_id == jobs.c.id).limit(1)
    query = (
        select(jobs.c.id.label("job"), jobs.c.batch_entry.label("name"))
        .add_columns(func.coalesce(jobs.c.batch_folder, jobs.c.id).label("folder"))
        .add_columns(*jobs.c["title", "status", "audio_seconds", "outputs_version"])
        .add_columns(key.scalar_subquery().label("idempotency_key"))
        .where(jobs.c.batch_id == batch_id, jobs.c.id > (after or ""), IS_VISIBLE)
    )
    with db.read() as tx:
        return [Entry(**row._mapping) for row in tx.execute(query.order_by(jobs.c.id).limit(limit))]


def pages_of_entries(db: Database, batch_id: str) -> Iterator[list[Entry]]:
    after = None
    while page := list_entries(db, batch_id, limit=PAGE_ROWS, after=after):
        yield page
        after = page[-1].job
