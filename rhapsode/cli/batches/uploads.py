"""Sends books into a batch. Given the same command again, it sends only what is missing."""

import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from books.formatting import counted, size
from models.keys import digest
from models.text.script import abridged
from rhapsode.answers import Batch, BatchEntry
from rhapsode.cli.batches.checks import Book
from rhapsode.cli.progress import Bar
from rhapsode.client import Client
from rhapsode.errors import ApiError

# A batch's metadata holds, under this key, a hash of the command that made it.
COMMAND_KEY = "command"
QUOTA_RETRY_SECONDS = 10
_REFUSED_ALONE = (400, 404, 409, 413)


@dataclass
class Upload:
    """What a run has to send, and what has become of it."""

    batch: Batch
    present: Mapping[str, BatchEntry]  # These are the batch's jobs before the run, by name.
    missing: Sequence[Book]
    sent: list[Book] = field(default_factory=list)
    refused: list[tuple[Book, ApiError]] = field(default_factory=list)


def plan_upload(
    client: Client, command: str, books: Sequence[Book], details: Mapping[str, Any], *, is_new: bool
) -> Upload:
    """Find the batch that this command made last, or start one."""
    last = next((b for b in client.batches() if b.metadata.get(COMMAND_KEY) == command), None)
    if last is not None and not is_new:
        present = {each.name: each for each in client.batch_entries(last.id) if each.name}
        # A manifest that now lists quite other books is another night's work.
        if not present or any(book.name in present for book in books):
            missing = [book for book in books if not _is_sent(book, present.get(book.name))]
            return Upload(last, present, missing)
    # With this key, two copies of the command that start together make one batch.
    key = f"{command}:{last.id if last else 'first'}:{len(books)}"
    fields = {**details, "metadata": {**details["metadata"], COMMAND_KEY: command}}
    batch = client.create_batch(idempotency_key=key, size=len(books), **fields)
    return Upload(batch, {}, books)


def send(client: Client, upload: Upload, *, waits_for_quota: bool) -> Batch:
    """Send the missing books in order. One that the service refuses does not stop the others."""
    batch_id, missing = upload.batch.id, upload.missing
    if missing:
        # A replacement does not add to the count, so the batch cannot end until all are in.
        client.change_batch(batch_id, size=upload.batch.counts.total + len(missing))
    sizes = [book.file.stat().st_size for book in missing]
    total, done = sum(sizes), 0
    with closing(Bar()) as bar:
        for number, (book, book_size) in enumerate(zip(missing, sizes, strict=True), start=1):
            text = f"Sending {number:,} of {counted(len(missing), 'book')}, {size(total)} in all"
            bar.report(text, done / max(total, 1), "sending")
            while (error := _send_one(client, upload, book)) is not None:
                if not (waits_for_quota and error.error.code == "queue_limit_exceeded"):
                    raise error
                bar.report(f"{text}. Waiting for room in your quota", done / max(total, 1), "quota")
                time.sleep(QUOTA_RETRY_SECONDS)
            done += book_size
    return client.change_batch(batch_id, size=client.batch(batch_id).counts.total)


def _send_one(client: Client, upload: Upload, book: Book) -> ApiError | None:
    """Return an error that is not about this book, and that the next would meet too."""
    fields: dict[str, Any] = {"batch": upload.batch.id, "batch_entry": book.name, **book.options}
    job = None
    try:
        # A book that was changed back finds its replaced job under the key, and needs another key.
        while job is None or job.batch is None:
            key = f"{book.fingerprint}:{digest([upload.batch.id, book.name, job and job.id])}"
            job = client.submit_book(book.file, idempotency_key=key, **fields)
    except ApiError as error:
        if error.status not in _REFUSED_ALONE or error.error.code == "batch_not_found":
            return error
        upload.refused.append((book, error))
        client.report_refusal(
            upload.batch.id,
            name=book.name,
            title=book.title,
            message=abridged(error.error.message),
            metadata=book.options.get("metadata"),
        )
    else:
        upload.sent.append(book)
    return None


def _is_sent(book: Book, entry: BatchEntry | None) -> bool:
    return entry is not None and (entry.idempotency_key or "").startswith(f"{book.fingerprint}:")
