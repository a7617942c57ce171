"""Applies a reviewer's choices to a job, and keeps them for later renders of the book."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, exists, func, insert, select, update

from configs.settings import Quota
from store.database import AnyRow, Database, now
from store.errors import ConflictError
from store.jobs.attention import refresh_reasons
from store.jobs.controls import needs_deleted_voice, owned_job
from store.jobs.outputs import recount_outputs
from store.jobs.quotas import refuse_if_over_quota
from store.proofing.results import ReportedSegment
from store.scheduling.job_state import advance_job
from store.scheduling.leases import revoke_leases
from store.scheduling.progress import recount
from store.states import ACTIVE, KEEPS_THE_TAKE, Choice, JobStatus, WorkState
from store.tables import BINDING, chapters, choices, jobs, projects, proofs, segments

# The first release kept no title with a choice, and its job may be gone.
ANY_TITLE = ""


@dataclass(frozen=True)
class KeptChoice:
    title: str
    corrected_text: str | None
    take_key: str  # This was the key of the segment's first take when the choice was made.
    choice: str
    first_retake: int


@dataclass(frozen=True)
class Decision:
    segment: ReportedSegment  # This is the segment as the reviewer saw it.
    choice: Choice
    text: str
    typed: str | None  # A correction as it was typed, which each render puts through its lexicon.
    first_take_key: str
    retake: int
    take_key: str


def choices_for(db: Database, owner: str, book: str) -> dict[tuple[str, int], list[KeptChoice]]:
    """Return the choices kept under this name, by line key and occurrence: one for each title."""
    found = defaultdict(list)
    with db.read() as tx:
        for line_key, occurrence, *kept in tx.execute(
            select(*choices.c["line_key", "occurrence", "title"])
            .add_columns(*choices.c["corrected_text", "take_key", "choice", "first_retake"])
            .where(choices.c.owner == owner, choices.c.book == book)
            .order_by(choices.c.title)
        ):
            found[line_key, occurrence].append(KeptChoice(*kept))
    return dict(found)


def lexicon_blob_of(db: Database, job_id: str) -> str | None:
    with db.read() as tx:
        blob: str | None = tx.scalar(select(jobs.c.lexicon_blob).where(jobs.c.id == job_id))
        return blob


def decide(
    db: Database, owner: str, job_id: str, decisions: Sequence[Decision], quota: Quota | None
) -> None:
    """Apply the decisions to the job, which runs again if it has audio to make."""
    with owned_job(db, owner, job_id) as (tx, job):
        if job.status == JobStatus.CANCELLED:
            raise ConflictError("job_cancelled", f"Job {job_id} was cancelled. Retry it first.")
        for decision in decisions:
            _apply_if_unchanged(tx, job_id, decision)
            _keep(tx, job, decision)
        if changed := {d.segment.chapter for d in decisions if d.choice not in KEEPS_THE_TAKE}:
            _reopen(tx, job, changed)
            if quota is not None and job.status not in ACTIVE:
                refuse_if_over_quota(tx, owner, job_id, quota)
        errors = tx.execute(select(jobs.c.faults).where(jobs.c.id == job_id)).scalar_one()
        refresh_reasons(tx, job_id, errors)


def forget(db: Database, owner: str, job_id: str, positions: Sequence[int]) -> None:
    """Drop these choices from later renders. This job keeps the audio that it has."""
    with owned_job(db, owner, job_id) as (tx, job):
        for position in positions:
            if key := _key_of(tx, job, position):
                _remove(tx, job, key)


def kept_positions(db: Database, job_id: str, positions: Sequence[int]) -> set[int]:
    """Return those of the positions whose choice will hold in later renders."""
    with db.read() as tx:
        job = tx.execute(select(*jobs.c["id", "owner"]).filter_by(id=job_id)).one()
        keys = {position: _key_of(tx, job, position) for position in positions}
        return {
            position
            for position, key in keys.items()
            if key and tx.scalar(select(exists().where(*_applying(tx, job, key))))
        }


def _apply_if_unchanged(tx: Connection, job_id: str, decision: Decision) -> None:
    seen = decision.segment
    changes = {"choice": decision.choice, "first_retake": decision.retake}
    found: dict[str, object] = {"is_flagged": decision.choice == Choice.FLAG}
    if decision.choice not in KEEPS_THE_TAKE:
        is_cloned = tx.scalar(
            select(segments.c.reference_key).filter_by(job_id=job_id, position=seen.position)
        )
        changes |= {
            "text": decision.text,
            "retake": decision.retake,
            "take_key": decision.take_key,
            "state": WorkState.WAITING if is_cloned else WorkState.QUEUED,
            "is_suspect": True,
            "failures": 0,
            "error": None,
        }
        found |= {"state": WorkState.WAITING, "lease_id": None, "failures": 0, "error": None}
    changed = tx.execute(
        update(segments)
        .filter_by(job_id=job_id, position=seen.position, take_key=seen.take_key, state=seen.state)
        .values(changes)
    )
    if not changed.rowcount:
        raise ConflictError("line_changed", "The line has just changed. Listen to it again.")
    tx.execute(update(proofs).filter_by(job_id=job_id, position=seen.position).values(found))


def _keep(tx: Connection, job: AnyRow, decision: Decision) -> None:
    if key := _key_of(tx, job, decision.segment.position):
        before = _remove(tx, job, key)
        tx.execute(
            insert(choices)
            .values(**key, take_key=decision.first_take_key, choice=decision.choice)
            .values(first_retake=decision.retake, corrected_text=decision.typed or before)
        )


def _remove(tx: Connection, job: AnyRow, key: dict[str, object]) -> str | None:
    """Delete every choice that could apply to this line, and return the correction that did."""
    removing = delete(choices).where(*_applying(tx, job, key))
    texts = dict(tx.execute(removing.returning(choices.c.title, choices.c.corrected_text)).all())
    return texts[min(texts, key=lambda title: (title != key["title"], title))] if texts else None


def _applying(tx: Connection, job: AnyRow, key: dict[str, object]) -> list[ColumnElement[bool]]:
    conditions = [choices.c[name] == value for name, value in key.items() if name != "title"]
    if not tx.scalar(select(jobs.c.is_book_named).where(jobs.c.id == job.id)):
        conditions.append(choices.c.title.in_([key["title"], ANY_TITLE]))
    return conditions


def _key_of(tx: Connection, job: AnyRow, position: int) -> dict[str, object] | None:
    """Return the primary key of a segment's choice, or None if the job is not a book."""
    own_title = func.coalesce(projects.c.review_title, jobs.c.folded_title)
    names = select(jobs.c.book, own_title).outerjoin(projects, projects.c.id == jobs.c.project_id)
    book, title = tx.execute(names.where(jobs.c.id == job.id)).one()
    if book is None:
        return None
    line_key = tx.scalar(select(segments.c.line_key).filter_by(job_id=job.id, position=position))
    alike = select(func.count()).where(segments.c.job_id == job.id, segments.c.line_key == line_key)
    occurrence = tx.scalar(alike.where(segments.c.position < position))
    line = {"line_key": line_key, "occurrence": occurrence}
    return {"owner": job.owner, "book": book, "title": title, **line}


def _reopen(tx: Connection, job: AnyRow, positions: set[int]) -> None:
    stale = (chapters.c.job_id == job.id, chapters.c.position.in_([*positions, BINDING]))
    if tx.scalar(select(exists().where(*stale, chapters.c.state == WorkState.LEASED))):
        revoke_leases(tx, job.id)
    tx.execute(
        update(chapters)
        .where(*stale)
        .values(state=WorkState.WAITING, output_key=None, failures=0, error=None)
    )
    if needs_deleted_voice(tx, job.id):
        raise ConflictError(
            "voice_deleted",
            f"Job {job.id} needs a voice that has been deleted. Submit it again in another.",
        )
    # A repair sends no webhook, but this changes the audio and must send one.
    tx.execute(update(jobs).where(jobs.c.id == job.id).values(is_mending=False))
    if job.status not in ACTIVE:
        tx.execute(
            update(jobs)
            .where(jobs.c.id == job.id)
            .values(status=JobStatus.QUEUED, faults=[], characters_generated=0, queued_at=now(tx))
            .values(generating_since=None, served_at=None, ended_at=None, paces={})
        )
    recount(tx, job.id)
    recount_outputs(tx, job.id)
    advance_job(tx, job.id)
