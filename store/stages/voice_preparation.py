"""The queries of the stage that prepares voices."""

import hashlib
from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, Update, select, update

from store.cache.references import KEY_SEPARATOR, set_if_null
from store.cache.voices import drop_replaced_voices, record_no_speech
from store.database import Database
from store.scheduling.claims import BatchClaim, VoiceClaim
from store.scheduling.job_state import IS_PREPARED_ELSEWHERE, advance_job
from store.scheduling.leases import end_if_held, requeue_leased
from store.scheduling.load_failures import postpone
from store.scheduling.progress import lock_job
from store.states import ACTIVE, WorkState
from store.tables import jobs, preparations, segments


def save_transcript(db: Database, key: str, transcript: str, language: str | None) -> None:
    """Save it at once, so that a crash while encoding does not cost a second transcription."""
    with db.write() as tx:
        set_if_null(tx, key, "transcript", transcript=transcript, language=language)


def pass_to_encoder(db: Database, claim: VoiceClaim) -> None:
    """Queue a transcribed clip for encoding on its job's own device."""
    with db.write() as tx:
        if end_if_held(tx, claim.lease.job_id, claim.lease.id):
            requeue_leased(tx, claim.lease.job_id, claim.lease.id, None)
            tx.execute(_updating(claim).values(device=None))


def finish_preparation(
    db: Database, claim: VoiceClaim, tokens: bytes | None, **measured: float
) -> None:
    """Save the tokens, even a late finisher's. They are None if the cache had them already.
    `measured` holds the columns of a designed voice that are known only from its sample."""
    lease = claim.lease
    with db.write() as tx:
        lock_job(tx, lease.job_id)
        if tokens is not None:
            sealed = {"tokens": tokens, "tokens_sha256": hashlib.sha256(tokens).hexdigest()}
            set_if_null(tx, claim.reference_key, "tokens", **sealed, **measured)
            drop_replaced_voices(tx, claim.reference_key)
        if end_if_held(tx, lease.job_id, lease.id):
            tx.execute(_updating(claim).values(state=WorkState.DONE, lease_id=None))
            _resume(tx, lease.job_id)
    release_waiting_jobs(db)


def requeue_preparation(db: Database, claim: BatchClaim) -> bool:
    """Prepare a voice that has lost its tokens again. Return False if the job lacks its clip."""
    lease, keys = claim.lease, str(claim.reference_key).split(KEY_SEPARATOR)
    own = (preparations.c.job_id == lease.job_id, preparations.c.reference_key.in_(keys))
    with db.write() as tx:
        lock_job(tx, lease.job_id)
        if set(keys) - set(tx.scalars(select(preparations.c.reference_key).where(*own))):
            return False
        if end_if_held(tx, lease.job_id, lease.id):
            requeue_leased(tx, lease.job_id, lease.id, None)
            done = update(preparations).where(*own, preparations.c.state == WorkState.DONE)
            tx.execute(done.values(state=WorkState.QUEUED))
            tx.execute(
                update(segments)
                .filter_by(job_id=lease.job_id, reference_key=claim.reference_key)
                .filter_by(state=WorkState.QUEUED)
                .values(state=WorkState.WAITING)
            )
            advance_job(tx, lease.job_id)
        return True


def postpone_or_fail_preparation(
    db: Database, claim: VoiceClaim, message: str, timeout_seconds: float
) -> None:
    lease, key = claim.lease, claim.reference_key
    with db.write() as tx:
        if not end_if_held(tx, lease.job_id, lease.id):
            return
        if not postpone(tx, lease, key, claim.engine, message, timeout_seconds):
            _fail(tx, lease.job_id, key, message)


def refuse_reference(db: Database, claim: VoiceClaim, message: str, *, is_speech: bool) -> None:
    """Fail every job that waits for a reference from which no voice can be made."""
    lease, key = claim.lease, claim.reference_key
    # The other jobs fail first, since none can start on the clip while this lease lasts.
    for job_id in _jobs_with(db, _is_queued_for(key)):
        with db.write() as tx:
            if lock_job(tx, job_id):
                _fail(tx, job_id, key, message)
    with db.write() as tx:
        if end_if_held(tx, lease.job_id, lease.id):
            requeue_leased(tx, lease.job_id, lease.id, None)
            _fail(tx, lease.job_id, key, message)
        if not is_speech:
            record_no_speech(tx, key, message)


def release_waiting_jobs(db: Database) -> None:
    """Resume the jobs whose voice another job has prepared, however busy the workers are."""
    for job_id in _jobs_with(db, IS_PREPARED_ELSEWHERE):
        with db.write() as tx:
            if lock_job(tx, job_id):
                _resume(tx, job_id)


def _jobs_with(db: Database, which: ColumnElement[bool]) -> Sequence[str]:
    active = select(preparations.c.job_id).join(jobs).where(jobs.c.status.in_(ACTIVE))
    with db.read() as tx:
        return tx.scalars(active.where(which)).all()


def _is_queued_for(key: str) -> ColumnElement[bool]:
    return (preparations.c.reference_key == key) & (preparations.c.state == WorkState.QUEUED)


def _fail(tx: Connection, job_id: str, key: str, message: str) -> None:
    tx.execute(
        update(preparations)
        .where(preparations.c.job_id == job_id, _is_queued_for(key))
        .values(state=WorkState.FAILED, error=message)
    )
    advance_job(tx, job_id)


def _resume(tx: Connection, job_id: str) -> None:
    # The job goes to the front, since it has waited for its voice already.
    tx.execute(update(jobs).where(jobs.c.id == job_id).values(served_at=None))
    advance_job(tx, job_id)


def _updating(claim: VoiceClaim) -> Update:
    return update(preparations).where(
        preparations.c.job_id == claim.lease.job_id, preparations.c.position == claim.position
    )
