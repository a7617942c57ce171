"""Registers workers, records their heartbeats, and drains them."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, fields
from datetime import timedelta

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from store.database import Database, now
from store.tables import leases, workers

DEAD_WORKER_RETENTION = timedelta(days=1)


@dataclass(frozen=True)
class WorkerRecord:
    id: str
    host: str
    machine: str
    pid: int
    device: str
    queue: str
    engines: Sequence[str]
    slot_id: str | None = None  # A pool gives the same one to each process that replaces this one.


_LIVE_WORKERS = select(*(workers.c[field.name] for field in fields(WorkerRecord))).where(
    workers.c.expires_at > bindparam("moment"), workers.c.is_draining == bindparam("draining")
)
_UPDATE_HEARTBEAT = (
    update(workers).where(workers.c.id == bindparam("worker")).returning(workers.c.is_draining)
)


def record_heartbeat(
    db: Database,
    worker: WorkerRecord,
    alive_seconds: float,
    models: Sequence[str] = (),
    memory_bytes: int = 0,
) -> bool:
    """Return whether the worker has been asked to drain."""
    with db.write() as tx:
        moment = now(tx)
        heartbeat = {
            "heartbeat_at": moment,
            "expires_at": moment + timedelta(seconds=alive_seconds),
            "models": list(models),
            "memory_bytes": memory_bytes,
        }
        is_draining = tx.scalar(_UPDATE_HEARTBEAT, {"worker": worker.id, **heartbeat})
        if is_draining is None:
            is_draining = _take_over_slot(tx, worker)
            tx.execute(delete(workers).where(workers.c.expires_at < moment - DEAD_WORKER_RETENTION))
            tx.execute(
                insert(workers).values(
                    started_at=moment, is_draining=is_draining, **heartbeat, **asdict(worker)
                )
            )
        return bool(is_draining)


def set_draining(db: Database, worker_id: str, *, is_draining: bool) -> None:
    with db.write() as tx:
        tx.execute(update(workers).where(workers.c.id == worker_id).values(is_draining=is_draining))


def mark_dead(db: Database, worker_ids: Collection[str]) -> None:
    with db.write() as tx:
        tx.execute(update(workers).where(workers.c.id.in_(worker_ids)).values(expires_at=now(tx)))


def deregister(db: Database, worker_id: str) -> None:
    """A drained worker's row stays, unlisted, so that its replacement starts drained too."""
    is_this = workers.c.id == worker_id
    with db.write() as tx:
        tx.execute(update(workers).where(is_this).values(has_stopped=True, expires_at=now(tx)))
        tx.execute(delete(workers).where(is_this, ~workers.c.is_draining))


def processes_on(db: Database, machine: str) -> list[tuple[str, int]]:
    """Return the id and pid of each worker there that seems alive, or still holds work."""
    holds_work = workers.c.id.in_(select(leases.c.worker_id))
    with db.read() as tx:
        known = select(workers.c.id, workers.c.pid).where(workers.c.machine == machine)
        rows = tx.execute(known.where((workers.c.expires_at > now(tx)) | holds_work))
        return [(row.id, row.pid) for row in rows]


def live_workers(db: Database, *, draining: bool = False) -> list[WorkerRecord]:
    with db.read() as tx:
        return select_live_workers(tx, draining=draining)


def select_live_workers(tx: Connection, *, draining: bool = False) -> list[WorkerRecord]:
    """Return the workers that take work, or else those that have been asked to drain."""
    rows = tx.execute(_LIVE_WORKERS, {"moment": now(tx), "draining": draining})
    return [WorkerRecord(*row) for row in rows]


def _take_over_slot(tx: Connection, worker: WorkerRecord) -> bool:
    """Return whether the process that this one replaces had been asked to drain."""
    if worker.slot_id is None:
        return False
    vacating = update(workers).where(workers.c.slot_id == worker.slot_id).values(slot_id=None)
    return any(tx.scalars(vacating.returning(workers.c.is_draining)).all())
