"""Enforces each owner's quota of unfinished work."""

from sqlalchemy import Connection, bindparam, func, select

from configs.settings import Quota
from store.database import lock_name
from store.errors import QuotaExceededError
from store.states import ACTIVE
from store.tables import jobs

RETRY_SECONDS = 60

_UNFINISHED = (
    jobs.c.owner == bindparam("owner"),
    jobs.c.status.in_(ACTIVE),
    jobs.c.id != bindparam("job"),
)
# A book that has not been planned has no characters yet, and all of its estimate is left.
_SHARE_LEFT = func.coalesce(jobs.c.characters_left / func.nullif(jobs.c.characters_total, 0), 1)
# An index covers this query, which is enough unless the owner is near its limit.
_AT_MOST = select(func.count(), func.coalesce(func.sum(jobs.c.estimated_seconds), 0)).where(
    *_UNFINISHED
)
_SECONDS_LEFT = select(func.coalesce(func.sum(jobs.c.estimated_seconds * _SHARE_LEFT), 0)).where(
    *_UNFINISHED
)


def refuse_if_over_quota(tx: Connection, owner: str, job_id: str, quota: Quota) -> None:
    """Count only the owner's other jobs, so that one large book can always start.

    Call it just before committing, since the owner's other submissions wait until then.
    """
    lock_name(tx, b"owns", owner)
    others = {"owner": owner, "job": job_id}
    count, seconds = tx.execute(_AT_MOST, others).one()
    if quota.queued_hours is not None and seconds >= quota.queued_hours * 3600:
        seconds = tx.scalar(_SECONDS_LEFT, others)
    if quota.queued_jobs is not None and count >= quota.queued_jobs:
        excess, setting = f"{count:,} unfinished job{'s' * (count > 1)}", "queued_jobs"
    elif quota.queued_hours is not None and seconds >= quota.queued_hours * 3600:
        excess, setting = f"{seconds / 3600:,.1f} hours of audio still to make", "queued_hours"
    else:
        return
    raise QuotaExceededError(
        "queue_limit_exceeded",
        f"{owner} has {excess}, which is the limit. Nothing was queued: send it again when some "
        f"have ended, or have quota.{setting} raised.",
        RETRY_SECONDS,
    )
