"""The route that OpenAI's clients call."""

import base64
import json
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from models.audio.formats import FORMATS
from service.api.audio import AUDIO_CONTENT, read_whole
from service.api.concurrency_limits import LIMIT_OPEN_REQUESTS
from service.api.context import CallerParam
from service.api.speech.request_jobs import JOB_ERRORS, RequestJobs, RequestJobsResponse, error_body
from service.api.speech.requests import LiveSpeech
from service.api.speech.streaming import stream_audio
from service.api.speech.translation import SubmittedSpeech

# Some clients cannot read a line much longer than this makes.
DELTA_BYTES = 32_768
WARNINGS_HEADER_BYTES = 2000
EVENT_STREAM = "text/event-stream"
_UNBUFFERED = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}

router = APIRouter(tags=["speech"], dependencies=[LIMIT_OPEN_REQUESTS])


@router.post(
    "/v1/audio/speech",
    name="create_speech",
    response_class=Response,
    responses={200: {"content": AUDIO_CONTENT | {EVENT_STREAM: {}}}},
)
async def speak(speech: LiveSpeech, caller: CallerParam, request: Request) -> Response:
    """Say one text, and respond with its audio. Disconnecting cancels the work."""
    respond = _stream if speech.streams_as else _whole_file
    return RequestJobsResponse(caller, lambda jobs: respond(speech, jobs, request))


async def _whole_file(
    speech: LiveSpeech, jobs: RequestJobs, _request: Request
) -> StreamingResponse:
    submitted = await jobs.submit(speech)
    output = await jobs.output(submitted.job_id)
    content = await run_in_threadpool(read_whole, jobs.caller.backends.blobs, output)
    headers = _headers(submitted) | {"Content-Length": str(output.audio.size)}
    return StreamingResponse(content, 200, headers, FORMATS[speech.response_format].media_type)


async def _stream(speech: LiveSpeech, jobs: RequestJobs, request: Request) -> StreamingResponse:
    submitted = await jobs.submit(speech, is_streamed=True)
    headers = _headers(submitted) | _UNBUFFERED
    rest = stream_audio(jobs, submitted)
    first = await anext(rest)  # An error before any audio still gets its own status.

    async def audio() -> AsyncIterator[bytes]:
        yield first
        async for content in rest:
            yield content

    if speech.streams_as == "sse":
        return StreamingResponse(_events(speech, audio(), request), 200, headers, EVENT_STREAM)
    return StreamingResponse(audio(), 200, headers, FORMATS[speech.response_format].media_type)


def _headers(submitted: SubmittedSpeech) -> dict[str, str]:
    warnings = json.dumps(submitted.warnings)
    if len(warnings) > WARNINGS_HEADER_BYTES:
        warnings = json.dumps([f"There are too many to list. See /v1/jobs/{submitted.job_id}."])
    return {"X-Job-Id": submitted.job_id} | ({"X-Warnings": warnings} if submitted.warnings else {})


async def _events(
    speech: LiveSpeech, audio: AsyncIterator[bytes], request: Request
) -> AsyncIterator[str]:
    try:
        async for content in audio:
            for start in range(0, len(content), DELTA_BYTES):
                delta = base64.b64encode(content[start : start + DELTA_BYTES]).decode()
                yield _event("delta", audio=delta, response_format=speech.response_format)
    except JOB_ERRORS as error:
        yield _event("error", error=await error_body(request, error))
    else:
        # The engines share no unit, so the input is counted in characters.
        size = len(speech.input)
        yield _event("done", usage={"input_tokens": size, "output_tokens": 0, "total_tokens": size})


def _event(name: str, **fields: Any) -> str:
    type_ = f"speech.audio.{name}"
    return f"event: {type_}\ndata: {json.dumps({'type': type_, **fields})}\n\n"
