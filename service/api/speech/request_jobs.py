"""Runs jobs that last no longer than the request that waits for them."""

import json
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import anyio
from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from rhapsode_schema import responses
from service.api.concurrency_limits import until_disconnected
from service.api.context import Caller
from service.api.errors import RETRY_AFTER_SECONDS, respond_with_error
from service.api.job_responses import present
from service.api.speech.requests import Speech
from service.api.speech.translation import SubmittedSpeech, place
from store.errors import BlobMissingError, ConflictError, JobNotFoundError, StoreUnavailableError
from store.jobs.controls import cancel_job
from store.jobs.outputs import Output
from store.jobs.status import Job, get_job
from store.states import JobStatus

# The watcher reports new audio and a job's end at once. Other changes are checked this often.
CHECK_SECONDS = 5
# This is long enough for a worker to restart. After it, the client is told what is missing.
UNSERVED_SECONDS = 30
# OpenAI's client obeys it. The work has had its retries already, or was stopped on purpose.
_NO_RETRY = {"X-Should-Retry": "false"}
# These can be raised after a job has been accepted.
JOB_ERRORS = (HTTPException, JobNotFoundError, BlobMissingError, StoreUnavailableError)

log = logging.getLogger(__name__)


def permanent_error(message: str) -> HTTPException:
    return HTTPException(500, message, _NO_RETRY)


def retryable_error(message: str) -> HTTPException:
    return HTTPException(503, message, {"Retry-After": str(RETRY_AFTER_SECONDS)})


async def error_body(request: Request, error: Exception) -> dict[str, Any]:
    """Return the error's JSON, for use inside a stream or a batch's results."""
    response = await respond_with_error(request, error)
    described: dict[str, Any] = json.loads(bytes(response.body))["error"]
    return described


class RequestJobs:
    def __init__(self, caller: Caller) -> None:
        self.caller = caller
        self._undelivered: set[str] = set()
        self._unserved_since: dict[str, float] = {}

    async def submit(self, speech: Speech, *, is_streamed: bool = False) -> SubmittedSpeech:
        def place_and_track() -> SubmittedSpeech:
            submitted = place(speech, self.caller, is_streamed=is_streamed)
            self._undelivered.add(submitted.job_id)
            return submitted

        return await run_in_threadpool(place_and_track)

    async def output(self, job_id: str) -> Output:
        """Wait for the job's one file."""
        while True:
            with suppress(StoreUnavailableError):
                job = await self.check(job_id)
                if job.status == JobStatus.SUCCEEDED:
                    self.let_finish(job_id)
                    return job.outputs[0]
            await self.caller.watcher.until_ended(job_id, CHECK_SECONDS)

    async def check(self, job_id: str) -> Job:
        """Raise the error for the client, unless the job has succeeded or still may."""
        self._refuse_if_closing()
        job, shown = await run_in_threadpool(self._load, job_id)
        if shown.error is not None:
            raise permanent_error(shown.error.message)
        if job.status == JobStatus.CANCELLED:
            raise HTTPException(
                409, f"Job {job_id} was cancelled. Send the request again.", _NO_RETRY
            )
        now = time.monotonic()
        if shown.waiting_for is None:
            self._unserved_since.pop(job_id, None)
        elif now - self._unserved_since.setdefault(job_id, now) >= UNSERVED_SECONDS:
            raise retryable_error(f"Gave up waiting for {shown.waiting_for}.")
        return job

    async def wait_out_outage(self) -> None:
        self._refuse_if_closing()
        await anyio.sleep(RETRY_AFTER_SECONDS)

    def let_finish(self, job_id: str) -> None:
        self._undelivered.discard(job_id)

    def cancel_undelivered(self) -> None:
        for job_id in self._undelivered:
            with suppress(ConflictError, JobNotFoundError, StoreUnavailableError):
                cancel_job(self.caller.backends.db, self.caller.owner, job_id)

    def _refuse_if_closing(self) -> None:
        if self.caller.watcher.closing:
            raise retryable_error("The service is stopping. Send the request again.")

    def _load(self, job_id: str) -> tuple[Job, responses.Job]:
        job = get_job(self.caller.backends.db, self.caller.owner, job_id)
        return job, present(self.caller, job)


class RequestJobsResponse(Response):
    """Runs the request's jobs, and cancels those whose audio the client did not get."""

    def __init__(
        self, caller: Caller, run: Callable[[RequestJobs], Awaitable[StreamingResponse]]
    ) -> None:
        super().__init__()
        self._jobs = RequestJobs(caller)
        self._run = run

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal: Exception | None = None
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_cancel_on_disconnect, receive, tasks.cancel_scope)
                try:
                    response = await self._run(self._jobs)
                except Exception as error:  # The group would wrap it, and hide it from its handler.
                    refusal = error
                else:
                    await _send_or_abort(response, send)
                tasks.cancel_scope.cancel()
        finally:
            with anyio.CancelScope(shield=True):
                await run_in_threadpool(self._jobs.cancel_undelivered)
        if refusal is not None:
            raise refusal


async def _cancel_on_disconnect(receive: Receive, scope: anyio.CancelScope) -> None:
    await until_disconnected(receive)
    scope.cancel()


async def _send_or_abort(response: StreamingResponse, send: Send) -> None:
    """Once the status is sent, only a truncated body can tell the client of an error."""
    try:
        await response.stream_response(send)
    except JOB_ERRORS as error:
        log.warning("A response was cut short. %s", error)
