"""Clients that put load on a service, and time it.

Requests leave on a schedule, whether or not the last has been answered, and each is timed from
when it was due. Each has a connection of its own.
"""

import asyncio
import itertools
import json
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit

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
        key, body = (
            self._keys[number % len(self._keys)],
            json.dumps({"input": f"This is line {number}."}),
        )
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

    async def send_book(self, key: str, book: bytes, **fields: str) -> Job:
        part = '--_\r\nContent-Disposition: form-data; name="{}"{}\r\n\r\n'.format
        form = "".join(f"{part(name, '')}{value}\r\n" for name, value in fields.items())
        body = (form + part("file", '; filename="book.txt"')).encode() + book + b"\r\n--_--\r\n"
        job = await self.ask(key, "POST /v1/books", body, "multipart/form-data; boundary=_")
        return job["id"], key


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
