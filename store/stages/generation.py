"""Records what became of a batch of segments."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

from sqlalchemy import Connection, select, update

from store.cache.audio import FollowUp, StoredTake, remember
from store.cache.references import KEY_JOINER
from store.database import Database, insert_if_absent, now
from store.monitoring.throughput import record_batch
from store.retention_lock import keep_cache
from store.scheduling.claims import BatchClaim
from store.scheduling.fair_share import proof_queues
from store.scheduling.job_state import advance_job
from store.scheduling.leases import Failure, blame_segment, end_if_held, requeue_leased
from store.scheduling.load_failures import forget_failure, postpone
from store.scheduling.progress import lock_job, mark_done
from store.states import WorkState
from store.tables import segments, take_voices, takes, workers


def finish_batch(
    db: Database,
    claim: BatchClaim,
    made: Sequence[StoredTake],
    failure: Failure | None = None,
    faults: Mapping[int, Failure] | None = None,
    share: float = 1,
) -> FollowUp:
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
            return FollowUp(set(), unused)
        forget_failure(tx, lease, claim.voice)
        mark_done(tx, lease.job_id, [segment.position for segment in finished], cached=False)
        if len(finished) < len(claim.segments):
            requeue_leased(tx, lease.job_id, lease.id, failure)
        for position, fault in (faults or {}).items():
            blame_segment(tx, lease.job_id, position, fault)
        queues = advance_job(tx, lease.job_id, {segment.chapter for segment in finished})
        if finished:
            queues |= proof_queues(tx, lease.job_id)
            characters = sum(len(segment.text) for segment in finished)
            busy = replace(lease, granted_at=moment - (moment - lease.granted_at) * share)
            record_batch(tx, busy, claim.engine, made, characters, moment)
        return FollowUp(queues, unused)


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
        if not postpone(tx, lease, claim.voice, claim.engine, message, patience_seconds):
            tx.execute(
                update(segments)
                .where(segments.c.job_id == lease.job_id, segments.c.state == WorkState.QUEUED)
                .where(segments.c.engine == claim.engine, segments.c.voice == claim.voice)
                .values(state=WorkState.FAILED, error=message)
            )
            advance_job(tx, lease.job_id)


def keep_takes(tx: Connection, claim: BatchClaim, made: Sequence[StoredTake]) -> list[str]:
    """Returns the blobs that lost to an earlier writer. Keeping a take twice changes nothing."""
    unused = remember(tx, takes, claim.lease.owner, made, used_at=now(tx))
    if claim.reference_key and made:
        voiced = product(sorted(take.key for take in made), claim.reference_key.split(KEY_JOINER))
        rows = [{"take_key": take, "reference_key": voice} for take, voice in voiced]
        tx.execute(insert_if_absent(tx, take_voices), rows)
    return unused
