"""Gives a book that could not be sent a failed job, so that its batch does not end without it."""

from store.batches.membership import join_batch
from store.database import Database
from store.jobs.books import StoredBook, add_book
from store.jobs.submissions import NewJob, add_job
from store.scheduling.job_state import end_if_active
from store.states import JobStatus


def add_refused_book(db: Database, job: NewJob, message: str) -> str:
    """Return the job's id. It replaces an earlier job of its entry, as any other job does."""
    assert job.batch_id is not None
    error = {"row": None, "column": None, "message": message, "code": "upload_refused"}
    with db.write() as tx:
        job_id = add_job(tx, job, status=JobStatus.QUEUED, is_unplanned=True)
        add_book(tx, job_id, StoredBook(job.title, None, None, None, None, None, []))
        join_batch(tx, job.owner, job_id, job.batch_id, job.batch_entry)
        end_if_active(tx, job_id, JobStatus.FAILED, [error])
    return job_id
