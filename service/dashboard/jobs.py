"""Renders the list of jobs and a job's page. An admin sees every owner's jobs there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self, get_args
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response
from pydantic import AfterValidator, BaseModel, Field

from rhapsode_schema import responses
from rhapsode_schema.text import clean
from service.api import audio
from service.api.context import Caller, CallerParam, JobId
from service.api.job_responses import present
from service.api.jobs import ReasonCode
from service.dashboard.rendering import render
from store.errors import JobNotFoundError
from store.jobs.controls import dismiss_reason
from store.jobs.details import audio_seconds, list_chapters, list_failed_rows, sidecar_names
from store.jobs.outputs import bound_outputs
from store.jobs.status import Job, get_job, get_jobs, owner_of
from store.jobs.submissions import JobKind
from store.monitoring.job_search import JobSearch, JobState, count_by_state, find_jobs
from store.states import JobStatus

JOBS_PER_PAGE = 50
ROWS_PER_PAGE = 100
ALL_STATES: tuple[JobState, ...] = get_args(JobState)
KIND_NAMES = {"book": "books", "speech": "texts", "voice": "voices"}

SearchText = Annotated[str, Field(max_length=200), AfterValidator(clean)]
Offset = Annotated[int, Query(ge=0, le=10**9)]

router = APIRouter(prefix="/admin/jobs")


class JobFilter(BaseModel, frozen=True):
    q: SearchText = ""
    owner: SearchText = ""
    status: Literal["", JobState] = ""
    kind: Literal["", JobKind] = ""
    attention: Literal["", "true"] = ""
    before: SearchText = ""

    def limited_to(self, caller: Caller) -> Self:
        """Whatever owner an ordinary key asks for, it gets its own."""
        return self.model_copy(update={"owner": caller.visible_owner or self.owner})

    @property
    def search(self) -> JobSearch:
        return JobSearch(self.q, self.owner.lower(), self.kind or None, bool(self.attention))

    @property
    def states(self) -> Sequence[JobState]:
        return [self.status] if self.status else ALL_STATES

    @property
    def description(self) -> str:
        text = self.q and f"“{self.q}” in the title or id"
        owner = self.owner and f"owner {self.owner}"
        parts = [text, owner, KIND_NAMES.get(self.kind), self.status]
        return ", ".join(filter(None, [*parts, self.attention and "needs attention"]))

    def link(self, **changes: str) -> str:
        fields = {name: str(value) for name, value in self if name != "before"} | changes
        return f"/admin/jobs?{urlencode({k: v for k, v in fields.items() if v})}".rstrip("?")


@dataclass(frozen=True)
class JobRow:
    job: responses.Job
    owner: str
    estimated_seconds: float
    real_seconds: float | None  # It is known once the job has succeeded.

    @property
    def seconds(self) -> float | None:
        """The estimate of a book that has not been read is too rough to show."""
        return (self.real_seconds or self.estimated_seconds) if self.job.progress.total else None


def rows_of(caller: Caller, jobs: Sequence[Job]) -> list[JobRow]:
    succeeded = [job.id for job in jobs if job.status == JobStatus.SUCCEEDED]
    real = audio_seconds(caller.backends.db, succeeded)
    return [
        JobRow(present(caller, job), job.owner, job.estimated_seconds, real.get(job.id))
        for job in jobs
    ]


@router.get("")
def jobs_page(
    request: Request, caller: CallerParam, filters: Annotated[JobFilter, Query()]
) -> Response:
    db, search = caller.backends.db, filters.limited_to(caller).search
    found = find_jobs(db, search, filters.states, JOBS_PER_PAGE + 1, before=filters.before)
    counts = count_by_state(db, search)
    return render(
        request,
        "jobs.html",
        filter=filters,
        kinds=KIND_NAMES,
        counts=counts,
        matches=sum(counts[state] for state in filters.states),
        rows=rows_of(caller, get_jobs(db, [job.id for job in found[:JOBS_PER_PAGE]])),
        has_older=len(found) > JOBS_PER_PAGE,
    )


@router.get("/{job_id}")
def job_page(
    request: Request, job_id: JobId, caller: CallerParam, chapter: Offset = 0, failure: Offset = 0
) -> Response:
    db = caller.backends.db
    job = get_job(db, as_owner(caller, job_id).owner, job_id, with_outputs=False)
    return render(
        request,
        "job.html",
        row=rows_of(caller, [job])[0],
        bound=bound_outputs(db, job_id),
        chapters=list_chapters(db, job_id, chapter, ROWS_PER_PAGE + 1),
        sidecars=sidecar_names(db, job_id, chapter, ROWS_PER_PAGE),
        failed_rows=list_failed_rows(db, job_id, failure, ROWS_PER_PAGE + 1),
        offsets={"chapter": chapter, "failure": failure},
        per_page=ROWS_PER_PAGE,
    )


@router.get("/{job_id}/outputs/{name}")
def chapter_audio(job_id: JobId, name: str, caller: CallerParam, request: Request) -> Response:
    return audio.named_output(job_id, name, as_owner(caller, job_id), request)


@router.get("/{job_id}/zip")
def all_audio(job_id: JobId, caller: CallerParam, request: Request) -> Response:
    return audio.download_zip(job_id, as_owner(caller, job_id), request)


@router.delete("/{job_id}/attention/{code}", status_code=204)
def dismiss(job_id: JobId, code: ReasonCode, caller: CallerParam) -> None:
    dismiss_reason(caller.backends.db, as_owner(caller, job_id).owner, job_id, code)


def as_owner(caller: Caller, job_id: str) -> Caller:
    """An admin acts as the job's owner. To any other owner, the job does not exist."""
    owner = owner_of(caller.backends.db, job_id)
    if caller.visible_owner not in (None, owner):
        raise JobNotFoundError(job_id)
    return replace(caller, owner=owner)
