"""The routes that accept work."""

import hashlib
from pathlib import PureWindowsPath
from typing import Annotated, Any

from fastapi import APIRouter, Form, Header, Response
from fastapi.responses import JSONResponse

from models.text.cleaning import clean
from models.text.script import Chapter, Line
from models.utterance import digest
from service.api import responses
from service.api.context import Caller, CallerParam
from service.api.presenting import show_job
from service.api.requests import BookRequest, SpeechRequest
from service.intake import Order, preview, submit
from service.manuscripts.csv_book import read_csv
from store.submissions import IdempotencyKey

TITLE_CHARACTERS = 80

KeyHeader = Annotated[
    str | None,
    Header(
        max_length=255,
        description="Sending the same request with the same key returns the same job.",
    ),
]

router = APIRouter(tags=["jobs"])


@router.post("/v1/jobs", status_code=202)
def submit_speech(
    request: SpeechRequest,
    caller: CallerParam,
    response: Response,
    idempotency_key: KeyHeader = None,
) -> responses.Job:
    """Queue one text."""
    order = Order(
        owner=caller.owner,
        kind="speech",
        title=clean(request.input)[:TITLE_CHARACTERS],
        read_script=lambda _findings: [Chapter("", [Line(request.input)])],
        direction=request.direction,
        device=request.device,
        priority=request.priority,
        metadata=request.metadata,
    )
    return _accept(caller, order, response, idempotency_key, request.model_dump())


@router.post(
    "/v1/books",
    status_code=202,
    response_model=responses.Job,
    responses={200: {"model": responses.Script, "description": "The script, for a dry run."}},
)
def submit_book(
    request: Annotated[BookRequest, Form(media_type="multipart/form-data")],
    caller: CallerParam,
    response: Response,
    idempotency_key: KeyHeader = None,
) -> responses.Job | Response:
    """Queue a book. Every fault in it comes back at once, before any work is queued."""
    file = request.file.file
    order = Order(
        owner=caller.owner,
        kind="book",
        # This flavour of path knows both kinds of slash.
        title=clean(PureWindowsPath(request.file.filename or "").stem)[:TITLE_CHARACTERS],
        read_script=lambda findings: read_csv(file, findings),
        direction=request.direction,
        device=request.device,
        priority=request.priority,
        metadata=request.metadata,
        cast=request.voices_by_speaker,
        speak_titles=request.speak_titles,
    )
    if request.dry_run:
        return JSONResponse(preview(caller.backends, order))
    content = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    sent = request.model_dump(exclude={"file"}) | {"file": [order.title, content]}
    return _accept(caller, order, response, idempotency_key, sent)


def _accept(
    caller: Caller, order: Order, response: Response, key: str | None, sent: dict[str, Any]
) -> responses.Job:
    # The standard puts the key in quotes, and many clients do not.
    key = (key or "").strip('"')
    idempotency = IdempotencyKey(caller.owner, key, digest(sent)) if key else None
    job_id = submit(caller.backends, order, idempotency)
    response.headers["Location"] = f"/v1/jobs/{job_id}"
    return show_job(caller, job_id)
