"""Runs the API, the reconciler and the chores in threads of the calling process."""

import asyncio
import socket
import threading
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace

import uvicorn

from service.api.app import create_app
from service.api.concurrency_limits import raise_open_file_limit
from service.api.shutdown import RespondWhenCancelled
from service.planners.pool import PlannerPool
from tasks.backends import Backends
from tasks.maintenance.reconciler import reconcile_until
from tasks.maintenance.schedule import Chore, chores
from tasks.maintenance.webhooks import POLL_SECONDS, WebhookSender
from tasks.membership import CHECK_SECONDS

FINISH_REQUESTS_SECONDS = 10


class _HttpServer(uvicorn.Server):
    """Stops at once when it is idle. uvicorn would sleep twice first, with a user waiting."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self._stopped: Future[None] = Future()

    def stop(self) -> None:
        self._stopped.set_result(None)

    async def main_loop(self) -> None:
        ticking = asyncio.create_task(super().main_loop())
        await asyncio.wrap_future(self._stopped)
        ticking.cancel()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self.server_state.connections or self.server_state.tasks:
            await super().shutdown(sockets)
        for server in self.servers:
            server.close()


class Server:
    def __init__(self, backends: Backends) -> None:
        self._backends = backends
        self.planners = PlannerPool(backends)
        self._closers = ExitStack()
        stop = threading.Event()
        own = (*chores(backends), Chore(WebhookSender(backends).send_due, POLL_SECONDS))
        for chore in (Chore(backends.membership.check, CHECK_SECONDS), *map(self._if_member, own)):
            threading.Thread(target=chore.repeat_until, args=[stop], daemon=True).start()
        reconciler = threading.Thread(target=reconcile_until, args=[stop, backends], daemon=True)
        reconciler.start()
        self._closers.callback(reconciler.join, FINISH_REQUESTS_SECONDS)
        self._closers.callback(stop.set)

    def serve(self, listener: socket.socket, *, is_private: bool) -> None:
        app = create_app(self._backends, self.planners, is_private=is_private)
        if not is_private:
            from service.dashboard.rendering import compile_templates

            raise_open_file_limit()
            compile_templates()
        config = uvicorn.Config(
            RespondWhenCancelled(app),
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=FINISH_REQUESTS_SECONDS,
        )
        server = _HttpServer(config)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()

        def stop() -> None:
            app.state.watcher.closing = True
            server.stop()
            thread.join()

        self._closers.callback(stop)

    def close(self) -> None:
        self.planners.close()  # First, so that no request is left waiting for a planner.
        self._closers.close()

    def _if_member(self, chore: Chore) -> Chore:
        return replace(chore, run=lambda: self._backends.membership.problem or chore.run())
