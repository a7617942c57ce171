"""The routes that accept work."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Header, Response
from fastapi.routing import APIRoute
from starlette.datastructures import Headers, UploadFile
from starlette.routing import Match
from starlette.types import Scope

from books.clips import identify, read_clip
from books.errors import InvalidRequestError
from books.planning.planner import Order
from books.planning.podcasts import read_podcast
from books.planning.references import Clip
from books.submission import submit
from models.audio.formats import Delivery
from models.keys import digest, without_unused
from models.text.cleaning import clean
from models.text.script import Chapter, Diagnostics, Line, Script
from rhapsode_schema import responses
from service.api.context import Caller, CallerParam, refuse_repeated_fields
from service.api.job_responses import show_job
from service.api.requests import JobOptions, SpeechRequest
from store.jobs.submissions import IdempotencyKey, JobKind

TITLE_CHARACTERS = 80
_ORIGINAL_FIELDS = {
    "model", "voice", "speed", "seed", "language", "instructions", "ref_audio", "ref_text",
    "ref_language", "lexicon", "extra_params", "device", "proof", "priority", "webhook_url",
    "metadata", "input", "response_format", "file", "format", "master", "subtitles", "cast",
    "column", "sheet", "encoding", "chapters", "keep", "title", "author", "book", "narrator",
    "cover", "clips", "per_row", "speak_titles", "dry_run",
}  # fmt: skip

KeyHeader = Annotated[
    str | None,
    Header(
        max_length=255,
        description="Sending the same request with the same key returns the same job.",
    ),
]

router = APIRouter(tags=["jobs"], dependencies=[Depends(refuse_repeated_fields)])


def submit_speech(
    request: SpeechRequest,
    caller: CallerParam,
    response: Response,
    idempotency_key: KeyHeader = None,
) -> responses.Job:
    """Queue one text. To upload `ref_audio`, send the same fields as a multipart form."""
    return accept(caller, speech_order(request, caller), response, idempotency_key, request)


def order_of(
    request: JobOptions,
    caller: Caller,
    kind: JobKind,
    title: str,
    read_script: Callable[[Diagnostics], Script],
) -> Order:
    """With the options that every kind of job takes."""
    return Order(
        owner=caller.owner,
        kind=kind,
        title=clean(title.lstrip()[: 100 * TITLE_CHARACTERS])[:TITLE_CHARACTERS],
        read_script=read_script,
        direction=request.direction,
        device=request.device,
        priority=request.priority,
        metadata=request.metadata,
        clip=_clip_of(request, caller),
        lexicon=request.read_lexicon(),
        webhook_url=request.webhook_url,
        proof=request.proof,
    )


def speech_order(request: SpeechRequest, caller: Caller) -> Order:
    script = [Chapter("", [Line(request.input)])]
    order = order_of(request, caller, "speech", request.input, lambda _diagnostics: script)
    order = replace(order, delivery=Delivery(request.response_format))
    if not isinstance(request.ref_audio, list):
        return order
    settings, language = caller.backends.settings, request.ref_language or request.language
    readers = [partial(read_clip, source, "ref_audio", settings) for source in request.ref_audio]
    podcast = read_podcast(request.input, readers, request.ref_text, language)
    return replace(order, podcast=podcast, read_script=lambda _: [Chapter("", podcast.lines)])


def submit_speech_form(
    request: Annotated[SpeechRequest, Form()],
    caller: CallerParam,
    response: Response,
    idempotency_key: KeyHeader = None,
) -> responses.Job:
    return submit_speech(request, caller, response, idempotency_key)


class _MultipartRoute(APIRoute):
    """FastAPI gives a route one kind of body, so a second route takes the form that has a file."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        is_form = Headers(scope=scope).get("Content-Type", "").startswith("multipart/form-data")
        return super().matches(scope) if is_form else (Match.NONE, {})


router.add_api_route(
    "/v1/jobs",
    submit_speech_form,
    methods=["POST"],
    status_code=202,
    route_class_override=_MultipartRoute,
    include_in_schema=False,
)
router.add_api_route(
    "/v1/jobs", submit_speech, name="submit_job", methods=["POST"], status_code=202
)


def _clip_of(request: JobOptions, caller: Caller) -> Clip | None:
    source = request.ref_audio
    if request.ref_language and not (request.ref_text or "").strip():
        raise InvalidRequestError(
            "ref_language is that of ref_text, which is missing. Send both, or let Whisper tell.",
            param="ref_language",
        )
    if source is None:
        if (request.ref_text or "").strip():
            raise InvalidRequestError(
                "ref_text is the transcript of ref_audio, which is missing. Send both, or neither.",
                param="ref_text",
            )
        return None
    if request.voice:
        raise InvalidRequestError(
            "Both voice and ref_audio say who speaks. Send one of them.", param="voice"
        )
    if isinstance(source, list):
        return None  # A podcast's.
    settings = caller.backends.settings
    return Clip(
        lambda: read_clip(source, "ref_audio", settings),
        request.ref_text,
        request.ref_language or request.language,
    )


def accept(
    caller: Caller, order: Order, response: Response, key: str | None, request: JobOptions
) -> responses.Job:
    # The standard puts the key in quotes, and many clients do not.
    key = (key or "").strip('"')
    idempotency = None
    if key:
        defaults = {name: field.default for name, field in type(request).model_fields.items()}
        used = without_unused(dict(request), defaults, _ORIGINAL_FIELDS)
        sent = {name: _comparable(value) for name, value in used.items()}
        idempotency = IdempotencyKey(caller.owner, key, digest([order.title, sent]))
    job_id = submit(caller.backends, order, idempotency)
    caller.backends.wake_for(job_id)
    response.headers["Location"] = f"/v1/jobs/{job_id}"
    return show_job(caller, job_id)


def _comparable(value: object) -> object:
    if isinstance(value, list):
        return [_comparable(each) for each in value]
    return [value.filename, identify(value)] if isinstance(value, UploadFile) else value
