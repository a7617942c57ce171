"""How long a batch holds the rows of PostgreSQL that other workers wait for."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import event

from store.database import Database

# By how the statement that takes each lock can be told. It is held until the commit has returned.
LOCKS = {"A job's row": "FOR NO KEY UPDATE", "A queue's totals": "INSERT INTO engine_totals"}


@dataclass(frozen=True)
class Hold:
    ms: float
    round_trips: float


def holds(db: Database, batch: Callable[[], object], rounds: int) -> dict[str, Hold]:
    """The medians, with nobody else waiting."""
    statements: list[tuple[float, str]] = []
    found: dict[str, list[Hold]] = {name: [] for name in LOCKS}

    def note(_connection: object, _cursor: object, statement: str, *_rest: object) -> None:
        statements.append((time.perf_counter(), statement))

    def note_end(*_details: object) -> None:
        ended = time.perf_counter()
        for name, mark in LOCKS.items():
            if first := [n for n, (_, statement) in enumerate(statements) if mark in statement]:
                ms, trips = 1000 * (ended - statements[first[0]][0]), len(statements) - first[0]
                found[name].append(Hold(ms, trips + 1))
        statements.clear()

    event.listen(db.engine, "before_cursor_execute", note)
    event.listen(db.engine, "checkin", note_end)
    batches: dict[str, list[Hold]] = {name: [] for name in LOCKS}
    for _ in range(rounds):
        batch()
        for name, each in found.items():
            batches[name].append(Hold(sum(h.ms for h in each), sum(h.round_trips for h in each)))
            each.clear()
    event.remove(db.engine, "before_cursor_execute", note)
    event.remove(db.engine, "checkin", note_end)
    return {
        name: Hold(
            statistics.median(hold.ms for hold in each),
            statistics.median(hold.round_trips for hold in each),
        )
        for name, each in batches.items()
    }
