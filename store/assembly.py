"""What assembling a chapter reads and records."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Update, select, update

from store.cache import Aftermath, StoredAudio, audio_columns, remember
from store.claims import ChapterClaim
from store.database import Database
from store.leases import Failure, end_if_held, hand_back
from store.progress import HAS_TAKE, lock_job, recount, settle
from store.retention_lock import keep_cache
from store.states import WorkState
from store.tables import chapters, jobs, recordings, segments, takes
from store.takes import drop_takes

PARTS_PER_PAGE = 1000


@dataclass(frozen=True)
class Part:
    position: int
    pause_after_ms: int
    is_cloned: bool
    voice: tuple[str, str, str | None]  # Equal for parts that one person speaks.
    take: StoredAudio | None  # None if it has left the cache.


def parts_after(db: Database, claim: ChapterClaim, position: int) -> list[Part]:
    """The next page of the chapter, in order."""
    with db.read() as tx:
        rows = tx.execute(
            select(
                segments.c.position,
                segments.c.pause_after_ms,
                segments.c.engine,
                segments.c.voice,
                segments.c.reference_key,
                *audio_columns(takes),
            )
            .select_from(segments.outerjoin(takes, takes.c.key == segments.c.take_key))
            .where(segments.c.job_id == claim.lease.job_id, segments.c.chapter == claim.position)
            .where(segments.c.position > position)
            .order_by(segments.c.position)
            .limit(PARTS_PER_PAGE)
        )
        return [
            Part(
                row.position,
                row.pause_after_ms,
                row.reference_key is not None,
                (row.engine, row.voice, row.reference_key),
                StoredAudio(*row[5:]) if row.key else None,
            )
            for row in rows
        ]


def delivery_of(db: Database, job_id: str) -> dict[str, Any]:
    """Empty if the job has been deleted."""
    with db.read() as tx:
        return tx.scalar(select(jobs.c.delivery).where(jobs.c.id == job_id)) or {}


def find_recording(db: Database, key: str) -> StoredAudio | None:
    with db.read() as tx:
        finding = select(*audio_columns(recordings)).where(recordings.c.key == key)
        row = tx.execute(finding).one_or_none()
    return None if row is None else StoredAudio(*row)


def reuse_if_cached(db: Database, claim: ChapterClaim, key: str) -> bool:
    """Finish the chapter with a cached recording, unless that has just been removed."""
    with db.write() as tx:
        keep_cache(tx)
        is_cached = tx.scalar(select(recordings.c.key).where(recordings.c.key == key)) is not None
        if is_cached:
            _finish_if_held(tx, claim, key)
        return is_cached


def finish_chapter(
    db: Database, claim: ChapterClaim, recording: StoredAudio, replaces: StoredAudio | None = None
) -> Aftermath:
    """`replaces` is a cached recording whose blob was lost: jobs that name it get the new one."""
    lease = claim.lease
    with db.write() as tx:
        keep_cache(tx)
        lock_job(tx, lease.job_id)
        if replaces is not None:
            tx.execute(
                update(recordings)
                .where(recordings.c.key == replaces.key, recordings.c.blob == replaces.blob)
                .values(blob=recording.blob, sha256=recording.sha256, size=recording.size)
            )
        unused = remember(tx, recordings, lease.owner, [recording])
        _finish_if_held(tx, claim, recording.key)
    return Aftermath(set(), unused + ([replaces.blob] if replaces else []))


def regenerate_lost_takes(
    db: Database, claim: ChapterClaim, damaged: Collection[StoredAudio], failure: Failure
) -> None:
    """Drop damaged takes from the cache, and queue each segment that now has none."""
    job_id = claim.lease.job_id
    with db.write() as tx:
        if not end_if_held(tx, job_id, claim.lease.id):
            return
        drop_takes(tx, damaged)
        tx.execute(
            update(segments)
            .where(segments.c.job_id == job_id, segments.c.chapter == claim.position, ~HAS_TAKE)
            .values(state=WorkState.QUEUED)
        )
        recount(tx, job_id)
        # It counts as a failure, or storage that keeps nothing would be filled for ever.
        hand_back(tx, job_id, claim.lease.id, failure)
        tx.execute(
            _updating(claim)
            .where(chapters.c.state == WorkState.QUEUED)
            .values(state=WorkState.WAITING)
        )
        settle(tx, job_id, [claim.position])


def _finish_if_held(tx: Connection, claim: ChapterClaim, key: str) -> None:
    job_id = claim.lease.job_id
    if end_if_held(tx, job_id, claim.lease.id):
        tx.execute(_updating(claim).values(state=WorkState.DONE, lease_id=None, recording_key=key))
        settle(tx, job_id, ())


def _updating(claim: ChapterClaim) -> Update:
    return update(chapters).where(
        chapters.c.job_id == claim.lease.job_id, chapters.c.position == claim.position
    )
