"""Leases the next batch, chapter, voice or proofs of the job whose turn it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar

from sqlalchemy import Connection, Table, select, update

from configs.devices import VOICES_LANE
from store.database import AnyRow, Database, insert_if_absent, now
from store.leases import Lease, end_if_held, grant
from store.progress import HAS_TAKE, lock_job, mark_done
from store.proof_turns import Proofable, next_proofs
from store.settling import settle
from store.states import ACTIVE, JobStatus, WorkState
from store.tables import chapters, jobs, preparations, proofs, reservations, routes, segments
from store.turns import (
    SEGMENT_IS_FREE,
    BatchLimit,
    Claimant,
    chapter_suits,
    next_job,
    note_turn,
    route_suits,
    voice_suits,
)

LOOK_AHEAD_SEGMENTS = 32


@dataclass(frozen=True)
class Segment:
    position: int
    chapter: int
    row: int | None
    text: str
    manner: dict[str, Any]
    take_key: str
    retake: int
    attempt: int


@dataclass(frozen=True)
class BatchClaim:
    """Segments of one job, in one voice."""

    stage: ClassVar[str] = "generating"
    lease: Lease
    engine: str
    voice: str
    reference_key: str | None
    segments: Sequence[Segment]


@dataclass(frozen=True)
class ChapterClaim:
    stage: ClassVar[str] = "assembling"
    lease: Lease
    position: int
    lead_in_ms: int


@dataclass(frozen=True)
class VoiceClaim:
    stage: ClassVar[str] = "preparing_voice"
    lease: Lease
    position: int
    reference_key: str
    engine: str | None  # None if it is only to be transcribed here.


@dataclass(frozen=True)
class ProofClaim:
    stage: ClassVar[str] = "proofing"
    lease: Lease
    segments: Sequence[Proofable]
    listens: bool  # Else only the cheap checks count.
    is_streamed: bool  # Its takes have been played already.


Claim = BatchClaim | ChapterClaim | VoiceClaim | ProofClaim


def claim_next(db: Database, claimant: Claimant) -> Claim | None:
    # A turn comes to nothing if its segments were cached or another worker was quicker.
    while job_id := next_job(db, claimant):
        with db.write() as tx:
            job = lock_job(tx, job_id)
            if job is None or job.status not in ACTIVE or job.parked:
                continue
            moment = now(tx)
            tx.execute(
                update(jobs)
                .where(jobs.c.id == job_id)
                .values(status=JobStatus.RUNNING, served_at=moment)
                .values(started_at=job.started_at or moment)
            )
            claim = (
                _claim_voice(tx, job, claimant, moment) or _claim_proofs(tx, job, claimant, moment)
                if claimant.queue.endswith(VOICES_LANE)
                else _claim_chapter(tx, job, claimant)
                or _claim_proofs(tx, job, claimant, moment)
                or _claim_batch(tx, job, claimant, moment)
            )
            if claim is not None:
                note_turn(tx, job.owner, claimant.queue, moment)
                return claim
    return None


def _claim_voice(
    tx: Connection, job: AnyRow, claimant: Claimant, moment: datetime
) -> VoiceClaim | None:
    voice = tx.execute(
        select(preparations)
        .where(preparations.c.job_id == job.id, voice_suits(claimant, moment))
        .order_by(preparations.c.position)
        .limit(1)
    ).one_or_none()
    if voice is None:
        return None
    lease = _grant(tx, job, claimant)
    if not _reserve(tx, lease, [voice.reference_key]):
        end_if_held(tx, job.id, lease.id)
        return None
    _mark_leased(tx, preparations, lease, [voice.position])
    return VoiceClaim(
        lease, voice.position, voice.reference_key, None if voice.device else voice.engine
    )


def _claim_chapter(tx: Connection, job: AnyRow, claimant: Claimant) -> ChapterClaim | None:
    chapter = tx.execute(
        select(chapters.c.position, chapters.c.lead_in_ms)
        .where(chapters.c.job_id == job.id, chapter_suits(claimant))
        .order_by(chapters.c.position)
        .limit(1)
    ).one_or_none()
    if chapter is None:
        return None
    lease = _grant(tx, job, claimant)
    _mark_leased(tx, chapters, lease, [chapter.position])
    return ChapterClaim(lease, chapter.position, chapter.lead_in_ms)


def _claim_proofs(
    tx: Connection, job: AnyRow, claimant: Claimant, moment: datetime
) -> ProofClaim | None:
    due, listens = next_proofs(tx, job.id, claimant, moment)
    if not due:
        return None
    lease = _grant(tx, job, claimant)
    _mark_leased(tx, proofs, lease, [segment.position for segment in due])
    return ProofClaim(lease, due, listens, job.is_streamed)


def _claim_batch(
    tx: Connection, job: AnyRow, claimant: Claimant, moment: datetime
) -> BatchClaim | None:
    engine = tx.scalar(
        select(routes.c.engine)
        .where(routes.c.job_id == job.id, route_suits(claimant, moment))
        .order_by(routes.c.engine)
        .limit(1)
    )
    if engine is None:
        return None
    limit = claimant.limits[engine]
    upcoming = tx.execute(
        select(segments, HAS_TAKE.label("has_take"))
        .where(segments.c.job_id == job.id, segments.c.engine == engine, SEGMENT_IS_FREE)
        .order_by(segments.c.position)
        .limit(max(LOOK_AHEAD_SEGMENTS, limit.segments))
    ).all()
    if cached := [segment for segment in upcoming if segment.has_take]:
        mark_done(tx, job.id, [segment.position for segment in cached], cached=True)
        settle(tx, job.id, {segment.chapter for segment in cached})
    chosen = _choose_batch([segment for segment in upcoming if not segment.has_take], limit)
    if not chosen:
        return None
    lease = _grant(tx, job, claimant)
    reserved = _reserve(tx, lease, [segment.take_key for segment in chosen])
    batch = [
        Segment(s.position, s.chapter, s.row, s.text, s.manner, s.take_key, s.retake, s.attempt + 1)
        for s in chosen
        if s.take_key in reserved
    ]
    if not batch:
        end_if_held(tx, job.id, lease.id)
        return None
    _mark_leased(tx, segments, lease, [segment.position for segment in batch])
    if job.generating_since is None:
        tx.execute(update(jobs).where(jobs.c.id == job.id).values(generating_since=moment))
    return BatchClaim(lease, engine, chosen[0].voice, chosen[0].reference_key, batch)


def _choose_batch(upcoming: Sequence[AnyRow], limit: BatchLimit) -> list[AnyRow]:
    """The first segment, and as many more in its voice as fit. A suspect gets no company."""
    if not upcoming or upcoming[0].suspect:
        return list(upcoming[:1])
    first = upcoming[0]
    batch = {first.take_key: first}
    characters = len(first.text)
    for segment in upcoming[1:]:
        if _voice(segment) != _voice(first) or segment.suspect or segment.take_key in batch:
            continue
        characters += len(segment.text)
        if len(batch) == limit.segments or characters > limit.characters:
            break
        batch[segment.take_key] = segment
    return list(batch.values())


def _voice(segment: AnyRow) -> tuple[str, str | None]:
    return segment.voice, segment.reference_key


def _grant(tx: Connection, job: AnyRow, claimant: Claimant) -> Lease:
    return grant(tx, job.id, job.owner, claimant.worker_id, claimant.queue, claimant.lease_seconds)


def _reserve(tx: Connection, lease: Lease, keys: Sequence[str]) -> set[str]:
    # Sorted, so that two jobs that want the same takes cannot deadlock.
    rows = [{"key": key, "lease_id": lease.id} for key in sorted(keys)]
    reserving = insert_if_absent(tx, reservations).values(rows)
    return set(tx.scalars(reserving.returning(reservations.c.key)))


def _mark_leased(tx: Connection, table: Table, lease: Lease, positions: Sequence[int]) -> None:
    tx.execute(
        update(table)
        .where(table.c.job_id == lease.job_id, table.c.position.in_(positions))
        .values(state=WorkState.LEASED, lease_id=lease.id, attempt=table.c.attempt + 1)
    )
