"""Picks the segments of a job that are proofed next."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select

from store.scheduling.fair_share import Claimant, proof_suits
from store.states import WorkState
from store.tables import proofs, routes, segments

# Whisper hears this many in seconds, and a voice to prepare waits no longer.
PROOFS_PER_CLAIM = 16


@dataclass(frozen=True)
class Proofable:
    position: int
    chapter: int
    engine: str
    text: str
    manner: dict[str, Any]
    language: str | None
    reference_key: str | None
    take_key: str
    first_retake: int
    choice: str | None


def next_proofs(
    tx: Connection, job_id: str, claimant: Claimant, moment: datetime
) -> tuple[list[Proofable], bool]:
    """And whether Whisper is to listen to them. A suspect gets no company."""
    route = tx.execute(
        select(routes.c.engine, routes.c.is_proofed)
        .where(routes.c.job_id == job_id, proof_suits(claimant, moment))
        .order_by(routes.c.engine)
        .limit(1)
    ).one_or_none()
    if route is None:
        return [], False
    upcoming = tx.execute(
        select(proofs.c.position, proofs.c.is_suspect)
        .where(proofs.c.job_id == job_id, proofs.c.state == WorkState.QUEUED)
        .where(proofs.c.engine == route.engine)
        .order_by(proofs.c.position)
        .limit(PROOFS_PER_CLAIM)
    ).all()
    chosen = upcoming[:1] if upcoming[0].is_suspect else [p for p in upcoming if not p.is_suspect]
    positions = [proof.position for proof in chosen]
    columns = [field.name for field in fields(Proofable)]
    rows = tx.execute(
        select(*segments.c[*columns])
        .where(segments.c.job_id == job_id, segments.c.position.in_(positions))
        .order_by(segments.c.position)
    )
    return [Proofable(*row) for row in rows], route.is_proofed
