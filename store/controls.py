"""What an owner can do to a job."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, case, delete, update

from store.database import AnyRow, Database, now
from store.errors import ConflictError, JobNotFoundError
from store.leases import revoke_leases
from store.progress import lock_job, mark_cached_segments_done, settle
from store.states import ACTIVE, JobStatus, WorkState
from store.tables import chapters, jobs, load_failures, preparations, segments


def cancel_job(db: Database, owner: str, job_id: str) -> None:
    with _owned(db, owner, job_id) as (tx, job):
        if job.status != JobStatus.CANCELLED:
            _halt(tx, job, "cancel", status=JobStatus.CANCELLED, parked=False, ended_at=now(tx))


def park_job(db: Database, owner: str, job_id: str) -> None:
    with _owned(db, owner, job_id) as (tx, job):
        _halt(tx, job, "park", status=JobStatus.QUEUED, parked=True)


def retry_job(db: Database, owner: str, job_id: str) -> None:
    with _owned(db, owner, job_id) as (tx, job):
        if job.status not in (JobStatus.FAILED, JobStatus.CANCELLED) and not job.parked:
            raise ConflictError(
                "job_not_retryable",
                f"Job {job_id} has status {job.status}. "
                "Only a failed, cancelled or parked job can be retried.",
            )
        requeue(tx, job_id)


def delete_job(db: Database, owner: str, job_id: str) -> None:
    with _owned(db, owner, job_id) as (tx, _):
        tx.execute(delete(jobs).where(jobs.c.id == job_id))


def requeue(tx: Connection, job_id: str) -> None:
    """Start a locked job again, keeping all that it has finished."""
    is_cloned = segments.c.reference_key.is_not(None)
    for table, state in (
        (preparations, WorkState.QUEUED),
        (segments, case((is_cloned, WorkState.WAITING.value), else_=WorkState.QUEUED.value)),
        (chapters, WorkState.WAITING),
    ):
        tx.execute(
            update(table)
            .where(table.c.job_id == job_id, table.c.state == WorkState.FAILED)
            .values(state=state, failures=0, error=None)
        )
    tx.execute(delete(load_failures).where(load_failures.c.job_id == job_id))
    tx.execute(
        update(jobs)
        .where(jobs.c.id == job_id)
        .values(status=JobStatus.QUEUED, parked=False, faults=[], characters_generated=0)
        .values(started_at=None, generating_since=None, served_at=None, ended_at=None)
    )
    mark_cached_segments_done(tx, job_id)
    settle(tx, job_id)


def _halt(tx: Connection, job: AnyRow, verb: str, **changes: object) -> None:
    if job.status not in ACTIVE:
        raise ConflictError(
            "job_ended",
            f"Job {job.id} has already ended ({job.status}), so there is nothing to {verb}.",
        )
    revoke_leases(tx, job.id)
    tx.execute(update(jobs).where(jobs.c.id == job.id).values(**changes))


@contextmanager
def _owned(db: Database, owner: str, job_id: str) -> Iterator[tuple[Connection, AnyRow]]:
    with db.write() as tx:
        job = lock_job(tx, job_id)
        if job is None or job.owner != owner:
            raise JobNotFoundError(job_id)
        yield tx, job
