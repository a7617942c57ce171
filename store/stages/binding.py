"""What binding a book reads and records."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import exists, select, update

from store.cache.audio import Limit, StoredAudio, audio_columns
from store.database import Database
from store.scheduling.claims import ChapterClaim
from store.scheduling.job_state import settle
from store.scheduling.leases import Failure, end_if_held, hand_back
from store.states import WorkState
from store.tables import BINDING, books, chapters, outputs, segments


@dataclass(frozen=True)
class BoundChapter:
    position: int
    title: str
    limits: list[Limit]
    audio: StoredAudio


def chapters_to_bind(db: Database, job_id: str) -> list[BoundChapter]:
    """In order. Empty unless all are assembled."""
    query = (
        select(*chapters.c["position", "title"], outputs.c.limits)
        .add_columns(*audio_columns(outputs))
        .select_from(chapters.outerjoin(outputs))
        .where(chapters.c.job_id == job_id, chapters.c.position != BINDING)
        .order_by(chapters.c.position)
    )
    with db.read() as tx:
        rows = tx.execute(query).all()
    if not all(row.key for row in rows):
        return []
    return [BoundChapter(r.position, r.title, r.limits, StoredAudio(*r[3:])) for r in rows]


def cover_and_clones(db: Database, job_id: str) -> tuple[str | None, bool]:
    """The cover's blob, and whether any voice is a clone."""
    has_clone = exists().where(segments.c.job_id == job_id, segments.c.reference_key.is_not(None))
    with db.read() as tx:
        cover = tx.scalar(select(books.c.cover_blob).where(books.c.job_id == job_id))
        return cover, bool(tx.scalar(select(has_clone)))


def reassemble(
    db: Database, claim: ChapterClaim, lost: Collection[int], failure: Failure
) -> set[str]:
    """Have these chapters made again, and the book bound after them. Returns queues to wake."""
    job_id = claim.lease.job_id
    waiting = (
        update(chapters)
        .where(chapters.c.job_id == job_id)
        .values(state=WorkState.WAITING, output_key=None)
    )
    with db.write() as tx:
        if not end_if_held(tx, job_id, claim.lease.id):
            return set()
        tx.execute(waiting.where(chapters.c.position.in_(lost)))
        # It counts as a failure, or storage that keeps nothing would be filled for ever.
        hand_back(tx, job_id, claim.lease.id, failure)
        tx.execute(
            waiting.where(chapters.c.position == BINDING, chapters.c.state == WorkState.QUEUED)
        )
        return settle(tx, job_id)
