"""Renders the list of batches, a batch's page, and the form that starts one."""

from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from service.api import batch_downloads, batches, voices
from service.api.batches import BatchId, present_batch
from service.api.context import Caller, CallerParam
from service.dashboard.form_fields import MAIN, MORE, form_sections
from service.dashboard.jobs import Offset, SearchText, rows_of
from service.dashboard.rendering import render
from store.batches import controls
from store.batches.status import get_batch, list_batches
from store.jobs.filters import JobFilter
from store.jobs.status import list_oldest_jobs
from store.scheduling.fair_share import queues_with_work
from store.states import ACTIVE, JobStatus

BATCHES_PER_PAGE = 25
TITLES_PER_PAGE = 50
LISTED_FOR_ATTENTION = 10
# The form has the main options and these. The others describe a single book.
SHARED_OPTIONS = (
    "narrator", "publisher", "language", "dialogue_voice", "lexicon", "stored_lexicon",
    "encoding", "priority", "device",
)  # fmt: skip

View = Literal["all", "unfinished", "succeeded", "failed", "cancelled", "attention"]
_FILTERS: dict[View, JobFilter] = {
    "all": JobFilter(),
    "unfinished": JobFilter(ACTIVE),
    "succeeded": JobFilter([JobStatus.SUCCEEDED]),
    "failed": JobFilter([JobStatus.FAILED]),
    "cancelled": JobFilter([JobStatus.CANCELLED]),
    "attention": JobFilter(needs_attention=True),
}

router = APIRouter(prefix="/admin/batches")


@router.get("")
def batches_page(
    request: Request, caller: CallerParam, before: Annotated[SearchText, Query()] = ""
) -> Response:
    db, owner = caller.backends.db, caller.visible_owner
    found = list_batches(db, owner, limit=BATCHES_PER_PAGE + 1, before=before)
    rows = [(present_batch(caller, batch), batch.owner) for batch in found[:BATCHES_PER_PAGE]]
    has_older = len(found) > BATCHES_PER_PAGE
    return render(request, "batches.html", rows=rows, before=before, has_older=has_older)


@router.get("/new")
def new_batch_page(request: Request, caller: CallerParam) -> Response:
    sections, backends = form_sections("book"), caller.backends
    shared = [each for own in sections.values() for each in own if each.name in SHARED_OPTIONS]
    return render(
        request,
        "new_batch.html",
        sections={MAIN: sections[MAIN], MORE: shared},
        voices=voices.list_all(caller),
        default_voice=backends.catalog.entries[backends.settings.default_model].default_voice,
    )


@router.get("/{batch_id}")
def batch_page(
    request: Request,
    batch_id: BatchId,
    caller: CallerParam,
    show: View | None = None,
    start: Offset = 0,
) -> Response:
    db = caller.backends.db
    stored = get_batch(db, caller.visible_owner, batch_id)
    counts = {
        view: sum(stored.counts[status] for status in matching.statuses or JobStatus)
        for view, matching in _FILTERS.items()
    } | {"attention": stored.needing_attention}
    # Titles finish in order, so the first page of a long batch would soon show no work.
    is_long = counts["unfinished"] and counts["all"] > TITLES_PER_PAGE
    view = show or ("unfinished" if is_long else "all")
    shown = replace(_FILTERS[view], batch_id=batch_id)
    to_check = replace(_FILTERS["attention"], batch_id=batch_id)
    return render(
        request,
        "batch.html",
        batch=present_batch(caller, stored),
        owner=stored.owner,
        jobs_to_come=stored.jobs_to_come,
        counts=counts,
        view=view,
        start=start,
        per_page=TITLES_PER_PAGE,
        rows=rows_of(caller, list_oldest_jobs(db, shown, start, TITLES_PER_PAGE)),
        to_check=rows_of(
            caller, list_oldest_jobs(db, to_check, 0, LISTED_FOR_ATTENTION, failed_first=True)
        ),
    )


@router.post("/{batch_id}/cancel", status_code=204)
def cancel_batch(batch_id: BatchId, caller: CallerParam) -> None:
    batches.cancel_batch(batch_id, _as_owner(caller, batch_id))


@router.post("/{batch_id}/retry", status_code=204)
def retry_batch(batch_id: BatchId, caller: CallerParam) -> None:
    backends, owner = caller.backends, _as_owner(caller, batch_id).owner
    controls.retry_batch(backends.db, owner, batch_id, caller.dashboard_quota)
    backends.dispatcher.wake(queues_with_work(backends.db))


@router.post("/{batch_id}/stop-waiting", status_code=204)
def stop_waiting(batch_id: BatchId, caller: CallerParam) -> None:
    controls.stop_waiting(caller.backends.db, _as_owner(caller, batch_id).owner, batch_id)


@router.delete("/{batch_id}", status_code=204)
def delete_batch(batch_id: BatchId, caller: CallerParam) -> None:
    batches.delete_batch(batch_id, _as_owner(caller, batch_id))


@router.get("/{batch_id}/summary.csv")
def summary(batch_id: BatchId, caller: CallerParam) -> Response:
    return batch_downloads.download_batch_summary(batch_id, _as_owner(caller, batch_id))


@router.get("/{batch_id}/zip")
def all_files(batch_id: BatchId, caller: CallerParam, request: Request) -> Response:
    return batch_downloads.download_batch(batch_id, _as_owner(caller, batch_id), request)


def _as_owner(caller: Caller, batch_id: str) -> Caller:
    """An admin acts as the batch's owner. To any other owner, the batch does not exist."""
    batch = get_batch(caller.backends.db, caller.visible_owner, batch_id)
    return replace(caller, owner=batch.owner)
