"""Records why a book could not be planned. `store/jobs/submissions.py` stores one that could."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, update

from store.database import Database
from store.jobs.attention import MAX_LISTED_ERRORS
from store.scheduling.job_state import end_if_active
from store.scheduling.leases import Lease, end_if_held
from store.scheduling.load_failures import postpone
from store.states import JobStatus, WorkState
from store.tables import plannings

_CATALOG = "catalog"  # It stands where a load failure names a voice.


def refuse_planning(db: Database, lease: Lease, errors: Sequence[dict[str, Any]]) -> None:
    """Fail the job. The first error is about the whole request, and the others about rows."""
    with db.write() as tx:
        if end_if_held(tx, lease.job_id, lease.id):
            _fail(tx, lease.job_id, errors[:MAX_LISTED_ERRORS])


def postpone_planning(db: Database, lease: Lease, message: str, timeout_seconds: float) -> None:
    """This worker cannot look up a voice just now, as when the hub is out of reach."""
    with db.write() as tx:
        if end_if_held(tx, lease.job_id, lease.id) and not postpone(
            tx, lease, _CATALOG, None, message, timeout_seconds
        ):
            _fail(tx, lease.job_id, [{"row": None, "column": None, "message": message}])


def _fail(tx: Connection, job_id: str, errors: Sequence[dict[str, Any]]) -> None:
    failing = update(plannings).where(plannings.c.job_id == job_id)
    tx.execute(failing.values(state=WorkState.FAILED, lease_id=None, error=errors[0]["message"]))
    end_if_active(tx, job_id, JobStatus.FAILED, errors)
