"""The queries of the generation stage."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

from sqlalchemy import Connection, select, update

from store.cache.audio import FollowUp, StoredTake, add_to_cache
from store.cache.references import KEY_SEPARATOR
from store.database import Database, insert_if_absent, now
from store.monitoring.throughput import record_batch
from store.retention_lock import keep_cache
from store.scheduling.claims import BatchClaim
from store.scheduling.fair_share import proof_queues
from store.scheduling.job_state import advance_job
from store.scheduling.leases import Failure, count_segment_failure, end_if_held, requeue_leased
from store.scheduling.load_failures import clear_load_failure, postpone
from store.scheduling.pace import record_pace
from store.scheduling.progress import lock_job, mark_done
from store.states import WorkState
from store.tables import segments, take_voices, takes, workers


def finish_batch(
    db: Database,
    claim: BatchClaim,
    made: Sequence[StoredTake],
    failure: Failure | None = None,
    segment_failures: Mapping[int, Failure] | None = None,
    share: float = 1,
) -> FollowUp:
    """Save the takes that were `made`, and queue the other segments again. `failure` ended the
    whole batch, and `segment_failures` are keyed by position. The claim had this `share` of the
    worker's time. A late finisher's takes go into the cache, but change nothing in the job."""
    lease = claim.lease
    keys = {take.key for take in made}
    finished = [segment for segment in claim.segments if segment.take_key in keys]
    with db.write() as tx:
        keep_cache(tx)
        job = lock_job(tx, lease.job_id)
        moment = now(tx)
        unused = save_takes(tx, claim, made)
        if job is None or not end_if_held(tx, lease.job_id, lease.id):
            return FollowUp(set(), unused)
        clear_load_failure(tx, lease, claim.voice)
        mark_done(tx, lease.job_id, [segment.position for segment in finished], cached=False)
        if len(finished) < len(claim.segments):
            requeue_leased(tx, lease.job_id, lease.id, failure)
        for position, own_failure in (segment_failures or {}).items():
            count_segment_failure(tx, lease.job_id, position, own_failure)
        queues = advance_job(tx, lease.job_id, {segment.chapter for segment in finished})
        if finished:
            queues |= proof_queues(tx, lease.job_id)
            characters = sum(len(segment.text) for segment in finished)
            record_pace(tx, job, lease, "generating", characters, moment)
            busy = replace(lease, granted_at=moment - (moment - lease.granted_at) * share)
            record_batch(tx, busy, claim.engine, made, characters, moment)
        return FollowUp(queues, unused)


def is_loaded_elsewhere(db: Database, claim: BatchClaim) -> bool:
    """Return whether another working process on the claim's queue has its engine in memory."""
    lease = claim.lease
    with db.read() as tx:
        loaded = tx.scalars(
            select(workers.c.models)
            .where(workers.c.queue == lease.queue, workers.c.id != lease.worker_id)
            .where(workers.c.expires_at > now(tx), ~workers.c.is_draining)
        )
        return any(claim.engine in models for models in loaded)


def postpone_or_fail_batch(
    db: Database, claim: BatchClaim, message: str, timeout_seconds: float
) -> None:
    """After the timeout, all of the voice's queued segments fail together."""
    lease = claim.lease
    with db.write() as tx:
        if not end_if_held(tx, lease.job_id, lease.id):
            return
        if not postpone(tx, lease, claim.voice, claim.engine, message, timeout_seconds):
            tx.execute(
                update(segments)
                .where(segments.c.job_id == lease.job_id, segments.c.state == WorkState.QUEUED)
                .where(segments.c.engine == claim.engine, segments.c.voice == claim.voice)
                .values(state=WorkState.FAILED, error=message)
            )
            advance_job(tx, lease.job_id)


def save_takes(tx: Connection, claim: BatchClaim, made: Sequence[StoredTake]) -> list[str]:
    """Return the blobs that lost to an earlier writer. Saving a take twice changes nothing."""
    unused = add_to_cache(tx, takes, claim.lease.owner, made, used_at=now(tx))
    if claim.reference_key and made:
        voiced = product(
            sorted(take.key for take in made), claim.reference_key.split(KEY_SEPARATOR)
        )
        rows = [{"take_key": take, "reference_key": voice} for take, voice in voiced]
        tx.execute(insert_if_absent(tx, take_voices), rows)
    return unused
