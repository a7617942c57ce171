from collections.abc import Sequence

from models.errors import RefusedError
from models.text.script import ScriptError


class InvalidRequestError(Exception):
    """The sender can fix this. Nothing was queued."""

    def __init__(
        self,
        message: str,
        *,
        param: str | None = None,
        code: str = "invalid_value",
        faults: Sequence[ScriptError] = (),
    ) -> None:
        super().__init__(message)
        self.param = param
        self.code = code
        self.faults = faults


def refusal(error: RefusedError) -> InvalidRequestError:
    return InvalidRequestError(str(error), param=next(iter(error.reasons)))


def past_limit(message: str) -> InvalidRequestError:
    """Return the error for input that is past one of the limits in docs/reference/limits.md."""
    return InvalidRequestError(message, param="file", code="limit_exceeded")


def invalid_manuscript(message: str, faults: Sequence[ScriptError] = ()) -> InvalidRequestError:
    return InvalidRequestError(message, param="file", code="invalid_manuscript", faults=faults)
