"""Finds the work that cannot move, because its queue is paused or has no worker for it."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, Select, bindparam, select

from configs.devices import device_type_of
from store.scheduling.ready_queue import each_value
from store.tables import paused_queues, tickets
from store.workers import select_live_workers


@dataclass(frozen=True)
class Blocker:
    queue: str
    engine: str | None  # Not all work needs one.
    is_paused: bool


def select_blockers(tx: Connection, job_ids: Collection[str]) -> dict[str, list[Blocker]]:
    """By job."""
    wanted = tx.execute(_OF_JOBS, {"jobs": list(job_ids)}).all()
    unmet = _unmet(tx, {(queue, engine) for _, queue, engine in wanted})
    needs: dict[str, list[Blocker]] = {}
    for job_id, queue, engine in wanted:
        if need := unmet.get((queue, engine)):
            needs.setdefault(job_id, []).append(need)
    return needs


def select_all_blockers(tx: Connection) -> list[Blocker]:
    wanted = {
        (queue, engine)
        for queue in filter(None, tx.scalars(_QUEUES).all())
        for engine in tx.scalars(_OF_QUEUE, {"queue": queue})
    }
    return sorted(_unmet(tx, wanted).values(), key=repr)


def _unmet(
    tx: Connection, wanted: set[tuple[str, str | None]]
) -> dict[tuple[str, str | None], Blocker]:
    if not wanted:
        return {}
    paused = set(tx.scalars(_PAUSED))
    served = {
        (worker.queue, engine)
        for worker in select_live_workers(tx)
        for engine in (*worker.engines, None)
    }
    return {
        (queue, engine): Blocker(queue, engine, device_type_of(queue) in paused)
        for queue, engine in wanted
        if (queue, engine) not in served or device_type_of(queue) in paused
    }


def _of_queue() -> Select[str | None]:
    """The tickets of one line all have the same need."""
    on_queue = tickets.c.queue == bindparam("queue")
    lines = each_value(tickets.c.line, on_queue)
    need = select(tickets.c.needs).where(on_queue, tickets.c.line == lines.c.value)
    first = need.order_by(tickets.c.rank).limit(1).scalar_subquery()
    return select(first).select_from(lines).where(lines.c.value.is_not(None))


_OF_JOBS = (
    select(*tickets.c["job_id", "queue", "needs"])
    .where(tickets.c.job_id.in_(bindparam("jobs", expanding=True)))
    .order_by(tickets.c.job_id, tickets.c.queue, tickets.c.line)
)
_OF_QUEUE = _of_queue()
_QUEUES = select(each_value(tickets.c.queue))
_PAUSED = select(paused_queues.c.queue)
