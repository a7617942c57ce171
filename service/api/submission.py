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

from books.spec import BookSpec, Spec, request_digest
from books.submission import submit
from books.uploads import Uploads
from rhapsode_schema import responses
from service.api.context import Caller
from service.api.job_responses import show_job
from store.jobs.submissions import IdempotencyKey, find_replay

QUICK_BYTES = 8192  # About 50 ms of planning.
_PACKED = (b"PK\3\4", b"%PDF")  # These may hold far more than their size shows.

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
    """Whether planning it takes too little time to be worth another process."""
    lexicons = spec.lexicon if isinstance(spec.lexicon, list) else [spec.lexicon or ""]
    texts = [spec.file if isinstance(spec, BookSpec) else spec.input, *lexicons]
    if sum(len(each) if isinstance(each, str) else each.size for each in texts) > QUICK_BYTES:
        return False
    return not isinstance(spec, BookSpec) or uploads.open(spec.file).read(4) not in _PACKED


async def accept(
    caller: Caller, spec: Spec, uploads: Uploads, response: Response, header: str | None
) -> responses.Job:
    key = None
    if name := (header or "").strip(
        '"'
    ):  # The standard puts it in quotes, and many clients do not.
        key = IdempotencyKey(caller.owner, name, await run_in_threadpool(request_digest, spec))
    job_id = await run_in_threadpool(find_replay, caller.backends.db, key) if key else None
    if job_id is None:
        work = partial(submit, spec=spec, key=key)
        job_id = await run_planning(
            caller, work, uploads, is_quick=is_quick(spec, uploads), key=key
        )
    response.headers["Location"] = f"/v1/jobs/{job_id}"
    return await run_in_threadpool(_wake_and_show, caller, job_id)


def _wake_and_show(caller: Caller, job_id: str) -> responses.Job:
    caller.backends.wake_for(job_id)
    return show_job(caller, job_id)
