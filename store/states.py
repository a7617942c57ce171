from enum import StrEnum


class JobStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


ACTIVE = (JobStatus.QUEUED, JobStatus.RUNNING)


class WorkState(StrEnum):
    """Where a segment or a chapter stands."""

    WAITING = "waiting"  # A chapter whose segments are not all settled.
    QUEUED = "queued"  # Free for a worker to claim.
    LEASED = "leased"
    DONE = "done"
    FAILED = "failed"


UNSETTLED = (WorkState.WAITING, WorkState.QUEUED, WorkState.LEASED)
