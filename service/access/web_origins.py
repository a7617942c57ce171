"""Lets pages on the origins in `allowed_origins` call the API with a key."""

from collections.abc import Sequence

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

_READABLE_HEADERS = (
    "Accept-Ranges", "Content-Disposition", "Content-Range", "ETag", "Location", "Retry-After",
    "X-Job-Id", "X-Should-Retry", "X-Warnings",
)  # fmt: skip


class WebOrigins:
    """It never allows credentials, so such a page cannot use the dashboard's cookie."""

    def __init__(self, app: ASGIApp, origins: Sequence[str]) -> None:
        self._app = app
        self._api = CORSMiddleware(
            app,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=_READABLE_HEADERS,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_api = scope["type"] == "http" and scope["path"].startswith("/v1/")
        await (self._api if is_api else self._app)(scope, receive, send)
