"""Limits how many requests wait or stream at once, in one API process."""

import asyncio
import resource
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import contextmanager, suppress
from weakref import WeakValueDictionary

from fastapi import Depends, Request
from starlette.types import Receive

from configs.settings import Limits
from store.errors import QuotaExceededError

RETRY_SECONDS = 5
OPEN_FILES = (1 << 20, 10_240)  # The second is the most that macOS is sure to give.


class ConcurrencyLimits:
    """Only the event loop uses this, so it needs no lock."""

    def __init__(self, limits: Limits) -> None:
        self._limit = limits.open_requests
        self._open: Counter[str] = Counter()
        self._storing: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def storing_for(self, owner: str) -> asyncio.Lock:
        """An owner's uploads are stored one at a time, or their threads would crowd out polls."""
        return self._storing.setdefault(owner, asyncio.Lock())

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


def raise_open_file_limit() -> None:
    """Each connection is an open file, and many systems start a process with room for 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in OPEN_FILES:
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(
                    resource.RLIMIT_NOFILE, (min(wanted, hard) if hard > 0 else wanted, hard)
                )
                return


async def hold_open(request: Request, wait: Awaitable[None]) -> None:
    """Count a long poll as an open request until `wait` ends or the client disconnects."""
    waits = [asyncio.ensure_future(each) for each in (wait, until_disconnected(request.receive))]
    try:
        with limits_of(request).holding(request.state.identity.owner):
            done, _ = await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
    finally:
        for each in waits:
            each.cancel()


async def until_disconnected(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def _count_open_request(request: Request) -> AsyncIterator[None]:
    with limits_of(request).holding(request.state.identity.owner):
        yield


def limits_of(request: Request) -> ConcurrencyLimits:
    limits: ConcurrencyLimits = request.app.state.concurrency_limits
    return limits


LIMIT_OPEN_REQUESTS = Depends(_count_open_request)
