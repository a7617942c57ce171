"""Leases the next batch, chapter, voice or proofs of the job that the scheduler has chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import cache
from typing import Any, ClassVar

from sqlalchemy import Connection, Insert, Table, Update, bindparam, func, literal, select, update

from configs.devices import CPU, device_type_of
from store.database import AnyRow, Database, insert_if_absent, now
from store.scheduling.batching import choose_batch, shrink_final_batch, voice_of
from store.scheduling.fair_share import (
    FREE_PREPARATIONS,
    SEGMENT_IS_FREE,
    BatchLimit,
    Claimant,
    claimable_stages,
    next_job,
    record_served,
)
from store.scheduling.job_state import advance_job
from store.scheduling.leases import Lease, end_if_held, grant
from store.scheduling.progress import HAS_TAKE, UPDATE_JOB, lock_job, mark_done
from store.scheduling.ready_queue import Stage
from store.scheduling.routing import PREPARATION_QUEUE
from store.states import ACTIVE, JobStatus, WorkState
from store.tables import chapters, jobs, plannings, preparations, proofs, reservations, segments
from store.tables.columns import UtcTime

LOOK_AHEAD_SEGMENTS, LOOK_AHEAD_BATCHES = 32, 4
# Whisper listens to this many in a few seconds.
PROOFS_PER_CLAIM, PROOFS_PER_CLAIM_ON_ACCELERATOR = 16, 64


_MARK_SERVED = UPDATE_JOB.values(
    status=JobStatus.RUNNING,
    served_at=bindparam("moment"),
    started_at=func.coalesce(jobs.c.started_at, bindparam("moment", type_=UtcTime)),
)
_NEXT_CHAPTER = (
    select(chapters.c.position, chapters.c.lead_in_ms)
    .where(chapters.c.job_id == bindparam("job"), chapters.c.queue == bindparam("queue"))
    .where(chapters.c.state == WorkState.QUEUED)
    .order_by(chapters.c.position)
    .limit(1)
)
_NEXT_SEGMENTS = (
    select(segments, HAS_TAKE.label("has_take"))
    .where(segments.c.job_id == bindparam("job"), segments.c.engine == bindparam("engine"))
    .where(SEGMENT_IS_FREE)
    .order_by(segments.c.position)
    .limit(bindparam("count"))
)


@dataclass(frozen=True)
class Segment:
    position: int
    chapter: int
    row: int | None
    text: str
    manner: dict[str, Any]
    take_key: str
    retake: int
    voice: str
    attempt: int


@dataclass(frozen=True)
class BatchClaim:
    """A batch holds segments of one job, all in one voice unless its limit mixes voices."""

    stage: ClassVar[str] = "generating"
    lease: Lease
    engine: str
    voice: str  # This is the voice of its first segment.
    reference_key: str | None
    segments: Sequence[Segment]
    is_streamed: bool = False
    # If other work may run beside this batch, this is its limit, with its voice required.
    shared_limit: BatchLimit | None = None
    batch_id: str | None = None  # This is the batch of jobs that its job belongs to.

    @property
    def free_slots(self) -> int:
        """Other jobs' segments may fill these."""
        return self.shared_limit.segments - len(self.segments) if self.shared_limit else 0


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
    engine: str | None  # It is None if the clip is only to be transcribed here.


@dataclass(frozen=True)
class ProofSegment:
    position: int
    chapter: int
    engine: str
    text: str
    manner: dict[str, Any]
    language: str | None
    reference_key: str | None
    take_key: str
    first_retake: int
    choice: str | None


@dataclass(frozen=True)
class ProofClaim:
    stage: ClassVar[str] = "proofing"
    lease: Lease
    segments: Sequence[ProofSegment]
    listens: bool  # If it is false, only the signal checks apply.
    is_streamed: bool  # A streamed job's takes have been played already.


@dataclass(frozen=True)
class PlanClaim:
    stage: ClassVar[str] = "planning"
    lease: Lease
    spec: dict[str, Any]


Claim = PlanClaim | BatchClaim | ChapterClaim | VoiceClaim | ProofClaim


def claim_next(db: Database, claimant: Claimant) -> Claim | None:
    # The chosen job yields nothing if its segments were cached or another worker was quicker.
    while job_id := next_job(db, claimant):
        if claim := _claim_from(db, job_id, claimant):
            return claim
    return None


def claim_ahead(db: Database, claimant: Claimant, running: BatchClaim) -> Claim | None:
    """Claim the batch whose turn is next, if it is full and in the voice of the one that runs.

    Anything else waits for a free worker. So does a suspect, which must run alone.
    """
    assert running.shared_limit is not None
    job_id = next_job(db, claimant)
    voice, usual = running.shared_limit.required_voice, claimant.limits[running.engine]
    limits = {running.engine: replace(usual, required_voice=voice, must_be_full=True)}
    return _claim_from(db, job_id, replace(claimant, limits=limits)) if job_id else None


def _claim_from(db: Database, job_id: str, claimant: Claimant) -> Claim | None:
    with db.write() as tx:
        job, moment = lock_job(tx, job_id), now(tx)
        work = claimable_stages(tx, job_id, claimant, moment)
        if job is None or not work or job.status not in ACTIVE or job.parked:
            return None
        if claim := _claim(tx, job, work, claimant, moment):
            for served in filter(None, (job.owner, job.batch_id)):
                record_served(tx, served, claimant.queue, moment)
        return claim


def _claim(
    tx: Connection, job: AnyRow, work: Mapping[Stage, str], claimant: Claimant, moment: datetime
) -> Claim | None:
    if work.keys() == {Stage.GENERATE}:
        return claim_batch(tx, job, work[Stage.GENERATE], claimant, moment)
    if Stage.PLAN in work:
        return _claim_planning(tx, job, claimant)
    tx.execute(_MARK_SERVED, {"job": job.id, "moment": moment})
    if Stage.PREPARE in work or Stage.TRANSCRIBE in work:
        return _claim_voice(tx, job, claimant)
    if Stage.ASSEMBLE in work:
        return _claim_chapter(tx, job, claimant)
    stage = Stage.LISTEN if Stage.LISTEN in work else Stage.CHECK
    return _claim_proofs(tx, job, claimant, work[stage], listens=stage == Stage.LISTEN)


def _claim_planning(tx: Connection, job: AnyRow, claimant: Claimant) -> PlanClaim:
    """The job stays queued, since a batch's books are planned long before their turn comes."""
    lease = _grant(tx, job, claimant)
    _mark_leased(tx, plannings, lease, [0])
    spec = tx.execute(select(plannings.c.spec).where(plannings.c.job_id == job.id)).scalar_one()
    return PlanClaim(lease, spec)


def _claim_voice(tx: Connection, job: AnyRow, claimant: Claimant) -> VoiceClaim | None:
    # A preparation that names a device is only transcribed there, which needs no engine.
    is_served = preparations.c.device.is_not(None) | preparations.c.engine.in_(claimant.serves)
    voice = tx.execute(
        FREE_PREPARATIONS.where(preparations.c.job_id == job.id, is_served)
        .where(literal(claimant.queue) == PREPARATION_QUEUE)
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
    chapter = tx.execute(_NEXT_CHAPTER, {"job": job.id, "queue": claimant.queue}).one_or_none()
    if chapter is None:
        return None
    lease = _grant(tx, job, claimant)
    _mark_leased(tx, chapters, lease, [chapter.position])
    return ChapterClaim(lease, chapter.position, chapter.lead_in_ms)


def _claim_proofs(
    tx: Connection, job: AnyRow, claimant: Claimant, engine: str, *, listens: bool
) -> ProofClaim | None:
    is_on_cpu = device_type_of(claimant.queue) == CPU
    upcoming = tx.execute(
        select(proofs.c.position, proofs.c.is_suspect)
        .filter_by(job_id=job.id, state=WorkState.QUEUED, engine=engine)
        .order_by(proofs.c.position)
        .limit(PROOFS_PER_CLAIM if is_on_cpu else PROOFS_PER_CLAIM_ON_ACCELERATOR)
    ).all()
    if not upcoming:
        return None
    chosen = upcoming[:1] if upcoming[0].is_suspect else [p for p in upcoming if not p.is_suspect]
    positions = [proof.position for proof in chosen]
    rows = tx.execute(
        select(*(segments.c[field.name] for field in fields(ProofSegment)))
        .where(segments.c.job_id == job.id, segments.c.position.in_(positions))
        .order_by(segments.c.position)
    ).all()
    lease = _grant(tx, job, claimant)
    _mark_leased(tx, proofs, lease, positions)
    return ProofClaim(lease, [ProofSegment(*row) for row in rows], listens, job.is_streamed)


def claim_batch(
    tx: Connection, job: AnyRow, engine: str, claimant: Claimant, moment: datetime
) -> BatchClaim | None:
    tx.execute(_MARK_SERVED, {"job": job.id, "moment": moment})
    limit = claimant.limits[engine]
    if job.is_streamed:
        limit = replace(limit, is_parallel=False)  # A stream needs its takes in order.
    count = max(LOOK_AHEAD_SEGMENTS, LOOK_AHEAD_BATCHES * limit.segments)
    upcoming = tx.execute(_NEXT_SEGMENTS, {"job": job.id, "engine": engine, "count": count}).all()
    if cached := [segment for segment in upcoming if segment.has_take]:
        mark_done(tx, job.id, [segment.position for segment in cached], cached=True)
        advance_job(tx, job.id, {segment.chapter for segment in cached})
    wanted = [segment for segment in upcoming if not segment.has_take]
    if len(upcoming) < count and job.generating_since is not None:
        limit = shrink_final_batch(limit, wanted)
    chosen = choose_batch(wanted, limit)
    is_full = limit.is_parallel and 1 < len(chosen) == limit.segments
    if not chosen or (limit.must_be_full and not is_full):
        return None
    lease = _grant(tx, job, claimant)
    reserved = _reserve(tx, lease, [segment.take_key for segment in chosen])
    batch = [_as_leased(segment) for segment in chosen if segment.take_key in reserved]
    if not batch:
        end_if_held(tx, job.id, lease.id)
        return None
    _mark_leased(tx, segments, lease, [segment.position for segment in batch])
    if job.generating_since is None:
        tx.execute(UPDATE_JOB, {"job": job.id, "generating_since": moment})
    first = chosen[0]
    may_share = limit.is_parallel and not first.is_suspect
    return BatchClaim(
        lease,
        engine,
        batch[0].voice,
        first.reference_key,
        batch,
        job.is_streamed,
        replace(limit, required_voice=voice_of(first, limit)) if may_share else None,
        job.batch_id,
    )


def _as_leased(s: AnyRow) -> Segment:
    return Segment(
        s.position, s.chapter, s.row, s.text, s.manner, s.take_key, s.retake, s.voice, s.attempt + 1
    )


def _grant(tx: Connection, job: AnyRow, claimant: Claimant) -> Lease:
    lease = grant(tx, job.id, job.owner, claimant.worker_id, claimant.queue, claimant.lease_seconds)
    return replace(lease, busy_seconds=claimant.busy_seconds)


def _reserve(tx: Connection, lease: Lease, keys: Sequence[str]) -> set[str]:
    # The keys are sorted so that two jobs that want the same takes cannot deadlock.
    rows = [{"key": key, "lease_id": lease.id} for key in sorted(keys)]
    return set(tx.scalars(_returning_keys(insert_if_absent(tx, reservations)), rows))


@cache
def _returning_keys(statement: Insert) -> Insert:
    return statement.returning(reservations.c.key)


def _mark_leased(tx: Connection, table: Table, lease: Lease, positions: Sequence[int]) -> None:
    tx.execute(
        _lease_statement(table), {"job": lease.job_id, "lease": lease.id, "positions": positions}
    )


@cache
def _lease_statement(table: Table) -> Update:
    statement = (
        update(table)
        .where(table.c.job_id == bindparam("job"), table.c.position.in_(bindparam("positions")))
        .values(state=WorkState.LEASED, lease_id=bindparam("lease"), attempt=table.c.attempt + 1)
    )
    return statement.values(is_in_shared_batch=False) if table is segments else statement
