"""Fills a batch from its owner's other jobs in the same voice, so that one-line jobs batch too.

Each job's part has a lease of its own, and is committed by itself.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from sqlalchemy import ColumnElement, Connection, select, update

from store.database import Database, now
from store.errors import StoreUnavailableError
from store.scheduling.claims import BatchClaim, claim_batch
from store.scheduling.fair_share import SEGMENT_IS_FREE, BatchLimit, Claimant
from store.scheduling.progress import lock_job
from store.scheduling.ready_queue import ENTRY_ORDER, generation_group
from store.states import ACTIVE
from store.tables import jobs, queue_entries, segments

# This many queued jobs are considered for each free slot in the batch.
JOBS_PER_SLOT = 4


def claim_from_other_jobs(
    db: Database, claim: BatchClaim, lease_seconds: float
) -> list[BatchClaim]:
    others: list[BatchClaim] = []
    lease, limit, free_slots = claim.lease, claim.shared_limit, claim.free_slots
    if not (limit and free_slots):
        return others
    with suppress(StoreUnavailableError):  # The batch can run without them.
        for job_id in _candidate_jobs(db, claim, limit):
            limits = {claim.engine: replace(limit, segments=free_slots, must_be_full=False)}
            claimant = Claimant(
                lease.worker_id, lease.queue, lease_seconds, limits, busy_seconds=lease.busy_seconds
            )
            with db.write() as tx:
                job = lock_job(tx, job_id)
                if job is None or job.status not in ACTIVE or job.parked:
                    continue
                if not (other := claim_batch(tx, job, claim.engine, claimant, now(tx))):
                    continue
                _mark_shared(tx, other)
            others.append(other)
            if not (free_slots := free_slots - len(other.segments)):
                break
        if others:
            with db.write() as tx:
                lock_job(tx, lease.job_id)
                _mark_shared(tx, claim)
    return others


def _candidate_jobs(db: Database, claim: BatchClaim, limit: BatchLimit) -> Sequence[str]:
    """Return the first jobs in the queue whose next segment is in the claim's voice."""
    lease = claim.lease
    waiting = (
        select(*queue_entries.c[ENTRY_ORDER])
        .where(queue_entries.c.queue == lease.queue, queue_entries.c.job_id != lease.job_id)
        .where(queue_entries.c.line == generation_group(claim.engine, lease.owner, claim.batch_id))
        .order_by(*queue_entries.c[ENTRY_ORDER])
        .limit(JOBS_PER_SLOT * claim.free_slots)
        .subquery()
    )
    is_alike: ColumnElement[bool] = segments.c.reference_key.is_not_distinct_from(
        claim.reference_key
    )
    if claim.reference_key or not limit.mixes_voices:
        is_alike &= segments.c.voice == claim.voice
    next_is_alike = (
        select(is_alike & ~segments.c.is_suspect)
        .where(segments.c.job_id == jobs.c.id, segments.c.engine == claim.engine, SEGMENT_IS_FREE)
        .order_by(segments.c.position)
        .limit(1)
        .scalar_subquery()
    )
    with db.read() as tx:
        return tx.scalars(
            select(jobs.c.id)
            .join(waiting, waiting.c.job_id == jobs.c.id)
            .where(~jobs.c.is_streamed, next_is_alike)
            .order_by(*waiting.c[ENTRY_ORDER])
        ).all()


def _mark_shared(tx: Connection, claim: BatchClaim) -> None:
    """A segment that is alone in its lease would be blamed for a crash that may be another's."""
    tx.execute(
        update(segments)
        .where(segments.c.job_id == claim.lease.job_id, segments.c.lease_id == claim.lease.id)
        .where(segments.c.position.in_([segment.position for segment in claim.segments]))
        .values(is_in_shared_batch=True)
    )
