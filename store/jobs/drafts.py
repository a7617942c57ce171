"""Hides a large job while it is written or removed in many short transactions.

One long transaction would block every other writer to SQLite, including lease renewals. A hidden
job has no owner, and a status that no user is shown.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, delete, select, update

from store.database import LOCK_WAIT_SECONDS, Database, now
from store.errors import StoreUnavailableError
from store.retention_lock import keep_cache
from store.tables import chapters, idempotency_keys, jobs, leases, proofs, segments, sidecars

DRAFT, DISCARDED = "draft", "discarded"
NOBODY = ""
IS_VISIBLE = jobs.c.owner != NOBODY

ROWS_PER_PAGE = 500
GAP_SECONDS = 0.01
ABANDONED_AFTER = timedelta(seconds=4 * LOCK_WAIT_SECONDS)

_LARGE_TABLE_KEYS = (proofs.c.position, segments.c.position, sidecars.c.name, chapters.c.position)


@contextmanager
def writing_draft(db: Database, job_id: str) -> Iterator[Connection]:
    """Open a transaction, and record that the draft's writer is still alive."""
    with db.write() as tx:
        keep_cache(tx)
        touching = update(jobs).where(jobs.c.id == job_id, jobs.c.status == DRAFT)
        if not tx.execute(touching.values(queued_at=now(tx))).rowcount:
            raise StoreUnavailableError(
                "Storing the job stalled for too long. Nothing was queued: send it again."
            )
        yield tx


def yield_write_lock(db: Database) -> None:
    """Pause between transactions, since SQLite's waiting writers poll and do not queue."""
    if db.is_sqlite:
        time.sleep(GAP_SECONDS)


def discard(tx: Connection, job_id: str) -> None:
    """Hide a locked job for good. `purge` then removes it."""
    for table in (leases, idempotency_keys):
        tx.execute(delete(table).where(table.c.job_id == job_id))
    _hide(tx, jobs.c.id == job_id)


def drop_if_draft(db: Database, job_id: str) -> None:
    with db.write() as tx:
        was_draft = _hide(tx, jobs.c.id == job_id, jobs.c.status == DRAFT)
    if was_draft:
        purge(db, job_id)


def purge(db: Database, job_id: str) -> None:
    """Remove the rows of a job that has been discarded."""
    with db.read() as tx:
        size = tx.scalar(select(jobs.c.segments_total).where(jobs.c.id == job_id))
    for key in _LARGE_TABLE_KEYS if (size or 0) > ROWS_PER_PAGE else ():
        of_job = key.table.c.job_id == job_id
        while True:
            with db.read() as tx:
                page = tx.scalars(
                    select(key).where(of_job).order_by(key).limit(ROWS_PER_PAGE)
                ).all()
            if not page:
                break
            with db.write() as tx:
                tx.execute(delete(key.table).where(of_job, key.between(page[0], page[-1])))
            yield_write_lock(db)
    with db.write() as tx:
        tx.execute(delete(jobs).where(jobs.c.id == job_id))


def sweep_hidden_jobs(db: Database) -> None:
    """Remove the jobs that a dead process left half written or half removed."""
    with db.read() as tx:
        is_abandoned = (
            jobs.c.status.in_([DRAFT, DISCARDED]),
            jobs.c.queued_at < now(tx) - ABANDONED_AFTER,
        )
        found = tx.scalars(select(jobs.c.id).where(jobs.c.owner == NOBODY, *is_abandoned)).all()
    for job_id in found:
        with db.write() as tx:
            is_ours = _hide(tx, jobs.c.id == job_id, *is_abandoned)
        if is_ours:
            purge(db, job_id)


def _hide(tx: Connection, *which: ColumnElement[bool]) -> bool:
    hiding = update(jobs).where(*which).values(status=DISCARDED, owner=NOBODY, queued_at=now(tx))
    return bool(tx.execute(hiding).rowcount)
