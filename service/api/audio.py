"""The routes that serve a job's files."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import StreamingResponse

from models.audio.wav import MEDIA_TYPE
from service.api.context import Caller, CallerParam, JobId
from store.blobs.protocol import Blobs, attachment
from store.cache import StoredAudio
from store.errors import BlobMissingError, ConflictError
from store.jobs import Output, get_job
from store.states import ACTIVE, JobStatus

_AUDIO: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {MEDIA_TYPE: {}}}, 206: {"description": "The range asked for."}},
}

router = APIRouter(prefix="/v1/jobs/{job_id}/audio", tags=["audio"])


@router.head("", include_in_schema=False)
@router.get("", **_AUDIO)
def only_output(job_id: JobId, caller: CallerParam, request: Request) -> Response:
    """The audio of a job that has one file."""
    job = get_job(caller.backends.db, caller.owner, job_id)
    if job.status != JobStatus.SUCCEEDED:
        raise ConflictError(
            "job_not_succeeded",
            f"Job {job_id} has status {job.status}, so its audio is not complete. "
            + ("Poll it with ?wait=30." if job.status in ACTIVE else "Retry it, or see `outputs`."),
        )
    if not job.outputs:
        raise HTTPException(404, f"Job {job_id} only prepared a voice, and has no audio.")
    if len(job.outputs) > 1:
        raise ConflictError(
            "several_outputs",
            f"Job {job_id} has {len(job.outputs)} files. Fetch each from its `url` in `outputs`.",
        )
    return _serve(caller, job.outputs[0], request)


@router.head("/{name}", include_in_schema=False)
@router.get("/{name}", **_AUDIO)
def named_output(job_id: JobId, name: str, caller: CallerParam, request: Request) -> Response:
    """One of the job's `outputs`, as soon as it is finished."""
    for output in get_job(caller.backends.db, caller.owner, job_id).outputs:
        if output.name == name:
            return _serve(caller, output, request)
    raise HTTPException(404, f"Job {job_id} has no finished file {name!r}. See its `outputs`.")


def _serve(caller: Caller, output: Output, request: Request) -> Response:
    audio, blobs = output.audio, caller.backends.blobs
    if blobs.size(audio.blob) != audio.size:
        raise BlobMissingError(output.name)
    etag = f'"{audio.sha256}"'
    is_current = request.headers.get("If-Range", etag) == etag
    span = _span(request.headers.get("Range", ""), audio.size) if is_current else None
    start, stop = span or (0, audio.size)
    headers = {
        "Accept-Ranges": "bytes",
        "Content-Disposition": attachment(output.name),
        "Content-Length": str(stop - start),
        "ETag": etag,
    }
    if span:
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{audio.size}"
    content: Iterable[bytes] = (
        () if request.method == "HEAD" else blobs.read(audio.blob, start, stop)
    )
    if request.method == "GET" and not span:
        content = _verified(content, audio, blobs)
    return StreamingResponse(content, 206 if span else 200, headers, MEDIA_TYPE)


def _verified(chunks: Iterable[bytes], audio: StoredAudio, blobs: Blobs) -> Iterator[bytes]:
    """Holds back the end of a damaged file, and deletes it so that it can be made again."""
    sha256, held = hashlib.sha256(), b""
    for chunk in chunks:
        yield held
        sha256.update(chunk)
        held = chunk
    if sha256.hexdigest() != audio.sha256:
        blobs.delete(audio.blob)
        raise BlobMissingError(audio.blob)
    yield held


def _span(header: str, size: int) -> tuple[int, int] | None:
    """None for a header that HTTP lets us ignore: absent, malformed, or with several ranges."""
    match = re.fullmatch(r"bytes=([0-9]{0,20})-([0-9]{0,20})", header.strip())
    if match is None or not any(match.groups()):
        return None
    first, last = match.groups()
    if first and last and int(last) < int(first):
        return None
    start = int(first) if first else max(0, size - int(last))
    if start >= size:
        raise HTTPException(
            416,
            f"The range is outside the file. Ask within its {size} bytes.",
            {"Content-Range": f"bytes */{size}"},
        )
    return start, min(size, int(last) + 1) if first and last else size
