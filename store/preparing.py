"""Records what became of preparing a voice."""

from sqlalchemy import Connection, Update, select, update

from store.claims import VoiceClaim
from store.database import Database
from store.leases import Failure, end_if_held, hand_back
from store.progress import IS_PREPARED_ELSEWHERE, lock_job, settle
from store.references import keep_first
from store.states import ACTIVE, WorkState
from store.tables import jobs, preparations
from store.voices import drop_replaced_voices, drop_voices_made_from


def keep_transcript(db: Database, key: str, transcript: str, language: str | None) -> None:
    """At once, so that a crash while encoding does not cost a second transcription."""
    with db.write() as tx:
        keep_first(tx, key, "transcript", transcript=transcript, language=language)


def pass_to_encoder(db: Database, claim: VoiceClaim) -> None:
    """It is transcribed, and goes on to its job's own device."""
    with db.write() as tx:
        if end_if_held(tx, claim.lease.job_id, claim.lease.id):
            hand_back(tx, claim.lease.job_id, claim.lease.id, None)
            tx.execute(_updating(claim).values(device=None))


def finish_preparation(db: Database, claim: VoiceClaim, tokens: bytes | None) -> None:
    """`tokens` is None if the cache proved to have them. A late finisher's are kept too."""
    lease = claim.lease
    with db.write() as tx:
        lock_job(tx, lease.job_id)
        if tokens is not None:
            keep_first(tx, claim.reference_key, "tokens", tokens=tokens)
            drop_replaced_voices(tx, claim.reference_key)
        if end_if_held(tx, lease.job_id, lease.id):
            tx.execute(_updating(claim).values(state=WorkState.DONE, lease_id=None))
            _resume(tx, lease.job_id)
    release_waiting_jobs(db)


def refuse_reference(db: Database, claim: VoiceClaim, message: str) -> None:
    """No voice can be made from it, so none stays listed."""
    with db.write() as tx:
        if end_if_held(tx, claim.lease.job_id, claim.lease.id):
            hand_back(tx, claim.lease.job_id, claim.lease.id, Failure(message, max_attempts=1))
            drop_voices_made_from(tx, claim.reference_key)


def release_waiting_jobs(db: Database) -> None:
    """Free the jobs whose voice another job has prepared, however busy the workers are."""
    with db.read() as tx:
        job_ids = tx.scalars(
            select(preparations.c.job_id)
            .join(jobs)
            .where(jobs.c.status.in_(ACTIVE), IS_PREPARED_ELSEWHERE)
        ).all()
    for job_id in job_ids:
        with db.write() as tx:
            if lock_job(tx, job_id):
                _resume(tx, job_id)


def _resume(tx: Connection, job_id: str) -> None:
    # It has waited long enough not to wait a round for its first batch too.
    tx.execute(update(jobs).where(jobs.c.id == job_id).values(served_at=None))
    settle(tx, job_id)


def _updating(claim: VoiceClaim) -> Update:
    return update(preparations).where(
        preparations.c.job_id == claim.lease.job_id, preparations.c.position == claim.position
    )
