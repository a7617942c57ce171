"""The jobs that one request waits for. They last no longer than the request does."""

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
from service.api.errors import RETRY_AFTER_SECONDS, respond_to
from service.api.job_responses import present
from service.api.speech.requests import Speech
from service.api.speech.translation import SubmittedSpeech, place
from store.errors import BlobMissingError, ConflictError, JobNotFoundError, StoreUnavailableError
from store.jobs.controls import cancel_job
from store.jobs.outputs import Output
from store.jobs.status import Job, get_job
from store.states import JobStatus

# The watcher tells of new audio and of a job's end at once. Anything else is found this often.
LOOK_SECONDS = 5
# Long enough for a worker to restart. A job would wait for ever, but a client should hear why.
UNSERVED_SECONDS = 30
# OpenAI's client obeys it. The work has had its retries already, or was stopped on purpose.
_FINAL = {"X-Should-Retry": "false"}
# What can befall a job that was accepted.
FAULTS = (HTTPException, JobNotFoundError, BlobMissingError, StoreUnavailableError)

log = logging.getLogger(__name__)


def failure(message: str) -> HTTPException:
    return HTTPException(500, message, _FINAL)


def try_again(message: str) -> HTTPException:
    return HTTPException(503, message, {"Retry-After": str(RETRY_AFTER_SECONDS)})


async def describe(request: Request, error: Exception) -> dict[str, Any]:
    """The error as a response would give it, for where it cannot have one."""
    response = await respond_to(request, error)
    described: dict[str, Any] = json.loads(bytes(response.body))["error"]
    return described


class RequestJobs:
    def __init__(self, caller: Caller) -> None:
        self.caller = caller
        self._undelivered: set[str] = set()
        self._unserved_since: dict[str, float] = {}

    async def submit(self, speech: Speech, *, is_streamed: bool = False) -> SubmittedSpeech:
        def place_and_note() -> SubmittedSpeech:
            submitted = place(speech, self.caller, is_streamed=is_streamed)
            self._undelivered.add(submitted.job_id)
            return submitted

        return await run_in_threadpool(place_and_note)

    async def output(self, job_id: str) -> Output:
        """Waits for the job's one file."""
        while True:
            with suppress(StoreUnavailableError):
                job = await self.check(job_id)
                if job.status == JobStatus.SUCCEEDED:
                    self.let_finish(job_id)
                    return job.outputs[0]
            await self.caller.watcher.until_ended(job_id, LOOK_SECONDS)

    async def check(self, job_id: str) -> Job:
        """Raises what the client should be told, unless the job has succeeded or still may."""
        self._refuse_if_closing()
        job, shown = await run_in_threadpool(self._look, job_id)
        if shown.error is not None:
            raise failure(shown.error.message)
        if job.status == JobStatus.CANCELLED:
            raise HTTPException(409, f"Job {job_id} was cancelled. Send the request again.", _FINAL)
        now = time.monotonic()
        if shown.waiting_for is None:
            self._unserved_since.pop(job_id, None)
        elif now - self._unserved_since.setdefault(job_id, now) >= UNSERVED_SECONDS:
            raise try_again(f"Gave up waiting for {shown.waiting_for}.")
        return job

    async def sit_out_an_outage(self) -> None:
        """The job outlasts one, and so can its client."""
        self._refuse_if_closing()
        await anyio.sleep(RETRY_AFTER_SECONDS)

    def let_finish(self, job_id: str) -> None:
        self._undelivered.discard(job_id)

    def cancel_the_rest(self) -> None:
        for job_id in self._undelivered:
            with suppress(ConflictError, JobNotFoundError, StoreUnavailableError):
                cancel_job(self.caller.backends.db, self.caller.owner, job_id)

    def _refuse_if_closing(self) -> None:
        if self.caller.watcher.closing:
            raise try_again("The service is stopping. Send the request again.")

    def _look(self, job_id: str) -> tuple[Job, responses.Job]:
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
                    await _send_or_cut(response, send)
                tasks.cancel_scope.cancel()
        finally:
            with anyio.CancelScope(shield=True):
                await run_in_threadpool(self._jobs.cancel_the_rest)
        if refusal is not None:
            raise refusal


async def _cancel_on_disconnect(receive: Receive, scope: anyio.CancelScope) -> None:
    await until_disconnected(receive)
    scope.cancel()


async def _send_or_cut(response: StreamingResponse, send: Send) -> None:
    """After the status has gone, only a body that lacks its end tells the client of a fault."""
    try:
        await response.stream_response(send)
    except FAULTS as error:
        log.warning("A response was cut short. %s", error)
