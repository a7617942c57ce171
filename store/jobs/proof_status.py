"""How proofing stands for each job."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, func, select, true

from store.scheduling.job_state import PROOF_IS_DUE
from store.tables import proofs, routes

LISTED_ROWS = 20


@dataclass(frozen=True)
class ProofStatus:
    listens: bool
    waiting: int
    flagged: int
    first_flagged_rows: Sequence[int]  # One more than `LISTED_ROWS`, if there are more.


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
