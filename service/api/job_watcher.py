"""Lets requests wait for jobs, at the cost of a few queries however many are waiting."""

import asyncio
import math
import time
from contextlib import suppress
from dataclasses import dataclass, field

from store.database import Database
from store.errors import StoreUnavailableError
from store.jobs.status import characters_left
from store.stages.streams import frames_made

# A poll is delayed by this share of the time that the newest wait has lasted, within these bounds.
DELAY_SHARE, SHORTEST_TICK_SECONDS, LONGEST_TICK_SECONDS = 0.03, 0.004, 0.05
# It is also delayed by this many times the last poll's length, to spare the database.
REST_FACTOR = 3
# A job with much text left can end soon only by being stopped, so it is polled less often.
FAR_CHARACTERS, FAR_SECONDS = 2000, 0.5


@dataclass(frozen=True)
class _Waiter:
    job_id: str
    take_key: str | None = None
    sent_frames: int = 0
    started_at: float = field(default_factory=time.monotonic)


class JobWatcher:
    def __init__(self, db: Database) -> None:
        self.closing = False  # Any thread may set it to end all waits, so that the server can stop.
        self._db = db
        self._waiters: dict[asyncio.Event, _Waiter] = {}
        self._watching: asyncio.Task[None] | None = None
        self._has_new_waiter = asyncio.Event()

    async def until_ended(self, job_id: str, seconds: float) -> None:
        await self._wait(_Waiter(job_id), seconds)

    async def until_more_audio(
        self, job_id: str, take_key: str, sent_frames: int, seconds: float
    ) -> None:
        """Wait until there is more of this take to send, or the job ends."""
        await self._wait(_Waiter(job_id, take_key, sent_frames), seconds)

    async def _wait(self, waiter: _Waiter, seconds: float) -> None:
        event = asyncio.Event()
        self._waiters[event] = waiter
        if self._watching is None or self._watching.done():
            self._has_new_waiter = asyncio.Event()  # The last may be another event loop's.
            self._watching = asyncio.create_task(self._watch())
        self._has_new_waiter.set()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(event.wait(), seconds)
        finally:
            del self._waiters[event]

    async def _watch(self) -> None:
        far: set[str] = set()
        polled_at, poll_seconds = -math.inf, 0.0
        while self._waiters:
            await self._sleep(far, poll_seconds)
            waiters, started = dict(self._waiters), time.monotonic()
            active = {waiter.job_id for waiter in waiters.values()}
            if active - far or time.monotonic() - polled_at >= FAR_SECONDS:
                with suppress(StoreUnavailableError):
                    left = await asyncio.to_thread(characters_left, self._db, active)
                    active = set(left)
                    far = {job_id for job_id in left if left[job_id] > FAR_CHARACTERS}
                polled_at = time.monotonic()
            made: dict[str, float] = {}
            if take_keys := {waiter.take_key for waiter in waiters.values() if waiter.take_key}:
                with suppress(StoreUnavailableError):
                    made = await asyncio.to_thread(frames_made, self._db, take_keys)
            poll_seconds = time.monotonic() - started
            for event, waiter in waiters.items():
                has_more_audio = made.get(waiter.take_key or "", 0) > waiter.sent_frames
                if self.closing or has_more_audio or waiter.job_id not in active:
                    event.set()

    async def _sleep(self, far: set[str], poll_seconds: float) -> None:
        near = [w.started_at for w in self._waiters.values() if w.take_key or w.job_id not in far]
        waited = time.monotonic() - max(near) if near else 0
        wanted = max(waited * DELAY_SHARE, poll_seconds * REST_FACTOR, SHORTEST_TICK_SECONDS)
        if not near:
            self._has_new_waiter.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_new_waiter.wait(), FAR_SECONDS)
        await asyncio.sleep(min(wanted, LONGEST_TICK_SECONDS))
