"""Reads a job's chapters and failed rows, a page at a time."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import func, select

from store.database import Database
from store.states import WorkState
from store.tables import chapters, outputs, proofs, segments, sidecars


@dataclass(frozen=True)
class ChapterStatus:
    position: int
    title: str
    name: str
    state: str
    error: str | None
    segments_total: int
    segments_done: int
    seconds: float | None
    size: int | None
    sha256: str | None


@dataclass(frozen=True)
class FailedRow:
    row: int | None
    text: str
    reason: str


def list_chapters(db: Database, job_id: str, first: int, limit: int) -> list[ChapterStatus]:
    count = select(func.count()).where(
        segments.c.job_id == job_id, segments.c.chapter == chapters.c.position
    )
    query = (
        select(*chapters.c["position", "title", "name", "state", "error"])
        .add_columns(count.scalar_subquery())
        .add_columns(count.where(segments.c.state == WorkState.DONE).scalar_subquery())
        .add_columns(outputs.c.frames / outputs.c.sample_rate, outputs.c.size, outputs.c.sha256)
        .outerjoin(outputs)
        .where(chapters.c.job_id == job_id, chapters.c.position >= first)
        .order_by(chapters.c.position)
        .limit(limit)
    )
    with db.read() as tx:
        return [ChapterStatus(*row) for row in tx.execute(query)]


def sidecar_names(db: Database, job_id: str, first: int, limit: int) -> dict[int, list[str]]:
    """Return the names of each chapter's subtitles and timings, by the chapter's position."""
    names = defaultdict(list)
    wanted = sidecars.c.job_id == job_id, sidecars.c.chapter.between(first, first + limit - 1)
    with db.read() as tx:
        query = select(*sidecars.c["chapter", "name"]).where(*wanted).order_by(sidecars.c.name)
        for chapter, name in tx.execute(query):
            names[chapter].append(name)
    return names


def audio_seconds(db: Database, job_ids: Collection[str]) -> dict[str, float]:
    """Return the length of each job's finished chapters."""
    seconds = func.sum(outputs.c.frames / outputs.c.sample_rate)
    query = (
        select(chapters.c.job_id, seconds)
        .join(outputs)
        .where(chapters.c.job_id.in_(job_ids), chapters.c.position >= 0)
        .group_by(chapters.c.job_id)
    )
    with db.read() as tx:
        return {job_id: float(total) for job_id, total in tx.execute(query)}


def list_failed_rows(db: Database, job_id: str, skip: int, limit: int) -> list[FailedRow]:
    """List each failed segment, since a long row may fail in one sentence alone."""
    of_segment = (proofs.c.job_id == job_id) & (proofs.c.position == segments.c.position)
    has_failed = (segments.c.state == WorkState.FAILED) | (proofs.c.state == WorkState.FAILED)
    query = (
        select(segments.c.row, segments.c.source, func.coalesce(segments.c.error, proofs.c.error))
        .select_from(segments.outerjoin(proofs, of_segment))
        .where(segments.c.job_id == job_id, has_failed)
        .order_by(segments.c.position)
        .offset(skip)
        .limit(limit)
    )
    with db.read() as tx:
        return [FailedRow(*row) for row in tx.execute(query)]
