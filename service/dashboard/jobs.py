"""The pages of jobs. Unlike the API, they show and steer every owner's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import AfterValidator, BaseModel, Field

from books.formatting import counted
from rhapsode_schema import responses
from rhapsode_schema.fields import Priority
from rhapsode_schema.text import clean
from service.api import audio
from service.api.context import Caller, CallerParam, JobId
from service.api.job_responses import present
from service.dashboard.rendering import render
from store.errors import ConflictError, JobNotFoundError
from store.jobs import controls
from store.jobs.details import list_chapters, list_failed_rows
from store.jobs.outputs import bound_outputs
from store.jobs.status import Job, get_job, list_jobs, owner_of
from store.jobs.submissions import JobKind
from store.monitoring.overview import count_jobs
from store.scheduling.fair_share import queues_with_work
from store.states import ACTIVE, JobStatus

JOBS_PER_PAGE = 50
ROWS_PER_PAGE = 100
MAX_BULK_JOBS = 2000

Typed = Annotated[str, Field(max_length=200), AfterValidator(clean)]
Offset = Annotated[int, Query(ge=0, le=10**9)]

router = APIRouter(prefix="/admin/jobs")


class Filter(BaseModel, frozen=True):
    q: Typed = ""
    owner: Typed = ""
    status: JobStatus | Literal[""] = ""
    kind: JobKind | Literal[""] = ""
    before: Typed = ""

    def find(self, caller: Caller, limit: int, among: Sequence[JobStatus] = ()) -> list[Job]:
        if self.status and among and self.status not in among:
            return []
        return list_jobs(
            caller.backends.db,
            self.owner.lower() or None,
            limit=limit,
            before=self.before or None,
            statuses=[self.status] if self.status else among,
            kind=self.kind or None,
            search=self.q,
            with_outputs=False,
        )

    def link(self, **changes: str) -> str:
        fields = {name: str(value) for name, value in self if name != "before"} | changes
        return f"/admin/jobs?{urlencode({k: v for k, v in fields.items() if v})}".rstrip("?")


class Bulk(Filter, frozen=True):
    action: Literal["cancel", "retry", "priority", "delete"]
    job: list[Typed] = []
    # Instead of `job`: those that the filter finds.
    everything: bool = False
    priority: Priority = 0


@dataclass(frozen=True)
class Row:
    job: responses.Job
    owner: str
    estimated_seconds: float


def rows_of(caller: Caller, jobs: Sequence[Job]) -> list[Row]:
    return [Row(present(caller, job), job.owner, job.estimated_seconds) for job in jobs]


@router.get("")
def jobs_page(request: Request, caller: CallerParam, which: Annotated[Filter, Query()]) -> Response:
    jobs = which.find(caller, JOBS_PER_PAGE + 1)
    return render(
        request,
        "jobs.html",
        filter=which,
        counts=count_jobs(caller.backends.db),
        rows=rows_of(caller, jobs[:JOBS_PER_PAGE]),
        has_older=len(jobs) > JOBS_PER_PAGE,
    )


@router.post("")
def steer(bulk: Annotated[Bulk, Form()], caller: CallerParam) -> dict[str, str]:
    db, job_ids = caller.backends.db, bulk.job
    if bulk.everything:
        fitting = {"retry": (JobStatus.FAILED, JobStatus.CANCELLED), "delete": ()}
        found = bulk.find(caller, MAX_BULK_JOBS + 1, fitting.get(bulk.action, ACTIVE))
        if bulk.action == "retry":
            found += [job for job in bulk.find(caller, MAX_BULK_JOBS, ACTIVE) if job.parked]
        job_ids = [job.id for job in found]
    refusals = [_steer(caller, job_id, bulk) for job_id in job_ids[:MAX_BULK_JOBS]]
    caller.backends.dispatcher.wake(queues_with_work(db))
    verb = {"cancel": "Cancelled", "retry": "Retried", "delete": "Deleted"}
    done, skipped = refusals.count(None), [refusal for refusal in refusals if refusal]
    message = f"{verb.get(bulk.action, 'Set the priority of')} {counted(done, 'job')}."
    if skipped:
        message += f" Skipped {len(skipped):,}. {skipped[0]}"
    if len(job_ids) > MAX_BULK_JOBS:
        message += " More than these match: narrow the search, or do it again."
    return {"message": message}


@router.get("/{job_id}")
def job_page(
    request: Request, job_id: JobId, caller: CallerParam, chapter: Offset = 0, fault: Offset = 0
) -> Response:
    db = caller.backends.db
    try:
        job = get_job(db, owner_of(db, job_id), job_id, with_outputs=False)
    except JobNotFoundError:
        return render(request, "no_job.html", 404)
    return render(
        request,
        "job.html",
        row=rows_of(caller, [job])[0],
        bound=bound_outputs(db, job_id),
        chapters=list_chapters(db, job_id, chapter, ROWS_PER_PAGE + 1),
        failed_rows=list_failed_rows(db, job_id, fault, ROWS_PER_PAGE + 1),
        offsets={"chapter": chapter, "fault": fault},
        per_page=ROWS_PER_PAGE,
    )


@router.get("/{job_id}/outputs/{name}")
def chapter_audio(job_id: JobId, name: str, caller: CallerParam, request: Request) -> Response:
    return audio.named_output(job_id, name, as_owner(caller, job_id), request)


@router.get("/{job_id}/zip")
def all_audio(job_id: JobId, caller: CallerParam) -> Response:
    return audio.all_outputs(job_id, as_owner(caller, job_id))


def as_owner(caller: Caller, job_id: str) -> Caller:
    return replace(caller, owner=owner_of(caller.backends.db, job_id))


def _steer(caller: Caller, job_id: str, bulk: Bulk) -> str | None:
    """Returns why it could not be done."""
    db = caller.backends.db
    try:
        owner = owner_of(db, job_id)
        match bulk.action:
            case "cancel":
                controls.cancel_job(db, owner, job_id)
            case "retry":
                controls.retry_job(db, owner, job_id)
            case "delete":
                controls.delete_job(db, owner, job_id)
            case "priority":
                controls.set_priority(db, owner, job_id, bulk.priority)
    except (ConflictError, JobNotFoundError) as error:
        return str(error)
    return None
