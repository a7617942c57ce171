"""A publisher's batch: how cheaply it is accepted, what others feel, and the order it ends in.

python -m benchmarks.scale.thousand_books BOOK.txt [--stack embedded|servers] [--only PART]
"""

import argparse
import asyncio
import random
import sys
import time
from collections.abc import Awaitable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.common import describe_machine
from benchmarks.scale.load import Clients, latencies
from benchmarks.scale.prose import as_plain_text, rows_of, sentences_like
from benchmarks.scale.stacks import STACKS, open_stack
from benchmarks.scale.usage import usage_of
from store.api_keys import create_key

NOVEL_WORDS, STORY_WORDS, SHORT_WORDS = 100_000, 5000, 300
UPLOADS_AT_ONCE, POLLS_A_SECOND, PHASE_SECONDS = 4, 20, 30
# A worker sleeps this long for each segment of the equal books, as it would for an accelerator.
SECONDS_PER_TEXT = 0.01


class Trial:
    def __init__(self, url: str, publisher: str, other: str, sentences: Iterator[str]) -> None:
        self.clients = Clients(url, [other])
        self._publisher, self._other, self._sentences = publisher, other, sentences

    def book(self, words: int) -> bytes:
        return as_plain_text(rows_of(self._sentences, words)).encode()

    async def ask(self, target: str) -> dict[str, Any]:
        return await self.clients.ask(self._publisher, target, b"{}" * target.startswith("POST"))

    async def send(self, batch: str, books: Sequence[bytes]) -> None:
        unsent = iter(books)

        async def upload() -> None:
            for book in unsent:
                await self.clients.send_book(self._publisher, book, batch=batch)

        await asyncio.gather(*(upload() for _ in range(UPLOADS_AT_ONCE)))

    async def watch(self, name: str, during: Awaitable[object]) -> float:
        """Another owner polls and renders short books. Return the polls' 99th percentile."""
        until = asyncio.ensure_future(during)
        polls, books = await asyncio.gather(
            latencies(self.clients.poll, POLLS_A_SECOND, until), self._short_books(until)
        )
        await until
        median, tail = 1000 * np.percentile(polls, [50, 99])
        print(
            f"{name}: {len(polls)} polls, median {median:.1f} ms, 99th {tail:.1f} ms; "
            f"{len(books)} short books, median {np.median(books):.2f} s, worst {max(books):.2f} s"
        )
        return float(tail)

    async def _short_books(self, until: asyncio.Future[object]) -> list[float]:
        seconds: list[float] = []
        while not until.done():
            book, started = self.book(SHORT_WORDS), time.monotonic()
            background = str(len(seconds) % 2 == 1).lower()
            job = await self.clients.send_book(self._other, book, background=background)
            if not await self.clients.succeeds(job):
                sys.exit("A short book failed.")
            seconds.append(time.monotonic() - started)
            await asyncio.wait([until], timeout=2)
        return seconds


async def accepting(trial: Trial, api: psutil.Process, count: int) -> None:
    """One book in ten is a novel. The API's CPU time includes that of the polls."""
    lengths = [STORY_WORDS if number % 10 else NOVEL_WORDS for number in range(count)]
    random.Random(0).shuffle(lengths)
    books = [trial.book(words) for words in lengths]
    await trial.clients.say_and_wait()
    await trial.watch("Warming up", asyncio.sleep(5))
    quiet = asyncio.ensure_future(asyncio.sleep(PHASE_SECONDS))
    polls = await latencies(trial.clients.poll, POLLS_A_SECOND, quiet)
    median, idle = 1000 * np.percentile(polls, [50, 99])
    print(f"Idle: {len(polls)} polls, median {median:.1f} ms, 99th {idle:.1f} ms")
    batch, peaks = (await trial.ask("POST /v1/batches"))["id"], []

    async def send_in_quarters() -> None:
        for quarter in range(4):
            await trial.send(batch, books[quarter::4])
            peaks.append(usage_of([api]).peak_mb)

    before, started = usage_of([api]), time.monotonic()
    busy = await trial.watch("While books are accepted", send_in_quarters())
    seconds, cpu = time.monotonic() - started, usage_of([api]).cpu_seconds - before.cpu_seconds
    after = await trial.watch("While they are rendered", asyncio.sleep(PHASE_SECONDS))
    counts = (await trial.ask(f"GET /v1/batches/{batch}"))["counts"]
    print(f"{count:,} books, {sum(map(len, books)) / 1e6:.0f} MB, in {seconds:.0f} s: {counts}")
    print(f"API CPU: {cpu / count:.3f} s a book")
    print(f"API peak MB: {before.peak_mb:.0f}, then by quarter", *(f"{mb:.0f}" for mb in peaks))
    print(f"Polls' 99th percentile: {busy / idle:.1f} x idle, then {after / idle:.1f} x")


async def ordering(trial: Trial, count: int) -> None:
    books = [trial.book(STORY_WORDS) for _ in range(count)]
    await trial.clients.say_and_wait()
    batch = await trial.ask("POST /v1/batches")
    await trial.send(batch["id"], books)
    while batch["ended_at"] is None:
        await asyncio.sleep(1)
        batch = await trial.ask(f"GET /v1/batches/{batch['id']}")
    if batch["counts"]["succeeded"] != count:
        sys.exit(f"Not every book succeeded: {batch['counts']}")
    jobs = (await trial.ask(f"GET /v1/jobs?batch={batch['id']}&limit={count}"))["data"]
    start = datetime.fromisoformat(batch["created_at"])
    ends = sorted((datetime.fromisoformat(job["ended_at"]) - start).total_seconds() for job in jobs)
    print(
        f"{count} equal books in {ends[-1]:.0f} s: the first ends at {ends[0] / ends[-1]:.1%} "
        f"of the run, and the middle one at {ends[count // 2] / ends[-1]:.1%}"
    )


def main() -> None:
    parts = {"accepting": 0, "ordering": SECONDS_PER_TEXT}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="Plain text to model the books on.")
    parser.add_argument("--stack", choices=STACKS, default="servers")
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--books", type=int, default=1000, help="A tenth as many are ordered.")
    arguments = parser.parse_args()
    print(f"{describe_machine()}, {arguments.stack}")
    for part in [arguments.only] if arguments.only else parts:
        with open_stack(arguments.stack, seconds_per_text=parts[part]) as stack:
            keys = [create_key(stack.db, name, is_admin=False) for name in ("publisher", "other")]
            with stack.serving(workers=2) as (url, roles):
                trial = Trial(url, *keys, sentences_like(arguments.source))
                asyncio.run(
                    accepting(trial, roles["API"][0], arguments.books)
                    if part == "accepting"
                    else ordering(trial, arguments.books // 10)
                )


if __name__ == "__main__":
    main()
