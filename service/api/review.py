"""The routes of a job's report, and of reviewing its lines."""

from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack, closing
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from pydantic import BaseModel, Field

from books import report, report_csv
from books.packaging import metadata_sheet
from books.review import Address, forget_choices, review
from configs.settings import Quota
from models.audio.wav import MEDIA_TYPE
from rhapsode_schema import responses
from rhapsode_schema.reports import Report, ReportSegment
from service.api.context import Caller, CallerParam, JobId
from service.api.job_responses import show_job, warnings_of
from service.api.ranges import range_response
from service.api.requests import MAX_ROW, Review
from service.api.snapshots import ReportFile
from store.blobs import read_verified
from store.blobs.protocol import attachment
from store.database import Database
from store.jobs.status import Job, get_job
from store.proofing.results import find_take, list_for_review
from store.states import Choice

CSV = "text/csv; charset=utf-8"

Position = Annotated[int, Path(ge=0, le=MAX_ROW)]
Cursor = Annotated[str | None, Query(pattern=r"^[0-9]{1,9}$")]

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["proofing"])


class ReviewPage(BaseModel):
    data: list[ReportSegment]
    next_cursor: str | None = Field(description="Pass it as `cursor` for the next page.")


@router.get("/report", name="get_report", response_model=Report)
def report_as_json(job_id: JobId, caller: CallerParam, request: Request) -> Response:
    """Show what was written, said and heard in each row, and all that was left out."""
    return _send_report(
        request, caller, job_id, report.as_json, {"Content-Type": "application/json"}
    )


@router.get(
    "/report.csv",
    name="download_report",
    response_class=Response,
    responses={200: {"content": {CSV: {}}}},
)
def report_as_csv(job_id: JobId, caller: CallerParam, request: Request) -> Response:
    headers = {"Content-Disposition": attachment(report_csv.FILE_NAME), "Content-Type": CSV}
    return _send_report(request, caller, job_id, report_csv.as_csv, headers)


@router.get(
    "/metadata.csv",
    name="download_metadata_sheet",
    response_class=Response,
    responses={200: {"content": {CSV: {}}}},
)
def metadata_as_csv(job_id: JobId, caller: CallerParam, request: Request) -> Response:
    """What shops' upload forms ask about a book, with its chapters and files so far."""
    if _owned(caller, job_id).kind != "book":
        raise HTTPException(404, f"Job {job_id} is not a book, so it has no metadata sheet.")
    headers = {"Content-Disposition": attachment(metadata_sheet.FILE_NAME), "Content-Type": CSV}
    return _send_report(request, caller, job_id, metadata_sheet.as_csv, headers)


def _send_report(
    request: Request,
    caller: Caller,
    job_id: str,
    write: Callable[[Database, Job, list[str]], Iterable[bytes]],
    headers: dict[str, str],
) -> Response:
    with ExitStack() as resources:
        file = resources.enter_context(closing(ReportFile(caller.backends.settings)))
        with caller.backends.db.snapshot() as snapshot:
            job = get_job(snapshot, caller.owner, job_id, with_outputs=False)
            saved = file.save(write(snapshot, job, warnings_of(job)))
        read = partial(file.read, saved)
        return range_response(request, saved.size, saved.sha256, read, headers, resources)


@router.get("/review", name="list_segments_for_review")
def list_segments(
    job_id: JobId,
    caller: CallerParam,
    show: Literal["flagged", "reviewed"] = "flagged",
    cursor: Cursor = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
) -> ReviewPage:
    """List the segments that are flagged, or those that have been reviewed."""
    _owned(caller, job_id)
    return review_page(caller, job_id, show, cursor, limit)


def review_page(
    caller: Caller,
    job_id: str,
    show: str,
    cursor: str | None,
    limit: int,
    also: Collection[int] = (),
) -> ReviewPage:
    found = list_for_review(
        caller.backends.db,
        job_id,
        reviewed=show == "reviewed",
        start=int(cursor or 0),
        limit=limit + 1,
        also=also,
    )
    return ReviewPage(
        data=[report.show_segment(*each) for each in found[:limit]],
        next_cursor=str(found[limit][1].position) if len(found) > limit else None,
    )


@router.post("/review", name="review_line")
def choose(job_id: JobId, request: Review, caller: CallerParam) -> responses.Job:
    """Accept a line, flag it again, retake it or correct its text. After the last two the job runs
    again, for that line and its chapter. The choice holds for later renders, until `forget`."""
    apply_review(caller, job_id, request, caller.backends.settings.quota_of(caller.owner))
    return show_job(caller, job_id)


def apply_review(caller: Caller, job_id: str, request: Review, quota: Quota | None) -> None:
    _owned(caller, job_id)
    backends, owner = caller.backends, caller.owner
    where = Address(request.row, request.segment, request.take)
    if request.action == "forget":
        forget_choices(backends, owner, job_id, where)
    else:
        review(backends, owner, job_id, where, Choice(request.action), request.text, quota)
        backends.wake_for(job_id)


@router.get(
    "/takes/{position}",
    name="download_take",
    response_class=Response,
    responses={200: {"content": {MEDIA_TYPE: {}}}},
)
def take_audio(
    job_id: JobId, position: Position, caller: CallerParam, request: Request
) -> Response:
    """Download one segment's take, as it is before mastering."""
    _owned(caller, job_id)
    take = find_take(caller.backends.db, job_id, position)
    wav = read_verified(caller.backends.blobs, take.blob, take.sha256) if take else None
    if take is None or wav is None:
        raise HTTPException(
            404, f"The cache has no take for position {position}. Play its chapter."
        )
    headers = {"Cache-Control": "no-store", "Content-Type": MEDIA_TYPE}
    return range_response(
        request, take.size, take.sha256, lambda start, stop: iter([wav[start:stop]]), headers
    )


def _owned(caller: Caller, job_id: str) -> Job:
    return get_job(caller.backends.db, caller.owner, job_id, with_outputs=False)
