"""Cancels, retries and deletes a batch, a job at a time so that no transaction is long."""

from contextlib import suppress

from sqlalchemy import delete

from configs.settings import Quota
from store.batches.membership import change_batch
from store.batches.status import get_batch, job_ids_of
from store.database import Database
from store.errors import ConflictError, JobNotFoundError
from store.jobs.controls import cancel_job, delete_job, retry_job
from store.states import ACTIVE, JobStatus
from store.tables import batches, last_served


def stop_waiting(db: Database, owner: str, batch_id: str) -> None:
    """Let the batch end with the jobs that it has."""
    change_batch(db, owner, batch_id, size=batches.c.jobs_added)


def cancel_batch(db: Database, owner: str, batch_id: str) -> None:
    """It also stops waiting for the jobs that were still to come."""
    stop_waiting(db, owner, batch_id)
    # The last go first, or workers would start on each job as the one before it is cancelled.
    for job_id in reversed(job_ids_of(db, batch_id, ACTIVE)):
        with suppress(ConflictError, JobNotFoundError):  # It has just ended.
            cancel_job(db, owner, job_id)


def retry_batch(db: Database, owner: str, batch_id: str, quota: Quota | None) -> None:
    """Retry its failed and cancelled jobs. One that cannot be retried keeps its error."""
    get_batch(db, owner, batch_id)
    for job_id in job_ids_of(db, batch_id, [JobStatus.FAILED, JobStatus.CANCELLED]):
        with suppress(ConflictError, JobNotFoundError):
            retry_job(db, owner, job_id, quota)


def delete_batch(db: Database, owner: str, batch_id: str) -> None:
    get_batch(db, owner, batch_id)
    for job_id in reversed(job_ids_of(db, batch_id, list(JobStatus))):
        with suppress(JobNotFoundError):
            delete_job(db, owner, job_id)
    with db.write() as tx:
        tx.execute(delete(last_served).where(last_served.c.owner == batch_id))
        tx.execute(delete(batches).where(batches.c.id == batch_id))
