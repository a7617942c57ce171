"""Decides whose turn it is.

The choice is made when a worker is free, not when work is queued, so a new job never stands
behind another's backlog.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, Select, bindparam, case, select, true

from configs.devices import TRANSCRIBER, device_type_of
from store.database import Database, now, upsert
from store.query_hints import any_row
from store.scheduling.load_failures import LOAD_AGAIN_SECONDS, has_just_failed
from store.scheduling.ready_queue import (
    PREPARATION_ROUTE,
    PREPARATION_STAGE,
    ROUTE_HAS_PROOFS,
    Stage,
    each_value,
)
from store.scheduling.routing import PREPARATION_QUEUE, PROOF_QUEUE
from store.states import WorkState
from store.tables import (
    load_failures,
    paused_queues,
    preparations,
    reservations,
    routes,
    segments,
    tickets,
    turns,
    workers,
)

SEGMENT_IS_FREE = (segments.c.state == WorkState.QUEUED) & ~any_row(
    reservations.c.key == segments.c.take_key
)
FREE_PREPARATIONS = (
    select(preparations)
    .join(routes, PREPARATION_ROUTE)
    .where(preparations.c.state == WorkState.QUEUED)
    .where(~any_row(reservations.c.key == preparations.c.reference_key))
)
# What another job is making just now cannot be claimed.
_TICKET_IS_GOOD = case(
    (
        tickets.c.stage == Stage.GENERATE,
        any_row(
            segments.c.job_id == tickets.c.job_id,
            segments.c.engine == tickets.c.engine,
            SEGMENT_IS_FREE,
        ),
    ),
    (
        (tickets.c.stage == Stage.PREPARE) | (tickets.c.stage == Stage.TRANSCRIBE),
        FREE_PREPARATIONS.where(
            preparations.c.job_id == tickets.c.job_id,
            preparations.c.engine == tickets.c.engine,
            tickets.c.stage == PREPARATION_STAGE,
            tickets.c.queue == PREPARATION_QUEUE,
        )
        .offset(0)
        .exists(),
    ),
    else_=true(),
)


@dataclass(frozen=True)
class BatchLimit:
    segments: int
    characters: float
    is_parallel: bool = False  # A full batch takes about as long as its longest text.
    joins: Hashable | None = None  # The voice of a batch that another job has begun.


@dataclass(frozen=True)
class Claimant:
    worker_id: str
    queue: str
    lease_seconds: float
    limits: Mapping[str, BatchLimit]  # For each engine that it serves.
    listens: bool = False  # It has a transcriber.

    @property
    def serves(self) -> list[str]:
        return [*self.limits, TRANSCRIBER] if self.listens else list(self.limits)


def queues_with_work(db: Database, job_id: str | None = None) -> set[str]:
    """For one job, or for all."""
    with db.read() as tx:
        return set(tx.scalars(_QUEUES if job_id is None else _QUEUES_OF_JOB, {"job": job_id}))


def proof_queues(tx: Connection, job_id: str) -> set[str]:
    return set(tx.scalars(_PROOF_QUEUES, {"job": job_id}))


def next_job(db: Database, claimant: Claimant) -> str | None:
    """Owners take turns. Among one's jobs: by priority, then the longest since its last turn,
    then the smallest. On a slow lane, any job's voice goes before all proofing."""
    with db.read() as tx:
        asking = {"device_type": device_type_of(claimant.queue), **_asking(claimant, now(tx))}
        return tx.scalar(_NEXT_JOB, asking)


def work_for(tx: Connection, job_id: str, claimant: Claimant, moment: datetime) -> dict[Stage, str]:
    """The stages of a locked job that have work for the claimant, each with its first engine."""
    found = tx.execute(_WORK_OF_JOB, {"job": job_id, **_asking(claimant, moment)})
    return {Stage(stage): engine for stage, engine in found}


def record_served(tx: Connection, owner: str, queue: str, moment: datetime) -> None:
    upsert(tx, turns, {"owner": owner, "queue": queue, "served_at": moment})


def proof_suits(claimant: Claimant, moment: datetime) -> ColumnElement[bool]:
    is_able = true() if claimant.listens else ~routes.c.is_proofed
    return (
        is_able
        & (claimant.queue == PROOF_QUEUE)
        & ROUTE_HAS_PROOFS
        & ~has_just_failed(routes.c.job_id, claimant.worker_id, moment)
    )


def _asking(claimant: Claimant, moment: datetime) -> dict[str, object]:
    return {
        "queue": claimant.queue,
        "worker": claimant.worker_id,
        "serves": claimant.serves,
        "moment": moment,
        "latest_retry": moment + timedelta(seconds=LOAD_AGAIN_SECONDS),
    }


def _is_served(needs: ColumnElement[str]) -> ColumnElement[bool]:
    return needs.is_(None) | needs.in_(bindparam("serves", expanding=True))


def _next_job() -> Select[str]:
    lines, head = each_value(tickets.c.line, _ON_QUEUE), tickets.alias("head")
    order = ("rank", "served_at", "characters_left", "job_id")
    first_in_line = (
        select(tickets.c.id)
        .where(_ON_QUEUE, tickets.c.line == lines.c.value, _IS_CLAIMABLE)
        .order_by(*tickets.c[order])
        .limit(1)
    )
    firsts = (
        select(lines.c.value, first_in_line.scalar_subquery().label("id"))
        .cte()
        .prefix_with("MATERIALIZED")
    )
    is_head = (head.c.id == firsts.c.id) & _is_served(head.c.needs)
    last_turn = (turns.c.owner == head.c.owner) & (turns.c.queue == head.c.queue)
    return (
        select(head.c.job_id)
        # Outer joins, so that the planner cannot start from all the tickets.
        .select_from(firsts.outerjoin(head, is_head).outerjoin(turns, last_turn))
        .where(~any_row(paused_queues.c.queue == bindparam("device_type")))
        .where(~any_row(workers.c.id == bindparam("worker"), workers.c.is_draining))
        .order_by((head.c.stage == Stage.LISTEN).nulls_last(), turns.c.served_at.nulls_first())
        .order_by(*head.c[order])
        .limit(1)
    )


def _queues() -> Select[str]:
    queues = each_value(tickets.c.queue)
    good = select(tickets.c.queue).where(tickets.c.queue == queues.c.value, _TICKET_IS_GOOD)
    return select(queues.c.value).where(good.limit(1).scalar_subquery().is_not(None))


_ON_QUEUE = tickets.c.queue == bindparam("queue")
_OF_JOB = tickets.c.job_id == bindparam("job")
_HAS_JUST_FAILED = any_row(
    load_failures.c.job_id == tickets.c.job_id,
    load_failures.c.worker_id == bindparam("worker"),
    load_failures.c.retry_at > bindparam("moment"),
    load_failures.c.retry_at <= bindparam("latest_retry"),  # Else the clock has been set back.
)
_IS_CLAIMABLE = _TICKET_IS_GOOD & ((tickets.c.stage == Stage.ASSEMBLE) | ~_HAS_JUST_FAILED)
_NEXT_JOB = _next_job()
_WORK_OF_JOB = (
    select(tickets.c.stage, tickets.c.engine)
    .where(_OF_JOB, _ON_QUEUE, _IS_CLAIMABLE, _is_served(tickets.c.needs))
    .order_by(tickets.c.engine.desc())
)
_QUEUES = _queues()
_PROOF_QUEUES = select(PROOF_QUEUE).where(routes.c.job_id == bindparam("job"), ROUTE_HAS_PROOFS)
_QUEUES_OF_JOB = select(tickets.c.queue).where(_OF_JOB, _TICKET_IS_GOOD)
