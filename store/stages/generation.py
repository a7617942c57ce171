"""Records what became of a batch of segments."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlalchemy import select, update

from store.cache.audio import Aftermath, StoredTake
from store.database import Database, now
from store.monitoring.throughput import record_batch
from store.retention_lock import keep_cache
from store.scheduling.claims import BatchClaim
from store.scheduling.fair_share import proof_queues
from store.scheduling.job_state import settle
from store.scheduling.leases import Failure, blame_segment, end_if_held, hand_back
from store.scheduling.load_failures import forget_failure, put_off
from store.scheduling.progress import lock_job, mark_done
from store.stages.takes import keep_takes
from store.states import WorkState
from store.tables import segments, workers


def finish_batch(
    db: Database,
    claim: BatchClaim,
    made: Sequence[StoredTake],
    failure: Failure | None = None,
    faults: Mapping[int, Failure] | None = None,
    share: float = 1,
) -> Aftermath:
    """Keep the takes that were `made`, and hand the other segments back. `failure` ended the
    batch, and `faults` are those of single segments, by position. The claim had this `share` of the
    worker's time.

    A late finisher's takes still go into the cache, but it changes nothing in the job.
    """
    lease = claim.lease
    keys = {take.key for take in made}
    finished = [segment for segment in claim.segments if segment.take_key in keys]
    with db.write() as tx:
        keep_cache(tx)
        lock_job(tx, lease.job_id)
        moment = now(tx)
        unused = keep_takes(tx, claim, made)
        if not end_if_held(tx, lease.job_id, lease.id):
            return Aftermath(set(), unused)
        forget_failure(tx, lease, claim.voice)
        mark_done(tx, lease.job_id, [segment.position for segment in finished], cached=False)
        if len(finished) < len(claim.segments):
            hand_back(tx, lease.job_id, lease.id, failure)
        for position, fault in (faults or {}).items():
            blame_segment(tx, lease.job_id, position, fault)
        queues = settle(tx, lease.job_id, {segment.chapter for segment in finished})
        if finished:
            queues |= proof_queues(tx, lease.job_id)
            characters = sum(len(segment.text) for segment in finished)
            busy = replace(lease, granted_at=moment - (moment - lease.granted_at) * share)
            record_batch(tx, busy, claim.engine, made, characters, moment)
        return Aftermath(queues, unused)


def is_loaded_elsewhere(db: Database, claim: BatchClaim) -> bool:
    """Whether another worker on the claim's queue has its engine in memory, and takes work."""
    lease = claim.lease
    with db.read() as tx:
        loaded = tx.scalars(
            select(workers.c.models)
            .where(workers.c.queue == lease.queue, workers.c.id != lease.worker_id)
            .where(workers.c.expires_at > now(tx), ~workers.c.is_draining)
        )
        return any(claim.engine in models for models in loaded)


def fail_to_load(db: Database, claim: BatchClaim, message: str, patience_seconds: float) -> None:
    """When patience runs out, all of the voice's segments fail together."""
    lease = claim.lease
    with db.write() as tx:
        if not end_if_held(tx, lease.job_id, lease.id):
            return
        if not put_off(tx, lease, claim.voice, claim.engine, message, patience_seconds):
            tx.execute(
                update(segments)
                .where(segments.c.job_id == lease.job_id, segments.c.state == WorkState.QUEUED)
                .where(segments.c.engine == claim.engine, segments.c.voice == claim.voice)
                .values(state=WorkState.FAILED, error=message)
            )
            settle(tx, lease.job_id)
