"""The queries that stream a job's audio to a client before its file exists."""

import math
from collections.abc import Collection
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, exists, func, select

from store.cache.audio import StoredAudio, StoredTake, audio_columns, drop_takes
from store.database import Database, insert_if_absent
from store.errors import JobNotFoundError
from store.retention_lock import keep_cache
from store.scheduling.claims import BatchClaim
from store.scheduling.leases import Lease
from store.scheduling.progress import lock_job
from store.stages.generation import save_takes
from store.states import ACTIVE, WorkState
from store.tables import chapters, chunks, jobs, leases, segments, takes


@dataclass(frozen=True)
class Chunk:
    stop: int  # This counts the take's frames up to the end of the chunk.
    sample_rate: int
    pcm: bytes  # The samples are 16-bit and little-endian.


@dataclass(frozen=True)
class StreamSegment:
    position: int
    take_key: str
    pause_after_ms: int
    take: StoredAudio | None
    flaws: list[str]  # These are the take's.
    chunks: list[Chunk]
    is_pending: bool  # Its take is still to come.
    error: str | None


def is_streamed(db: Database, job_id: str) -> bool:
    with db.read() as tx:
        return bool(tx.scalar(select(jobs.c.is_streamed).where(jobs.c.id == job_id)))


def add_chunk_if_held(db: Database, lease: Lease, take_key: str, chunk: Chunk) -> bool:
    with db.write() as tx:
        lock_job(tx, lease.job_id)
        if not _is_held(tx, lease):
            return False
        tx.execute(insert_if_absent(tx, chunks).values(take_key=take_key, **asdict(chunk)))
        return True


def save_take_early(db: Database, claim: BatchClaim, take: StoredTake) -> bool:
    """Cache a take before the rest of its batch, and return whether the lease is still held."""
    with db.write() as tx:
        keep_cache(tx)
        save_takes(tx, claim, [take])
        return _is_held(tx, claim.lease)


def stream_opening(db: Database, job_id: str) -> tuple[int, bool]:
    """Return the opening silence in milliseconds, and whether any voice is cloned."""
    has_clone = exists().where(segments.c.job_id == job_id, segments.c.reference_key.is_not(None))
    with db.read() as tx:
        row = tx.execute(
            select(chapters.c.lead_in_ms, has_clone).where(chapters.c.job_id == job_id)
        ).one_or_none()
    if row is None:
        raise JobNotFoundError(job_id)
    return row[0], row[1]


def segment_after(
    db: Database, job_id: str, position: int, sent_frames: int
) -> StreamSegment | None:
    """Return the next segment without the chunks already sent, or None after the last."""
    with db.read() as tx:
        # The status is read first, so that nothing read later is older.
        status = tx.scalar(select(jobs.c.status).where(jobs.c.id == job_id))
        row = tx.execute(
            select(segments.c.position, segments.c.take_key, segments.c.pause_after_ms)
            .add_columns(segments.c.state, segments.c.error, takes.c.flaws, *audio_columns(takes))
            .select_from(segments.outerjoin(takes, takes.c.key == segments.c.take_key))
            .where(segments.c.job_id == job_id, segments.c.position > position)
            .order_by(segments.c.position)
            .limit(1)
        ).one_or_none()
        if row is None:
            if not tx.scalar(select(exists().where(jobs.c.id == job_id))):
                raise JobNotFoundError(job_id)
            return None
        take = StoredAudio(*row[6:]) if row.key else None
        unsent = (
            select(chunks.c.stop, chunks.c.sample_rate, chunks.c.pcm)
            .where(chunks.c.take_key == row.take_key, chunks.c.stop > sent_frames)
            .order_by(chunks.c.stop)
        )
        return StreamSegment(
            row.position,
            row.take_key,
            row.pause_after_ms,
            take,
            (row.flaws or "").split(),
            [] if take else [Chunk(*chunk) for chunk in tx.execute(unsent)],
            is_pending=take is None and status in ACTIVE and row.state != WorkState.FAILED,
            error=row.error,
        )


def frames_made(db: Database, take_keys: Collection[str]) -> dict[str, float]:
    """Count each started take's frames. A finished take counts as infinite, so nobody waits."""
    with db.read() as tx:
        begun = tx.execute(
            select(chunks.c.take_key, func.max(chunks.c.stop).label("stop"))
            .where(chunks.c.take_key.in_(take_keys))
            .group_by(chunks.c.take_key)
        ).all()
        finished = tx.scalars(select(takes.c.key).where(takes.c.key.in_(take_keys)))
        return {row.take_key: row.stop for row in begun} | dict.fromkeys(finished, math.inf)


def takes_of(db: Database, job_id: str) -> list[StoredAudio]:
    used = select(segments.c.take_key).where(segments.c.job_id == job_id)
    with db.read() as tx:
        rows = tx.execute(select(*audio_columns(takes)).where(takes.c.key.in_(used)))
        return [StoredAudio(*row) for row in rows]


def drop_damaged_takes(db: Database, damaged: Collection[StoredAudio]) -> None:
    with db.write() as tx:
        drop_takes(tx, damaged)


def _is_held(tx: Connection, lease: Lease) -> bool:
    return bool(tx.scalar(select(exists().where(leases.c.id == lease.id))))
