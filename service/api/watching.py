"""Lets requests wait for jobs to end, at the cost of one query however many are waiting."""

import asyncio
from contextlib import suppress

from store.database import Database
from store.errors import StoreUnavailableError
from store.jobs import still_active

INTERVAL_SECONDS = 0.05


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
        while self._waiters:
            await asyncio.sleep(INTERVAL_SECONDS)
            waiters = dict(self._waiters)
            active = set(waiters.values())
            with suppress(StoreUnavailableError):
                active = await asyncio.to_thread(still_active, self._db, active)
            for ended, job_id in waiters.items():
                if self.closing or job_id not in active:
                    ended.set()
