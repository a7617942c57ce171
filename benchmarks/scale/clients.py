"""A thousand clients submit and poll, and go on polling while a large book is submitted.

python -m benchmarks.scale.clients BOOK.txt [--stack embedded|servers] [--polls N] [--books N]

Requests leave on a schedule, whether or not the last has been answered, and each is timed from
when it was due. Each has a connection of its own.
"""

import argparse
import asyncio
import itertools
import json
import random
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from benchmarks.common import describe_machine
from benchmarks.scale.prose import write_prose
from benchmarks.scale.stacks import STACKS, open_stack
from service.api.concurrency_limits import raise_open_file_limit
from store.api_keys import create_key

OWNERS, QUIET_SECONDS = 20, 5
BOOK_WORDS = 570_000  # War and Peace.

Job = tuple[str, str]  # Its id, and its owner's key.


class Clients:
    """They speak HTTP by hand, since a library would take as much of the CPU as the service."""

    def __init__(self, url: str, keys: list[str]) -> None:
        self.statuses: Counter[int] = Counter()
        self.jobs: list[Job] = []
        self._address, self._keys = urlsplit(url), keys
        self._numbers, self._chance = itertools.count(), random.Random(0)

    async def ask(self, key: str, target: str, body: bytes = b"", kind: str = "") -> dict[str, Any]:
        reader, writer = await asyncio.open_connection(self._address.hostname, self._address.port)
        writer.write(
            f"{target} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n"
            f"Content-Type: {kind or 'application/json'}\r\nContent-Length: {len(body)}\r\n"
            "Connection: close\r\n\r\n".encode()
            + body
        )
        head, _, content = (await reader.read()).partition(b"\r\n\r\n")
        writer.close()
        self.statuses[int(head.split()[1])] += 1
        return json.loads(content)

    async def say(self) -> Job | None:
        number = next(self._numbers)
        key, body = self._keys[number % OWNERS], json.dumps({"input": f"This is line {number}."})
        if job_id := (await self.ask(key, "POST /v1/jobs", body.encode())).get("id"):
            self.jobs.append((job_id, key))
        return job_id and (job_id, key)

    async def poll(self) -> None:
        job_id, key = self._chance.choice(self.jobs)
        await self.ask(key, f"GET /v1/jobs/{job_id}")

    async def succeeds(self, job: Job | None) -> bool:
        status = job and "queued"
        while status in ("queued", "running"):
            status = (await self.ask(job[1], f"GET /v1/jobs/{job[0]}?wait=30")).get("status")
        return status == "succeeded"

    async def say_and_wait(self) -> bool:
        return await self.succeeds(await self.say())

    async def send_book(self, book: bytes) -> None:
        """It is cancelled at once, since only its submission is of interest."""
        opening = b'--_\r\nContent-Disposition: form-data; name="file"; filename="book.txt"\r\n\r\n'
        body, key = opening + book + b"\r\n--_--\r\n", self._keys[0]
        job = await self.ask(key, "POST /v1/books", body, "multipart/form-data; boundary=_")
        await self.ask(key, f"POST /v1/jobs/{job['id']}/cancel")


async def latencies(
    request: Callable[[], Awaitable[object]], rate: float, until: asyncio.Future[Any]
) -> list[float]:
    async def timed(due: float) -> float:
        await request()
        return time.monotonic() - due

    sent, due, chance = [], time.monotonic(), random.Random(0)
    while not until.done():
        due += chance.expovariate(rate)
        await asyncio.sleep(due - time.monotonic())
        sent.append(asyncio.create_task(timed(due)))
    return await asyncio.gather(*sent)


async def report(
    name: str, clients: Clients, during: Awaitable[Any], polls: float, submissions: float
) -> None:
    started, until = time.monotonic(), asyncio.ensure_future(during)
    kinds = {"polls": (clients.poll, polls), "submissions": (clients.say, submissions)}
    found = await asyncio.gather(*(latencies(*each, until) for each in kinds.values()))
    await until
    print(f"{name}, {time.monotonic() - started:.1f} s")
    for kind, times in zip(kinds, found, strict=True):
        median, tail, worst = 1000 * np.percentile(times, [50, 99, 100])
        print(
            f"  {len(times):5} {kind:11} median {median:.0f}, 99th {tail:.0f}, worst {worst:.0f} ms"
        )


async def run(clients: Clients, books: list[bytes], arguments: argparse.Namespace) -> bool:
    rates = arguments.polls, arguments.submissions
    await clients.say_and_wait()
    crowd = asyncio.gather(*(clients.say_and_wait() for _ in range(arguments.clients)))
    await report(f"{arguments.clients:,} clients submit at once and wait", clients, crowd, 10, 1)
    await report("Quiet", clients, asyncio.sleep(QUIET_SECONDS), *rates)
    sending = asyncio.gather(*map(clients.send_book, books))
    size = len(books[0]) / 1e6
    await report(f"While {len(books)} x {size:.1f} MB is submitted", clients, sending, *rates)
    succeeded = sum([await clients.succeeds(job) for job in clients.jobs])
    print(f"{succeeded:,} of {len(clients.jobs):,} succeeded. Answers: {dict(clients.statuses)}")
    return succeeded == len(clients.jobs) and max(clients.statuses) < 300


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="Plain text to model the book on.")
    parser.add_argument("--stack", choices=STACKS, default="embedded")
    parser.add_argument("--clients", type=int, default=1000)
    parser.add_argument("--polls", type=float, default=50, help="A second.")
    parser.add_argument("--submissions", type=float, default=2, help="Of sentences, a second.")
    parser.add_argument("--books", type=int, default=1, help="At once.")
    parser.add_argument("--words", type=int, default=BOOK_WORDS)
    arguments = parser.parse_args()
    raise_open_file_limit()
    print(f"{describe_machine()}, {arguments.stack}")
    with open_stack(arguments.stack) as stack:
        books = [
            write_prose(
                stack.folder / "book.txt", arguments.source, arguments.words, seed
            ).read_bytes()
            for seed in range(arguments.books)
        ]
        keys = [create_key(stack.db, f"owner-{n}", is_admin=False) for n in range(OWNERS)]
        with stack.serving(workers=2) as (url, _):
            is_sound = asyncio.run(run(Clients(url, keys), books, arguments))
    sys.exit(0 if is_sound else "A job was lost, or a request was refused.")


if __name__ == "__main__":
    main()
