"""The routes of books."""

from contextlib import nullcontext
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Form, HTTPException, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from books.errors import InvalidRequestError
from books.preview import preview
from books.spec import BookSpec, request_digest
from rhapsode_schema import responses
from service.api.concurrency_limits import ConcurrencyLimits, limits_of
from service.api.context import CallerParam, JobId, refuse_repeated_fields
from service.api.requests import BookRequest
from service.api.submission import KeyHeader, accept, in_project, is_quick, run_planning, to_spec
from store.jobs.books import get_book

router = APIRouter(tags=["jobs"], dependencies=[Depends(refuse_repeated_fields)])


@router.post(
    "/v1/books",
    status_code=202,
    response_model=responses.Job,
    responses={200: {"model": responses.BookScript, "description": "The script, for a dry run."}},
)
async def submit_book(
    request: Annotated[BookRequest, Form(media_type="multipart/form-data")],
    caller: CallerParam,
    response: Response,
    limits: Annotated[ConcurrencyLimits, Depends(limits_of)],
    idempotency_key: KeyHeader = None,
) -> responses.Job | Response:
    """Queue a book. Every error in it comes back at once, before any work is queued."""
    for option in ("phonemes", "names"):
        if getattr(request, option) and not request.dry_run:
            raise InvalidRequestError(
                f"{option} is part of a dry run. Send dry_run=true, or leave it out.", param=option
            )
    spec, uploads = await run_in_threadpool(to_spec, caller, request, BookSpec)
    identity = None
    if spec.project is not None:
        identity = await run_in_threadpool(request_digest, spec)
        spec = await run_in_threadpool(in_project, caller, spec.project, spec, request)
    if request.dry_run:
        work = partial(preview, spec=spec, phonemes=request.phonemes, names=request.names)
        script = await run_planning(caller, work, uploads, is_quick=is_quick(spec, uploads))
        return Response(script, media_type="application/json")
    async with limits.storing_for(caller.owner) if spec.is_planned_later else nullcontext():
        return await accept(caller, spec, uploads, response, idempotency_key, identity)


@router.get("/v1/books/{job_id}", name="get_book")
def show_book(job_id: JobId, caller: CallerParam) -> responses.BookDetails:
    """Show what a book's job took from its manuscript, and what it left out."""
    book = get_book(caller.backends.db, caller.owner, job_id)
    return responses.BookDetails.model_validate(book, from_attributes=True)


@router.get(
    "/v1/books/{job_id}/cover",
    name="download_cover",
    response_class=Response,
    responses={200: {"content": {"image/*": {}}}},
)
def show_cover(job_id: JobId, caller: CallerParam) -> Response:
    book = get_book(caller.backends.db, caller.owner, job_id)
    if book.cover_blob is None:
        raise HTTPException(404, "This book came with no cover.")
    # An SVG can hold a script, which must not run as one of our pages.
    headers = {"Content-Security-Policy": "sandbox", "X-Content-Type-Options": "nosniff"}
    content = caller.backends.blobs.read(book.cover_blob)
    return StreamingResponse(content, media_type=book.cover_media_type, headers=headers)
