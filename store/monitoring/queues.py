"""Measures each device type's queue in seconds of audio, and pauses or resumes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, delete, func, select

from configs.devices import DEVICE_TYPES, device_type_of
from store.database import AnyRow, Database, insert_if_absent, now
from store.device_failures import FailingDevice, select_failing_devices
from store.scheduling.blocked_work import Blocker, select_all_blockers
from store.scheduling.ready_queue import IS_RUNNABLE
from store.tables import engine_totals, jobs, paused_queues, routes
from store.workers import WorkerRecord, select_live_workers


@dataclass(frozen=True)
class EngineTotal:
    engine: str
    segments: int
    audio_seconds: float


@dataclass(frozen=True)
class Queue:
    name: str
    is_paused: bool
    workers: int
    waiting_segments: int
    waiting_seconds: float
    oldest_wait_seconds: float | None
    drain_seconds: float | None
    blockers: Sequence[Blocker]
    failing_devices: Sequence[FailingDevice]
    totals: Sequence[EngineTotal]


def set_paused(db: Database, queue: str, *, is_paused: bool) -> None:
    with db.write() as tx:
        if is_paused:
            tx.execute(insert_if_absent(tx, paused_queues).values(queue=queue))
        else:
            tx.execute(delete(paused_queues).where(paused_queues.c.queue == queue))


def list_queues(db: Database) -> list[Queue]:
    """List every device type's queue, best first."""
    with db.read() as tx:
        backlog = _backlog(tx)
        totals = tx.execute(select(engine_totals).order_by(engine_totals.c.engine)).all()
        paused = set(tx.scalars(select(paused_queues.c.queue)))
        blockers, failing = select_all_blockers(tx), select_failing_devices(tx)
        workers, moment = select_live_workers(tx), now(tx)
    return [
        _queue(
            name,
            name in paused,
            [row for row in backlog if row.queue == name],
            [row for row in totals if row.queue == name],
            [worker for worker in workers if worker.queue == name],
            [each for each in blockers if device_type_of(each.queue) == name],
            [each for each in failing if each.device.partition(":")[0] == name],
            moment,
        )
        for name in DEVICE_TYPES
    ]


def waiting_seconds(db: Database) -> dict[str, float]:
    """Return the seconds of audio still to make on each queue that has work."""
    with db.read() as tx:
        backlog = _backlog(tx)
    queues = {row.queue for row in backlog}
    return {name: sum(row.seconds for row in backlog if row.queue == name) for name in queues}


def seconds_to_generate(db: Database, queue: str, characters: Mapping[str, int]) -> float | None:
    """Estimate the time for this many characters of each engine, at the queue's recent pace."""
    with db.read() as tx:
        totals = tx.execute(select(engine_totals).where(engine_totals.c.queue == queue)).all()
        workers = [worker for worker in select_live_workers(tx) if worker.queue == queue]
    return _seconds_to_generate(characters, totals, workers)


def _backlog(tx: Connection) -> Sequence[AnyRow]:
    seconds = jobs.c.estimated_seconds * routes.c.characters_left / jobs.c.characters_total
    return tx.execute(
        select(
            routes.c.queue,
            routes.c.engine,
            func.sum(routes.c.segments_left).label("segments"),
            func.sum(routes.c.characters_left).label("characters"),
            func.sum(seconds).label("seconds"),
            func.min(jobs.c.queued_at).label("since"),
        )
        .join(jobs)
        .where(IS_RUNNABLE, routes.c.segments_left > 0)
        .group_by(routes.c.queue, routes.c.engine)
    ).all()


def _queue(
    name: str,
    is_paused: bool,
    backlog: Sequence[AnyRow],
    totals: Sequence[AnyRow],
    workers: Sequence[WorkerRecord],
    blockers: Sequence[Blocker],
    failing_devices: Sequence[FailingDevice],
    moment: datetime,
) -> Queue:
    characters = {row.engine: int(row.characters) for row in backlog}
    return Queue(
        name=name,
        is_paused=is_paused,
        workers=len(workers),
        waiting_segments=sum(row.segments for row in backlog),
        waiting_seconds=sum(row.seconds for row in backlog),
        oldest_wait_seconds=max(
            ((moment - row.since).total_seconds() for row in backlog), default=None
        ),
        drain_seconds=None
        if is_paused and backlog
        else _seconds_to_generate(characters, totals, workers),
        blockers=blockers,
        failing_devices=failing_devices,
        totals=[EngineTotal(row.engine, row.segments, row.audio_seconds) for row in totals],
    )


def _seconds_to_generate(
    characters: Mapping[str, int], totals: Sequence[AnyRow], workers: Sequence[WorkerRecord]
) -> float | None:
    """Return None if an engine has no worker, or has never run on this queue."""
    paces = {row.engine: row.recent_characters / row.recent_busy_seconds for row in totals}
    seconds = 0.0
    for engine, count in characters.items():
        pace = paces.get(engine, 0) * sum(engine in worker.engines for worker in workers)
        if not pace:
            return None
        seconds += count / pace
    return seconds
