"""Runs the API, the reconciler and the chores in threads of the calling process."""

import socket
import threading
from contextlib import ExitStack

import uvicorn

from service.api.app import create_app
from service.dashboard.rendering import compile_templates
from service.webhooks import POLL_SECONDS, WebhookSender
from tasks.backends import Backends
from tasks.chores import Chore, chores
from tasks.reconciler import reconcile_until

FINISH_REQUESTS_SECONDS = 10


class Server:
    def __init__(self, backends: Backends) -> None:
        self._backends = backends
        self._closers = ExitStack()
        stop = threading.Event()
        for chore in (*chores(backends), Chore(WebhookSender(backends).send_due, POLL_SECONDS)):
            threading.Thread(target=chore.repeat_until, args=[stop], daemon=True).start()
        reconciler = threading.Thread(target=reconcile_until, args=[stop, backends], daemon=True)
        reconciler.start()
        self._closers.callback(reconciler.join, FINISH_REQUESTS_SECONDS)
        self._closers.callback(stop.set)

    def serve(self, listener: socket.socket, *, is_private: bool) -> None:
        if not is_private:
            compile_templates()
        app = create_app(self._backends, is_private=is_private)
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=FINISH_REQUESTS_SECONDS,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()

        def stop() -> None:
            app.state.watcher.closing = server.should_exit = True
            thread.join()

        self._closers.callback(stop)

    def close(self) -> None:
        self._closers.close()
