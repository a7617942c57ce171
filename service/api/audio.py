"""The routes that serve a job's files."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response

from books.planning.output_names import file_name_words
from models.audio.formats import FORMATS, MEDIA_TYPES, media_type_of
from models.audio.subtitles import EXTENSIONS as SUBTITLE_EXTENSIONS
from service.api.context import Caller, CallerParam, JobId
from service.api.ranges import range_response
from service.api.snapshots import ArchiveContents
from store.blobs import is_intact
from store.blobs.checksums import read_checked
from store.blobs.protocol import Blobs, attachment
from store.database import Database
from store.errors import BlobMissingError, ConflictError, StoreUnavailableError
from store.jobs.output_repair import is_repairing, repair_output
from store.jobs.outputs import Output, all_outputs, find_output
from store.jobs.status import Job, get_job
from store.states import ACTIVE, JobStatus

ZIP = "application/zip"
# To check thousands would delay the first byte. A later one that is lost cuts the download.
CHECKED_BEFORE_ZIPPING = 200
AUDIO_CONTENT: dict[str, Any] = {each.media_type: {} for each in FORMATS.values()}
_FILE_CONTENT: dict[str, Any] = {media_type: {} for media_type in MEDIA_TYPES.values()}
_AUDIO: dict[str, Any] = {
    "response_class": Response,
    "responses": {
        200: {"content": _FILE_CONTENT},
        206: {"content": _FILE_CONTENT, "description": "The range asked for."},
    },
}

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["audio"])


@router.head("/audio", include_in_schema=False)
@router.get("/audio", name="download_audio", **_AUDIO)
def only_output(job_id: JobId, caller: CallerParam, request: Request) -> Response:
    """Download the audio of a job that has one audio file."""
    job = _complete_job(caller.backends.db, caller.owner, job_id, with_outputs=True)
    audio = [out for out in job.outputs if out.name.rpartition(".")[2] not in SUBTITLE_EXTENSIONS]
    if len(audio) > 1:
        raise ConflictError(
            "several_outputs",
            f"Job {job_id} has {len(job.outputs)} files. Fetch each from its `url` in `outputs`, "
            f"or all from /v1/jobs/{job_id}/zip.",
        )
    return _serve(caller, job_id, audio[0], request)


@router.head("/outputs/{name}", include_in_schema=False)
@router.get("/outputs/{name}", name="download_output", **_AUDIO)
def named_output(job_id: JobId, name: str, caller: CallerParam, request: Request) -> Response:
    """Download one of the job's `outputs`, as soon as it is finished."""
    db = caller.backends.db
    output = find_output(db, caller.owner, job_id, name)
    # An M4B is off the list while one of its chapters is made again, and may be back by now.
    if output is None and is_repairing(db, job_id):
        raise _repair_in_progress(f"A file of job {job_id}")
    if output := output or find_output(db, caller.owner, job_id, name):
        return _serve(caller, job_id, output, request)
    raise HTTPException(404, f"Job {job_id} has no finished file {name!r}. See its `outputs`.")


@router.head("/zip", include_in_schema=False)
@router.get(
    "/zip",
    name="download_all_outputs",
    response_class=Response,
    responses={
        200: {"content": {ZIP: {}}},
        206: {"content": {ZIP: {}}, "description": "The range asked for."},
    },
)
def download_zip(job_id: JobId, caller: CallerParam, request: Request) -> Response:
    """Download every file of a job that has succeeded, as one ZIP.

    A book's is named after it, and ends with its metadata sheet and its report.
    """
    backends = caller.backends
    with ExitStack() as resources:
        contents = ArchiveContents(backends.settings, partial(read_output, caller))
        resources.callback(contents.close)
        with backends.db.snapshot() as snapshot:
            job = _complete_job(snapshot, caller.owner, job_id, with_outputs=False)
            first = list(islice(all_outputs(snapshot, job.owner, job_id), CHECKED_BEFORE_ZIPPING))
            contents.add_job(snapshot, job)
        for output in first:
            with _repairing(caller, job_id, output):
                _check_size(backends.blobs, output)
        archive = contents.as_zip()
        stem = file_name_words(job.title).rstrip("-") if job.kind == "book" else ""
        headers = {"Content-Disposition": attachment(f"{stem or job_id}.zip"), "Content-Type": ZIP}
        return range_response(request, archive.size, archive.etag, archive.read, headers, resources)


def _complete_job(db: Database, owner: str, job_id: str, *, with_outputs: bool) -> Job:
    job = get_job(db, owner, job_id, with_outputs=with_outputs)
    if job.status in ACTIVE and is_repairing(db, job_id):
        raise _repair_in_progress(f"A file of job {job_id}")
    if job.status != JobStatus.SUCCEEDED:
        raise ConflictError(
            "job_not_succeeded",
            f"Job {job_id} has status {job.status}, so its audio is not complete. "
            + ("Poll it with ?wait=30." if job.status in ACTIVE else "Retry it, or see `outputs`."),
        )
    if not job.output_count:
        raise HTTPException(404, f"Job {job_id} only prepared a voice, and has no audio.")
    return job


def read_whole(blobs: Blobs, output: Output) -> Iterator[bytes]:
    """Raise at once for a lost file, and on reaching the damage for a damaged one."""
    _check_size(blobs, output)
    return read_checked(blobs, output.audio.blob, output.checksums, 0, output.audio.size)


def _check_size(blobs: Blobs, output: Output) -> None:
    if blobs.size(output.audio.blob) != output.audio.size:
        raise BlobMissingError(output.name)


def _serve(caller: Caller, job_id: str, output: Output, request: Request) -> Response:
    with _repairing(caller, job_id, output):
        _check_size(caller.backends.blobs, output)
    headers = {
        "Content-Disposition": attachment(output.name),
        "Content-Type": media_type_of(output.name),
    }
    read = partial(read_output, caller, job_id, output)
    return range_response(request, output.audio.size, output.audio.sha256, read, headers)


def read_output(
    caller: Caller, job_id: str, output: Output, start: int, stop: int
) -> Iterator[bytes]:
    audio, blobs = output.audio, caller.backends.blobs
    with _repairing(caller, job_id, output):
        try:
            yield from read_checked(blobs, audio.blob, output.checksums, start, stop)
        except StoreUnavailableError as error:
            if is_intact(blobs, audio.blob, audio.sha256):
                raise
            raise BlobMissingError(output.name) from error  # Only this one cannot be read.


@contextmanager
def _repairing(caller: Caller, job_id: str, output: Output) -> Iterator[None]:
    try:
        yield
    except BlobMissingError as error:
        repair_output(caller.backends.db, caller.owner, job_id, output)
        raise _repair_in_progress(output.name) from error


def _repair_in_progress(name: str) -> StoreUnavailableError:
    return StoreUnavailableError(
        f"{name} was lost or damaged in storage, and is being made again. Ask again in a moment."
    )
