"""Carries a change in segments up to their chapters and their job. The caller holds the lock."""

from collections.abc import Collection

from sqlalchemy import Connection, case, exists, func, select, update

from store.database import AnyRow, now
from store.states import ACTIVE, UNSETTLED, JobStatus, WorkState
from store.tables import chapters, jobs, segments, takes

MAX_LISTED_FAULTS = 1000

HAS_TAKE = exists().where(takes.c.key == segments.c.take_key)


def lock_job(tx: Connection, job_id: str) -> AnyRow | None:
    columns = (jobs.c.id, jobs.c.owner, jobs.c.status, jobs.c.parked, jobs.c.started_at)
    locking = select(*columns).where(jobs.c.id == job_id).with_for_update(key_share=True)
    return tx.execute(locking).one_or_none()


def mark_done(tx: Connection, job_id: str, positions: Collection[int], *, cached: bool) -> None:
    if not positions:
        return
    lengths = tx.scalars(
        update(segments)
        .where(segments.c.job_id == job_id, segments.c.position.in_(positions))
        .values(state=WorkState.DONE, lease_id=None, error=None)
        .returning(func.length(segments.c.text))
    ).all()
    tx.execute(
        update(jobs)
        .where(jobs.c.id == job_id)
        .values(
            segments_done=jobs.c.segments_done + len(lengths),
            segments_cached=jobs.c.segments_cached + (len(lengths) if cached else 0),
            characters_left=jobs.c.characters_left - sum(lengths),
            characters_generated=jobs.c.characters_generated + (0 if cached else sum(lengths)),
        )
    )


def mark_cached_segments_done(tx: Connection, job_id: str) -> None:
    """Look the whole job up in the cache."""
    of_job = segments.c.job_id == job_id
    tx.execute(
        update(segments)
        .where(of_job, segments.c.state == WorkState.QUEUED, HAS_TAKE)
        .values(state=WorkState.DONE)
    )
    recount(tx, job_id)
    tx.execute(update(jobs).where(jobs.c.id == job_id).values(segments_cached=jobs.c.segments_done))


def recount(tx: Connection, job_id: str) -> None:
    undone, characters = tx.execute(
        select(func.count(), func.coalesce(func.sum(func.length(segments.c.text)), 0)).where(
            segments.c.job_id == job_id, segments.c.state != WorkState.DONE
        )
    ).one()
    done = jobs.c.segments_total - undone
    tx.execute(
        update(jobs)
        .where(jobs.c.id == job_id)
        .values(
            segments_done=done,
            segments_cached=case(
                (jobs.c.segments_cached > done, done), else_=jobs.c.segments_cached
            ),
            characters_left=characters,
        )
    )


def settle(tx: Connection, job_id: str, touched: Collection[int] | None = None) -> set[str]:
    """Free the chapters (all, or those `touched`) whose segments are settled, and end the job if
    nothing is left. Returns the queues that now have a chapter to assemble."""
    of_chapter = (segments.c.job_id == job_id, segments.c.chapter == chapters.c.position)
    has_failure = exists().where(*of_chapter, segments.c.state == WorkState.FAILED)
    freeing = update(chapters).where(
        chapters.c.job_id == job_id,
        chapters.c.state == WorkState.WAITING,
        ~exists().where(*of_chapter, segments.c.state.in_(UNSETTLED)),
    )
    if touched is not None:
        freeing = freeing.where(chapters.c.position.in_(touched))
    freed = tx.execute(
        freeing.values(
            state=case((has_failure, WorkState.FAILED.value), else_=WorkState.QUEUED.value)
        ).returning(chapters.c.state, chapters.c.queue)
    ).all()
    if not _any_chapter(tx, job_id, UNSETTLED):
        _end_job(tx, job_id)
    elif freed and not _any_chapter(tx, job_id, [WorkState.WAITING]):
        # Only assembly is left: a sentence should not wait a second round for it.
        tx.execute(update(jobs).where(jobs.c.id == job_id).values(served_at=None))
    return {queue for state, queue in freed if state == WorkState.QUEUED}


def _any_chapter(tx: Connection, job_id: str, states: Collection[WorkState]) -> bool:
    found = exists().where(chapters.c.job_id == job_id, chapters.c.state.in_(states))
    return bool(tx.scalar(select(found)))


def _end_job(tx: Connection, job_id: str) -> None:
    faults = [
        {"row": row, "column": column, "message": message}
        for table, column in ((segments, "text"), (chapters, "chapter"))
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
    status = JobStatus.FAILED if faults else JobStatus.SUCCEEDED
    tx.execute(
        update(jobs)
        .where(jobs.c.id == job_id, jobs.c.status.in_(ACTIVE))
        .values(status=status, faults=faults, parked=False, ended_at=now(tx))
    )
