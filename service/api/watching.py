"""Lets requests wait for jobs to end, at the cost of one query however many are waiting."""

import asyncio
import math
import time
from contextlib import suppress

from store.database import Database
from store.errors import StoreUnavailableError
from store.jobs import characters_left

TICK_SECONDS = 0.05
# A job with much left to say can end only by being stopped, so it is looked at less often.
FAR_CHARACTERS, FAR_SECONDS = 2000, 1


class JobWatcher:
    def __init__(self, db: Database) -> None:
        self.closing = False  # Set from any thread: waits then return, so that the server can stop.
        self._db = db
        self._waiters: dict[asyncio.Event, str] = {}
        self._watching: asyncio.Task[None] | None = None

    async def until_ended(self, job_id: str, seconds: float) -> None:
        ended = asyncio.Event()
        self._waiters[ended] = job_id
        if self._watching is None or self._watching.done():
            self._watching = asyncio.create_task(self._watch())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), seconds)
        finally:
            del self._waiters[ended]

    async def _watch(self) -> None:
        far: set[str] = set()
        looked_at = -math.inf
        while self._waiters:
            await asyncio.sleep(TICK_SECONDS)
            waiters = dict(self._waiters)
            active = set(waiters.values())
            if active - far or time.monotonic() - looked_at >= FAR_SECONDS:
                with suppress(StoreUnavailableError):
                    left = await asyncio.to_thread(characters_left, self._db, active)
                    active = set(left)
                    far = {job_id for job_id in left if left[job_id] > FAR_CHARACTERS}
                looked_at = time.monotonic()
            for ended, job_id in waiters.items():
                if self.closing or job_id not in active:
                    ended.set()
