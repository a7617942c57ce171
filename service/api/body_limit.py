"""Enforces the limits on request bodies while they arrive, before they are parsed."""

import asyncio
import re
from itertools import accumulate

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from configs.limits import (
    MAX_BODIES_IN_HAND,
    MAX_BODY_SILENCE_SECONDS,
    MAX_JSON_DEPTH,
    MAX_JSON_VALUES,
    MB,
)
from store.errors import QuotaExceededError

SMALL_BYTES = 1 << 16  # Such a body never waits for the large ones.
RETRY_SECONDS = 2
_BRACKET = re.compile(rb"[\[\]{}]")


class BodyLimit:
    """Starlette has a limiter too, but it responds in plain text and not in our error shape."""

    def __init__(self, app: ASGIApp, megabytes: float) -> None:
        self._app = app
        self._megabytes = megabytes
        self._bytes_in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        media_type = headers.get("Content-Type", "").partition(";")[0].strip().lower()
        shape = JsonShape() if media_type.endswith("json") else None
        received, has_ended = 0, False

        async def receive_within_limits() -> Message:
            nonlocal received, has_ended
            if has_ended:
                return await receive()
            self._check_size(int(headers.get("Content-Length", 0)))
            message = await _receive_with_timeout(receive)
            chunk, has_ended = message.get("body", b""), not message.get("more_body")
            received += len(chunk)
            self._bytes_in_flight += len(chunk)
            self._check_size(received)
            if received > SMALL_BYTES:
                self._check_total_size()
            if shape is not None:
                shape.add(chunk)
            return message

        try:
            await self._app(scope, receive_within_limits, send)
        finally:
            self._bytes_in_flight -= received

    def _check_size(self, size: int) -> None:
        if size > self._megabytes * MB:
            raise HTTPException(
                413,
                f"The request is larger than {self._megabytes:g} MB. "
                "Split it, or raise the setting limits.body_mb.",
            )

    def _check_total_size(self) -> None:
        if self._bytes_in_flight > (megabytes := MAX_BODIES_IN_HAND * self._megabytes) * MB:
            # The framework lets no other kind of error out of reading a body.
            raise HTTPException(429) from QuotaExceededError(
                "rate_limit_exceeded",
                f"The service has over {megabytes:g} MB of requests in hand, which is "
                f"{MAX_BODIES_IN_HAND} times limits.body_mb. Send this one again in a moment.",
                RETRY_SECONDS,
            )


async def _receive_with_timeout(receive: Receive) -> Message:
    try:
        async with asyncio.timeout(MAX_BODY_SILENCE_SECONDS):
            return await receive()
    except TimeoutError as error:
        raise HTTPException(
            408,
            f"No more of the body came for {MAX_BODY_SILENCE_SECONDS} seconds. Send it again.",
            {"Connection": "close"},
        ) from error


class JsonShape:
    """Counts JSON's values and depth as it arrives, since parsing takes up to 25 times its size in
    memory. Invalid JSON is left for the parser to refuse."""

    def __init__(self) -> None:
        self._values = self._depth = self._quotes = 0
        self._begun_escape = b""

    def add(self, chunk: bytes) -> None:
        if b"\0" in chunk:  # The parser would take UTF-16, whose quotes cannot be told apart here.
            raise HTTPException(400, "The body holds a NUL byte. Send JSON as UTF-8.")
        plain = (self._begun_escape + chunk).replace(b"\\\\", b"").replace(b'\\"', b"")
        self._begun_escape = b"\\" * plain.endswith(b"\\")
        structure = b"".join(plain.split(b'"')[self._quotes % 2 :: 2])
        self._quotes += plain.count(b'"')
        brackets = _BRACKET.findall(structure)
        self._values += structure.count(b",") + structure.count(b"[") + structure.count(b"{")
        if max(self._values, self._quotes // 4) > MAX_JSON_VALUES:
            raise HTTPException(
                413,
                f"The JSON has more than {MAX_JSON_VALUES:,} values. "
                "Send a text as one string, and many texts as a CSV to /v1/books.",
            )
        depths = list(accumulate((1 if b in b"[{" else -1 for b in brackets), initial=self._depth))
        self._depth = depths[-1]
        if max(depths) > MAX_JSON_DEPTH:
            raise HTTPException(
                400, f"The JSON is nested more than {MAX_JSON_DEPTH} levels deep. Flatten it."
            )
