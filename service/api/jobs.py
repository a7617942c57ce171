"""The routes that list, follow and control jobs."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent

from books.errors import InvalidRequestError
from rhapsode_schema import responses
from service.api.concurrency_limits import LIMIT_OPEN_REQUESTS, hold_open
from service.api.context import CallerParam, JobId
from service.api.job_filters import JobFilterParam
from service.api.job_responses import present, present_output, show_job
from service.api.requests import JobChange
from store.errors import JobNotFoundError, StoreUnavailableError
from store.jobs import controls
from store.jobs.outputs import list_outputs
from store.jobs.status import is_active, list_jobs
from store.states import ACTIVE

MAX_WAIT_SECONDS = 300
EVENT_SECONDS = 0.5

ReasonCode = Annotated[str, Path(pattern=r"^[a-z0-9_]+$")]
WithOutputs = Annotated[
    bool, Query(description="With `false`, `outputs` is empty, which is quicker for many files.")
]

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])


@router.get("", name="list_jobs")
def list_page(
    caller: CallerParam,
    matching: JobFilterParam,
    limit: Annotated[int, Query(ge=1, le=200)] = 20,
    cursor: Annotated[str | None, Query(pattern=r"^job_[0-9a-f]+$")] = None,
    outputs: WithOutputs = True,
) -> responses.JobPage:
    """List jobs, newest first."""
    jobs = list_jobs(
        caller.backends.db,
        caller.owner,
        limit=limit + 1,
        before=cursor,
        matching=matching,
        with_outputs=outputs,
    )
    return responses.JobPage(
        data=[present(caller, job) for job in jobs[:limit]],
        next_cursor=jobs[limit - 1].id if len(jobs) > limit else None,
    )


@router.get("/{job_id}", name="get_job")
async def poll(
    request: Request,
    job_id: JobId,
    caller: CallerParam,
    wait: Annotated[
        float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for the job to end.")
    ] = 0,
    outputs: WithOutputs = True,
) -> responses.Job:
    if wait and await run_in_threadpool(is_active, caller.backends.db, caller.owner, job_id):
        await hold_open(request, caller.watcher.until_ended(job_id, wait))
    return await run_in_threadpool(show_job, caller, job_id, with_outputs=outputs)


@router.get("/{job_id}/outputs", name="list_outputs")
def output_page(
    job_id: JobId,
    caller: CallerParam,
    limit: Annotated[int, Query(ge=1, le=1000)] = 1000,
    cursor: str | None = None,
    since: Annotated[
        int, Query(ge=0, lt=2**31, description="Only files newer than this `outputs_version`.")
    ] = 0,
) -> responses.OutputPage:
    """List the job's finished files, in the order of its `outputs`."""
    found = list_outputs(
        caller.backends.db, caller.owner, job_id, limit=limit + 1, after=cursor, since=since
    )
    if found is None:
        raise InvalidRequestError(
            "The cursor is not one of this job's. Pass the last page's `next_cursor`.",
            param="cursor",
        )
    return responses.OutputPage(
        data=[present_output(caller, job_id, output) for output in found[:limit]],
        next_cursor=found[limit - 1].name if len(found) > limit else None,
    )


def _existing_job(job_id: JobId, caller: CallerParam, outputs: WithOutputs = True) -> responses.Job:
    """This is a dependency so that a missing job gets a 404 and not a broken stream."""
    return show_job(caller, job_id, with_outputs=outputs)


@router.get(
    "/{job_id}/events",
    name="follow_job",
    response_class=EventSourceResponse,
    dependencies=[LIMIT_OPEN_REQUESTS],
)
async def events(
    job: Annotated[responses.Job, Depends(_existing_job)],
    caller: CallerParam,
    outputs: WithOutputs = True,
) -> AsyncIterator[ServerSentEvent]:
    """Send the job each time it changes. Events are named `progress`, and the last by status."""

    def show_if_changed(sent: responses.Job) -> responses.Job | None:
        latest = show_job(caller, sent.id, with_outputs=False)
        if _state(latest) == _state(sent):
            return None
        return show_job(caller, sent.id) if outputs and latest.output_count else latest

    while job.status in ACTIVE:
        yield ServerSentEvent(event="progress", data=job)
        changed = None
        while changed is None:
            await caller.watcher.until_ended(job.id, EVENT_SECONDS)
            if caller.watcher.closing:
                return
            try:
                with suppress(StoreUnavailableError):
                    changed = await run_in_threadpool(show_if_changed, job)
            except JobNotFoundError:
                yield ServerSentEvent(event="deleted", data={"id": job.id})
                return
        job = changed
    yield ServerSentEvent(event=job.status, data=job)


def _state(job: responses.Job) -> object:
    """A change to any of this is worth an event."""
    work = job.stage, job.progress.done, job.proof, job.activity, job.reference, job.attention
    return job.status, job.waiting_for, job.outputs_version, work


@router.patch("/{job_id}", name="reprioritise_job")
def change(job_id: JobId, change: JobChange, caller: CallerParam) -> responses.Job:
    controls.set_priority(caller.backends.db, caller.owner, job_id, change.priority)
    return show_job(caller, job_id)


@router.post("/{job_id}/cancel", name="cancel_job")
def cancel(job_id: JobId, caller: CallerParam) -> responses.Job:
    """End the job. What it has finished is kept, and a retry carries on from there."""
    controls.cancel_job(caller.backends.db, caller.owner, job_id)
    return show_job(caller, job_id)


@router.post("/{job_id}/park", name="park_job")
def park(job_id: JobId, caller: CallerParam) -> responses.Job:
    """Set the job aside, until it is retried or the same request is sent again."""
    controls.park_job(caller.backends.db, caller.owner, job_id)
    return show_job(caller, job_id)


@router.post("/{job_id}/retry", name="retry_job", status_code=202)
def retry(job_id: JobId, caller: CallerParam) -> responses.Job:
    """Queue what a failed, cancelled or parked job has not finished."""
    backends = caller.backends
    controls.retry_job(backends.db, caller.owner, job_id, backends.settings.quota_of(caller.owner))
    backends.wake_for(job_id)
    return show_job(caller, job_id)


@router.delete("/{job_id}/attention/{code}", name="dismiss_reason")
def dismiss(job_id: JobId, code: ReasonCode, caller: CallerParam) -> responses.Job:
    """Take a reason off the job's `attention`, once a person has looked. Its warning stays."""
    controls.dismiss_reason(caller.backends.db, caller.owner, job_id, code)
    return show_job(caller, job_id)


@router.delete("/{job_id}", name="delete_job", status_code=204)
def delete(job_id: JobId, caller: CallerParam) -> None:
    """Stop the job and forget it. Its takes stay in the cache, and its files until the next gc."""
    controls.delete_job(caller.backends.db, caller.owner, job_id)
