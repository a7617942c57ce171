"""Decides whose turn it is.

The choice is made when a worker is free, not when work is queued, so a new job never stands
behind another's backlog.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, Text, case, exists, func, or_, select, true

from configs.devices import CPU, VOICES_LANE, device_type_of
from store.database import Database, now, upsert
from store.load_failures import has_just_failed
from store.states import ACTIVE, WorkState
from store.tables import (
    chapters,
    jobs,
    paused_queues,
    preparations,
    proofs,
    reservations,
    routes,
    segments,
    turns,
    workers,
)

IS_RUNNABLE = jobs.c.status.in_(ACTIVE) & ~jobs.c.parked
SEGMENT_IS_FREE = (segments.c.state == WorkState.QUEUED) & ~exists().where(
    reservations.c.key == segments.c.take_key
)
_ROUTE_HAS_WORK = exists().where(
    segments.c.job_id == routes.c.job_id, segments.c.engine == routes.c.engine, SEGMENT_IS_FREE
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
# Where only the cheap checks apply, judging takes no time and needs no slow lane.
PROOF_QUEUE = case(
    (~routes.c.is_proofed, CPU),
    else_=func.coalesce(routes.c.proofed_on, func.nullif(routes.c.queue, "remote"), CPU, type_=Text)
    + VOICES_LANE,
)
ROUTE_HAS_PROOFS = exists().where(
    proofs.c.job_id == routes.c.job_id,
    proofs.c.state == WorkState.QUEUED,
    proofs.c.engine == routes.c.engine,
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
    listens: bool = False  # It has a transcriber.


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
        proofing = (
            select(PROOF_QUEUE).select_from(routes.join(jobs)).where(runnable, ROUTE_HAS_PROOFS)
        )
        return set(tx.scalars(generating.union(assembling, preparing, proofing)))


def proof_queues(tx: Connection, job_id: str) -> set[str]:
    return set(tx.scalars(select(PROOF_QUEUE).where(routes.c.job_id == job_id, ROUTE_HAS_PROOFS)))


def next_job(db: Database, claimant: Claimant) -> str | None:
    """Owners take turns. Among one's jobs: by priority, then the longest since its last turn,
    then the smallest. On a slow lane, any job's voice goes before all proofing."""
    is_paused = exists().where(paused_queues.c.queue == device_type_of(claimant.queue))
    is_draining = exists().where(workers.c.id == claimant.worker_id, workers.c.is_draining)
    last_turn = (turns.c.owner == jobs.c.owner) & (turns.c.queue == claimant.queue)
    with db.read() as tx:
        moment = now(tx)
        route = exists().where(routes.c.job_id == jobs.c.id)
        has_proofs = route.where(proof_suits(claimant, moment))
        kinds_of_work: list[ColumnElement[bool]]
        if claimant.queue.endswith(VOICES_LANE):
            voice = exists().where(preparations.c.job_id == jobs.c.id)
            kinds_of_work = [voice.where(voice_suits(claimant, moment)), has_proofs]
        else:
            has_chapter = exists().where(chapters.c.job_id == jobs.c.id, chapter_suits(claimant))
            kinds_of_work = [
                or_(route.where(route_suits(claimant, moment)), has_chapter, has_proofs)
            ]
        due = (
            select(jobs.c.id)
            .outerjoin(turns, last_turn)
            .where(~is_paused, ~is_draining, IS_RUNNABLE)
            .order_by(turns.c.served_at.nulls_first())
            .order_by(jobs.c.priority.desc(), jobs.c.served_at.nulls_first())
            .order_by(jobs.c.characters_left, jobs.c.id)
            .limit(1)
        )
        return next(filter(None, (tx.scalar(due.where(work)) for work in kinds_of_work)), None)


def note_turn(tx: Connection, owner: str, queue: str, moment: datetime) -> None:
    served = {"served_at": moment}
    upsert(tx, turns, {"owner": owner, "queue": queue, **served}, served)


def route_suits(claimant: Claimant, moment: datetime) -> ColumnElement[bool]:
    return (
        (routes.c.queue == claimant.queue)
        & routes.c.engine.in_(list(claimant.limits))
        & _ROUTE_HAS_WORK
        & ~has_just_failed(routes.c.job_id, claimant.worker_id, moment)
    )


def proof_suits(claimant: Claimant, moment: datetime) -> ColumnElement[bool]:
    is_able = true() if claimant.listens else ~routes.c.is_proofed
    return (
        is_able
        & (claimant.queue == PROOF_QUEUE)
        & ROUTE_HAS_PROOFS
        & ~has_just_failed(routes.c.job_id, claimant.worker_id, moment)
    )


def chapter_suits(claimant: Claimant) -> ColumnElement[bool]:
    return (chapters.c.state == WorkState.QUEUED) & (chapters.c.queue == claimant.queue)


def voice_suits(claimant: Claimant, moment: datetime) -> ColumnElement[bool]:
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
