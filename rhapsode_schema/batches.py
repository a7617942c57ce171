"""What the routes of batches take and give."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from rhapsode_schema.fields import EntryName, JsonObject, Name, Note, Request, ShortText
from rhapsode_schema.responses import Response, Status, Webhook

SUMMARY_NAME = "summary.csv"
SUMMARY_COLUMNS = (
    "title", "file", "status", "attention", "reasons", "folder", "files", "audio_seconds", "job",
    "metadata",
)  # fmt: skip

Size = Annotated[
    int,
    Field(ge=1, le=10**6, description="How many jobs it will have. It does not end with fewer."),
]


class BatchRequest(Request, frozen=True):
    title: Name = ""
    size: Size | None = None
    webhook_url: ShortText | None = Field(None, description="It is told when every job has ended.")
    metadata: JsonObject = Field({}, description="Your own values, which come back with it.")


class BatchChange(Request, frozen=True):
    title: Name | None = None
    size: Size | None = None


class RefusedBook(Request, frozen=True):
    name: EntryName = Field(description="The `batch_entry` that it was sent with.")
    title: Name
    message: Note = Field(description="Why it was refused.")
    metadata: JsonObject = Field({}, description="Your own values, which come back with the job.")


class JobCounts(Response, frozen=True):
    total: int
    queued: int
    running: int
    succeeded: int
    failed: int
    cancelled: int
    attention: int = Field(description="Jobs of any status that have a reason in `attention`.")


class JobBatch(Response, frozen=True):
    id: str
    title: str
    status: Status = Field(description="It has failed if any job has, once all have ended.")
    size: int | None = Field(description="How many jobs it was said to have.")
    counts: JobCounts
    fraction: float = Field(description="How much of its text is done, from 0 to 1.")
    audio_seconds: float = Field(description="Made so far. That of running jobs is an estimate.")
    eta_seconds: float | None = Field(description="Null until its pace is known, or if it waits.")
    finishes_at: datetime | None = Field(description="When it is expected to end.")
    waiting_for: str | None = Field(description="Why it cannot move or end, if it cannot.")
    webhook: Webhook | None
    metadata: dict[str, Any]
    created_at: datetime
    ended_at: datetime | None

    @property
    def has_ended(self) -> bool:
        return self.status not in ("queued", "running")


class BatchEntry(Response, frozen=True):
    """A job of a batch, in brief."""

    job: str = Field(description="The job's id.")
    name: str | None = Field(description="The `batch_entry` that it was sent with.")
    title: str
    folder: str = Field(description="Its folder in a download. It is unique, and never changes.")
    status: Status
    outputs_version: int
    idempotency_key: str | None = Field(description="The key that it was sent with.")

    @property
    def has_ended(self) -> bool:
        return self.status not in ("queued", "running")


class BatchEntryPage(Response, frozen=True):
    data: list[BatchEntry]
    next_cursor: str | None = Field(description="Pass it as `cursor` for the next page.")


class JobBatchPage(Response, frozen=True):
    data: list[JobBatch]
    next_cursor: str | None = Field(description="Pass it as `cursor` for the next, older page.")
