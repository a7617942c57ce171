"""A thousand clients submit and poll, and go on polling while a large book is submitted.

python -m benchmarks.scale.clients BOOK.txt [--stack embedded|servers] [--polls N] [--books N]
"""

import argparse
import asyncio
import sys
import time
from collections.abc import Awaitable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import describe_machine
from benchmarks.scale.load import Clients, latencies
from benchmarks.scale.prose import write_prose
from benchmarks.scale.stacks import STACKS, open_stack
from service.api.concurrency_limits import raise_open_file_limit
from store.api_keys import create_key

OWNERS, QUIET_SECONDS = 20, 5
BOOK_WORDS = 570_000  # War and Peace.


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


async def send_and_cancel(clients: Clients, key: str, book: bytes) -> None:
    job_id, _ = await clients.send_book(key, book)
    await clients.ask(key, f"POST /v1/jobs/{job_id}/cancel")


async def run(
    clients: Clients, key: str, books: list[bytes], arguments: argparse.Namespace
) -> bool:
    rates = arguments.polls, arguments.submissions
    await clients.say_and_wait()
    crowd = asyncio.gather(*(clients.say_and_wait() for _ in range(arguments.clients)))
    await report(f"{arguments.clients:,} clients submit at once and wait", clients, crowd, 10, 1)
    await report("Quiet", clients, asyncio.sleep(QUIET_SECONDS), *rates)
    sending = asyncio.gather(*(send_and_cancel(clients, key, book) for book in books))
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
            is_sound = asyncio.run(run(Clients(url, keys), keys[0], books, arguments))
    sys.exit(0 if is_sound else "A job was lost, or a request was refused.")


if __name__ == "__main__":
    main()
