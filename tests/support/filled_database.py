"""Fills a database with made-up jobs, by SQL alone: planning a million segments takes minutes."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, Text, case, cast, insert, literal, select

from store import tables
from store.database import Database
from store.scheduling.ready_queue import refresh_ready_queue

ENGINE, OWNERS, CHARACTERS = "piper", 7, 100
AUDIO = {"size": 250_000, "frames": 132_300, "sample_rate": 22_050}
_BLANKS = {"TEXT": "", "JSON": [], "BOOLEAN": False, "DATETIME": datetime.now(UTC)}
_MANNER = {"engine_revision": "1", "voice_fingerprint": ""}
_FIRST_ID = 10**9  # So that ids of one length sort as their numbers do.


@dataclass(frozen=True)
class Jobs:
    """So many jobs, all alike. An unfinished book has its first half generated."""

    count: int
    segments: int = 1
    status: str = "queued"
    chapter_segments: int = 100

    @property
    def chapters(self) -> int:
        return max(1, self.segments // self.chapter_segments)

    @property
    def done(self) -> int:
        return self.segments // 2 if self.status == "queued" else self.segments


def job_id(number: int) -> str:
    return f"job_{_FIRST_ID + number}"


def owner_of(number: int) -> str:
    return f"owner-{number % OWNERS}"


def fill(db: Database, *groups: Jobs, first: int = 0) -> None:
    """Jobs are numbered from `first`, through the groups."""
    for jobs in groups:
        with db.write() as tx:
            _add_jobs(tx, jobs, first)
            _add_chapters(tx, jobs, first)
            _add_segments(tx, jobs, first)
            if jobs.status == "queued":
                refresh_ready_queue(tx, [job_id(first + number) for number in range(jobs.count)])
        first += jobs.count


def add_book_after(db: Database, older: list[Jobs], book: Jobs) -> int:
    """The statistics know the older jobs, and not the book. Returns the book's number."""
    number = sum(jobs.count for jobs in older)
    fill(db, *older)
    analyse(db)
    fill(db, book, first=number)
    return number


def analyse(db: Database) -> None:
    """As PostgreSQL does by itself within a minute or so. SQLite never does."""
    if not db.is_sqlite:
        with db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")


def _add_jobs(tx: Connection, jobs: Jobs, first: int) -> None:
    number, left = _numbers(jobs.count) + first, jobs.segments - jobs.done
    title = "the title of job number " + cast(number, Text)
    _add(tx, tables.jobs, {
        "id": _id("job_", number), "owner": "owner-" + cast(number % OWNERS, Text),
        "kind": "book" if jobs.segments > 1 else "speech", "title": title, "folded_title": title,
        "status": jobs.status, "metadata": {}, "delivery": {}, "plan_digest": _id("", number),
        "segments_total": jobs.segments, "segments_done": jobs.done,
        "characters_total": jobs.segments * CHARACTERS, "characters_left": left * CHARACTERS,
        "output_count": 0 if jobs.status == "queued" else jobs.chapters,
        "estimated_seconds": jobs.segments * 6, "ended_at": None if left else _BLANKS["DATETIME"],
    })  # fmt: skip
    _add(tx, tables.routes, {
        "job_id": _id("job_", number), "engine": ENGINE, "queue": "cpu",
        "segments_left": left, "characters_left": left * CHARACTERS,
    })  # fmt: skip


def _add_chapters(tx: Connection, jobs: Jobs, first: int) -> None:
    number = _numbers(jobs.count * jobs.chapters)
    position, key = number % jobs.chapters, _id(f"{first}-", number)
    row = {
        "job_id": _id("job_", first + number // jobs.chapters), "position": position,
        "name": cast(position, Text) + ".wav", "queue": "cpu.slow", "tags": {},
        "state": case((position < jobs.done // jobs.chapter_segments, "queued"), else_="waiting"),
    }  # fmt: skip
    if jobs.status != "queued":
        _add(tx, tables.outputs, AUDIO | {"key": key, "blob": "outputs/" + key})
        row |= {"state": "done", "output_key": key}
    _add(tx, tables.chapters, row)


def _add_segments(tx: Connection, jobs: Jobs, first: int) -> None:
    number = _numbers(jobs.count * jobs.segments)
    position, key = number % jobs.segments, _id(f"{first}-", number)
    _add(tx, tables.takes, AUDIO | {"key": key, "blob": "takes/" + key}, position < jobs.done)
    _add(tx, tables.segments, {
        "job_id": _id("job_", first + number // jobs.segments), "position": position,
        "chapter": position // jobs.chapter_segments, "engine": ENGINE, "take_key": key,
        "state": case((position < jobs.done, "done"), else_="queued"),
        "source": "x" * CHARACTERS, "text": "x" * CHARACTERS, "manner": _MANNER,
    })  # fmt: skip


def _numbers(count: int) -> ColumnElement[int]:
    numbers = select(literal(0).label("n")).cte(recursive=True)
    return numbers.union_all(select(numbers.c.n + 1).where(numbers.c.n + 1 < count)).c.n


def _id(prefix: str, number: ColumnElement[int]) -> ColumnElement[str]:
    return prefix + cast(number + _FIRST_ID, Text)


def _add(tx: Connection, table: Table, row: dict[str, Any], *which: ColumnElement[bool]) -> None:
    required = [c for c in table.columns if not c.nullable and c.server_default is None]
    row = {c.name: _BLANKS.get(str(c.type), 0) for c in required} | row
    values = [
        value if isinstance(value, ColumnElement) else literal(value, table.c[name].type)
        for name, value in row.items()
    ]
    tx.execute(insert(table).from_select(list(row), select(*values).where(*which)))
