"""How long each page of the dashboard takes with 100,000 jobs in the database.

python -m benchmarks.dashboard [--jobs N] [--unfinished N]

Set RHAPSODE_DATABASE_URL to an empty database to measure PostgreSQL.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import httpx2
from sqlalchemy import Table, insert

from benchmarks.common import describe_machine, in_home, listening
from configs.loading import load_settings
from migrations.schema import open_database
from store import tables
from store.database import Database
from store.keys import create_key

ROUNDS = 20
# One job in a hundred is a book, and the others a sentence each.
BOOK_CHAPTERS, BOOK_SEGMENTS = 20, 1000
CHARACTERS = 100
NOW = datetime.now(UTC)
FILLERS = {"TEXT": "", "JSON": [], "BOOLEAN": False, "DATETIME": NOW}


def job_id(number: int) -> str:
    return f"job_{number:030x}"


def rows_of(number: int, *, is_finished: bool) -> Iterator[tuple[Table, dict[str, Any]]]:
    is_book = number % 100 == 0
    chapters, segments = (BOOK_CHAPTERS, BOOK_SEGMENTS) if is_book else (1, 1)
    left = 0 if is_finished else segments
    title, job = f"The title of job number {number}", {"job_id": job_id(number)}
    status = "queued" if left else "cancelled" if number % 50 == 1 else "succeeded"
    yield tables.jobs, {
        "id": job_id(number), "owner": f"owner-{number % 7}", "title": title, "status": status,
        "kind": "book" if is_book else "speech", "folded_title": title.casefold(), "metadata": {},
        "plan_digest": f"{number:064x}", "segments_total": segments, "delivery": {},
        "segments_done": segments - left, "characters_total": segments * CHARACTERS,
        "characters_left": left * CHARACTERS, "estimated_seconds": segments * 6,
        "ended_at": None if left else NOW,
    }  # fmt: skip
    waiting = {"segments_left": left, "characters_left": left * CHARACTERS}
    yield tables.routes, job | {"engine": "piper", "queue": "cpu"} | waiting
    audio = {"size": 250_000, "frames": 132_300, "sample_rate": 22_050}
    for position in range(chapters):
        key = f"{number:032x}{position:032x}"
        if is_finished:
            yield tables.outputs, audio | {"key": key, "blob": f"outputs/{key}"}
        yield tables.chapters, job | {
            "position": position, "name": f"{position}.wav", "queue": "cpu",
            "state": "waiting" if left else "done", "output_key": None if left else key,
        }  # fmt: skip
    for position in range(segments):
        key = f"{number:032x}{position:032x}"
        if is_finished:
            yield tables.takes, audio | {"key": key, "blob": f"takes/{key}"}
        yield tables.segments, job | {
            "position": position, "chapter": position * chapters // segments, "engine": "piper",
            "state": "queued" if left else "done", "text": "x" * CHARACTERS, "take_key": key,
        }  # fmt: skip


def fill(db: Database, jobs: int, unfinished: int) -> None:
    required = {
        table: {c.name: FILLERS.get(str(c.type), 0) for c in table.columns if not c.nullable}
        for table in tables.metadata.sorted_tables
    }
    numbers = iter(range(jobs))
    while page := list(islice(numbers, 2000)):
        rows: dict[Table, list[dict[str, Any]]] = {table: [] for table in required}
        for number in page:
            for table, row in rows_of(number, is_finished=number < jobs - unfinished):
                rows[table].append(required[table] | row)
        with db.write() as tx:
            for table in filter(rows.get, rows):
                tx.execute(insert(table), rows[table])
    if not db.is_sqlite:  # As PostgreSQL would have, by the time that it held so much.
        with db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--unfinished", type=int, default=1000)
    arguments = parser.parse_args()
    middle = job_id(arguments.jobs // 200 * 100)
    paths = [
        *["/admin", "/admin?span=day", "/admin/jobs", "/admin/jobs?status=cancelled"],
        *["/admin/jobs?q=number+4242", "/admin/jobs?q=absent", "/admin/jobs?kind=voice"],
        *["/admin/jobs?owner=owner-3&status=succeeded", f"/admin/jobs?before={middle}"],
        *[f"/admin/jobs/{middle}", "/admin/workers", "/admin/voices", "/admin/new"],
        *["/v1/queues", "/metrics"],
    ]
    with tempfile.TemporaryDirectory() as home:
        env = in_home(Path(home))
        with open_database(load_settings(environ=env)) as db:
            fill(db, arguments.jobs, arguments.unfinished)
            headers = {"Authorization": f"Bearer {create_key(db, 'ops', is_admin=True)}"}
        print(f"{describe_machine()}, {db.url.get_backend_name()}, {arguments.jobs:,} jobs")
        print(f"{'Milliseconds':60} first  median  worst")
        with (
            listening(env, "--workers", "0") as (url, _),
            httpx2.Client(base_url=url, headers=headers, timeout=60) as http,
        ):
            http.get("/readyz").raise_for_status()
            for path in paths:
                times = []
                for _ in range(ROUNDS + 1):
                    started = time.perf_counter()
                    http.get(path).raise_for_status()
                    times.append((time.perf_counter() - started) * 1000)
                first, *rest = times
                print(f"{path:60} {first:5.0f}  {statistics.median(rest):6.0f}  {max(rest):5.0f}")


if __name__ == "__main__":
    main()
