"""Reads which takes a job used, so that a project can be compared with its last render."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import func, select

from store.database import Database
from store.states import WorkState
from store.tables import proofs, segments


class UsedTake(NamedTuple):
    position: int
    chapter: int
    row: int | None
    take_key: str
    pause_after_ms: int
    is_finished: bool
    has_failed: bool
    is_flagged: bool


class Retaken(NamedTuple):
    position: int
    engine: str
    text: str
    manner: dict[str, Any]


def used_takes(db: Database, job_id: str, keys: Collection[str] | None = None) -> list[UsedTake]:
    """Return the job's segments in order. With `keys`, return only those and the retaken ones."""
    proof_state = func.coalesce(proofs.c.state, WorkState.DONE.value)
    of_segment = (proofs.c.job_id == job_id) & (proofs.c.position == segments.c.position)
    query = (
        select(*segments.c["position", "chapter", "row", "take_key", "pause_after_ms"])
        .add_columns((segments.c.state == WorkState.DONE) & (proof_state == WorkState.DONE))
        .add_columns((segments.c.state == WorkState.FAILED) | (proof_state == WorkState.FAILED))
        .add_columns(func.coalesce(proofs.c.is_flagged, False))
        .select_from(segments.outerjoin(proofs, of_segment))
        .where(segments.c.job_id == job_id)
        .order_by(segments.c.position)
    )
    if keys is not None:
        query = query.where(segments.c.take_key.in_(keys) | (segments.c.retake > 0))
    with db.read() as tx:
        return list(map(UsedTake._make, tx.execute(query)))


def retaken_segments(db: Database, job_id: str) -> list[Retaken]:
    query = select(*segments.c[Retaken._fields]).filter_by(job_id=job_id)
    with db.read() as tx:
        return list(map(Retaken._make, tx.execute(query.where(segments.c.retake > 0))))
