"""Counts what the workers make, and how fast."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import add

from sqlalchemy import ColumnElement, Connection, bindparam, case, delete, func, select, update

from store.cache.audio import StoredAudio
from store.database import Database, now, upsert
from store.scheduling.leases import Lease
from store.tables import engine_totals, queue_history, workers

KEPT_MINUTES = 25 * 60
# A batch counts for half as much some fourteen batches later.
DECAY = 0.95

_PACE = ("recent_characters", "recent_audio_seconds", "recent_busy_seconds")


@dataclass(frozen=True)
class Period:
    generated_seconds: float = 0
    waiting_seconds: float = 0  # This is the period's peak.


def record_batch(
    tx: Connection,
    lease: Lease,
    engine: str,
    made: Sequence[StoredAudio],
    characters: int,
    moment: datetime,
) -> None:
    """Call this last in a transaction, since other jobs' workers wait for these rows."""
    seconds = sum(take.seconds for take in made)
    busy_seconds = max(0.001, (moment - lease.granted_at).total_seconds())
    pace = dict(zip(_PACE, (characters, seconds, busy_seconds), strict=True))
    tx.execute(_UPDATE_PACE, {"worker": lease.worker_id} | {f"new_{k}": v for k, v in pace.items()})
    totals = {
        "queue": lease.queue,
        "engine": engine,
        "segments": len(made),
        "audio_seconds": seconds,
    }
    decaying = dict.fromkeys(pace, _decay)
    upsert(tx, engine_totals, totals | pace, segments=add, audio_seconds=add, **decaying)
    period = {"minute": _minute(moment), "queue": lease.queue, "generated_seconds": seconds}
    upsert(tx, queue_history, period, generated_seconds=add)


def record_backlog(db: Database, waiting_seconds: Mapping[str, float]) -> None:
    with db.write() as tx:
        minute = _minute(now(tx))
        for queue, seconds in sorted(waiting_seconds.items()):
            row = {"minute": minute, "queue": queue, "waiting_seconds": seconds}
            upsert(tx, queue_history, row, waiting_seconds=_greater)
        tx.execute(delete(queue_history).where(queue_history.c.minute < minute - KEPT_MINUTES))


def history(db: Database, periods: int, minutes_each: int) -> dict[str, list[Period]]:
    """Return each queue's periods, oldest first. The last ends with the present minute."""
    with db.read() as tx:
        first = _minute(now(tx)) - periods * minutes_each + 1
        number = ((queue_history.c.minute - first) // minutes_each).label("number")
        rows = tx.execute(
            select(queue_history.c.queue, number)
            .add_columns(func.sum(queue_history.c.generated_seconds))
            .add_columns(func.max(queue_history.c.waiting_seconds))
            .where(queue_history.c.minute.between(first, first + periods * minutes_each - 1))
            .group_by(queue_history.c.queue, "number")
        ).all()
    found = {row.queue: [Period()] * periods for row in rows}
    for queue, index, generated, waiting in rows:
        found[queue][index] = Period(generated, waiting)
    return found


def _minute(moment: datetime) -> int:
    return int(moment.timestamp() // 60)


def _decay(old: ColumnElement[float], new: ColumnElement[float]) -> ColumnElement[float]:
    return old * DECAY + new


def _greater(old: ColumnElement[float], new: ColumnElement[float]) -> ColumnElement[float]:
    return case((old > new, old), else_=new)


_UPDATE_PACE = (
    update(workers)
    .where(workers.c.id == bindparam("worker"))
    .values({name: _decay(workers.c[name], bindparam(f"new_{name}")) for name in _PACE})
)
