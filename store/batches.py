"""Records what became of a batch of segments."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import update

from store.cache import Aftermath, StoredAudio, remember
from store.claims import BatchClaim
from store.database import Database, now
from store.leases import Failure, end_if_held, hand_back
from store.progress import lock_job, mark_done, settle
from store.states import WorkState
from store.tables import routes, segments, takes

VOICE_RETRY_SECONDS = 2


def finish_batch(
    db: Database, claim: BatchClaim, made: Sequence[StoredAudio], failure: Failure | None = None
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
        mark_done(tx, lease.job_id, [segment.position for segment in finished], cached=False)
        if len(finished) < len(claim.segments):
            hand_back(tx, lease.job_id, lease.id, failure)
        return Aftermath(settle(tx, lease.job_id, {s.chapter for s in finished}), unused)


def fail_voice(db: Database, claim: BatchClaim, failure: Failure) -> None:
    """The batch's voice would not load. After the last attempt, all its segments fail together."""
    job_id = claim.lease.job_id
    with db.write() as tx:
        if not end_if_held(tx, job_id, claim.lease.id):
            return
        hand_back(tx, job_id, claim.lease.id, None)
        failures = tx.execute(
            update(segments)
            .where(segments.c.job_id == job_id, segments.c.position == claim.segments[0].position)
            .values(failures=segments.c.failures + 1)
            .returning(segments.c.failures)
        ).scalar_one()
        if failures < failure.max_attempts:
            tx.execute(
                update(routes)
                .where(routes.c.job_id == job_id, routes.c.engine == claim.engine)
                .values(not_before=now(tx) + timedelta(seconds=VOICE_RETRY_SECONDS * failures))
            )
            return
        tx.execute(
            update(segments)
            .where(segments.c.job_id == job_id, segments.c.state == WorkState.QUEUED)
            .where(segments.c.engine == claim.engine, segments.c.voice == claim.voice)
            .values(state=WorkState.FAILED, error=failure.message, failures=failures)
        )
        settle(tx, job_id)
