"""Tracks one attempt at a claim, for the thread that works and the one that renews its lease."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from typing import ParamSpec, TypeVar

from store.errors import StoreUnavailableError
from store.scheduling.leases import Activity, Lease

MAX_OUTAGE_WAIT_SECONDS = 5

P = ParamSpec("P")
T = TypeVar("T")

log = logging.getLogger(__name__)


class AbandonedError(Exception):
    """The worker is stopping, or the lease is no longer its own."""


class Attempt:
    def __init__(self, lease: Lease) -> None:
        self.lease = lease
        self.other_leases: Sequence[Lease] = ()  # These hold other jobs' segments in the batch.
        self.activity: Activity | None = None
        self.abandoned = threading.Event()
        self.worker_problem: str | None = None  # This is why the worker gave the work back.
        self._progressed_at = time.monotonic()
        self._in_outage_since: float | None = None
        self._threads_in_a_store: set[int] = set()

    @property
    def leases(self) -> list[Lease]:
        return [self.lease, *self.other_leases]

    @property
    def is_waiting_on_store(self) -> bool:
        """A stall meanwhile does not count against the work."""
        return bool(self._threads_in_a_store)

    @property
    def stalled_seconds(self) -> float:
        return time.monotonic() - (self._in_outage_since or self._progressed_at)

    def report(self, description: str | None = None, fraction: float | None = None) -> None:
        """Tell the watchdog that the work moves, and the job's owner what it is doing."""
        self._progressed_at = time.monotonic()
        if self._in_outage_since is None:
            self.activity = Activity(description, fraction) if description else None

    def retry_on_outage(self, action: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Retry the action until the database or storage is back, so that no work is lost."""
        wait = 0.1
        self._threads_in_a_store.add(threading.get_ident())
        try:
            while True:
                try:
                    return action(*args, **kwargs)
                except StoreUnavailableError as error:
                    log.warning("%s", error)
                    self._in_outage_since = self._in_outage_since or time.monotonic()
                    self.activity = Activity(str(error))
                    if self.abandoned.wait(wait):
                        raise AbandonedError from error
                    wait = min(wait * 2, MAX_OUTAGE_WAIT_SECONDS)
        finally:
            self._in_outage_since = None
            self.report()
            self._threads_in_a_store.discard(threading.get_ident())
