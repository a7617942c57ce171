"""Makes a job's output again when storage has lost it."""

from sqlalchemy import exists, select, update

from store.database import Database
from store.errors import BlobMissingError
from store.jobs.controls import needs_deleted_voice, owned_job, requeue
from store.jobs.outputs import Output
from store.scheduling.job_state import advance_job
from store.states import JobStatus, WorkState
from store.tables import chapters, jobs, outputs


def repair_output(db: Database, owner: str, job_id: str, lost: Output) -> None:
    """Raise `BlobMissingError` if the job cannot make it, or must be retried first."""
    with owned_job(db, owner, job_id) as (tx, job):
        if not tx.scalar(select(exists().where(outputs.c.blob == lost.audio.blob))):
            return  # It has just been replaced.
        if job.parked or job.status in (JobStatus.FAILED, JobStatus.CANCELLED):
            raise BlobMissingError(lost.name)
        tx.execute(
            update(chapters)
            .filter_by(job_id=job_id, position=lost.chapter, state=WorkState.DONE)
            .values(state=WorkState.WAITING, failures=0)
        )
        if needs_deleted_voice(tx, job_id):
            raise BlobMissingError(lost.name)
        if job.status == JobStatus.SUCCEEDED:
            tx.execute(update(jobs).where(jobs.c.id == job_id).values(is_mending=True))
            requeue(tx, job_id)
        else:
            advance_job(tx, job_id)


def is_repairing(db: Database, job_id: str) -> bool:
    with db.read() as tx:
        return bool(tx.scalar(select(jobs.c.is_mending).where(jobs.c.id == job_id)))
