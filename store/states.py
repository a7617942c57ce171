from enum import StrEnum


class JobStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


ACTIVE = (JobStatus.QUEUED, JobStatus.RUNNING)


class WorkState(StrEnum):
    """Where a preparation, a segment or a chapter stands."""

    WAITING = "waiting"  # A segment for its voice, or a chapter for its segments.
    QUEUED = "queued"  # Free for a worker to claim.
    LEASED = "leased"
    DONE = "done"
    FAILED = "failed"


UNSETTLED = (WorkState.WAITING, WorkState.QUEUED, WorkState.LEASED)
