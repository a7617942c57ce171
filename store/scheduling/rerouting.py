"""Moves work that names no device to the best device type that has a worker for it."""

from sqlalchemy import bindparam, select, update

from configs.devices import DEVICE_TYPES
from store.database import Database
from store.scheduling.ready_queue import refresh_ready_queue
from store.tables import jobs, queue_entries, routes

JOBS_PER_PAGE = 200

_ON_OTHER_QUEUES = (
    select(queue_entries.c.job_id)
    .where(queue_entries.c.engine == bindparam("engine"))
    .where(queue_entries.c.movable_from.in_(bindparam("elsewhere")))
    .limit(JOBS_PER_PAGE)
)


def reroute_jobs(db: Database, engine: str, best_queue: str) -> None:
    elsewhere = [queue for queue in DEVICE_TYPES if queue != best_queue]
    while True:
        with db.read() as tx:
            page = tx.scalars(_ON_OTHER_QUEUES, {"engine": engine, "elsewhere": elsewhere}).all()
        if not page or not _move_if_free(db, set(page), engine, best_queue):
            return


def _move_if_free(db: Database, job_ids: set[str], engine: str, queue: str) -> bool:
    """Return whether all have moved. A job that is locked stays for the next pass."""
    locking = select(jobs.c.id).where(jobs.c.id.in_(job_ids))
    with db.write() as tx:
        locked = tx.scalars(locking.with_for_update(key_share=True, skip_locked=True)).all()
        if locked:
            moving = update(routes).where(routes.c.job_id.in_(locked), routes.c.engine == engine)
            tx.execute(moving.values(queue=queue))
            refresh_ready_queue(tx, locked)
    return len(locked) == len(job_ids)
