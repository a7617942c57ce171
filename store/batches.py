"""Records what became of a batch of segments."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from store.cache import Aftermath, StoredTake, remember
from store.claims import BatchClaim
from store.database import Database, now
from store.leases import Failure, end_if_held, hand_back
from store.progress import lock_job, mark_done, settle
from store.states import WorkState
from store.tables import jobs, load_failures, routes, segments, takes
from store.workers import select_live_workers

LOAD_AGAIN_SECONDS = 5


def finish_batch(
    db: Database, claim: BatchClaim, made: Sequence[StoredTake], failure: Failure | None = None
) -> Aftermath:
    """Keep the takes that were `made`, and hand the other segments back.

    A late finisher's takes still go into the cache, but it changes nothing in the job.
    """
    lease = claim.lease
    keys = {take.key for take in made}
    finished = [segment for segment in claim.segments if segment.take_key in keys]
    with db.write() as tx:
        lock_job(tx, lease.job_id)
        unused = remember(tx, takes, lease.owner, made)
        if not end_if_held(tx, lease.job_id, lease.id):
            return Aftermath(set(), unused)
        _forget_failure(tx, claim)
        mark_done(tx, lease.job_id, [segment.position for segment in finished], cached=False)
        if len(finished) < len(claim.segments):
            hand_back(tx, lease.job_id, lease.id, failure)
        return Aftermath(settle(tx, lease.job_id, {s.chapter for s in finished}), unused)


def fail_to_load(db: Database, claim: BatchClaim, message: str, patience_seconds: float) -> None:
    """This worker could not load the batch's voice, and leaves the job to others for a while.

    Once every worker has failed, and for long enough, all of the voice's segments fail together.
    """
    job_id, worker_id = claim.lease.job_id, claim.lease.worker_id
    with db.write() as tx:
        if not end_if_held(tx, job_id, claim.lease.id):
            return
        hand_back(tx, job_id, claim.lease.id, None)
        tx.execute(update(jobs).where(jobs.c.id == job_id).values(served_at=None))
        moment = now(tx)
        failures = tx.execute(select(load_failures).where(_of_voice(claim))).all()
        first_at = min([moment, *(failure.first_at for failure in failures)])
        _forget_failure(tx, claim)
        tx.execute(
            insert(load_failures)
            .values(job_id=job_id, voice=claim.voice, worker_id=worker_id, message=message)
            .values(first_at=first_at, retry_at=moment + timedelta(seconds=LOAD_AGAIN_SECONDS))
        )
        untried = _workers_for(tx, claim) - {worker_id, *(each.worker_id for each in failures)}
        if untried or moment - first_at < timedelta(seconds=patience_seconds):
            return
        tx.execute(delete(load_failures).where(_of_voice(claim)))
        tx.execute(
            update(segments)
            .where(segments.c.job_id == job_id, segments.c.state == WorkState.QUEUED)
            .where(segments.c.engine == claim.engine, segments.c.voice == claim.voice)
            .values(state=WorkState.FAILED, error=message)
        )
        settle(tx, job_id)


def _workers_for(tx: Connection, claim: BatchClaim) -> set[str]:
    of_route = (routes.c.job_id == claim.lease.job_id, routes.c.engine == claim.engine)
    queue = tx.scalar(select(routes.c.queue).where(*of_route))
    return {w.id for w in select_live_workers(tx) if w.queue == queue and claim.engine in w.engines}


def _forget_failure(tx: Connection, claim: BatchClaim) -> None:
    own = load_failures.c.worker_id == claim.lease.worker_id
    tx.execute(delete(load_failures).where(_of_voice(claim), own))


def _of_voice(claim: BatchClaim) -> ColumnElement[bool]:
    return (load_failures.c.job_id == claim.lease.job_id) & (load_failures.c.voice == claim.voice)
