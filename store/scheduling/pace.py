"""Measures how fast a job moves through a stage, to estimate when it will end.

The time between two of a job's results counts only while the worker was busy, with this job or
any other. So sharing a worker slows the pace, and a pause, a drain or an outage does not.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal

from sqlalchemy import Connection

from store.database import AnyRow
from store.scheduling.leases import Lease
from store.scheduling.progress import UPDATE_JOB

# Generating is measured in characters, and proofing in segments.
PacedStage = Literal["generating", "proofing"]

# A result counts for half as much some 35 results later.
DECAY = 0.98


def record_pace(
    tx: Connection, job: AnyRow, lease: Lease, stage: PacedStage, units: int, moment: datetime
) -> None:
    """Add a result to the pace of a job that the caller has locked."""
    granted_at, now = lease.granted_at.timestamp(), moment.timestamp()
    known_units, seconds, last_at = job.paces.get(stage, (0, 0, granted_at))
    elapsed = max(0, now - max(last_at, granted_at - lease.busy_seconds))
    pace = [known_units * DECAY + units, seconds * DECAY + elapsed, now]
    tx.execute(UPDATE_JOB, {"job": job.id, "paces": job.paces | {stage: pace}})


def seconds_left(
    paces: Mapping[str, Sequence[float]], left: Mapping[PacedStage, int]
) -> float | None:
    """Return the time that the slowest stage needs, since the stages run side by side.

    It is None if a stage that has work left has no pace yet, or if only assembly is left.
    """
    estimates = []
    for stage, units_left in left.items():
        if units_left:
            if stage not in paces:
                return None
            units, seconds, _ = paces[stage]
            estimates.append(units_left * seconds / units)
    return round(max(estimates), 1) if estimates else None
