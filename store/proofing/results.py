"""Reads what proofing found, for a job's status, its report and its review."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, func, select, true

from store.cache.audio import StoredAudio, audio_columns
from store.database import Database
from store.jobs.attention import LISTED_ROWS
from store.scheduling.job_state import PROOF_IS_DUE
from store.states import WorkState
from store.tables import chapters, proofs, routes, segments, takes

SEGMENTS_PER_PAGE = 500


@dataclass(frozen=True)
class ReportedSegment:
    position: int
    chapter: int
    row: int | None
    engine: str
    voice: str
    source: str
    text: str
    manner: dict[str, Any]
    language: str | None
    take_key: str
    retake: int
    choice: str | None
    state: str
    title: str  # This is the chapter's title.
    error: str | None
    # These are None if it has no proof.
    proof_state: str | None
    heard: str | None
    score: float | None
    flaws: Sequence[str] | None
    diff: Sequence[Sequence[str]] | None
    retakes: int | None
    is_flagged: bool | None

    @property
    def has_failed(self) -> bool:
        return WorkState.FAILED in (self.state, self.proof_state)

    @property
    def is_finished(self) -> bool:
        return self.state == WorkState.DONE and self.proof_state in (None, WorkState.DONE)


def all_segments(db: Database, job_id: str) -> Iterator[ReportedSegment]:
    """Yield the segments in order, with no transaction open between pages."""
    after = -1
    while page := _read(db, _of(job_id, segments.c.position > after).limit(SEGMENTS_PER_PAGE)):
        yield from page
        after = page[-1].position


def segments_of_row(db: Database, job_id: str, row: int | None) -> list[ReportedSegment]:
    return _read(db, _of(job_id, segments.c.row.is_not_distinct_from(row)))


def list_for_review(
    db: Database, job_id: str, *, reviewed: bool, start: int, limit: int, also: Collection[int] = ()
) -> list[tuple[int, ReportedSegment]]:
    """List the flagged or the reviewed segments from `start`, each with its number in its row."""
    which = segments.c.choice.is_not(None) if reviewed else proofs.c.is_flagged == true()
    if also:
        which |= segments.c.position.in_(also)
    found = _read(db, _of(job_id, which & (segments.c.position >= start)).limit(limit))
    return _numbered(db, job_id, found)


def numbered_segments(
    db: Database, job_id: str, positions: Collection[int]
) -> list[tuple[int, ReportedSegment]]:
    """Return the segments at these positions, each with its number in its row."""
    if not positions:
        return []
    return _numbered(db, job_id, _read(db, _of(job_id, segments.c.position.in_(positions))))


def _numbered(
    db: Database, job_id: str, found: Sequence[ReportedSegment]
) -> list[tuple[int, ReportedSegment]]:
    rows = {segment.row for segment in found}
    with db.read() as tx:
        starts = tx.execute(
            select(segments.c.row, func.min(segments.c.position))
            .where(segments.c.job_id == job_id)
            .where(segments.c.row.in_(rows - {None}) | segments.c.row.is_(None))
            .group_by(segments.c.row)
        )
        first = dict(starts.all())
    return [(each.position - first[each.row] + 1, each) for each in found if each.row in first]


def failed_positions(db: Database, job_id: str, start: int, limit: int) -> list[int]:
    has_failed = (segments.c.state == WorkState.FAILED) | (proofs.c.state == WorkState.FAILED)
    found = _read(db, _of(job_id, has_failed & (segments.c.position >= start)).limit(limit))
    return [segment.position for segment in found]


def find_take(db: Database, job_id: str, position: int) -> StoredAudio | None:
    with db.read() as tx:
        row = tx.execute(
            select(*audio_columns(takes))
            .join(segments, segments.c.take_key == takes.c.key)
            .where(segments.c.job_id == job_id, segments.c.position == position)
        ).one_or_none()
    return None if row is None else StoredAudio(*row)


def _of(job_id: str, which: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    of_segment = (proofs.c.job_id == job_id) & (proofs.c.position == segments.c.position)
    of_chapter = (chapters.c.job_id == job_id) & (chapters.c.position == segments.c.chapter)
    return (
        select(*segments.c["position", "chapter", "row", "engine", "voice", "source", "text"])
        .add_columns(*segments.c["manner", "language", "take_key", "retake", "choice", "state"])
        .add_columns(chapters.c.title, func.coalesce(segments.c.error, proofs.c.error))
        .add_columns(*proofs.c["state", "heard", "score", "flaws", "diff", "retakes", "is_flagged"])
        .select_from(segments.join(chapters, of_chapter).outerjoin(proofs, of_segment))
        .where(segments.c.job_id == job_id, which)
        .order_by(segments.c.position)
    )


def _read(db: Database, query: Select[*tuple[Any, ...]]) -> list[ReportedSegment]:
    with db.read() as tx:
        return [ReportedSegment(*row) for row in tx.execute(query)]


@dataclass(frozen=True)
class ProofStatus:
    listens: bool
    waiting: int
    flagged: int
    first_flagged_rows: Sequence[int]  # It holds at most `LISTED_ROWS` + 1.


def select_proof_status(tx: Connection, job_ids: Sequence[str]) -> dict[str, ProofStatus]:
    def count(which: ColumnElement[bool]) -> Counter[str]:
        counting = select(proofs.c.job_id, func.count()).where(proofs.c.job_id.in_(job_ids), which)
        return Counter(dict(tx.execute(counting.group_by(proofs.c.job_id)).all()))

    def rows(job_id: str) -> Sequence[int]:
        return tx.scalars(
            select(proofs.c.row)
            .where(proofs.c.job_id == job_id, proofs.c.is_flagged, proofs.c.row.is_not(None))
            .distinct()
            .order_by(proofs.c.row)
            .limit(LISTED_ROWS + 1)
        ).all()

    proofed = select(routes.c.job_id).where(routes.c.job_id.in_(job_ids), routes.c.is_proofed)
    listening = set(tx.scalars(proofed))
    waiting, flagged = count(PROOF_IS_DUE), count(proofs.c.is_flagged == true())
    return {
        job: ProofStatus(
            job in listening, waiting[job], flagged[job], rows(job) if flagged[job] else ()
        )
        for job in job_ids
    }
