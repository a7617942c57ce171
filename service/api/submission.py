"""Turns a request into a spec, and a spec into a queued job."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Annotated, TypeVar

from fastapi import Header, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel
from starlette.datastructures import UploadFile

from books.projects.options import given_options, with_projects_options
from books.spec import BookSpec, Spec, is_compressed, request_digest, text_bytes
from books.submission import submit
from books.uploads import Uploads
from rhapsode_schema import responses
from service.api.context import Caller
from service.api.job_responses import show_job
from store.jobs.submissions import IdempotencyKey, find_replay
from store.projects.projects import get_project

QUICK_BYTES = 8192  # About 50 ms of planning.

T = TypeVar("T")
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


def in_project(caller: Caller, project_id: str, spec: BookSpec, request: BaseModel) -> BookSpec:
    """Fill in the options that the request left out from those of the project."""
    project = get_project(caller.backends.db, caller.owner, project_id)
    return with_projects_options(project, given_options(spec, request.model_fields_set))


async def run_planning(
    caller: Caller,
    work: Callable[..., T],
    uploads: Uploads,
    *,
    is_quick: bool = False,
    key: IdempotencyKey | None = None,
) -> T:
    """Return `work(context, owner, uploads=uploads)`, which a planner runs unless it is quick.

    The request waits without a thread, so polls never queue behind books.
    """
    with uploads:
        if is_quick:
            return await run_in_threadpool(work, caller.backends, caller.owner, uploads=uploads)
        future: Future[T] = caller.planners.start(work, caller.owner, uploads, key)
        return await asyncio.wrap_future(future)


def is_quick(spec: Spec, uploads: Uploads) -> bool:
    """Return whether planning takes too little time to be worth another process."""
    if isinstance(spec, BookSpec) and spec.project:
        return False  # Its lines may have outgrown its file.
    if isinstance(spec, BookSpec) and (
        spec.file.size > QUICK_BYTES or spec.finds_speech or is_compressed(uploads.open(spec.file))
    ):
        return False  # Even a small archive may hold a great deal.
    return text_bytes(spec, uploads) <= QUICK_BYTES


def key_in(header: str | None) -> str | None:
    """The standard puts an idempotency key in quotes, and many clients do not."""
    return (header or "").strip('"') or None


async def accept(
    caller: Caller,
    spec: Spec,
    uploads: Uploads,
    response: Response,
    header: str | None,
    identity: str | None = None,
) -> responses.Job:
    """`identity` is the request's digest, where the spec also has options that were not sent."""
    key = None
    if name := key_in(header):
        identity = identity or await run_in_threadpool(request_digest, spec)
        key = IdempotencyKey(caller.owner, name, identity)
    job_id = await run_in_threadpool(find_replay, caller.backends.db, key) if key else None
    if job_id is None:
        work = partial(submit, spec=spec, key=key)
        is_brief = (isinstance(spec, BookSpec) and spec.is_planned_later) or is_quick(spec, uploads)
        job_id = await run_planning(caller, work, uploads, is_quick=is_brief, key=key)
    response.headers["Location"] = f"/v1/jobs/{job_id}"
    return await run_in_threadpool(_wake_and_show, caller, job_id)


def _wake_and_show(caller: Caller, job_id: str) -> responses.Job:
    caller.backends.wake_for(job_id)
    return show_job(caller, job_id)
