"""The fair-share scheduler, which chooses the job that a free worker serves next.

The choice is made when a worker is free, not when work is queued, so a new job never waits behind
another's backlog.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, Select, bindparam, case, func, select, true

from configs.devices import TRANSCRIBER, device_type_of
from store.database import Database, now, upsert
from store.query_hints import any_row
from store.scheduling.load_failures import LOAD_RETRY_SECONDS
from store.scheduling.ready_queue import (
    ENTRY_ORDER,
    PREPARATION_ROUTE,
    PREPARATION_STAGE,
    ROUTE_HAS_PROOFS,
    Stage,
    distinct_values,
)
from store.scheduling.routing import PREPARATION_QUEUE, PROOF_QUEUE
from store.states import WorkState
from store.tables import (
    last_served,
    load_failures,
    paused_queues,
    preparations,
    queue_entries,
    reservations,
    routes,
    segments,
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
_HAS_FREE_WORK = case(
    (
        queue_entries.c.stage == Stage.GENERATE,
        any_row(
            segments.c.job_id == queue_entries.c.job_id,
            segments.c.engine == queue_entries.c.engine,
            SEGMENT_IS_FREE,
        ),
    ),
    (
        (queue_entries.c.stage == Stage.PREPARE) | (queue_entries.c.stage == Stage.TRANSCRIBE),
        FREE_PREPARATIONS.where(
            preparations.c.job_id == queue_entries.c.job_id,
            preparations.c.engine == queue_entries.c.engine,
            queue_entries.c.stage == PREPARATION_STAGE,
            queue_entries.c.queue == PREPARATION_QUEUE,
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
    required_voice: Hashable | None = None  # The worker has already begun work in this voice.
    mixes_voices: bool = False  # All of the engine's stock voices count as one.
    must_be_full: bool = False


@dataclass(frozen=True)
class Claimant:
    worker_id: str
    queue: str
    lease_seconds: float
    limits: Mapping[str, BatchLimit]  # There is one for each engine that the worker serves.
    listens: bool = False  # It is true if the worker has a transcriber.
    busy_seconds: float = 0  # The worker has had work for this long without a break.

    @property
    def serves(self) -> list[str]:
        return [*self.limits, TRANSCRIBER] if self.listens else list(self.limits)


def queues_with_work(db: Database, job_id: str | None = None) -> set[str]:
    with db.read() as tx:
        return set(tx.scalars(_QUEUES if job_id is None else _QUEUES_OF_JOB, {"job": job_id}))


def proof_queues(tx: Connection, job_id: str) -> set[str]:
    return set(tx.scalars(_PROOF_QUEUES, {"job": job_id}))


def next_job(db: Database, claimant: Claimant) -> str | None:
    """Choose the owner that has waited longest, and then its job by priority, longest wait and
    smallest size."""
    with db.read() as tx:
        parameters = {
            "device_type": device_type_of(claimant.queue),
            **_parameters(claimant, now(tx)),
        }
        return tx.scalar(_NEXT_JOB, parameters)


def claimable_stages(
    tx: Connection, job_id: str, claimant: Claimant, moment: datetime
) -> dict[Stage, str]:
    """Return the locked job's stages that the claimant can run, each with its first engine."""
    found = tx.execute(_WORK_OF_JOB, {"job": job_id, **_parameters(claimant, moment)})
    return {Stage(stage): engine for stage, engine in found}


def record_served(tx: Connection, owner: str, queue: str, moment: datetime) -> None:
    upsert(tx, last_served, {"owner": owner, "queue": queue, "served_at": moment})


def _parameters(claimant: Claimant, moment: datetime) -> dict[str, object]:
    return {
        "queue": claimant.queue,
        "worker": claimant.worker_id,
        "serves": claimant.serves,
        "moment": moment,
        "latest_retry": moment + timedelta(seconds=LOAD_RETRY_SECONDS),
    }


def _is_served(engine: ColumnElement[str]) -> ColumnElement[bool]:
    return engine.is_(None) | engine.in_(bindparam("serves", expanding=True))


def _next_job() -> Select[str]:
    groups, head = distinct_values(queue_entries.c.line, _ON_QUEUE), queue_entries.alias("head")
    first_in_group = (
        select(queue_entries.c.id)
        .where(_ON_QUEUE, queue_entries.c.line == groups.c.value, _IS_CLAIMABLE)
        .order_by(*queue_entries.c[ENTRY_ORDER])
        .limit(1)
    )
    firsts = (
        select(groups.c.value, first_in_group.scalar_subquery().label("id"))
        .cte()
        .prefix_with("MATERIALIZED")
    )
    is_head = (head.c.id == firsts.c.id) & _is_served(head.c.needs)
    of_owner = (last_served.c.owner == head.c.owner) & (last_served.c.queue == head.c.queue)
    # A batch takes turns with its owner's other jobs as if it were one of them.
    batch_served = last_served.alias("batch_served")
    of_batch = (batch_served.c.owner == head.c.batch_id) & (batch_served.c.queue == head.c.queue)
    heads = firsts.outerjoin(head, is_head).outerjoin(last_served, of_owner)
    return (
        select(head.c.job_id)
        # Outer joins stop the query planner from starting with a scan of all entries.
        .select_from(heads.outerjoin(batch_served, of_batch))
        .where(~any_row(paused_queues.c.queue == bindparam("device_type")))
        .where(~any_row(workers.c.id == bindparam("worker"), workers.c.is_draining))
        .order_by(head.c.id.is_(None), last_served.c.served_at.nulls_first())
        .order_by(head.c.rank, func.coalesce(batch_served.c.served_at, head.c.served_at))
        .order_by(head.c.characters_left, head.c.job_id)
        .limit(1)
    )


def _queues() -> Select[str]:
    queues = distinct_values(queue_entries.c.queue)
    free = select(queue_entries.c.queue).where(
        queue_entries.c.queue == queues.c.value, _HAS_FREE_WORK
    )
    return select(queues.c.value).where(free.limit(1).scalar_subquery().is_not(None))


_ON_QUEUE = queue_entries.c.queue == bindparam("queue")
_OF_JOB = queue_entries.c.job_id == bindparam("job")
_FAILED_TO_LOAD_RECENTLY = any_row(
    load_failures.c.job_id == queue_entries.c.job_id,
    load_failures.c.worker_id == bindparam("worker"),
    load_failures.c.retry_at > bindparam("moment"),
    # A later time means that the clock has been set back.
    load_failures.c.retry_at <= bindparam("latest_retry"),
)
_IS_CLAIMABLE = _HAS_FREE_WORK & (
    (queue_entries.c.stage == Stage.ASSEMBLE) | ~_FAILED_TO_LOAD_RECENTLY
)
_NEXT_JOB = _next_job()
_WORK_OF_JOB = (
    select(queue_entries.c.stage, queue_entries.c.engine)
    .where(_OF_JOB, _ON_QUEUE, _IS_CLAIMABLE, _is_served(queue_entries.c.needs))
    .order_by(queue_entries.c.engine.desc())
)
_QUEUES = _queues()
_PROOF_QUEUES = select(PROOF_QUEUE).where(routes.c.job_id == bindparam("job"), ROUTE_HAS_PROOFS)
_QUEUES_OF_JOB = select(queue_entries.c.queue).where(_OF_JOB, _HAS_FREE_WORK)
