"""Reads where each segment and word falls in a job's audio."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import exists, func, select

from store.database import Database
from store.tables import BINDING, chapters, outputs, proofs, segments, take_transcriptions, takes

SEGMENTS_PER_PAGE = 500


@dataclass(frozen=True)
class SegmentWords:
    position: int
    row: int | None
    source: str
    words: Sequence[tuple[str, float, float]]  # Times are within the take.


@dataclass(frozen=True)
class Place:
    file: str
    start_seconds: float
    end_seconds: float


def places_in(db: Database, job_id: str, chapter: int) -> dict[int, Place]:
    """Map each segment's position to its place in the assembled chapter or bound book."""
    of_job = chapters.c.job_id == job_id
    with db.read() as tx:
        own = tx.execute(
            select(chapters.c.name, *outputs.c["sample_rate", "spans"])
            .join(outputs)
            .where(of_job, chapters.c.position == chapter)
        ).one_or_none()
        if own is None:
            return {}
        name, offset = own.name, 0.0
        is_bound = (chapters.c.position == BINDING) & chapters.c.output_key.is_not(None)
        if book := tx.scalar(select(chapters.c.name).where(of_job, is_bound)):
            earlier = (
                select(func.sum(outputs.c.frames / outputs.c.sample_rate))
                .select_from(chapters.join(outputs))
                .where(of_job, chapters.c.position.between(0, chapter - 1))
            )
            name, offset = book, float(tx.scalar(earlier) or 0)
        positions = tx.scalars(
            select(segments.c.position)
            .where(segments.c.job_id == job_id, segments.c.chapter == chapter)
            .order_by(segments.c.position)
        ).all()
    return {
        position: Place(name, offset + start / own.sample_rate, offset + end / own.sample_rate)
        for position, (start, end, *_) in zip(positions, own.spans, strict=False)
    }


def segment_words_after(
    db: Database, job_id: str, chapter: int, position: int
) -> list[SegmentWords]:
    """Return the chapter's next page. Whisper's times are used where the engine gave none."""
    was_proofed = exists().where(
        proofs.c.job_id == job_id,
        proofs.c.position == segments.c.position,
        proofs.c.heard.is_not(None),
    )
    heard = (
        select(take_transcriptions.c.words)
        .where(
            take_transcriptions.c.take_key == segments.c.take_key, was_proofed.correlate(segments)
        )
        .order_by(take_transcriptions.c.transcriber)
        .limit(1)
        .scalar_subquery()
    )
    query = (
        select(*segments.c["position", "row", "source"], takes.c.words, heard.label("heard"))
        .select_from(segments.outerjoin(takes, takes.c.key == segments.c.take_key))
        .where(segments.c.job_id == job_id, segments.c.chapter == chapter)
        .where(segments.c.position > position)
        .order_by(segments.c.position)
        .limit(SEGMENTS_PER_PAGE)
    )
    with db.read() as tx:
        return [
            SegmentWords(r.position, r.row, r.source, r.words or [w[:3] for w in r.heard or ()])
            for r in tx.execute(query)
        ]
