"""Keeps the reasons why a person should look at a job, at most one for each code.

Planning gives some reasons, which stay until they are dismissed. The others follow from the job's
rows, and `refresh_reasons` works them out again whenever the job ends, restarts or is reviewed.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from sqlalchemy import Connection, bindparam, delete, func, insert, select, true

from store.database import Database
from store.jobs.drafts import IS_VISIBLE
from store.query_hints import any_row
from store.tables import BINDING, HAS_FILE, attention, chapters, jobs, proofs

FAILED, FLAGGED_LINE, MISSED_LIMIT = "failed", "flagged_line", "missed_limit"
MAX_LISTED_ERRORS = 1000
LISTED_ROWS = 20
MISSES = " misses the technical limits: "

NEEDS_ATTENTION = any_row(attention.c.job_id == jobs.c.id)
# It means the same. A search can start from it, and so need not read the many other jobs.
IS_AMONG_THOSE_WITH_REASONS = jobs.c.id.in_(select(attention.c.job_id))

_FLAGGED = (
    select(proofs.c.row, func.count())
    .where(proofs.c.job_id == bindparam("job"), proofs.c.is_flagged == true())
    .group_by(proofs.c.row)
    .order_by(proofs.c.row)
)
_MISSED = (
    select(*chapters.c["position", "name", "misses"])
    .where(chapters.c.job_id == bindparam("job"), HAS_FILE, chapters.c.misses != "")
    .order_by(chapters.c.position)
)
_FORGET = delete(attention).where(
    attention.c.job_id == bindparam("job"),
    attention.c.code.in_([FAILED, FLAGGED_LINE, MISSED_LIMIT]),
)


class Reason(TypedDict):
    code: str
    message: str


def add_reasons(tx: Connection, job_id: str, messages: Mapping[str, str]) -> None:
    """Store each message under its code."""
    rows = [{"job_id": job_id, "code": code, "message": text} for code, text in messages.items()]
    if rows:
        tx.execute(insert(attention), rows)


def refresh_reasons(tx: Connection, job_id: str, errors: Sequence[Mapping[str, Any]]) -> None:
    """Bring a locked job's reasons up to date. `errors` are those that it has failed with."""
    messages = {FAILED: describe_failure(errors)} if errors else {}
    # The error of a manuscript that was refused only counts its rows' errors, which follow it.
    if len(errors) > 1 and errors[0]["row"] is None and errors[1]["row"] is not None:
        messages[FAILED] += f" Row {errors[1]['row']}: {errors[1]['message']}"
    if flagged := dict(tx.execute(_FLAGGED, {"job": job_id}).all()):
        rows = [row for row in flagged if row is not None]
        messages[FLAGGED_LINE] = describe_flags(job_id, sum(flagged.values()), rows)
    if missed := tx.execute(_MISSED, {"job": job_id}).all():
        # A bound book repeats the worst of its chapters' misses.
        first, *others = [each for each in missed if each.position != BINDING] or missed
        more = f" Other files that miss a limit: {len(others):,}." if others else ""
        messages[MISSED_LIMIT] = f"{first.name}{MISSES}{first.misses}.{more}"
    tx.execute(_FORGET, {"job": job_id})
    add_reasons(tx, job_id, messages)


def select_reasons(tx: Connection, job_ids: Sequence[str]) -> dict[str, list[Reason]]:
    """Return each job's reasons. A failure comes first, and the others by code."""
    reasons: dict[str, list[Reason]] = defaultdict(list)
    for job_id, code, message in tx.execute(
        select(attention)
        .where(attention.c.job_id.in_(job_ids))
        .order_by(attention.c.code != FAILED, attention.c.code)
    ):
        reasons[job_id].append({"code": code, "message": message})
    return reasons


def count_reasons(db: Database) -> dict[str, int]:
    """Return how many jobs have each code."""
    counting = select(attention.c.code, func.count()).join(jobs).where(IS_VISIBLE)
    with db.read() as tx:
        return dict(tx.execute(counting.group_by(attention.c.code)).all())


def describe_failure(errors: Sequence[Mapping[str, Any]]) -> str:
    row, message = errors[0]["row"], str(errors[0]["message"])
    others = len({error["row"] for error in errors}) - 1
    at_least = "at least " * (len(errors) >= MAX_LISTED_ERRORS)
    place = f"Row {row} and {at_least}{others} more" if others else f"Row {row}"
    return message if row is None else f"{place} failed. {message}"


def describe_flags(job_id: str, count: int, rows: Sequence[int]) -> str:
    listed = ", ".join(map(str, rows[:LISTED_ROWS])) + " and more" * (len(rows) > LISTED_ROWS)
    place = f"Row{'s' * (len(rows) > 1)} {listed}: " if rows else ""
    flagged = "1 segment is" if count == 1 else f"{count:,} segments are"
    return (
        f"{place}{flagged} flagged, since no take passed the checks. The best was kept. "
        f"Listen in the dashboard, or see `rhapsode review {job_id}`."
    )
