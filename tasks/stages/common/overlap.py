from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import Self


class Overlap:
    """Runs one step at a time in a thread of its own, while the caller makes ready the next."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="overlap")
        self._running: Future[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        with self._thread:
            self.finish()

    def start(self, step: Callable[[], None]) -> None:
        self.finish()
        self._running = self._thread.submit(copy_context().run, step)

    def finish(self) -> None:
        """Wait for the step under way, and raise what it raised."""
        running, self._running = self._running, None
        if running is not None:
            running.result()
