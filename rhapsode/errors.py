"""RhapsodeError
├── UnreachableError   the service did not answer
├── ApiError           it refused the request
└── JobFailedError     the job ended without succeeding
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rhapsode.answers import Error, Job


class RhapsodeError(Exception):
    pass


class UnreachableError(RhapsodeError):
    pass


class ApiError(RhapsodeError):
    def __init__(self, status: int, error: "Error") -> None:
        super().__init__(str(error))
        self.status = status
        self.error = error


class JobFailedError(RhapsodeError):
    def __init__(self, job: "Job") -> None:
        super().__init__(
            f"Job {job.id} failed. {job.error}" if job.error else f"Job {job.id} was {job.status}."
        )
        self.job = job
