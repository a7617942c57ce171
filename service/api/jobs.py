"""The routes that list, follow and control jobs."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent

from rhapsode_schema import responses
from service.api.concurrency_limits import LIMIT_OPEN_REQUESTS, hold_open
from service.api.context import CallerParam, JobId
from service.api.job_responses import present, show_job
from service.api.requests import JobChange
from store.errors import JobNotFoundError, StoreUnavailableError
from store.jobs import controls
from store.jobs.status import is_active, list_jobs
from store.jobs.submissions import JobKind
from store.states import ACTIVE, JobStatus

MAX_WAIT_SECONDS = 300
EVENT_SECONDS = 0.5

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])


@router.get("", name="list_jobs")
def list_page(
    caller: CallerParam,
    status: Annotated[list[JobStatus], Query(default_factory=list)],
    kind: JobKind | None = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 20,
    cursor: Annotated[str | None, Query(pattern=r"^job_[0-9a-f]+$")] = None,
) -> responses.JobPage:
    """List jobs, newest first."""
    jobs = list_jobs(
        caller.backends.db, caller.owner, limit=limit + 1, before=cursor, statuses=status, kind=kind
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
) -> responses.Job:
    if wait and await run_in_threadpool(is_active, caller.backends.db, caller.owner, job_id):
        await hold_open(request, caller.watcher.until_ended(job_id, wait))
    return await run_in_threadpool(show_job, caller, job_id)


def _existing_job(job_id: JobId, caller: CallerParam) -> responses.Job:
    """This is a dependency so that a missing job gets a 404 and not a broken stream."""
    return show_job(caller, job_id)


@router.get(
    "/{job_id}/events",
    name="follow_job",
    response_class=EventSourceResponse,
    dependencies=[LIMIT_OPEN_REQUESTS],
)
async def events(
    job: Annotated[responses.Job, Depends(_existing_job)], caller: CallerParam
) -> AsyncIterator[ServerSentEvent]:
    """Send the job each time it changes. Events are named `progress`, and the last by status."""
    sent = None
    while job.status in ACTIVE:
        state = (
            job.stage,
            job.progress.done,
            job.proof,
            len(job.outputs),
            job.waiting_for,
            job.activity,
            job.status,
            job.reference,
        )
        if state != sent:
            yield ServerSentEvent(event="progress", data=job)
            sent = state
        await caller.watcher.until_ended(job.id, EVENT_SECONDS)
        if caller.watcher.closing:
            return
        try:
            job = await run_in_threadpool(show_job, caller, job.id)
        except JobNotFoundError:
            yield ServerSentEvent(event="deleted", data={"id": job.id})
            return
        except StoreUnavailableError:
            continue
    yield ServerSentEvent(event=job.status, data=job)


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


@router.delete("/{job_id}", name="delete_job", status_code=204)
def delete(job_id: JobId, caller: CallerParam) -> None:
    """Stop the job and forget it. Its takes stay in the cache, and its files until the next gc."""
    controls.delete_job(caller.backends.db, caller.owner, job_id)
