"""Limits how many requests wait, stream or read a book at once, in one API process."""

import asyncio
import resource
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import contextmanager, suppress

from fastapi import Depends, Request
from starlette.types import Receive

from configs.settings import Limits
from store.errors import QuotaExceededError

RETRY_SECONDS = 5
OPEN_FILES = (1 << 20, 10_240)  # The second is the most that macOS is sure to give.


class ConcurrencyLimits:
    """Only the event loop uses it."""

    def __init__(self, limits: Limits) -> None:
        self.reading = asyncio.Semaphore(limits.books_at_once)
        self._limit = limits.open_requests
        self._open: Counter[str] = Counter()

    @contextmanager
    def holding(self, owner: str) -> Iterator[None]:
        if self._open[owner] >= self._limit:
            raise QuotaExceededError(
                "rate_limit_exceeded",
                f"{owner} has {self._limit:,} long polls and streams open. Close some, ask for a "
                "webhook instead, or have limits.open_requests raised.",
                RETRY_SECONDS,
            )
        self._open[owner] += 1
        try:
            yield
        finally:
            self._open[owner] -= 1


def allow_many_connections() -> None:
    """Each is an open file, and many systems start a process with room for only 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in OPEN_FILES:
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(
                    resource.RLIMIT_NOFILE, (min(wanted, hard) if hard > 0 else wanted, hard)
                )
                return


async def hold_open(request: Request, wait: Awaitable[None]) -> None:
    """For a long poll. A client that hangs up gives its place back."""
    waits = [asyncio.ensure_future(each) for each in (wait, until_disconnected(request.receive))]
    try:
        with _crowd(request).holding(request.state.identity.owner):
            done, _ = await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
    finally:
        for each in waits:
            each.cancel()


async def until_disconnected(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def _stay_open(request: Request) -> AsyncIterator[None]:
    with _crowd(request).holding(request.state.identity.owner):
        yield


async def _take_turn(request: Request) -> AsyncIterator[None]:
    async with _crowd(request).reading:
        yield


def _crowd(request: Request) -> ConcurrencyLimits:
    crowd: ConcurrencyLimits = request.app.state.crowd
    return crowd


STAYS_OPEN = Depends(_stay_open)
"""For a route that streams, or waits for its job."""
TAKES_TURNS = Depends(_take_turn, scope="function")
"""For one that reads a book. It waits without a thread, so polls never queue behind books."""
