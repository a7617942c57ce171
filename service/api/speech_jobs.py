"""The route that accepts one text."""

from typing import Annotated

from fastapi import APIRouter, Depends, Form, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from starlette.datastructures import Headers
from starlette.routing import Match
from starlette.types import Scope

from books.spec import SpeechSpec
from rhapsode_schema import responses
from service.api.context import CallerParam, refuse_repeated_fields
from service.api.requests import SpeechRequest
from service.api.submission import KeyHeader, accept, to_spec

router = APIRouter(tags=["jobs"], dependencies=[Depends(refuse_repeated_fields)])


async def submit_speech(
    request: SpeechRequest,
    caller: CallerParam,
    response: Response,
    idempotency_key: KeyHeader = None,
) -> responses.Job:
    """Queue one text. To upload `ref_audio`, send the same fields as a multipart form."""
    spec, uploads = await run_in_threadpool(to_spec, caller, request, SpeechSpec)
    return await accept(caller, spec, uploads, response, idempotency_key)


async def submit_speech_form(
    request: Annotated[SpeechRequest, Form()],
    caller: CallerParam,
    response: Response,
    idempotency_key: KeyHeader = None,
) -> responses.Job:
    return await submit_speech(request, caller, response, idempotency_key)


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
