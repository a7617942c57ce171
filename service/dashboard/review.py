"""Renders the page on which flagged lines are heard, and accepted, retaken or corrected.

An owner's own project is reviewed in the editor. This page is for a text, a book with no project,
and an admin who looks at another owner's job.
"""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import Field

from service.api import review
from service.api.context import CallerParam, JobId
from service.api.job_responses import present
from service.api.requests import MAX_ROW, Review
from service.dashboard.jobs import as_owner
from service.dashboard.rendering import render
from store.jobs.status import get_job
from store.proofing.choices import kept_positions
from store.proofing.results import failed_positions

SEGMENTS_PER_PAGE = 50
MAX_KEPT = 1000
Position = Annotated[int, Field(ge=0, le=MAX_ROW)]
_MESSAGES = {
    "accept": "Accepted.",
    "flag": "It is flagged again.",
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
    keep: Annotated[tuple[Position, ...], Query(max_length=MAX_KEPT)] = (),
) -> Response:
    """`keep` has the positions of lines that were decided on this page, which stay listed."""
    viewer, caller = caller.owner, as_owner(caller, job_id)
    db = caller.backends.db
    job = present(caller, get_job(db, caller.owner, job_id, with_outputs=False))
    if job.project and viewer == caller.owner:
        return RedirectResponse(f"/admin/projects/{job.project}?panel=checks")
    if show == "flagged":
        keep += tuple(failed_positions(db, job_id, int(cursor or 0), SEGMENTS_PER_PAGE + 1))
    page = review.review_page(caller, job_id, show, cursor, SEGMENTS_PER_PAGE, keep)
    kept = kept_positions(db, job_id, [each.position for each in page.data if each.choice])
    return render(request, "review.html", job=job, page=page, kept=kept, show=show, cursor=cursor)


@router.post("/review")
def choose(job_id: JobId, choice: Annotated[Review, Form()], caller: CallerParam) -> dict[str, str]:
    review.apply_review(as_owner(caller, job_id), job_id, choice, caller.dashboard_quota)
    return {"message": _MESSAGES[choice.action]}


@router.get("/takes/{position}")
def take_audio(
    job_id: JobId, position: review.Position, caller: CallerParam, request: Request
) -> Response:
    return review.take_audio(job_id, position, as_owner(caller, job_id), request)


@router.get("/report.csv")
def report(job_id: JobId, caller: CallerParam, request: Request) -> Response:
    return review.report_as_csv(job_id, as_owner(caller, job_id), request)
