"""Ends the requests that are still open when the server's time to stop has run out."""

import asyncio

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.access.browser_checks import AccessError
from service.api.errors import respond_with_error


class RespondWhenCancelled:
    """uvicorn cancels such a request, as a slow upload, and would log a traceback and send 500."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_responded = False

        async def send_and_note(message: Message) -> None:
            nonlocal has_responded
            has_responded = True
            await send(message)

        try:
            await self._app(scope, receive, send_and_note)
        except asyncio.CancelledError:
            if not has_responded:
                message = "The service is stopping. Send the request again."
                error = AccessError(503, "not_ready", message)
                respond = await respond_with_error(Request(scope), error)
                await respond(scope, receive, send)
