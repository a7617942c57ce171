"""Turns every exception into a response: OpenAI's error shape, or a page for a browser."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from books.errors import InvalidRequestError
from models.errors import ModelUnavailableError
from models.text.script import ScriptError, abridged
from rhapsode_schema.responses import Error, ErrorResponse, RowError
from service.access.browser_checks import AccessError, wants_page
from service.dashboard.rendering import error_page
from store.errors import (
    BatchNotFoundError,
    BlobMissingError,
    ConflictError,
    JobNotFoundError,
    NotFoundError,
    QuotaExceededError,
    StoreUnavailableError,
    VoiceNotFoundError,
    lack_of_room,
)

RETRY_AFTER_SECONDS = 2
LISTED_FIELDS = 20

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_HANDLED_ERRORS = (
    InvalidRequestError,
    RequestValidationError,
    HTTPException,
    JobNotFoundError,
    BatchNotFoundError,
    VoiceNotFoundError,
    NotFoundError,
    ConflictError,
    QuotaExceededError,
    AccessError,
    BlobMissingError,
    StoreUnavailableError,
    ModelUnavailableError,
    Exception,  # The framework still logs these, with their traceback.
)


def handle_errors(app: FastAPI) -> None:
    for kind in _HANDLED_ERRORS:
        app.add_exception_handler(kind, respond_with_error)


@dataclass(frozen=True)
class _Failure:
    status: int
    error: Error
    headers: Mapping[str, str]


async def respond_with_error(request: Request, error: Exception) -> Response:
    failure = _describe(request, error)
    if not wants_page(request):
        body = ErrorResponse(error=failure.error).model_dump()
        return JSONResponse(body, failure.status, failure.headers)
    page = error_page(request, failure.status, failure.error.code, failure.error.message)
    page.headers.update(failure.headers)
    return page


def _describe(request: Request, error: Exception) -> _Failure:
    # The framework may have wrapped the error of a full disk.
    if not isinstance(error, StoreUnavailableError) and (no_room := lack_of_room(error)):
        error = StoreUnavailableError(no_room)
    match error:
        case InvalidRequestError():
            return _failure(400, str(error), error.code, error.param, error.faults)
        case RequestValidationError():
            params, messages = zip(*map(_explain, error.errors()[:LISTED_FIELDS]), strict=True)
            return _failure(400, " ".join(dict.fromkeys(messages)), "invalid_value", params[0])
        case JobNotFoundError():
            return _failure(404, str(error), "job_not_found")
        case BatchNotFoundError():
            return _failure(404, str(error), "batch_not_found")
        case VoiceNotFoundError():
            return _failure(404, str(error), "voice_not_found")
        case NotFoundError():
            return _failure(404, str(error), error.code)
        case ConflictError():
            return _failure(409, str(error), error.code)
        case AccessError():
            headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
            return _failure(error.status, str(error), error.code, headers=headers)
        case QuotaExceededError():
            headers = {"Retry-After": str(math.ceil(error.retry_seconds))}
            return _failure(429, str(error), error.code, headers=headers)
        case BlobMissingError():
            message = (
                f"{error} is missing from storage, or damaged. Check RHAPSODE_STORAGE_URL, or "
                "submit the job again: only what was lost is made again."
            )
            return _failure(410, message, "audio_lost")
        case StoreUnavailableError():
            headers = {"Retry-After": str(RETRY_AFTER_SECONDS)}
            return _failure(503, str(error), "store_unavailable", headers=headers)
        case ModelUnavailableError():
            return _failure(503, str(error), "model_unavailable")
        case HTTPException(__cause__=QuotaExceededError() as cause):
            return _describe(request, cause)
        case HTTPException():
            status, message = HTTPStatus(error.status_code), error.detail
            if message == status.phrase:
                message = f"{message}: {request.method} {request.url.path}. See /docs for routes."
            elif message.startswith(("Too many fields.", "Too many files.")):
                message += " Send a long `cast` as one JSON object, or split the book."
            return _failure(status, message, status.name.lower(), headers=error.headers)
    return _failure(500, "The service failed. Its log has the cause.", "internal_error")


def _explain(problem: Mapping[str, Any]) -> tuple[str | None, str]:
    kind, path = problem["type"], problem["loc"]
    names = [part for part in path[1:] if isinstance(part, str)]
    if kind == "json_invalid":
        place = f"at character {path[-1]}"
        return None, f"The body is not valid JSON: {problem['ctx']['error']} {place}."
    if not names:
        return None, "Send a JSON object, with the header Content-Type: application/json."
    name = names[0]
    if name == "items" and len(path) > 2:
        param, message = _explain({**problem, "loc": path[2:]})
        return f"items[{path[2]}].{param or 'input'}", f"Item {path[2]}: {message}"
    if kind == "missing":
        return name, f"The field {name!r} is required."
    if kind == "extra_forbidden":
        return name, f"The field {name!r} is not supported. Leave it out: /docs lists the fields."
    if kind == "string_too_long":
        limit = problem["ctx"]["max_length"]
        return name, f"The field {name!r} is longer than {limit:,} characters. Shorten it."
    if name in ("file", "cover", "clips", "cast_file"):
        return name, f"Send {name!r} as an uploaded file, in a multipart form."
    if name in ("ref_audio", "audio_sample"):
        several = ", or a list of up to 8 for a podcast" * (name == "ref_audio")
        return name, f"Send {name!r} as an upload, a data URI or an http(s) URL{several}."
    return name, f"Invalid {name}: {problem['msg'].removeprefix('Value error, ')}."


def _failure(
    status: int,
    message: str,
    code: str,
    param: str | None = None,
    row_errors: Sequence[ScriptError] = (),
    headers: Mapping[str, str] | None = None,
) -> _Failure:
    error = Error(
        message=abridged(message),
        type="server_error" if status >= 500 else _ERROR_TYPES.get(status, "invalid_request_error"),
        param=param and abridged(param),
        code=code,
        errors=[RowError(**asdict(each)) for each in row_errors],
    )
    return _Failure(status, error, headers or {})
