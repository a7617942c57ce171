"""Frees the work whose wait is over, and ends a job that has none. The caller holds its lock."""

import logging
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, Table, case, select, update

from store.database import AnyRow, now
from store.planner import any_row, unindexed
from store.references import KEY_JOINER
from store.states import ACTIVE, UNSETTLED, JobStatus, WorkState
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

log = logging.getLogger(__name__)


def settle(tx: Connection, job_id: str, touched: Collection[int] | None = None) -> set[str]:
    """Free the work whose wait is over, and end the job if nothing is left. `touched` narrows the
    search to these chapters. Returns the queues that now have a chapter to assemble."""
    if touched is None:
        _settle_voices(tx, job_id)
    of_chapter = (segments.c.job_id == job_id, segments.c.chapter == chapters.c.position)
    proof = any_row(proofs.c.job_id == job_id, proofs.c.chapter == chapters.c.position)
    has_failure = any_row(*of_chapter, segments.c.state == WorkState.FAILED) | proof.where(
        proofs.c.state == WorkState.FAILED
    )
    freeing = update(chapters).where(
        chapters.c.job_id == job_id,
        (chapters.c.state if touched is None else unindexed(chapters.c.state)) == WorkState.WAITING,
        chapters.c.position != BINDING,
        ~any_row(*of_chapter, segments.c.state.in_(UNSETTLED)),
        ~proof.where(PROOF_IS_DUE),
    )
    if touched is not None:
        freeing = freeing.where(chapters.c.position.in_(touched))
    freed = tx.execute(
        freeing.values(
            state=case((has_failure, WorkState.FAILED.value), else_=WorkState.QUEUED.value)
        ).returning(chapters.c.state, chapters.c.queue)
    ).all()
    if freed or not touched:
        freed = [*freed, *_free_binding(tx, job_id)]
    if not any(_any(tx, table, job_id, UNSETTLED) for table in (chapters, preparations)):
        faults = _faults(tx, job_id)
        end_if_active(tx, job_id, JobStatus.FAILED if faults else JobStatus.SUCCEEDED, faults)
    elif freed and not _any(tx, chapters, job_id, [WorkState.WAITING]):
        # Only assembly is left: a sentence should not wait a second round for it.
        tx.execute(update(jobs).where(jobs.c.id == job_id).values(served_at=None))
    return {queue for state, queue in freed if state == WorkState.QUEUED}


def end_if_active(
    tx: Connection, job_id: str, status: JobStatus, faults: Sequence[dict[str, Any]] = ()
) -> None:
    """The one way that a job ends, so that every end is announced, and only once."""
    ended = tx.execute(
        update(jobs)
        .where(jobs.c.id == job_id, jobs.c.status.in_(ACTIVE))
        .values(status=status, faults=list(faults), parked=False, ended_at=now(tx))
        .returning(jobs)
    ).one_or_none()
    if ended is None:
        return
    log.info("The job has ended.", extra={"job": job_id, "status": status})
    if ended.is_mending:
        tx.execute(update(jobs).where(jobs.c.id == job_id).values(is_mending=False))
    # A job that was only mending has announced its success already.
    if not ended.is_mending or status == JobStatus.FAILED:
        announce_end(tx, ended)


def _free_binding(tx: Connection, job_id: str) -> Sequence[AnyRow]:
    """It follows the chapters: into the queue, or into failure."""
    other = chapters.alias("other")
    others = any_row(other.c.job_id == job_id, other.c.position != BINDING)
    has_failure = others.where(other.c.state == WorkState.FAILED)
    return tx.execute(
        update(chapters)
        .where(chapters.c.job_id == job_id, chapters.c.position == BINDING)
        .where(chapters.c.state == WorkState.WAITING, ~others.where(other.c.state.in_(UNSETTLED)))
        .values(state=case((has_failure, WorkState.FAILED.value), else_=WorkState.QUEUED.value))
        .returning(chapters.c.state, chapters.c.queue)
    ).all()


def _settle_voices(tx: Connection, job_id: str) -> None:
    """Segments follow the preparation of their voice: into the queue, or into failure."""
    of_job = preparations.c.job_id == job_id
    tx.execute(
        update(preparations).where(of_job, IS_PREPARED_ELSEWHERE).values(state=WorkState.DONE)
    )
    settled = select(preparations).where(of_job, preparations.c.state.not_in(UNSETTLED))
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
    found = any_row(table.c.job_id == job_id, table.c.state.in_(states))
    return bool(tx.scalar(select(found)))


def _faults(tx: Connection, job_id: str) -> list[dict[str, Any]]:
    faults: list[dict[str, Any]] = [
        {"row": row, "column": column, "message": message}
        for table, column in ((segments, "text"), (proofs, "text"), (chapters, "chapter"))
        for row, message in tx.execute(
            select(table.c.row, table.c.error)
            .where(
                table.c.job_id == job_id,
                table.c.state == WorkState.FAILED,
                table.c.error.is_not(None),
            )
            .distinct()
            .order_by(table.c.row, table.c.error)
            .limit(MAX_LISTED_FAULTS)
        )
    ]
    return faults or [
        {"row": None, "column": None, "message": message}
        for message in tx.scalars(
            select(preparations.c.error).where(
                preparations.c.job_id == job_id, preparations.c.state == WorkState.FAILED
            )
        )
    ]
