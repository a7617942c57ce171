"""The queries of the proofing stage."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, Update, select, update

from configs.devices import TRANSCRIBER
from store.cache.audio import FollowUp, StoredAudio, audio_columns, drop_takes
from store.cache.references import set_if_null
from store.database import Database, insert_if_absent, now
from store.retention_lock import keep_cache
from store.scheduling.claims import ProofClaim
from store.scheduling.job_state import advance_job
from store.scheduling.leases import Failure, end_if_held, requeue_leased
from store.scheduling.load_failures import clear_load_failure, postpone
from store.scheduling.pace import record_pace
from store.scheduling.progress import lock_job, recount
from store.states import WorkState
from store.tables import (
    jobs,
    proofs,
    routes,
    segments,
    take_transcriptions,
    takes,
    voice_references,
)


@dataclass(frozen=True)
class KnownTake:
    audio: StoredAudio
    flaws: list[str]
    transcription: dict[str, Any] | None


@dataclass(frozen=True)
class ProofResult:
    """This describes the take that a segment keeps."""

    heard: str | None
    score: float | None
    flaws: Sequence[str]
    diff: Sequence[Sequence[str]]
    retakes: int
    is_flagged: bool


@dataclass(frozen=True)
class TakeChoice:
    """This names a segment's take. With no `result`, that take has yet to be made."""

    retake: int
    take_key: str
    result: ProofResult | None = None


@dataclass(frozen=True)
class Unplayable:
    """None of a segment's takes can be played, so the cache forgets them and its row fails."""

    first: TakeChoice  # A retry starts from this take.
    takes: Sequence[StoredAudio]
    message: str


def find_known_takes(db: Database, keys: Collection[str], transcriber: str) -> dict[str, KnownTake]:
    heard = take_transcriptions.c["text", "language", "words", "stray_seconds"]
    is_its = (take_transcriptions.c.take_key == takes.c.key) & (
        take_transcriptions.c.transcriber == transcriber
    )
    with db.read() as tx:
        rows = tx.execute(
            select(takes.c.flaws, *heard, *audio_columns(takes))
            .select_from(takes.outerjoin(take_transcriptions, is_its))
            .where(takes.c.key.in_(keys))
        )
        return {
            row.key: KnownTake(
                StoredAudio(*row[1 + len(heard) :]),
                row.flaws.split(),
                None if row.text is None else {each.name: row._mapping[each] for each in heard},
            )
            for row in rows
        }


def save_transcriptions(
    db: Database, transcriber: str, heard: Mapping[StoredAudio, dict[str, Any]]
) -> None:
    """The first writer wins. Nothing is kept for a take that has gone meanwhile."""
    with db.write() as tx:
        keep_cache(tx)
        keys = [take.key for take in heard]
        holding = select(takes.c.blob).where(takes.c.key.in_(keys))
        blobs = set(tx.scalars(holding.with_for_update(read=True, key_share=True)))
        rows = [
            {"take_key": take.key, "transcriber": transcriber, **heard[take]}
            for take in sorted(heard, key=lambda take: take.key)
            if take.blob in blobs
        ]
        if rows:
            tx.execute(insert_if_absent(tx, take_transcriptions), rows)


def find_clip_transcription(db: Database, key: str) -> str | None:
    with db.read() as tx:
        result = select(voice_references.c.heard).where(voice_references.c.key == key)
        heard: str | None = tx.scalar(result)
        return heard


def save_clip_transcription(db: Database, key: str, heard: str) -> None:
    with db.write() as tx:
        set_if_null(tx, key, "heard", heard=heard)


def finish_proofs(
    db: Database,
    claim: ProofClaim,
    choices: Mapping[int, TakeChoice | Unplayable],
    warnings: Sequence[str] = (),
) -> FollowUp:
    """Apply the choices, which are keyed by position. A late finisher changes nothing."""
    lease, job_id = claim.lease, claim.lease.job_id
    with db.write() as tx:
        keep_cache(tx)
        job = lock_job(tx, job_id)
        if job is None or not end_if_held(tx, job_id, lease.id):
            return FollowUp(set(), [])
        if claim.listens:
            record_pace(tx, job, lease, "proofing", len(claim.segments), now(tx))
        clear_load_failure(tx, lease, TRANSCRIBER)
        still_held = select(proofs.c.position).where(
            proofs.c.job_id == job_id,
            proofs.c.position.in_(choices),
            proofs.c.lease_id == lease.id,
        )
        before = {segment.position: segment.take_key for segment in claim.segments}
        held = tx.scalars(still_held).all()
        undone = [_apply(tx, job_id, each, choices[each], before[each]) for each in held]
        queues = set()
        if any(undone):
            recount(tx, job_id)
            queues = set(tx.scalars(select(routes.c.queue).where(routes.c.job_id == job_id)))
        if warnings:
            _warn(tx, job_id, warnings)
        queues |= advance_job(tx, job_id, {segment.chapter for segment in claim.segments})
        return FollowUp(queues, [])


def postpone_or_fail_proofs(
    db: Database, claim: ProofClaim, message: str, timeout_seconds: float
) -> None:
    """After the timeout, all of the job's queued proofs fail together."""
    lease = claim.lease
    with db.write() as tx:
        if not end_if_held(tx, lease.job_id, lease.id):
            return
        if not postpone(tx, lease, TRANSCRIBER, TRANSCRIBER, message, timeout_seconds):
            tx.execute(
                update(proofs)
                .where(proofs.c.job_id == lease.job_id, proofs.c.state == WorkState.QUEUED)
                .values(state=WorkState.FAILED, error=message)
            )
            advance_job(tx, lease.job_id)


def drop_lost_takes(
    db: Database, claim: ProofClaim, lost: Collection[StoredAudio], failure: Failure
) -> None:
    """This counts as a failure, or storage that keeps nothing would be filled for ever."""
    with db.write() as tx:
        if end_if_held(tx, claim.lease.job_id, claim.lease.id):
            drop_takes(tx, lost)
            requeue_leased(tx, claim.lease.job_id, claim.lease.id, failure)


def _apply(
    tx: Connection, job_id: str, position: int, choice: TakeChoice | Unplayable, take_key: str
) -> bool:
    """Return whether the segment is now without a take."""
    proof = update(proofs).where(proofs.c.job_id == job_id, proofs.c.position == position)
    proof = proof.values(lease_id=None)
    segment = _if_done(job_id, position)
    if isinstance(choice, Unplayable):
        drop_takes(tx, choice.takes)
        segment = segment.values(retake=choice.first.retake, take_key=choice.first.take_key)
        tx.execute(segment.values(state=WorkState.FAILED, error=choice.message))
        tx.execute(proof.values(state=WorkState.WAITING))
        return True
    segment = segment.values(retake=choice.retake, take_key=choice.take_key)
    if choice.result is None:
        # It runs alone, since a retake may be made in two pieces.
        tx.execute(segment.values(state=WorkState.QUEUED, is_suspect=True))
        tx.execute(proof.values(state=WorkState.WAITING))
        return True
    if choice.take_key != take_key:
        tx.execute(segment)
    tx.execute(proof.values(state=WorkState.DONE, **asdict(choice.result)))
    return False


def _if_done(job_id: str, position: int) -> Update:
    return update(segments).where(
        segments.c.job_id == job_id,
        segments.c.position == position,
        segments.c.state == WorkState.DONE,
    )


def _warn(tx: Connection, job_id: str, warnings: Sequence[str]) -> None:
    known = tx.execute(select(jobs.c.warnings).where(jobs.c.id == job_id)).scalar_one()
    if new := [warning for warning in warnings if warning not in known]:
        tx.execute(update(jobs).where(jobs.c.id == job_id).values(warnings=[*known, *new]))
