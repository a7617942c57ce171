"""A worker that cannot load a model leaves the job to others for a while, and then tries again.

The work fails only once every worker that could do it has kept failing for long enough. So neither
one badly set-up machine nor a short outage of the hub fails a job.
"""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, update

from store.database import Database, now
from store.scheduling.leases import Lease, requeue_leased
from store.scheduling.progress import lock_job
from store.tables import jobs, load_failures
from store.workers import select_live_workers

LOAD_RETRY_SECONDS = 5

_ANY_VOICE = ""
_CLEAR_FAILURE = delete(load_failures).where(
    load_failures.c.job_id == bindparam("job"),
    load_failures.c.voice == bindparam("voice"),
    load_failures.c.worker_id == bindparam("worker"),
)


def postpone(
    tx: Connection,
    lease: Lease,
    voice: str,
    engine: str | None,
    message: str,
    timeout_seconds: float,
) -> bool:
    """Queue an ended lease's work again. Return False if the caller should now fail it."""
    requeue_leased(tx, lease.job_id, lease.id, None)
    tx.execute(update(jobs).where(jobs.c.id == lease.job_id).values(served_at=None))
    moment = now(tx)
    failures = tx.execute(select(load_failures).where(_of(lease, voice)))
    since = {lease.worker_id: moment} | {row.worker_id: row.first_at for row in failures}
    able = {lease.worker_id} | {
        worker.id
        for worker in select_live_workers(tx)
        if worker.queue == lease.queue and engine in (None, *worker.engines)
    }
    limit = moment - timedelta(seconds=timeout_seconds)
    if all(worker in since and since[worker] <= limit for worker in able):
        tx.execute(delete(load_failures).where(_of(lease, voice)))
        return False
    _record(tx, lease, voice, message, since[lease.worker_id])
    return True


def record_worker_problem(db: Database, lease: Lease, message: str) -> None:
    """Show for a few seconds why this worker gave the job back. It never fails the job."""
    with db.write() as tx:
        if lock_job(tx, lease.job_id):
            _record(tx, lease, _ANY_VOICE, message, now(tx))


def clear_load_failure(tx: Connection, lease: Lease, voice: str) -> None:
    tx.execute(_CLEAR_FAILURE, {"job": lease.job_id, "voice": voice, "worker": lease.worker_id})


def _record(tx: Connection, lease: Lease, voice: str, message: str, first_at: datetime) -> None:
    clear_load_failure(tx, lease, voice)
    tx.execute(
        insert(load_failures)
        .values(job_id=lease.job_id, voice=voice, worker_id=lease.worker_id, message=message)
        .values(first_at=first_at, retry_at=now(tx) + timedelta(seconds=LOAD_RETRY_SECONDS))
    )


def _of(lease: Lease, voice: str) -> ColumnElement[bool]:
    return (load_failures.c.job_id == lease.job_id) & (load_failures.c.voice == voice)
