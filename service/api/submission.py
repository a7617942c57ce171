"""Turns a request into a spec, and a spec into a queued job."""

from typing import Annotated, TypeVar

from fastapi import Header, Response
from pydantic import BaseModel
from starlette.datastructures import UploadFile

from books.spec import Spec
from books.submission import submit
from books.uploads import Uploads
from rhapsode_schema import responses
from service.api.context import Caller
from service.api.job_responses import show_job

S = TypeVar("S", bound=BaseModel)
KeyHeader = Annotated[
    str | None,
    Header(
        max_length=255,
        description="Sending the same request with the same key returns the same job.",
    ),
]


def to_spec(caller: Caller, request: BaseModel, kind: type[S]) -> tuple[S, Uploads]:
    """Return the request's fields, with each upload replaced by its hash."""
    uploads = Uploads(caller.backends, caller.owner)

    def stored(value: object) -> object:
        if isinstance(value, list):
            return [stored(each) for each in value]
        if isinstance(value, UploadFile):
            return uploads.add(value.filename or "", value.file)
        return value

    values = {name: stored(value) for name, value in request if name in kind.model_fields}
    return kind.model_construct(None, **values), uploads


def accept(
    caller: Caller, spec: Spec, uploads: Uploads, response: Response, key: str | None
) -> responses.Job:
    # The standard puts the key in quotes, and many clients do not.
    job_id = submit(caller.backends, caller.owner, spec, uploads, (key or "").strip('"'))
    caller.backends.wake_for(job_id)
    response.headers["Location"] = f"/v1/jobs/{job_id}"
    return show_job(caller, job_id)
