"""What each owner may ask for."""

import threading
import time
from collections.abc import Callable

from configs.settings import Settings
from service.errors import QuotaExceededError
from store.queues import queued_work
from tasks.backends import Backends

QUEUE_RETRY_SECONDS = 60


class RequestRates:
    """A bucket for each owner, in this process, which holds a minute's requests."""

    def __init__(self, settings: Settings, clock: Callable[[], float] = time.monotonic) -> None:
        self._settings = settings
        self._clock = clock
        self._lock = threading.Lock()
        self._buckets: dict[str, tuple[float, float]] = {}

    def count(self, owner: str) -> None:
        limit = self._settings.quota_of(owner).requests_per_minute
        if limit is None:
            return
        with self._lock:
            moment = self._clock()
            left, then = self._buckets.get(owner, (limit, moment))
            left = min(limit, left + (moment - then) * limit / 60)
            self._buckets[owner] = left - (left >= 1), moment
        if left < 1:
            raise QuotaExceededError(
                "rate_limit_exceeded",
                f"{owner} has sent more than {limit:,} requests a minute. Slow down, poll with "
                "?wait=30, or have quota.requests_per_minute raised.",
                (1 - left) * 60 / limit,
            )


def check_queued_work(backends: Backends, owner: str) -> None:
    """Whoever is under the limits may add a job of any size, or a large book could never start."""
    quota = backends.settings.quota_of(owner)
    jobs, seconds = queued_work(backends.db, owner)
    if quota.queued_jobs is not None and jobs >= quota.queued_jobs:
        excess, setting = f"{jobs:,} unfinished job{'s' * (jobs > 1)}", "queued_jobs"
    elif quota.queued_hours is not None and seconds >= quota.queued_hours * 3600:
        excess, setting = f"{seconds / 3600:,.1f} hours of audio still to make", "queued_hours"
    else:
        return
    raise QuotaExceededError(
        "queue_limit_exceeded",
        f"{owner} has {excess}, which is the limit. Nothing was queued: send it again when some "
        f"have ended, or have quota.{setting} raised.",
        QUEUE_RETRY_SECONDS,
    )
