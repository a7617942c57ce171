"""The states of a job and of a unit of work, and the moves between them."""

from enum import StrEnum


class JobStatus(StrEnum):
    # QUEUED            -> RUNNING            A worker claims some of its work (`claim_next`).
    # RUNNING           -> QUEUED             It is parked (`park_job`).
    # QUEUED, RUNNING   -> SUCCEEDED, FAILED  No work is left (`advance_job`).
    # QUEUED, RUNNING   -> CANCELLED          It is cancelled (`cancel_job`) or deleted.
    # FAILED, CANCELLED -> QUEUED             It is retried (`retry_job`).
    # SUCCEEDED, FAILED -> QUEUED             A reviewer changes a line (`decide`).
    # SUCCEEDED         -> QUEUED             Storage has lost an output (`repair_output`).

    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


ACTIVE = (JobStatus.QUEUED, JobStatus.RUNNING)


class WorkState(StrEnum):
    """A unit of work is a voice's preparation, a segment, a proof or a chapter."""

    # WAITING         -> QUEUED, FAILED   What it depends on is done, or failed (`advance_job`).
    # WAITING, QUEUED -> DONE             Its result is in the cache.
    # QUEUED          -> LEASED           A worker claims it (`claim_next`).
    # LEASED          -> DONE             The worker commits its result (`store/stages`).
    # LEASED          -> QUEUED           The lease is released or expires (`requeue_leased`).
    # QUEUED          -> FAILED           It has used its attempts, or no worker can load its model.
    # DONE            -> FAILED           None of a segment's takes can be played.
    # FAILED          -> WAITING, QUEUED  Its job is retried (`requeue`).
    # any             -> WAITING, QUEUED  A retake, a reviewer or lost audio calls for it again.

    WAITING = "waiting"  # A segment waits for its voice, a proof for a take, a chapter for both.
    QUEUED = "queued"
    LEASED = "leased"
    DONE = "done"
    FAILED = "failed"


UNFINISHED = (WorkState.WAITING, WorkState.QUEUED, WorkState.LEASED)


class Choice(StrEnum):
    """A reviewer can do one of these with a sentence."""

    ACCEPT = "accept"
    RETAKE = "retake"
    CORRECT = "correct"
    FLAG = "flag"


KEEPS_THE_TAKE = (Choice.ACCEPT, Choice.FLAG)
