"""A worker's hold on one claim, shared by the thread that works and the one that renews."""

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
        self.company: Sequence[Lease] = ()  # Those of other jobs' segments in the same batch.
        self.activity: Activity | None = None
        self.abandoned = threading.Event()
        self.is_in_a_store = False  # Whatever holds it up now is no fault of the work.
        self.obstacle: str | None = None  # What made this worker leave the work to others.
        self._progressed_at = time.monotonic()
        self._in_outage_since: float | None = None

    @property
    def leases(self) -> list[Lease]:
        return [self.lease, *self.company]

    @property
    def stalled_seconds(self) -> float:
        return time.monotonic() - (self._in_outage_since or self._progressed_at)

    def report(self, description: str | None = None, fraction: float | None = None) -> None:
        """Tell the watchdog that the work moves, and the job's owner what it is doing."""
        self._progressed_at = time.monotonic()
        if self._in_outage_since is None:
            self.activity = Activity(description, fraction) if description else None

    def retry_on_outage(self, action: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Sit out an outage of a store: it is no fault of the work, and must not waste any."""
        wait = 0.1
        self.is_in_a_store = True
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
            self.is_in_a_store = False
