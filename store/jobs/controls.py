"""Cancels, parks, reprioritises, retries and deletes jobs."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, Update, case, delete, exists, false, select, update

from configs.settings import Quota
from store.cache.references import KEY_SEPARATOR
from store.database import AnyRow, Database, now
from store.errors import ConflictError, JobNotFoundError
from store.jobs.attention import FAILED, FLAGGED_LINE, MISSED_LIMIT, refresh_reasons
from store.jobs.drafts import discard, purge
from store.jobs.quotas import refuse_if_over_quota
from store.retention_lock import keep_cache
from store.scheduling.job_state import advance_job, end_if_active
from store.scheduling.leases import revoke_leases
from store.scheduling.progress import HAS_TAKE, lock_job, mark_cached_segments_done
from store.states import ACTIVE, JobStatus, WorkState
from store.tables import (
    attention,
    chapters,
    jobs,
    load_failures,
    plannings,
    preparations,
    proofs,
    segments,
)

_IS_UNASSEMBLED = exists().where(
    chapters.c.job_id == segments.c.job_id,
    chapters.c.position == segments.c.chapter,
    chapters.c.state != WorkState.DONE,
)
_HAS_NO_UPLOAD = jobs.c.is_unplanned & ~exists().where(plannings.c.job_id == jobs.c.id)
_HAS_LEFT_THE_CACHE = (segments.c.state == WorkState.DONE) & ~HAS_TAKE & _IS_UNASSEMBLED


def cancel_job(db: Database, owner: str, job_id: str) -> None:
    with owned_job(db, owner, job_id) as (tx, job):
        if job.status != JobStatus.CANCELLED:
            _refuse_if_ended(job, "cancel")
            revoke_leases(tx, job_id)
            end_if_active(tx, job_id, JobStatus.CANCELLED)


def park_job(db: Database, owner: str, job_id: str) -> None:
    with owned_job(db, owner, job_id) as (tx, job):
        _refuse_if_ended(job, "park")
        revoke_leases(tx, job_id)
        tx.execute(_updating(job_id).values(status=JobStatus.QUEUED, parked=True))


def set_priority(db: Database, owner: str, job_id: str, priority: int) -> None:
    with owned_job(db, owner, job_id) as (tx, _):
        tx.execute(_updating(job_id).values(priority=priority))


def dismiss_reason(db: Database, owner: str, job_id: str, code: str) -> None:
    """Take a reason off the job's attention. One that is not there is already dismissed."""
    remedies = {
        FAILED: "A failure cannot be dismissed. Retry the job, correct its rows, or delete it.",
        FLAGGED_LINE: "Flagged lines cannot be dismissed. Accept or retake each one in review.",
    }
    with owned_job(db, owner, job_id) as (tx, _):
        if code in remedies:
            raise ConflictError("not_dismissible", remedies[code])
        tx.execute(delete(attention).filter_by(job_id=job_id, code=code))
        if code == MISSED_LIMIT:
            # Only a file that is made again can then bring the reason back.
            tx.execute(update(chapters).filter_by(job_id=job_id).values(misses=None))


def retry_job(db: Database, owner: str, job_id: str, quota: Quota | None = None) -> None:
    with owned_job(db, owner, job_id) as (tx, job):
        if job.status not in (JobStatus.FAILED, JobStatus.CANCELLED) and not job.parked:
            raise ConflictError(
                "job_not_retryable",
                f"Job {job_id} has status {job.status}. "
                "Only a failed, cancelled or parked job can be retried.",
            )
        if tx.scalar(select(_HAS_NO_UPLOAD).where(jobs.c.id == job_id)):
            raise ConflictError(
                "job_not_retryable",
                f"The book of job {job_id} was never stored. Fix the cause, and send it again.",
            )
        if needs_deleted_voice(tx, job_id):
            raise ConflictError(
                "voice_deleted",
                f"Job {job_id} needs a voice that has been deleted. Submit it again in another.",
            )
        requeue(tx, job_id)
        if quota is not None and not job.parked:
            refuse_if_over_quota(tx, owner, job_id, quota)


def delete_job(db: Database, owner: str, job_id: str) -> None:
    with owned_job(db, owner, job_id) as (tx, _):
        end_if_active(tx, job_id, JobStatus.CANCELLED)  # Its webhook's receiver is still waiting.
        discard(tx, job_id)
    purge(db, job_id)


def requeue(tx: Connection, job_id: str) -> None:
    """Start a locked job again, keeping all that it has finished."""
    is_cloned = segments.c.reference_key.is_not(None)
    unstarted = case((is_cloned, WorkState.WAITING.value), else_=WorkState.QUEUED.value)
    for table, state, also in (
        (plannings, WorkState.QUEUED, false()),
        (preparations, WorkState.QUEUED, false()),
        (segments, unstarted, _HAS_LEFT_THE_CACHE),
        (proofs, WorkState.QUEUED, false()),
        (chapters, WorkState.WAITING, chapters.c.state == WorkState.QUEUED),
    ):
        tx.execute(
            update(table)
            .where(table.c.job_id == job_id, (table.c.state == WorkState.FAILED) | also)
            .values(state=state, failures=0, error=None)
        )
    tx.execute(delete(load_failures).where(load_failures.c.job_id == job_id))
    tx.execute(
        _updating(job_id)
        .values(status=JobStatus.QUEUED, parked=False, faults=[], characters_generated=0)
        .values(started_at=None, generating_since=None, served_at=None, ended_at=None)
        .values(queued_at=now(tx), paces={})
    )
    mark_cached_segments_done(tx, job_id)
    refresh_reasons(tx, job_id, [])
    advance_job(tx, job_id)


def needs_deleted_voice(tx: Connection, job_id: str) -> bool:
    """Erasing a voice removes its preparations from ended jobs, so look for a missing one."""
    kept = select(preparations.c.reference_key).where(preparations.c.job_id == job_id)
    keys = set(tx.scalars(kept))
    if tx.scalar(select(jobs.c.kind).where(jobs.c.id == job_id)) == "voice":
        return not keys
    needed = select(segments.c.reference_key).where(segments.c.job_id == job_id, _IS_UNASSEMBLED)
    return any(
        joined and not keys.issuperset(joined.split(KEY_SEPARATOR))
        for joined in tx.scalars(needed.distinct()).all()
    )


def _updating(job_id: str) -> Update:
    return update(jobs).where(jobs.c.id == job_id)


def _refuse_if_ended(job: AnyRow, verb: str) -> None:
    if job.status not in ACTIVE:
        raise ConflictError(
            "job_ended",
            f"Job {job.id} has already ended ({job.status}), so there is nothing to {verb}.",
        )


@contextmanager
def owned_job(db: Database, owner: str, job_id: str) -> Iterator[tuple[Connection, AnyRow]]:
    with db.write() as tx:
        keep_cache(tx)
        job = lock_job(tx, job_id)
        if job is None or job.owner != owner:
            raise JobNotFoundError(job_id)
        yield tx, job
