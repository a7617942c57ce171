"""Runs a service in this process: the API, the reconciler and, with the home's lock, workers."""

import socket
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from typing import IO, TYPE_CHECKING

from configs.importing import quick_imports
from configs.settings import Settings
from rhapsode.local.home import Home
from tasks.runtime.pool import WorkerPool
from tasks.runtime.slots import PreloadHint, Slot, unserved_asr_device

if TYPE_CHECKING:
    from service.server import Server


class Host:
    def __init__(
        self,
        settings: Settings,
        slots: Sequence[Slot],
        warn: Callable[[str], None],
        worker_log: IO[bytes] | None = None,
        hint: PreloadHint | None = None,
    ) -> None:
        self.home = Home(settings)
        self.warn = warn
        self._settings = settings
        self._slots = slots
        self._worker_log = worker_log
        self._hint = hint
        self._pool: WorkerPool | None = None
        self._is_listening = False
        self._serving = ExitStack()

    @property
    def has_workers(self) -> bool:
        return self._pool is not None

    def is_starting_workers(self) -> bool:
        return self._pool is not None and self._pool.is_starting

    def take_free_workers(self) -> None:
        if self._slots and self._pool is None and self.home.try_to_hold("workers"):
            if warning := unserved_asr_device(self._settings, self._slots):
                self.warn(warning)
            self._pool = WorkerPool(self._settings, self._slots, self._worker_log, self._hint)

    def take_what_is_free(self) -> None:
        """Run the home's workers, and its service, unless another process does."""
        self.take_free_workers()  # First, so that they load while the API does.
        if not self._is_listening and self.home.try_to_hold("service"):
            with quick_imports():
                self._server.serve(self.home.listen(), is_private=True)
            self._is_listening = True
        if self._pool is not None:
            if not self._is_listening:
                self._pool.call_for()  # Only the service knows when a lane has work.
            self._pool.check()

    def serve(self, listener: socket.socket) -> None:
        self._server.planners.use_processes()
        self._server.serve(listener, is_private=False)

    def close(self) -> None:
        with closing(self.home), ExitStack() as stopping:
            if self._pool is not None:
                self._pool.ask_to_stop()
                stopping.callback(self._pool.close)
            self._serving.close()

    @cached_property
    def _server(self) -> "Server":
        # A command that attaches to another's service need not pay for these imports.
        with quick_imports():
            from service.server import Server
            from tasks.backends import open_backends

            backends = self._serving.enter_context(closing(open_backends(self._settings)))
        backends.dispatcher.expect = self._call_for
        return self._serving.enter_context(closing(Server(backends)))

    def _call_for(self, queues: Collection[str]) -> None:
        if self._pool is not None:
            self._pool.call_for(queues)
