"""Frees the work whose wait is over, and ends a job that has none. The caller holds its lock."""

import logging
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    Table,
    Text,
    Update,
    bindparam,
    case,
    select,
    update,
)

from store.cache.references import KEY_JOINER
from store.database import now
from store.query_hints import any_row, unindexed
from store.states import ACTIVE, UNFINISHED, JobStatus, WorkState
from store.tables import (
    BINDING,
    chapters,
    jobs,
    preparations,
    proofs,
    segments,
    voice_references,
)
from store.webhooks import announce_end

MAX_LISTED_FAULTS = 1000

PROOF_IS_DUE = proofs.c.state.in_([WorkState.QUEUED, WorkState.LEASED])
IS_PREPARED_ELSEWHERE = (preparations.c.state == WorkState.QUEUED) & any_row(
    voice_references.c.key == preparations.c.reference_key, voice_references.c.tokens.is_not(None)
)
_JOB = bindparam("job", type_=Text)
_CHANGING_JOB = update(jobs).where(jobs.c.id == _JOB)
_ENDING = _CHANGING_JOB.where(jobs.c.status.in_(ACTIVE)).returning(jobs)
_VOICE_FAULTS = select(preparations.c.error).where(
    preparations.c.job_id == _JOB, preparations.c.state == WorkState.FAILED
)

log = logging.getLogger(__name__)


def advance_job(tx: Connection, job_id: str, touched: Collection[int] | None = None) -> set[str]:
    """Free the work whose wait is over, and end the job if nothing is left. `touched` narrows the
    search to these chapters. Returns the queues that now have a chapter to assemble."""
    if touched is None:
        _advance_voices(tx, job_id)
        freed = tx.execute(_freeing_chapters(only_touched=False), {"job": job_id}).all()
    else:
        among = {"job": job_id, "touched": list(touched)}
        freed = tx.execute(_freeing_chapters(only_touched=True), among).all() if touched else []
    if freed or not touched:
        freed = [*freed, *tx.execute(_freeing_binding(), {"job": job_id})]
    if not any(_any(tx, table, job_id, UNFINISHED) for table in (chapters, preparations)):
        faults = _faults(tx, job_id)
        end_if_active(tx, job_id, JobStatus.FAILED if faults else JobStatus.SUCCEEDED, faults)
    elif freed and not _any(tx, chapters, job_id, [WorkState.WAITING]):
        # Only assembly is left: a sentence should not wait a second round for it.
        tx.execute(_CHANGING_JOB, {"job": job_id, "served_at": None})
    return {queue for state, queue in freed if state == WorkState.QUEUED}


def end_if_active(
    tx: Connection, job_id: str, status: JobStatus, faults: Sequence[dict[str, Any]] = ()
) -> None:
    """The one way that a job ends, so that every end is announced, and only once."""
    end = {"status": status, "faults": list(faults), "parked": False, "ended_at": now(tx)}
    ended = tx.execute(_ENDING, {"job": job_id, **end}).one_or_none()
    if ended is None:
        return
    log.info("The job has ended.", extra={"job": job_id, "status": status})
    if ended.is_mending:
        tx.execute(_CHANGING_JOB, {"job": job_id, "is_mending": False})
    # A job that was only mending has announced its success already.
    if not ended.is_mending or status == JobStatus.FAILED:
        announce_end(tx, ended)


@cache  # Here and below: building a statement takes several times as long as running it.
def _freeing_chapters(*, only_touched: bool) -> Update:
    of_chapter = (segments.c.job_id == _JOB, segments.c.chapter == chapters.c.position)
    proof = any_row(proofs.c.job_id == _JOB, proofs.c.chapter == chapters.c.position)
    has_failure = any_row(*of_chapter, segments.c.state == WorkState.FAILED) | proof.where(
        proofs.c.state == WorkState.FAILED
    )
    freeing = _freeing(has_failure).where(
        (unindexed(chapters.c.state) if only_touched else chapters.c.state) == WorkState.WAITING,
        chapters.c.position != BINDING,
        ~any_row(*of_chapter, segments.c.state.in_(UNFINISHED)),
        ~proof.where(PROOF_IS_DUE),
    )
    return freeing.where(chapters.c.position.in_(bindparam("touched"))) if only_touched else freeing


@cache
def _freeing_binding() -> Update:
    """It follows the chapters: into the queue, or into failure."""
    other = chapters.alias("other")
    others = any_row(other.c.job_id == _JOB, other.c.position != BINDING)
    return _freeing(others.where(other.c.state == WorkState.FAILED)).where(
        chapters.c.position == BINDING,
        chapters.c.state == WorkState.WAITING,
        ~others.where(other.c.state.in_(UNFINISHED)),
    )


def _freeing(has_failure: ColumnElement[bool]) -> Update:
    return (
        update(chapters)
        .where(chapters.c.job_id == _JOB)
        .values(state=case((has_failure, WorkState.FAILED.value), else_=WorkState.QUEUED.value))
        .returning(chapters.c.state, chapters.c.queue)
    )


def _advance_voices(tx: Connection, job_id: str) -> None:
    """Segments follow the preparation of their voice: into the queue, or into failure."""
    of_job = preparations.c.job_id == job_id
    tx.execute(
        update(preparations).where(of_job, IS_PREPARED_ELSEWHERE).values(state=WorkState.DONE)
    )
    settled = select(preparations).where(of_job, preparations.c.state.not_in(UNFINISHED))
    errors = {preparation.reference_key: preparation.error for preparation in tx.execute(settled)}
    waiting = (segments.c.job_id == job_id, segments.c.state == WorkState.WAITING)
    for joined in tx.scalars(select(segments.c.reference_key).where(*waiting).distinct()).all():
        keys = joined.split(KEY_JOINER)
        if all(key in errors for key in keys):
            error = next(filter(None, map(errors.get, keys)), None)
            tx.execute(
                update(segments)
                .where(*waiting, segments.c.reference_key == joined)
                .values(state=WorkState.FAILED if error else WorkState.QUEUED, error=error)
            )


def _any(tx: Connection, table: Table, job_id: str, states: Collection[WorkState]) -> bool:
    return bool(tx.scalar(_finding_any(table), {"job": job_id, "states": list(states)}))


@cache
def _finding_any(table: Table) -> Select[bool]:
    return select(any_row(table.c.job_id == _JOB, table.c.state.in_(bindparam("states"))))


def _faults(tx: Connection, job_id: str) -> list[dict[str, Any]]:
    faults: list[dict[str, Any]] = [
        {"row": row, "column": column, "message": message}
        for table, column in ((segments, "text"), (proofs, "text"), (chapters, "chapter"))
        for row, message in tx.execute(_listing_faults(table), {"job": job_id})
    ]
    return faults or [
        {"row": None, "column": None, "message": message}
        for message in tx.scalars(_VOICE_FAULTS, {"job": job_id})
    ]


@cache
def _listing_faults(table: Table) -> Select[int | None, str]:
    return (
        select(table.c.row, table.c.error)
        .where(table.c.job_id == _JOB, table.c.state == WorkState.FAILED)
        .where(table.c.error.is_not(None))
        .distinct()
        .order_by(table.c.row, table.c.error)
        .limit(MAX_LISTED_FAULTS)
    )
