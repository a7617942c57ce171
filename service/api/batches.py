"""The routes of batches. A job joins one with its field `batch`."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Response

from books.fetching.fetch import check_webhook_url
from books.formatting import counted
from books.planning.output_names import folder_name
from models.audio.formats import Delivery
from models.keys import digest
from rhapsode_schema.batches import (
    BatchChange,
    BatchEntry,
    BatchEntryPage,
    BatchRequest,
    JobBatch,
    JobBatchPage,
    JobCounts,
    RefusedBook,
)
from rhapsode_schema.responses import Job, Webhook
from service.api.context import Caller, CallerParam
from service.api.job_responses import present, show_job
from service.api.submission import KeyHeader, key_in
from store.batches import controls, membership, status
from store.batches.entries import list_entries
from store.batches.refusals import add_refused_book
from store.errors import BatchNotFoundError
from store.jobs.status import get_jobs
from store.jobs.submissions import NewJob
from store.scheduling.fair_share import queues_with_work

router = APIRouter(prefix="/v1/batches", tags=["batches"])


async def _batch_id(batch_id: Annotated[str, Path()]) -> str:
    if not batch_id.isprintable():  # PostgreSQL cannot even look for a NUL.
        raise BatchNotFoundError(batch_id)
    return batch_id


BatchId = Annotated[str, Depends(_batch_id)]


@router.post("", status_code=201)
def create_batch(
    caller: CallerParam,
    response: Response,
    request: BatchRequest | None = None,
    idempotency_key: KeyHeader = None,
) -> JobBatch:
    """Start a batch. Then send each book or text with the batch's id as `batch`."""
    request = request or BatchRequest()
    if request.webhook_url is not None:
        check_webhook_url(request.webhook_url, caller.backends.settings.fetch)
    new = membership.NewBatch(
        owner=caller.owner,
        idempotency_key=key_in(idempotency_key),
        request_digest=digest(request.model_dump(exclude_defaults=True)),
        **dict(request),
    )
    batch_id = membership.create_batch(caller.backends.db, new)
    response.headers["Location"] = f"/v1/batches/{batch_id}"
    return get_batch(batch_id, caller)


@router.get("")
def list_batches(
    caller: CallerParam,
    limit: Annotated[int, Query(ge=1, le=200)] = 20,
    cursor: Annotated[str | None, Query(pattern=r"^batch_[0-9a-f]+$")] = None,
) -> JobBatchPage:
    """List batches, newest first."""
    found = status.list_batches(caller.backends.db, caller.owner, limit=limit + 1, before=cursor)
    return JobBatchPage(
        data=[present_batch(caller, batch) for batch in found[:limit]],
        next_cursor=found[limit - 1].id if len(found) > limit else None,
    )


@router.get("/{batch_id}")
def get_batch(batch_id: BatchId, caller: CallerParam) -> JobBatch:
    return present_batch(caller, status.get_batch(caller.backends.db, caller.owner, batch_id))


@router.get("/{batch_id}/entries")
def list_batch_entries(
    batch_id: BatchId,
    caller: CallerParam,
    limit: Annotated[int, Query(ge=1, le=1000)] = 1000,
    cursor: Annotated[str | None, Query(pattern=r"^job_[0-9a-f]+$")] = None,
) -> BatchEntryPage:
    """List the batch's jobs in brief, in the order in which they joined."""
    if not membership.has_batch(caller.backends.db, caller.owner, batch_id):
        raise BatchNotFoundError(batch_id)
    found = list_entries(caller.backends.db, batch_id, limit=limit + 1, after=cursor)
    return BatchEntryPage(
        data=[BatchEntry.model_validate(each, from_attributes=True) for each in found[:limit]],
        next_cursor=found[limit - 1].job if len(found) > limit else None,
    )


@router.patch("/{batch_id}")
def change_batch(batch_id: BatchId, change: BatchChange, caller: CallerParam) -> JobBatch:
    if change.title is not None:
        membership.change_batch(caller.backends.db, caller.owner, batch_id, title=change.title)
    if change.size is not None:
        membership.resize_batch(caller.backends.db, caller.owner, batch_id, change.size)
    return get_batch(batch_id, caller)


@router.post("/{batch_id}/refusals", status_code=201)
def report_refusal(batch_id: BatchId, refused: RefusedBook, caller: CallerParam) -> Job:
    """Record a book whose upload was refused as a failed job, which the batch then reports."""
    job = NewJob(
        owner=caller.owner,
        kind="book",
        title=refused.title,
        metadata=refused.metadata,
        delivery=Delivery().as_json(),
        batch_id=batch_id,
        batch_entry=refused.name,
        batch_folder=folder_name(refused.title),
    )
    message = f"The book was refused at upload. {refused.message}"
    return show_job(caller, add_refused_book(caller.backends.db, job, message))


@router.post("/{batch_id}/cancel")
def cancel_batch(batch_id: BatchId, caller: CallerParam) -> JobBatch:
    """Cancel every job that has not ended. What is finished is kept."""
    controls.cancel_batch(caller.backends.db, caller.owner, batch_id)
    return get_batch(batch_id, caller)


@router.post("/{batch_id}/retry", status_code=202)
def retry_batch(batch_id: BatchId, caller: CallerParam) -> JobBatch:
    """Queue again what its failed and cancelled jobs have not finished."""
    backends = caller.backends
    quota = backends.settings.quota_of(caller.owner)
    controls.retry_batch(backends.db, caller.owner, batch_id, quota)
    backends.dispatcher.wake(queues_with_work(backends.db))
    return get_batch(batch_id, caller)


@router.delete("/{batch_id}", status_code=204)
def delete_batch(batch_id: BatchId, caller: CallerParam) -> None:
    """Delete the batch and all of its jobs."""
    controls.delete_batch(caller.backends.db, caller.owner, batch_id)


def present_batch(caller: Caller, batch: status.Batch) -> JobBatch:
    waiting_for = _waiting_for(caller, batch)
    eta_seconds = None if waiting_for else batch.eta_seconds
    finishes_at = (
        None if eta_seconds is None else datetime.now(UTC) + timedelta(seconds=eta_seconds)
    )
    return JobBatch(
        id=batch.id,
        title=batch.title,
        status=batch.status,
        size=batch.size,
        counts=JobCounts(**status.counts_of(batch)),
        fraction=round(batch.fraction, 4),
        audio_seconds=round(batch.audio_seconds, 1),
        eta_seconds=eta_seconds,
        finishes_at=batch.ended_at or finishes_at,
        waiting_for=waiting_for,
        webhook=batch.webhook and Webhook.model_validate(batch.webhook, from_attributes=True),
        metadata=batch.metadata,
        created_at=batch.created_at,
        ended_at=batch.ended_at,
    )


def _waiting_for(caller: Caller, batch: status.Batch) -> str | None:
    """Its jobs finish in order, so it waits for whatever its first unfinished job waits for."""
    if batch.first_unfinished is not None:
        jobs = get_jobs(caller.backends.db, [batch.first_unfinished])
        return next((present(caller, job).waiting_for for job in jobs), None)
    return f"{counted(batch.jobs_to_come, 'more job')} to be sent" if batch.jobs_to_come else None
