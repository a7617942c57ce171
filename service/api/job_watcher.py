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

# A look is put off by this share of the time that the newest wait has lasted, within these bounds.
LATENESS, SHORTEST_TICK_SECONDS, LONGEST_TICK_SECONDS = 0.03, 0.004, 0.05
# And by this many times what the last look took, so that looking never keeps the database busy.
REST_FACTOR = 3
# A job with much left to say can end only by being stopped, so it is looked at less often.
FAR_CHARACTERS, FAR_SECONDS = 2000, 0.5


@dataclass(frozen=True)
class _Wish:
    job_id: str
    take_key: str | None = None
    heard_frames: int = 0
    made_at: float = field(default_factory=time.monotonic)


class JobWatcher:
    def __init__(self, db: Database) -> None:
        self.closing = False  # Set from any thread: waits then return, so that the server can stop.
        self._db = db
        self._waiters: dict[asyncio.Event, _Wish] = {}
        self._watching: asyncio.Task[None] | None = None
        self._has_new_wish = asyncio.Event()

    async def until_ended(self, job_id: str, seconds: float) -> None:
        await self._wait(_Wish(job_id), seconds)

    async def until_audible(
        self, job_id: str, take_key: str, heard_frames: int, seconds: float
    ) -> None:
        """Until there is more of this take to hear, or the job ends."""
        await self._wait(_Wish(job_id, take_key, heard_frames), seconds)

    async def _wait(self, wish: _Wish, seconds: float) -> None:
        granted = asyncio.Event()
        self._waiters[granted] = wish
        if self._watching is None or self._watching.done():
            self._has_new_wish = asyncio.Event()  # The last may be another event loop's.
            self._watching = asyncio.create_task(self._watch())
        self._has_new_wish.set()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(granted.wait(), seconds)
        finally:
            del self._waiters[granted]

    async def _watch(self) -> None:
        far: set[str] = set()
        looked_at, look_seconds = -math.inf, 0.0
        while self._waiters:
            await self._rest(far, look_seconds)
            waiters, started = dict(self._waiters), time.monotonic()
            active = {wish.job_id for wish in waiters.values()}
            if active - far or time.monotonic() - looked_at >= FAR_SECONDS:
                with suppress(StoreUnavailableError):
                    left = await asyncio.to_thread(characters_left, self._db, active)
                    active = set(left)
                    far = {job_id for job_id in left if left[job_id] > FAR_CHARACTERS}
                looked_at = time.monotonic()
            made: dict[str, float] = {}
            if take_keys := {wish.take_key for wish in waiters.values() if wish.take_key}:
                with suppress(StoreUnavailableError):
                    made = await asyncio.to_thread(frames_made, self._db, take_keys)
            look_seconds = time.monotonic() - started
            for granted, wish in waiters.items():
                is_audible = made.get(wish.take_key or "", 0) > wish.heard_frames
                if self.closing or is_audible or wish.job_id not in active:
                    granted.set()

    async def _rest(self, far: set[str], look_seconds: float) -> None:
        near = [w.made_at for w in self._waiters.values() if w.take_key or w.job_id not in far]
        waited = time.monotonic() - max(near) if near else 0
        wanted = max(waited * LATENESS, look_seconds * REST_FACTOR, SHORTEST_TICK_SECONDS)
        if not near:
            self._has_new_wish.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_new_wish.wait(), FAR_SECONDS)
        await asyncio.sleep(min(wanted, LONGEST_TICK_SECONDS))
