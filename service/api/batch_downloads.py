"""The routes that serve a batch's summary, and all its files with a folder for each title."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from books.report import in_chunks
from books.report_csv import csv_line
from rhapsode_schema.batches import SUMMARY_COLUMNS, SUMMARY_NAME
from service.api.audio import ZIP, read_output
from service.api.batches import BatchId
from service.api.context import Caller, CallerParam
from service.api.job_responses import present
from service.api.ranges import range_response
from service.api.snapshots import ArchiveContents
from store.batches.entries import Entry, pages_of_entries
from store.batches.status import get_batch
from store.blobs.protocol import attachment
from store.database import Database
from store.jobs.status import Job, get_jobs
from store.states import ACTIVE

router = APIRouter(prefix="/v1/batches/{batch_id}", tags=["batches"])


@router.get("/summary.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def download_batch_summary(batch_id: BatchId, caller: CallerParam) -> Response:
    """Download a table with a row for each job: its status, its folder and what needs attention."""
    db = caller.backends.db
    get_batch(db, caller.owner, batch_id)
    headers = {"Content-Disposition": attachment(SUMMARY_NAME)}
    return StreamingResponse(_summary(caller, db, batch_id), media_type="text/csv", headers=headers)


@router.head("/zip", include_in_schema=False)
@router.get(
    "/zip",
    response_class=Response,
    responses={
        200: {"content": {ZIP: {}}},
        206: {"content": {ZIP: {}}, "description": "The range asked for."},
    },
)
def download_batch(batch_id: BatchId, caller: CallerParam, request: Request) -> Response:
    """Download the summary, and the files of each job that has ended in a folder of its own."""
    backends = caller.backends
    with ExitStack() as resources:
        contents = ArchiveContents(backends.settings, partial(read_output, caller))
        resources.callback(contents.close)
        with backends.db.snapshot() as snapshot:
            get_batch(snapshot, caller.owner, batch_id)
            contents.add_table(SUMMARY_NAME, _summary(caller, snapshot, batch_id))
            # Reports are left out, since every one would have to be written before the first byte.
            for entry in chain.from_iterable(pages_of_entries(snapshot, batch_id)):
                if entry.status not in ACTIVE:
                    contents.add_outputs(snapshot, caller.owner, entry.job, f"{entry.folder}/")
        archive = contents.as_zip()
        headers = {"Content-Disposition": attachment(f"{batch_id}.zip"), "Content-Type": ZIP}
        return range_response(request, archive.size, archive.etag, archive.read, headers, resources)


def _summary(caller: Caller, db: Database, batch_id: str) -> Iterator[bytes]:
    def lines() -> Iterator[str]:
        # Without the byte order mark, Excel misreads UTF-8.
        yield "\ufeff" + csv_line(SUMMARY_COLUMNS)
        for page in pages_of_entries(db, batch_id):
            jobs = {job.id: job for job in get_jobs(db, [entry.job for entry in page])}
            for entry in page:
                if job := jobs.get(entry.job):
                    cells = _summary_cells(caller, entry, job)
                    yield csv_line(cells[name] for name in SUMMARY_COLUMNS)

    return in_chunks(lines())


def _summary_cells(caller: Caller, entry: Entry, stored: Job) -> dict[str, object]:
    job = present(caller, stored)
    has_files = job.has_ended and job.output_count > 0
    return {
        "title": job.title,
        "file": entry.name,
        "status": job.status,
        "attention": " ".join(dict.fromkeys(reason.code for reason in job.attention)),
        "reasons": " ".join(reason.message for reason in job.attention),
        "folder": entry.folder if has_files else None,
        "files": job.output_count if has_files else 0,
        "audio_seconds": round(entry.audio_seconds, 1) if has_files else 0,
        "job": job.id,
        "metadata": json.dumps(job.metadata, ensure_ascii=False) if job.metadata else None,
    }
