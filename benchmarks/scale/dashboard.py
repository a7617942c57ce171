"""How long each page of the dashboard takes with 100,000 jobs in the database.

python -m benchmarks.scale.dashboard [--stack embedded|servers] [--jobs N] [--unfinished N]
"""

import argparse
import statistics
import time

import httpx2

from benchmarks.common import describe_machine
from benchmarks.scale.stacks import STACKS, open_stack
from benchmarks.scale.usage import usage_of
from store.api_keys import create_key
from tests.support.filled_database import Jobs, analyse, fill, job_id

ROUNDS = 20
BOOK_SEGMENTS = 1000


def mixed(count: int, status: str) -> list[Jobs]:
    """One job in a hundred is a book, and the others a sentence each."""
    books = max(1, count // 100)
    return [Jobs(books, BOOK_SEGMENTS, status), Jobs(count - books, 1, status)]


def fetch_ms(http: httpx2.Client, path: str) -> float:
    started = time.perf_counter()
    http.get(path).raise_for_status()
    return 1000 * (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stack", choices=STACKS, default="embedded")
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--unfinished", type=int, default=1000)
    arguments = parser.parse_args()
    cancelled = arguments.jobs // 50  # They are the oldest, and so the furthest to look for.
    groups = [
        *mixed(cancelled, "cancelled"),
        *mixed(arguments.jobs - cancelled - arguments.unfinished, "succeeded"),
        *mixed(arguments.unfinished, "queued"),
    ]
    book, middle = job_id(cancelled), job_id(arguments.jobs // 2)
    paths = [
        *["/admin", "/admin?span=day", "/admin/jobs", "/admin/jobs?status=cancelled"],
        *["/admin/jobs?q=number+4242", "/admin/jobs?q=absent", "/admin/jobs?kind=voice"],
        *["/admin/jobs?owner=owner-3&status=succeeded", f"/admin/jobs?before={middle}"],
        *[f"/admin/jobs/{book}", "/admin/workers", "/admin/voices", "/admin/new"],
        *["/v1/queues", "/metrics"],
    ]
    print(f"{describe_machine()}, {arguments.stack}, {arguments.jobs:,} jobs")
    with open_stack(arguments.stack) as stack:
        fill(stack.db, *groups)
        analyse(stack.db)
        headers = {"Authorization": f"Bearer {create_key(stack.db, 'ops', is_admin=True)}"}
        print(f"{'Milliseconds':60} first  median  worst    CPU")
        with (
            stack.serving(workers=0) as (url, roles),
            httpx2.Client(base_url=url, headers=headers, timeout=60) as http,
        ):
            http.get("/readyz").raise_for_status()

            def cpu_seconds() -> float:
                database = stack.server_processes().get("PostgreSQL", [])
                return usage_of(roles["API"] + database).cpu_seconds

            for path in paths:
                first, before = fetch_ms(http, path), cpu_seconds()
                rest = [fetch_ms(http, path) for _ in range(ROUNDS)]
                cpu_ms, median = 1000 * (cpu_seconds() - before) / ROUNDS, statistics.median(rest)
                print(f"{path:60} {first:5.0f}  {median:6.0f}  {max(rest):5.0f}  {cpu_ms:5.0f}")


if __name__ == "__main__":
    main()
