"""Responds with a file, or with the byte range that was requested."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import chain

from fastapi import HTTPException, Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send


class _ClosingResponse(StreamingResponse):
    """Releases its resources when it has been sent, has failed or has lost its client."""

    resources: ExitStack

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self.resources:
            await super().__call__(scope, receive, send)


def range_response(
    request: Request,
    size: int,
    digest: str,
    read: Callable[[int, int], Iterator[bytes]],
    headers: Mapping[str, str],
    resources: ExitStack | None = None,
) -> Response:
    """`digest` identifies the content. The response closes the `resources` that `read` needs."""
    etag = f'"{digest}"'
    is_current = request.headers.get("If-Range", etag) == etag
    span = _span(request.headers.get("Range", ""), size) if is_current else None
    start, stop = span or (0, size)
    own = {"Accept-Ranges": "bytes", "Content-Length": str(stop - start), "ETag": etag}
    if span:
        own["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
    content: Iterable[bytes] = ()
    if request.method == "GET":
        blocks = read(start, stop)
        content = chain([next(blocks, b"")], blocks)  # An early error still gets its own status.
    response = _ClosingResponse(content, 206 if span else 200, {**headers, **own})
    response.resources = (resources or ExitStack()).pop_all()
    return response


def _span(header: str, size: int) -> tuple[int, int] | None:
    """Return None for a header that HTTP lets us ignore: absent, malformed or multi-range."""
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
