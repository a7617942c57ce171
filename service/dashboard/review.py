"""The page on which flagged lines are heard, and accepted, retaken or corrected."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from service.api import review
from service.api.context import CallerParam, JobId
from service.api.job_responses import present
from service.api.requests import Review
from service.dashboard.jobs import as_owner
from service.dashboard.rendering import render
from store.errors import JobNotFoundError
from store.jobs.status import get_job

SEGMENTS_PER_PAGE = 50
_DONE = {
    "accept": "Accepted.",
    "retake": "It will be said again, and its chapter rebuilt.",
    "correct": "Corrected. Its chapter will be rebuilt.",
    "forget": "Later renders will not use this choice.",
}

router = APIRouter(prefix="/admin/jobs/{job_id}")


@router.get("/review")
def review_page(
    request: Request,
    job_id: JobId,
    caller: CallerParam,
    show: Literal["flagged", "reviewed"] = "flagged",
    cursor: review.Cursor = None,
) -> Response:
    try:
        caller = as_owner(caller, job_id)
        job = get_job(caller.backends.db, caller.owner, job_id, with_outputs=False)
        page = review.list_segments(job_id, caller, show, cursor, SEGMENTS_PER_PAGE)
    except JobNotFoundError:
        return render(request, "no_job.html", 404)
    return render(
        request,
        "review.html",
        job=present(caller, job),
        page=page,
        show=show,
        cursor=cursor,
    )


@router.post("/review")
def choose(job_id: JobId, choice: Annotated[Review, Form()], caller: CallerParam) -> dict[str, str]:
    review.apply_review(as_owner(caller, job_id), job_id, choice, quota=None)
    return {"message": _DONE[choice.action]}


@router.get("/takes/{position}")
def take_audio(
    job_id: JobId, position: review.Position, caller: CallerParam, request: Request
) -> Response:
    return review.take_audio(job_id, position, as_owner(caller, job_id), request)


@router.get("/report.csv")
def report(job_id: JobId, caller: CallerParam) -> Response:
    return review.report_as_csv(job_id, as_owner(caller, job_id))
