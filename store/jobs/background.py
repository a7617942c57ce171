"""Accepts a book before it is planned, and later gives that job its segments and chapters."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, delete, exists, insert, select, update

from configs.settings import Quota
from store.batches.membership import join_batch, lock_replaced_jobs
from store.database import Database
from store.errors import LeaseLostError
from store.jobs.books import StoredBook, add_book
from store.jobs.drafts import yield_write_lock
from store.jobs.quotas import refuse_if_over_quota
from store.jobs.submissions import IdempotencyKey, NewJob, Work, add_job, add_work, once, use_key
from store.retention_lock import keep_cache
from store.scheduling.job_state import advance_job
from store.scheduling.leases import Lease, end_if_held
from store.scheduling.progress import lock_job
from store.states import JobStatus, WorkState
from store.tables import (
    attention,
    books,
    chapter_plans,
    chapters,
    jobs,
    leases,
    preparations,
    proofs,
    routes,
    segments,
    sidecars,
)
from store.tables.background import planning_files, plannings

# A person may have changed these since the job was accepted.
_KEPT_WHEN_PLANNED = ("priority", "batch_id", "batch_entry", "batch_folder")


@dataclass(frozen=True)
class Unplanned:
    spec: dict[str, Any]
    queue: str
    book: StoredBook
    # It is called while `gc` is locked out, and returns the blobs of the spec's files.
    confirm_blobs: Callable[[], Sequence[str]]
    join_project: Callable[[Connection], object]


def accept_unplanned(
    db: Database, job: NewJob, unplanned: Unplanned, quota: Quota, key: IdempotencyKey | None
) -> str:
    def store() -> str:
        with db.write() as tx:
            keep_cache(tx)
            job_id = add_job(tx, job, status=JobStatus.QUEUED, is_unplanned=True)
            lock_job(tx, job_id)
            add_book(tx, job_id, unplanned.book)
            planning = {"position": 0, "state": WorkState.QUEUED, "queue": unplanned.queue}
            tx.execute(insert(plannings).values(job_id=job_id, spec=unplanned.spec, **planning))
            files = enumerate(unplanned.confirm_blobs())
            rows = [{"job_id": job_id, "position": place, "blob": blob} for place, blob in files]
            tx.execute(insert(planning_files), rows)
            use_key(tx, key, job_id)
            lock_replaced_jobs(tx, job.owner, job_id, job.batch_id, job.batch_entry)
            unplanned.join_project(tx)
            if job.batch_id is not None:
                join_batch(tx, job.owner, job_id, job.batch_id, job.batch_entry)
            refuse_if_over_quota(tx, job.owner, job_id, quota)
            return job_id

    return once(db, key, store)


def waiting_specs(db: Database, owner: str, project_id: str) -> list[dict[str, Any]]:
    """Return the specs of the project's jobs that have not been planned."""
    query = select(plannings.c.spec).join(jobs).filter_by(owner=owner, project_id=project_id)
    with db.read() as tx:
        return list(tx.scalars(query))


def store_plan(db: Database, lease: Lease, job: NewJob, work: Work) -> None:
    """Write the plan in short transactions. Its work can be claimed only after the last."""
    job_id = lease.job_id
    planned = {name: value for name, value in vars(job).items() if name not in _KEPT_WHEN_PLANNED}
    with _while_held(db, lease) as tx:
        # An earlier attempt may have stopped half-way.
        for table in (
            proofs,
            segments,
            sidecars,
            chapter_plans,
            chapters,
            preparations,
            routes,
            books,
            attention,
        ):
            tx.execute(delete(table).where(table.c.job_id == job_id))
        tx.execute(
            update(jobs)
            .where(jobs.c.id == job_id)
            .values(**planned, folded_title=job.title.casefold(), segments_done=0)
            .values(segments_cached=0, output_count=0, characters_left=job.characters_total)
        )
        pages = add_work(tx, job_id, job, work)
    for write_page in pages:
        with _while_held(db, lease) as tx:
            write_page(tx)
        yield_write_lock(db)
    with _while_held(db, lease) as tx:
        end_if_held(tx, job_id, lease.id)
        work.on_publish(tx, job_id)
        for table in (plannings, planning_files):
            tx.execute(delete(table).where(table.c.job_id == job_id))
        tx.execute(update(jobs).where(jobs.c.id == job_id).values(is_unplanned=False))
        advance_job(tx, job_id)


@contextmanager
def _while_held(db: Database, lease: Lease) -> Iterator[Connection]:
    with db.write() as tx:
        keep_cache(tx)
        lock_job(tx, lease.job_id)
        if not tx.scalar(select(exists().where(leases.c.id == lease.id))):
            raise LeaseLostError
        yield tx
