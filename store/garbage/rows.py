"""Each function removes one short page of rows, and is called until it finds none."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, delete, exists, func, select

from store.database import Database, now
from store.jobs.drafts import DRAFT
from store.retention_lock import removing
from store.states import ACTIVE
from store.tables import (
    batches,
    chapters,
    jobs,
    outputs,
    preparations,
    segments,
    sidecars,
    take_voices,
    takes,
    voice_references,
    voice_traces,
    voices,
    webhooks,
)

ROWS_PER_PAGE = 500
# A job's segments go with it, and there may be a hundred thousand.
SEGMENTS_PER_PAGE = 10_000

_known = voice_references.c
_other = voice_references.alias("other")
_IS_UNFINISHED = jobs.c.status.in_([*ACTIVE, DRAFT])
_IS_NEEDED_TAKE = exists().where(
    segments.c.take_key == takes.c.key,
    exists().where(jobs.c.id == segments.c.job_id, _IS_UNFINISHED),
)


def _shares_a_clip_with(keys: ColumnElement[bool]) -> ColumnElement[bool]:
    return _known.clip_blob.in_(select(_other.c.clip_blob).where(keys))


def _is_traced(*, is_deleted: bool) -> ColumnElement[bool]:
    traced = select(voice_traces.c.reference_key).where(voice_traces.c.is_deleted == is_deleted)
    return _shares_a_clip_with(_other.c.key.in_(traced))


_IS_A_VOICE = exists().where(voices.c.reference_key == _known.key)
_OF_REFERENCE = preparations.c.reference_key == _known.key
_IS_ERASABLE = (
    _is_traced(is_deleted=True)
    & ~_shares_a_clip_with(_other.c.key.in_(select(voices.c.reference_key)))
    # By clip, so that the mark, which goes with its own reference, outlasts the others.
    & ~_shares_a_clip_with(
        _other.c.key.in_(select(preparations.c.reference_key).join(jobs).where(_IS_UNFINISHED))
    )
)


@dataclass(frozen=True)
class Removed:
    count: int = 0
    size: int = 0
    blobs: Sequence[str] = ()  # Some may still be named by other rows.


def expire_jobs(db: Database, age: timedelta) -> Removed:
    with db.read() as tx:
        is_expired = jobs.c.status.not_in(ACTIVE) & (jobs.c.ended_at <= now(tx) - age)
        oldest = select(jobs.c.id, jobs.c.segments_total).where(is_expired).order_by(jobs.c.id)
        page = _up_to(tx.execute(oldest.limit(ROWS_PER_PAGE)).all(), SEGMENTS_PER_PAGE)
    if not page:
        return Removed()
    with db.write() as tx:
        # The condition again: it may just have been retried.
        return Removed(tx.execute(delete(jobs).where(jobs.c.id.in_(page), is_expired)).rowcount)


def expire_batches(db: Database, age: timedelta) -> None:
    """A batch goes with the last of its jobs."""
    with db.write() as tx:
        is_empty = ~exists().where(jobs.c.batch_id == batches.c.id)
        tx.execute(delete(batches).where(batches.c.added_at <= now(tx) - age, is_empty))


def forget_webhooks(db: Database) -> None:
    is_orphan = ~exists().where(jobs.c.id == webhooks.c.job_id)
    is_orphan &= ~exists().where(batches.c.id == webhooks.c.job_id)
    with db.write() as tx:
        tx.execute(delete(webhooks).where(webhooks.c.due_at.is_(None), is_orphan))


def remove_unused_outputs(db: Database) -> Removed:
    is_unused = ~exists().where(chapters.c.output_key == outputs.c.key)
    is_unused &= ~exists().where(sidecars.c.output_key == outputs.c.key)
    return _remove_audio(db, outputs, is_unused)


def cache_size(db: Database) -> int:
    with db.read() as tx:
        return int(tx.scalar(select(func.sum(takes.c.size))) or 0)


def evict_takes(db: Database, size: int) -> Removed:
    """Remove the least recently used takes, up to about this many bytes."""
    with db.read() as tx:
        stalest = select(takes.c.key, takes.c.size).order_by(takes.c.used_at, takes.c.key)
        rows = tx.execute(stalest.where(~_IS_NEEDED_TAKE).limit(ROWS_PER_PAGE)).all()
    return _remove_audio(db, takes, takes.c.key.in_(_up_to(rows, size)) & ~_IS_NEEDED_TAKE)


def remove_orphaned_takes(db: Database) -> Removed:
    """A late finisher may store a take after its voice has been erased."""
    return _remove_takes_in(db, ~exists().where(_known.key == take_voices.c.reference_key))


def erase_takes_of_deleted_voices(db: Database) -> Removed:
    erasable = select(_known.key).where(_IS_ERASABLE)
    return _remove_takes_in(db, take_voices.c.reference_key.in_(erasable))


def erase_references_of_deleted_voices(db: Database) -> Removed:
    return _remove_references(db, _IS_ERASABLE)


def remove_unused_references(db: Database) -> Removed:
    """A clip that came with a request is kept for as long as a job or a take of it is."""
    has_takes = exists().where(take_voices.c.reference_key == _known.key)
    is_loose = ~_IS_A_VOICE & ~_is_traced(is_deleted=False) & ~_is_traced(is_deleted=True)
    return _remove_references(db, is_loose & ~exists().where(_OF_REFERENCE) & ~has_takes)


def _remove_takes_in(db: Database, voice: ColumnElement[bool]) -> Removed:
    return _remove_audio(db, takes, takes.c.key.in_(select(take_voices.c.take_key).where(voice)))


def _remove_audio(db: Database, table: Table, which: ColumnElement[bool]) -> Removed:
    with db.read() as tx:
        keys = _keys(tx, table, which)
    if not keys:
        return Removed()
    with removing(db) as tx:
        deleting = delete(table).where(table.c.key.in_(keys), which)
        rows = tx.execute(deleting.returning(table.c.blob, table.c.size)).all()
    return Removed(len(rows), sum(row.size for row in rows), [row.blob for row in rows])


def _remove_references(db: Database, which: ColumnElement[bool]) -> Removed:
    with db.read() as tx:
        clips = tx.scalars(select(_known.clip_blob).where(which).limit(ROWS_PER_PAGE)).all()
    if not clips:
        return Removed()
    with removing(db) as tx:
        keys = tx.scalars(select(_known.key).where(_known.clip_blob.in_(clips), which)).all()
        tx.execute(delete(preparations).where(preparations.c.reference_key.in_(keys)))
        tx.execute(delete(voice_references).where(_known.key.in_(keys)))
    return Removed(len(keys), blobs=[clip for clip in clips if clip])


def _keys(tx: Connection, table: Table, which: ColumnElement[bool]) -> Sequence[str]:
    return tx.scalars(select(table.c.key).where(which).limit(ROWS_PER_PAGE)).all()


def _up_to(weighed: Sequence[Sequence[Any]], limit: int) -> list[str]:
    """Return the first keys, until their weights reach the limit."""
    keys = []
    for key, weight in weighed:
        if limit <= 0:
            break
        keys.append(key)
        limit -= weight
    return keys
