"""Finds the work that cannot move, because its queue is paused or has no worker for it."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, Select, bindparam, select

from configs.devices import PROOFS_LANE, VOICES_LANE, device_type_of
from store.scheduling.ready_queue import distinct_values
from store.tables import paused_queues, queue_entries
from store.workers import WorkerRecord, select_live_workers


@dataclass(frozen=True)
class Blocker:
    queue: str
    engine: str | None  # It is None for work that needs no engine.
    is_paused: bool
    drained_worker: str | None  # This is the id of a worker that could do it if it were resumed.


def select_blockers(tx: Connection, job_ids: Collection[str]) -> dict[str, list[Blocker]]:
    wanted = tx.execute(_OF_JOBS, {"jobs": list(job_ids)}).all()
    found = _find_blockers(tx, {(queue, engine) for _, queue, engine in wanted})
    blockers: dict[str, list[Blocker]] = {}
    for job_id, queue, engine in wanted:
        if blocker := found.get((queue, engine)):
            blockers.setdefault(job_id, []).append(blocker)
    return blockers


def select_all_blockers(tx: Connection) -> list[Blocker]:
    wanted = {
        (queue, engine)
        for queue in filter(None, tx.scalars(_QUEUES).all())
        for engine in tx.scalars(_OF_QUEUE, {"queue": queue})
    }
    return sorted(_find_blockers(tx, wanted).values(), key=repr)


def _find_blockers(
    tx: Connection, wanted: set[tuple[str, str | None]]
) -> dict[tuple[str, str | None], Blocker]:
    if not wanted:
        return {}
    paused = set(tx.scalars(_PAUSED))
    served = _by_work(select_live_workers(tx))
    unserved = {work for work in wanted if work not in served or device_type_of(work[0]) in paused}
    drained = _by_work(select_live_workers(tx, draining=True)) if unserved else {}
    blockers = {}
    for work in unserved:
        queue, engine = work
        # A proofing lane that has not started yet is started by its machine's voices lane.
        starter = queue.replace(PROOFS_LANE, VOICES_LANE), engine
        is_paused = device_type_of(queue) in paused
        if is_paused or work in drained or starter not in served:
            blockers[work] = Blocker(*work, is_paused, drained.get(work) or drained.get(starter))
    return blockers


def _by_work(workers: list[WorkerRecord]) -> dict[tuple[str, str | None], str]:
    """Return the id of one of these workers for each queue and engine that they serve."""
    return {(each.queue, engine): each.id for each in workers for engine in (*each.engines, None)}


def _of_queue() -> Select[str | None]:
    """Read one entry of each group, since they all need the same engine."""
    on_queue = queue_entries.c.queue == bindparam("queue")
    groups = distinct_values(queue_entries.c.line, on_queue)
    engine = select(queue_entries.c.needs).where(on_queue, queue_entries.c.line == groups.c.value)
    first = engine.order_by(queue_entries.c.rank).limit(1).scalar_subquery()
    return select(first).select_from(groups).where(groups.c.value.is_not(None))


_OF_JOBS = (
    select(*queue_entries.c["job_id", "queue", "needs"])
    .where(queue_entries.c.job_id.in_(bindparam("jobs", expanding=True)))
    .order_by(queue_entries.c.job_id, queue_entries.c.queue, queue_entries.c.line)
)
_OF_QUEUE = _of_queue()
_QUEUES = select(distinct_values(queue_entries.c.queue))
_PAUSED = select(paused_queues.c.queue)
