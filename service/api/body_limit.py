from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class BodyLimit:
    """Starlette has a limiter too, but it answers in plain text and not in our error shape."""

    def __init__(self, app: ASGIApp, megabytes: float) -> None:
        self._app = app
        self._megabytes = megabytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            self._check(int(Headers(scope=scope).get("Content-Length", 0)))
            message = await receive()
            received += len(message.get("body", b""))
            self._check(received)
            return message

        await self._app(scope, receive_within_limit if scope["type"] == "http" else receive, send)

    def _check(self, size: int) -> None:
        if size > self._megabytes * 2**20:
            raise HTTPException(
                413,
                f"The request is larger than {self._megabytes:g} MB. "
                "Split it, or raise the setting limits.body_mb.",
            )
