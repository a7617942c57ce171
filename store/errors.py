import errno

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def lack_of_room(error: BaseException | None) -> str | None:
    """Return a message for the user if the error comes from a full disk."""
    while error is not None:
        if getattr(error, "errno", None) in _NO_ROOM:
            cause = getattr(error, "strerror", error)
            return (
                f"A temporary file cannot be written: {cause}. "
                "Free some space on the disks of RHAPSODE_HOME and TMPDIR."
            )
        error = error.__cause__ or error.__context__
    return None


class StoreUnavailableError(Exception):
    """The database or the blob storage does not answer. Trying again later may work."""


class BlobMissingError(Exception):
    """The storage answers, and has no blob of this name."""


class JobNotFoundError(Exception):
    def __init__(self, job_id: str) -> None:
        super().__init__(
            f"There is no job {job_id!r}. List jobs with GET /v1/jobs or `rhapsode jobs list`."
        )


class ConflictError(Exception):
    """The request does not fit what is stored."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class QuotaExceededError(Exception):
    def __init__(self, code: str, message: str, retry_seconds: float) -> None:
        super().__init__(message)
        self.code = code
        self.retry_seconds = retry_seconds


class VoiceNotFoundError(Exception):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"There is no uploaded voice {name!r}. "
            "List voices with GET /v1/audio/voices or `rhapsode voices list`."
        )


class BatchNotFoundError(Exception):
    def __init__(self, batch_id: str) -> None:
        super().__init__(
            f"There is no batch {batch_id!r}. "
            "List batches with GET /v1/batches or `rhapsode batch list`."
        )


class NotFoundError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class ProjectNotFoundError(NotFoundError):
    def __init__(self, project_id: str) -> None:
        super().__init__(
            "project_not_found",
            f"There is no project {project_id!r}. List projects with GET /v1/projects.",
        )


class ProjectChangedError(ConflictError):
    def __init__(self) -> None:
        super().__init__(
            "project_changed",
            "The project kept changing while this request was planned. Nothing was saved: send "
            "it again when the editing has paused.",
        )


class LeaseLostError(Exception):
    """The work has gone to another attempt, or its job has been stopped."""
