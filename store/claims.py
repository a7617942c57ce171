"""Decides whose turn it is, and leases that job's next batch, chapter or voice.

The choice is made when a worker is free, not when work is queued, so a new job never stands
behind another's backlog.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, exists, func, or_, select, update

from configs.devices import VOICES_LANE
from store.database import AnyRow, Database, insert_if_absent, now
from store.leases import Lease, end_if_held, grant
from store.load_failures import has_just_failed
from store.progress import HAS_TAKE, lock_job, mark_done, settle
from store.states import ACTIVE, JobStatus, WorkState
from store.tables import chapters, jobs, preparations, reservations, routes, segments

LOOK_AHEAD_SEGMENTS = 32

IS_RUNNABLE = jobs.c.status.in_(ACTIVE) & ~jobs.c.parked
_IS_FREE = (segments.c.state == WorkState.QUEUED) & ~exists().where(
    reservations.c.key == segments.c.take_key
)


_ROUTE_HAS_WORK = exists().where(
    segments.c.job_id == routes.c.job_id, segments.c.engine == routes.c.engine, _IS_FREE
)
PREPARATION_QUEUE = (
    func.coalesce(
        preparations.c.device,
        select(routes.c.queue)
        .where(routes.c.job_id == preparations.c.job_id, routes.c.engine == preparations.c.engine)
        .scalar_subquery(),
    )
    + VOICES_LANE
)
_PREPARATION_IS_FREE = (preparations.c.state == WorkState.QUEUED) & ~exists().where(
    reservations.c.key == preparations.c.reference_key
)


@dataclass(frozen=True)
class BatchLimit:
    segments: int
    characters: float


@dataclass(frozen=True)
class Claimant:
    worker_id: str
    queue: str
    lease_seconds: float
    limits: Mapping[str, BatchLimit]  # For each engine that it serves.


@dataclass(frozen=True)
class Segment:
    position: int
    chapter: int
    row: int | None
    text: str
    manner: dict[str, Any]
    take_key: str
    attempt: int


@dataclass(frozen=True)
class BatchClaim:
    """Segments of one job, in one voice."""

    lease: Lease
    engine: str
    voice: str
    reference_key: str | None
    segments: Sequence[Segment]


@dataclass(frozen=True)
class ChapterClaim:
    lease: Lease
    position: int
    lead_in_ms: int


@dataclass(frozen=True)
class VoiceClaim:
    lease: Lease
    position: int
    reference_key: str
    engine: str | None  # None if it is only to be transcribed here.


Claim = BatchClaim | ChapterClaim | VoiceClaim


def claim_next(db: Database, claimant: Claimant) -> Claim | None:
    # A turn comes to nothing if its segments were cached or another worker was quicker.
    while job_id := _next_job(db, claimant):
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
                _claim_voice(tx, job, claimant, moment)
                if claimant.queue.endswith(VOICES_LANE)
                else _claim_chapter(tx, job, claimant) or _claim_batch(tx, job, claimant, moment)
            )
        if claim is not None:
            return claim
    return None


def queues_with_work(db: Database, job_id: str | None = None) -> set[str]:
    """For one job, or for all."""
    runnable = IS_RUNNABLE if job_id is None else IS_RUNNABLE & (jobs.c.id == job_id)
    with db.read() as tx:
        generating = select(routes.c.queue).join(jobs).where(runnable, _ROUTE_HAS_WORK)
        assembling = (
            select(chapters.c.queue)
            .join(jobs)
            .where(runnable, chapters.c.state == WorkState.QUEUED)
        )
        preparing = (
            select(PREPARATION_QUEUE)
            .select_from(preparations.join(jobs))
            .where(runnable, _PREPARATION_IS_FREE)
        )
        return set(tx.scalars(generating.union(assembling, preparing)))


def _next_job(db: Database, claimant: Claimant) -> str | None:
    """By priority, then the longest since its last turn, then the smallest."""
    with db.read() as tx:
        has_work: ColumnElement[bool]
        if claimant.queue.endswith(VOICES_LANE):
            has_work = exists().where(
                preparations.c.job_id == jobs.c.id, _voice_suits(claimant, now(tx))
            )
        else:
            has_work = or_(
                exists().where(routes.c.job_id == jobs.c.id, _route_suits(claimant, now(tx))),
                exists().where(chapters.c.job_id == jobs.c.id, _chapter_suits(claimant)),
            )
        job_id: str | None = tx.scalar(
            select(jobs.c.id)
            .where(IS_RUNNABLE, has_work)
            .order_by(jobs.c.priority.desc(), jobs.c.served_at.nulls_first())
            .order_by(jobs.c.characters_left, jobs.c.id)
            .limit(1)
        )
        return job_id


def _route_suits(claimant: Claimant, moment: datetime) -> ColumnElement[bool]:
    return (
        (routes.c.queue == claimant.queue)
        & routes.c.engine.in_(list(claimant.limits))
        & _ROUTE_HAS_WORK
        & ~has_just_failed(routes.c.job_id, claimant.worker_id, moment)
    )


def _chapter_suits(claimant: Claimant) -> ColumnElement[bool]:
    return (chapters.c.state == WorkState.QUEUED) & (chapters.c.queue == claimant.queue)


def _voice_suits(claimant: Claimant, moment: datetime) -> ColumnElement[bool]:
    # One that names a device is there only to be transcribed, which needs no engine.
    is_served = preparations.c.device.is_not(None) | preparations.c.engine.in_(
        list(claimant.limits)
    )
    return (
        _PREPARATION_IS_FREE
        & (claimant.queue == PREPARATION_QUEUE)
        & is_served
        & ~has_just_failed(preparations.c.job_id, claimant.worker_id, moment)
    )


def _claim_voice(
    tx: Connection, job: AnyRow, claimant: Claimant, moment: datetime
) -> VoiceClaim | None:
    voice = tx.execute(
        select(preparations)
        .where(preparations.c.job_id == job.id, _voice_suits(claimant, moment))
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
        .where(chapters.c.job_id == job.id, _chapter_suits(claimant))
        .order_by(chapters.c.position)
        .limit(1)
    ).one_or_none()
    if chapter is None:
        return None
    lease = _grant(tx, job, claimant)
    _mark_leased(tx, chapters, lease, [chapter.position])
    return ChapterClaim(lease, chapter.position, chapter.lead_in_ms)


def _claim_batch(
    tx: Connection, job: AnyRow, claimant: Claimant, moment: datetime
) -> BatchClaim | None:
    engine = tx.scalar(
        select(routes.c.engine)
        .where(routes.c.job_id == job.id, _route_suits(claimant, moment))
        .order_by(routes.c.engine)
        .limit(1)
    )
    if engine is None:
        return None
    limit = claimant.limits[engine]
    upcoming = tx.execute(
        select(segments, HAS_TAKE.label("has_take"))
        .where(segments.c.job_id == job.id, segments.c.engine == engine, _IS_FREE)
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
        Segment(s.position, s.chapter, s.row, s.text, s.manner, s.take_key, s.attempt + 1)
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
