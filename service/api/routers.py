"""The API's routers. Building them all takes longer than saying a sentence, so the service that a
command starts builds each when a request first needs it."""

import threading
from collections import deque
from importlib import import_module

from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Receive, Scope, Send

from configs.importing import quick_imports

# Those that commands use most come first.
RESOURCES = (
    "service.api.speech_jobs",
    "service.api.jobs",
    "service.api.audio",
    "service.api.books",
    "service.api.batches",
    "service.api.batch_downloads",
    "service.api.projects",
    "service.api.project_lines",
    "service.api.lexicons",
    "service.api.review",
    "service.api.voices",
    "service.api.speech.single",
    "service.api.speech.batch",
    "service.api.project_script",
    "service.api.project_checks",
    "service.api.models",
    "service.api.open_webui",
    "service.api.webhooks",
    "service.api.queues",
    "service.api.metrics",
    "service.api.health",
    "service.dashboard.pages",
)


class Resources:
    def __init__(self, app: FastAPI) -> None:
        self._app = app
        self._left = deque(RESOURCES)
        self._routes: list[BaseRoute] = []
        self._lock = threading.Lock()

    def are_ready_for(self, scope: Scope) -> bool:
        matches = (route.matches(dict(scope))[0] for route in self._routes)
        return not self._left or Match.FULL in matches

    def include(self, scope: Scope | None = None) -> None:
        """Build as many routers as the request needs, or all of them if there is no request."""
        with self._lock, quick_imports():
            while self._left and not (scope and self.are_ready_for(scope)):
                router = import_module(self._left[0]).router
                self._app.include_router(router)
                self._routes += router.routes
                self._left.popleft()


class IncludeAtNeed:
    def __init__(self, app: ASGIApp, resources: Resources) -> None:
        self._app = app
        self._resources = resources

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not self._resources.are_ready_for(scope):
            await run_in_threadpool(self._resources.include, scope)
        await self._app(scope, receive, send)
