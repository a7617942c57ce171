import threading
import time
from collections.abc import Callable

from configs.settings import Settings
from store.errors import QuotaExceededError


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
