"""Copies a project's finished chapters from the job that made them into a new job.

The rows never leave the database, so a chapter that has not changed costs next to nothing.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Any

from sqlalchemy import Connection, Insert, Table, bindparam, case, func, insert, select

from store.database import Database, now
from store.errors import ProjectChangedError
from store.jobs.drafts import ROWS_PER_PAGE
from store.jobs.outputs import recount_outputs
from store.query_hints import unindexed
from store.scheduling.progress import UPDATE_JOB, mark_takes_used
from store.states import WorkState
from store.tables import chapter_plans, chapters, choices, jobs, proofs, segments, sidecars, takes

# The database copies a row about ten times as fast as we can write one.
COPIES_PER_PAGE = 10 * ROWS_PER_PAGE
# Marking every take as used would cost more than the copying, so it is done only this often.
MARK_AGAIN_AFTER = timedelta(hours=12)


@dataclass(frozen=True)
class FinishedChapter:
    job_id: str
    position: int
    first_segment: int
    segment_count: int
    characters: int
    output_key: str
    summary: dict[str, Any]
    needs_marking: bool


@dataclass(frozen=True)
class ChapterPlan:
    """A job keeps one for each chapter that a later job might copy."""

    position: int
    key: str  # It is a hash of all that the chapter's plan depends on, except its voices.
    summary: dict[str, Any]


@dataclass(frozen=True)
class CopiedChapter:
    source: FinishedChapter
    position: int
    first_segment: int
    keeps_file: bool = False  # Otherwise it is assembled again, from the same takes.


def finished_chapters(
    db: Database, owner: str, job_ids: Collection[str], book: str
) -> dict[str, FinishedChapter]:
    """Return the jobs' chapters that can be copied, by their plans' keys.

    That leaves out a chapter that has missed a limit or lost a take, or that a reviewer's choice
    under this book's name applies to or once did.
    """
    chosen = select(choices.c.line_key).where(choices.c.owner == owner, choices.c.book == book)
    is_unfit = segments.c.choice.is_not(None) | segments.c.line_key.in_(chosen)
    of_segments = (
        select(segments.c.job_id, segments.c.chapter, func.min(segments.c.position))
        .add_columns(func.count(), func.min(takes.c.used_at))
        .select_from(segments.outerjoin(takes, takes.c.key == segments.c.take_key))
        .where(segments.c.job_id.in_(job_ids))
        .group_by(segments.c.job_id, segments.c.chapter)
        .having(func.sum(case((is_unfit | takes.c.key.is_(None), 1), else_=0)) == 0)
    )
    of_chapter = (chapters.c.job_id == chapter_plans.c.job_id) & (
        chapters.c.position == chapter_plans.c.position
    )
    plans = (
        select(chapter_plans, chapters.c.output_key)
        .join(chapters, of_chapter)
        .join(jobs, jobs.c.id == chapter_plans.c.job_id)
        .where(chapter_plans.c.job_id.in_(job_ids), jobs.c.owner == owner)
        .where(chapters.c.state == WorkState.DONE, chapters.c.misses.is_(None))
        .order_by(chapter_plans.c.job_id)
    )
    found = {}
    with db.snapshot() as snapshot, snapshot.read() as tx:
        fit = {(job, chapter): rest for job, chapter, *rest in tx.execute(of_segments)}
        long_ago = now(tx) - MARK_AGAIN_AFTER
        for job_id, position, key, summary, output_key in tx.execute(plans):
            if (job_id, position) in fit:
                first, count, used_at = fit[job_id, position]
                counts = first, count, summary["characters"]
                found[key] = FinishedChapter(
                    job_id, position, *counts, output_key, summary, used_at < long_ago
                )
    return found


def read_segments(
    db: Database, chapter: FinishedChapter, names: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """Yield these columns of each of the chapter's segments."""
    stop = chapter.first_segment + chapter.segment_count
    for first in range(chapter.first_segment, stop, ROWS_PER_PAGE):
        count = min(ROWS_PER_PAGE, stop - first)
        query = select(*segments.c[tuple(names)]).filter_by(job_id=chapter.job_id)
        query = query.where(segments.c.position.between(first, first + count - 1))
        with db.read() as tx:
            rows = tx.execute(query.order_by(segments.c.position)).all()
        if len(rows) < count:
            raise ProjectChangedError  # The job has just been deleted.
        yield from (row._asdict() for row in rows)


def copy_segments(
    job_id: str, copied: Sequence[CopiedChapter]
) -> Iterator[Callable[[Connection], object]]:
    """Yield a function that copies each page of the chapters' segments, with their proofs."""
    for run in _joined(copied):
        source = run.source
        for done in range(0, source.segment_count, COPIES_PER_PAGE):
            count = min(COPIES_PER_PAGE, source.segment_count - done)
            yield partial(_copy_page, job_id=job_id, run=run, done=done, count=count)


def refuse_if_changed(tx: Connection, copied: Sequence[CopiedChapter]) -> None:
    """Call this once the segments are copied, in case their job has been reviewed or deleted."""
    for source_id, own in _by_source(copied).items():
        standing = select(chapters.c.position, chapters.c.output_key).filter_by(job_id=source_id)
        files = dict(tx.execute(standing.where(chapters.c.position.in_(own))).all())
        if files != {position: each.source.output_key for position, each in own.items()}:
            raise ProjectChangedError


def finish_copies(tx: Connection, job_id: str, copied: Sequence[CopiedChapter]) -> None:
    """Give chapters whose rows are written their sidecars, and count them as done."""
    for source_id, own in _by_source(copied).items():
        kept = {position: each.position for position, each in own.items() if each.keeps_file}
        extra = select(sidecars).filter_by(job_id=source_id).where(sidecars.c.chapter.in_(kept))
        rows = [
            row._asdict() | {"job_id": job_id, "chapter": kept[row.chapter]}
            for row in tx.execute(extra)
        ]
        if rows:
            tx.execute(insert(sidecars), rows)
    count = sum(each.source.segment_count for each in copied)
    counting = UPDATE_JOB.values(
        segments_done=jobs.c.segments_done + count,
        segments_cached=jobs.c.segments_cached + count,
        characters_left=jobs.c.characters_left - sum(each.source.characters for each in copied),
    )
    tx.execute(counting, {"job": job_id})
    recount_outputs(tx, job_id)


def chapter_state(copied: CopiedChapter | None) -> dict[str, Any]:
    """Return the columns of a new chapter's row that say whether it has its file."""
    if copied is None or not copied.keeps_file:
        return {"state": WorkState.WAITING, "output_key": None, "outputs_version": 0}
    return {"state": WorkState.DONE, "output_key": copied.source.output_key, "outputs_version": 1}


def _by_source(copied: Sequence[CopiedChapter]) -> dict[str, dict[int, CopiedChapter]]:
    """Key the chapters by the job that they come from, and their position in it."""
    found: dict[str, dict[int, CopiedChapter]] = {}
    for each in copied:
        found.setdefault(each.source.job_id, {})[each.source.position] = each
    return found


def _joined(copied: Sequence[CopiedChapter]) -> list[CopiedChapter]:
    """Join neighbours that come from one job and move by the same amount, to copy them as one."""
    runs: list[CopiedChapter] = []
    for each in copied:
        last = runs[-1] if runs else None
        is_next = last and last.first_segment + last.source.segment_count == each.first_segment
        if last and is_next and _moves(last) == _moves(each):
            count = last.source.segment_count + each.source.segment_count
            needs_marking = last.source.needs_marking or each.source.needs_marking
            joined = replace(last.source, segment_count=count, needs_marking=needs_marking)
            runs[-1] = replace(last, source=joined)
        else:
            runs.append(each)
    return runs


def _moves(copied: CopiedChapter) -> dict[str, object]:
    source = copied.source
    return {
        "source": source.job_id,
        "segments_on": copied.first_segment - source.first_segment,
        "chapters_on": copied.position - source.position,
    }


def _copy_page(tx: Connection, job_id: str, run: CopiedChapter, done: int, count: int) -> None:
    first = run.source.first_segment + done
    values = _moves(run) | {"target": job_id, "first": first, "last": first + count - 1}
    # Proofs are removed before segments, so the count of segments vouches for both.
    tx.execute(_COPY_PROOFS, values)
    if tx.execute(_COPY_SEGMENTS, values).rowcount != count:
        raise ProjectChangedError  # Its job has been reviewed or deleted meanwhile.
    if run.source.needs_marking:
        own = select(segments.c.take_key).filter_by(job_id=run.source.job_id)
        mark_takes_used(tx, own.where(segments.c.position.between(first, first + count - 1)))


def _copying(table: Table) -> Insert:
    moved = {
        "job_id": bindparam("target", type_=table.c.job_id.type),
        "position": table.c.position + bindparam("segments_on"),
        "chapter": table.c.chapter + bindparam("chapters_on"),
    }
    rows = select(*(moved.get(column.name, column) for column in table.columns)).where(
        table.c.job_id == bindparam("source"),
        table.c.position.between(bindparam("first"), bindparam("last")),
        unindexed(table.c.state) == WorkState.DONE,
    )
    copying = insert(table).from_select(list(table.columns), rows)
    return copying.execution_options(preserve_rowcount=True)


_COPY_SEGMENTS, _COPY_PROOFS = _copying(segments), _copying(proofs)
