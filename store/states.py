from enum import StrEnum


class JobStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


ACTIVE = (JobStatus.QUEUED, JobStatus.RUNNING)


class WorkState(StrEnum):
    """Where a preparation, a segment, a proof or a chapter stands."""

    WAITING = "waiting"  # A segment for its voice, a proof for a take, a chapter for all.
    QUEUED = "queued"  # Free for a worker to claim.
    LEASED = "leased"
    DONE = "done"
    FAILED = "failed"


UNFINISHED = (WorkState.WAITING, WorkState.QUEUED, WorkState.LEASED)


class Choice(StrEnum):
    """What a reviewer can do with a sentence."""

    ACCEPT = "accept"
    RETAKE = "retake"
    CORRECT = "correct"
