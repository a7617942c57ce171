"""vLLM-Omni's route for several texts at once. Each is a job, and fails alone."""

import base64
import secrets
from collections.abc import Iterable, Iterator
from typing import Literal

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from books.clips import read_clip
from books.errors import InvalidRequestError
from configs.settings import Settings
from models.audio.formats import media_type_of
from models.errors import ModelUnavailableError
from service.api.audio import read_whole
from service.api.concurrency_limits import LIMIT_OPEN_REQUESTS
from service.api.context import CallerParam
from service.api.speech.request_jobs import JOB_ERRORS, RequestJobs, RequestJobsResponse, error_body
from service.api.speech.requests import Batch
from service.api.speech.translation import SubmittedSpeech

router = APIRouter(tags=["speech"], dependencies=[LIMIT_OPEN_REQUESTS])


class ItemResult(BaseModel):
    index: int
    status: Literal["success", "error"]
    job_id: str | None = None
    media_type: str | None = None
    error: str | None = None
    warnings: list[str] = []
    audio_data: str | None = Field(None, description="The file, in base64.")


class BatchResult(BaseModel):
    id: str
    total: int
    succeeded: int
    failed: int
    results: list[ItemResult]


_Outcome = tuple[ItemResult, Iterator[bytes] | None]


@router.post("/v1/audio/speech/batch", name="create_speech_batch", response_model=BatchResult)
async def speak_all(batch: Batch, caller: CallerParam, request: Request) -> Response:
    """Say each item, and respond 200 with the audio or the error of each."""
    return RequestJobsResponse(caller, lambda jobs: _run(batch, jobs, request))


async def _run(batch: Batch, jobs: RequestJobs, request: Request) -> StreamingResponse:
    outcomes: dict[int, _Outcome] = {}
    submissions: dict[int, SubmittedSpeech] = {}

    async def fail(index: int, error: Exception, job_id: str | None = None) -> None:
        message = (await error_body(request, error))["message"]
        outcomes[index] = (
            ItemResult(index=index, status="error", job_id=job_id, error=message),
            None,
        )

    batch = await run_in_threadpool(_with_clip_fetched, batch, jobs.caller.backends.settings)
    for index, item in enumerate(batch.items):
        try:
            submissions[index] = await jobs.submit(batch.with_defaults(item))
        except (InvalidRequestError, ModelUnavailableError) as error:
            await fail(index, error)
    for index, submitted in submissions.items():
        try:
            output = await jobs.output(submitted.job_id)
            content = await run_in_threadpool(read_whole, jobs.caller.backends.blobs, output)
        except JOB_ERRORS as error:
            if isinstance(error, HTTPException) and error.status_code == 503:
                raise  # The service is unavailable, so the whole batch should be sent again.
            await fail(index, error, submitted.job_id)
        else:
            result = ItemResult(
                index=index,
                status="success",
                job_id=submitted.job_id,
                media_type=media_type_of(output.name),
                warnings=submitted.warnings,
            )
            outcomes[index] = result, content
    in_order = [outcomes[index] for index in sorted(outcomes)]
    return StreamingResponse(_as_json(in_order), media_type="application/json")


def _with_clip_fetched(batch: Batch, settings: Settings) -> Batch:
    """Fetch the shared clip once, and not for each item."""
    if not isinstance(batch.ref_audio, str):
        return batch
    clip = base64.b64encode(read_clip(batch.ref_audio, "ref_audio", settings)).decode()
    return batch.model_copy(update={"ref_audio": f"data:;base64,{clip}"})


def _as_json(outcomes: list[_Outcome]) -> Iterator[bytes]:
    """Write a `BatchResult` in pieces, so that no file is ever whole in memory."""
    failed = sum(content is None for _, content in outcomes)
    summary = BatchResult(
        id=f"batch_{secrets.token_hex(12)}",
        total=len(outcomes),
        succeeded=len(outcomes) - failed,
        failed=failed,
        results=[],
    )
    yield summary.model_dump_json().removesuffix("]}").encode()
    for result, content in outcomes:
        text = "," * bool(result.index) + result.model_dump_json()
        if content is None:
            yield text.encode()
        else:
            yield text.removesuffix("null}").encode() + b'"'
            yield from _base64(content)
            yield b'"}'
    yield b"]}"


def _base64(chunks: Iterable[bytes]) -> Iterator[bytes]:
    held = b""
    for chunk in chunks:
        held += chunk
        whole = len(held) - len(held) % 3
        yield base64.b64encode(held[:whole])
        held = held[whole:]
    yield base64.b64encode(held)
