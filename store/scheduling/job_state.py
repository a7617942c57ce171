"""Queues the work whose wait is over, and ends a finished job. The caller holds the job's lock."""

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
    func,
    select,
    update,
)

from store.cache.references import KEY_SEPARATOR
from store.database import now
from store.jobs.attention import MAX_LISTED_ERRORS, refresh_reasons
from store.query_hints import any_row, unindexed
from store.scheduling.progress import UPDATE_JOB
from store.states import ACTIVE, UNFINISHED, JobStatus, WorkState
from store.tables import (
    BINDING,
    batches,
    chapters,
    jobs,
    outputs,
    plannings,
    preparations,
    proofs,
    segments,
    voice_references,
)
from store.webhooks import enqueue_webhook

PROOF_IS_DUE = proofs.c.state.in_([WorkState.QUEUED, WorkState.LEASED])
IS_PREPARED_ELSEWHERE = (preparations.c.state == WorkState.QUEUED) & any_row(
    voice_references.c.key == preparations.c.reference_key, voice_references.c.tokens.is_not(None)
)
_JOB = bindparam("job", type_=Text)
_END_JOB = UPDATE_JOB.where(jobs.c.status.in_(ACTIVE)).returning(jobs)
_PLANNING = select(plannings.c.state, plannings.c.error).where(plannings.c.job_id == _JOB)
_MEASURE_AUDIO = UPDATE_JOB.values(
    audio_seconds=select(func.coalesce(func.sum(outputs.c.frames / outputs.c.sample_rate), 0))
    .select_from(chapters.join(outputs))
    .where(chapters.c.job_id == _JOB, chapters.c.position != BINDING)
    .scalar_subquery()
)
_VOICE_ERRORS = select(preparations.c.error).where(
    preparations.c.job_id == _JOB, preparations.c.state == WorkState.FAILED
)

log = logging.getLogger(__name__)


def advance_job(tx: Connection, job_id: str, touched: Collection[int] | None = None) -> set[str]:
    """Queue the work whose wait is over, and end the job if nothing is left. `touched` narrows the
    search to those chapters. Return the queues that now have a chapter to assemble."""
    if touched is None:
        if planning := tx.execute(_PLANNING, {"job": job_id}).first():
            if planning.state == WorkState.FAILED:
                error = {"row": None, "column": None, "message": planning.error}
                end_if_active(tx, job_id, JobStatus.FAILED, [error])
            return set()
        _advance_voices(tx, job_id)
        unblocked = tx.execute(_unblock_chapters(only_touched=False), {"job": job_id}).all()
    else:
        among = {"job": job_id, "touched": list(touched)}
        unblocked = tx.execute(_unblock_chapters(only_touched=True), among).all() if touched else []
    if unblocked or not touched:
        unblocked = [*unblocked, *tx.execute(_unblock_binding(), {"job": job_id})]
    if not any(_has_work(tx, table, job_id, UNFINISHED) for table in (chapters, preparations)):
        errors = _row_errors(tx, job_id)
        end_if_active(tx, job_id, JobStatus.FAILED if errors else JobStatus.SUCCEEDED, errors)
    elif unblocked and not _has_work(tx, chapters, job_id, [WorkState.WAITING]):
        # Only assembly is left, so the job goes to the front and does not wait another round.
        tx.execute(UPDATE_JOB, {"job": job_id, "served_at": None})
    return {queue for state, queue in unblocked if state == WorkState.QUEUED}


def end_if_active(
    tx: Connection, job_id: str, status: JobStatus, errors: Sequence[dict[str, Any]] = ()
) -> None:
    """End the job. Every job ends here, so each end has exactly one webhook event."""
    end = {"status": status, "faults": list(errors), "parked": False, "ended_at": now(tx)}
    ended = tx.execute(_END_JOB, {"job": job_id, **end}).one_or_none()
    if ended is None:
        return
    log.info("The job has ended.", extra={"job": job_id, "status": status})
    refresh_reasons(tx, job_id, errors)
    if ended.is_mending:
        tx.execute(UPDATE_JOB, {"job": job_id, "is_mending": False})
    # A job that only repaired an output has announced its success already.
    if not ended.is_mending or status == JobStatus.FAILED:
        enqueue_webhook(tx, ended)
        if ended.batch_id is not None:
            tx.execute(_MEASURE_AUDIO, {"job": job_id})
            announced = update(batches).filter_by(id=ended.batch_id, is_unannounced=False)
            tx.execute(announced.values(is_unannounced=True))


@cache  # Building a statement takes several times as long as running it.
def _unblock_chapters(*, only_touched: bool) -> Update:
    of_chapter = (segments.c.job_id == _JOB, segments.c.chapter == chapters.c.position)
    proof = any_row(proofs.c.job_id == _JOB, proofs.c.chapter == chapters.c.position)
    has_failure = any_row(*of_chapter, segments.c.state == WorkState.FAILED) | proof.where(
        proofs.c.state == WorkState.FAILED
    )
    statement = _unblock(has_failure).where(
        (unindexed(chapters.c.state) if only_touched else chapters.c.state) == WorkState.WAITING,
        chapters.c.position != BINDING,
        ~any_row(*of_chapter, segments.c.state.in_(UNFINISHED)),
        ~proof.where(PROOF_IS_DUE),
    )
    return (
        statement.where(chapters.c.position.in_(bindparam("touched")))
        if only_touched
        else statement
    )


@cache
def _unblock_binding() -> Update:
    """The binding is queued when all chapters are done, and fails if any has failed."""
    other = chapters.alias("other")
    others = any_row(other.c.job_id == _JOB, other.c.position != BINDING)
    return _unblock(others.where(other.c.state == WorkState.FAILED)).where(
        chapters.c.position == BINDING,
        chapters.c.state == WorkState.WAITING,
        ~others.where(other.c.state.in_(UNFINISHED)),
    )


def _unblock(has_failure: ColumnElement[bool]) -> Update:
    return (
        update(chapters)
        .where(chapters.c.job_id == _JOB)
        .values(state=case((has_failure, WorkState.FAILED.value), else_=WorkState.QUEUED.value))
        .returning(chapters.c.state, chapters.c.queue)
    )


def _advance_voices(tx: Connection, job_id: str) -> None:
    """Queue the segments whose voices are prepared, and fail those whose voices have failed."""
    of_job = preparations.c.job_id == job_id
    tx.execute(
        update(preparations).where(of_job, IS_PREPARED_ELSEWHERE).values(state=WorkState.DONE)
    )
    finished = select(preparations).where(of_job, preparations.c.state.not_in(UNFINISHED))
    errors = {preparation.reference_key: preparation.error for preparation in tx.execute(finished)}
    waiting = (segments.c.job_id == job_id, segments.c.state == WorkState.WAITING)
    for joined in tx.scalars(select(segments.c.reference_key).where(*waiting).distinct()).all():
        keys = joined.split(KEY_SEPARATOR)
        if all(key in errors for key in keys):
            error = next(filter(None, map(errors.get, keys)), None)
            tx.execute(
                update(segments)
                .where(*waiting, segments.c.reference_key == joined)
                .values(state=WorkState.FAILED if error else WorkState.QUEUED, error=error)
            )


def _has_work(tx: Connection, table: Table, job_id: str, states: Collection[WorkState]) -> bool:
    return bool(tx.scalar(_select_any(table), {"job": job_id, "states": list(states)}))


@cache
def _select_any(table: Table) -> Select[bool]:
    return select(any_row(table.c.job_id == _JOB, table.c.state.in_(bindparam("states"))))


def _row_errors(tx: Connection, job_id: str) -> list[dict[str, Any]]:
    errors: list[dict[str, Any]] = [
        {"row": row, "column": column, "message": message}
        for table, column in ((segments, "text"), (proofs, "text"), (chapters, "chapter"))
        for row, message in tx.execute(_select_errors(table), {"job": job_id})
    ]
    return errors or [
        {"row": None, "column": None, "message": message}
        for message in tx.scalars(_VOICE_ERRORS, {"job": job_id})
    ]


@cache
def _select_errors(table: Table) -> Select[int | None, str]:
    return (
        select(table.c.row, table.c.error)
        .where(table.c.job_id == _JOB, table.c.state == WorkState.FAILED)
        .where(table.c.error.is_not(None))
        .distinct()
        .order_by(table.c.row, table.c.error)
        .limit(MAX_LISTED_ERRORS)
    )
