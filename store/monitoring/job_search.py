"""Finds and counts every owner's jobs, by the state that the dashboard shows for them."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, get_args

from sqlalchemy import ColumnElement, Connection, case, false, func, or_, select

from store.database import Database
from store.jobs.attention import IS_AMONG_THOSE_WITH_REASONS
from store.jobs.drafts import IS_VISIBLE
from store.jobs.submissions import JobKind
from store.query_hints import any_row
from store.scheduling.blocked_work import select_all_blockers
from store.states import ACTIVE
from store.tables import jobs, queue_entries

# A job that is waiting or parked has the status queued or running, and is shown under neither.
JobState = Literal["queued", "running", "waiting", "parked", "succeeded", "failed", "cancelled"]
UNFINISHED_STATES: tuple[JobState, ...] = ("queued", "running", "waiting", "parked")


@dataclass(frozen=True)
class JobSearch:
    text: str = ""  # This is part of a title, or a whole id.
    owner: str = ""
    kind: JobKind | None = None
    needs_attention: bool = False


@dataclass(frozen=True)
class FoundJob:
    id: str
    owner: str
    title: str
    state: JobState


def count_by_state(db: Database, search: JobSearch) -> dict[JobState, int]:
    counts: Counter[str] = Counter()
    matching = _conditions(search)
    with db.read() as tx:
        # Only the few jobs that have not ended need more than an index to tell their state.
        by_status = select(jobs.c.status, func.count()).where(*matching).group_by(jobs.c.status)
        counts.update({status: n for status, n in tx.execute(by_status) if status not in ACTIVE})
        active = select(_state(tx).label("state")).where(*matching, jobs.c.status.in_(ACTIVE))
        state = active.subquery().c.state
        counts.update(dict(tx.execute(select(state, func.count()).group_by(state)).all()))
    return {state: counts[state] for state in get_args(JobState)}


def find_jobs(
    db: Database,
    search: JobSearch,
    states: Collection[JobState],
    limit: int,
    *,
    before: str = "",
    among: Collection[str] | None = None,
) -> list[FoundJob]:
    """Return the newest matches that are in one of these states."""
    query = select(jobs.c.id).where(IS_VISIBLE, *_conditions(search))
    if before:
        query = query.where(jobs.c.id < before)
    if among is not None:
        query = query.where(jobs.c.id.in_(among))
    with db.read() as tx:
        state = _state(tx)
        if set(states) != set(get_args(JobState)):
            statuses = {
                status
                for each in states
                for status in (ACTIVE if each in UNFINISHED_STATES else [each])
            }
            query = query.where(jobs.c.status.in_(statuses), state.in_(states))
        page = jobs.c.id.in_(query.order_by(jobs.c.id.desc()).limit(limit))
        rows = tx.execute(
            select(jobs.c.id, jobs.c.owner, jobs.c.title, state)
            .where(page)
            .order_by(jobs.c.id.desc())
        )
        return [FoundJob(*row) for row in rows]


def _conditions(search: JobSearch) -> list[ColumnElement[bool]]:
    in_title = jobs.c.folded_title.contains(search.text.casefold(), autoescape=True)
    wanted = (
        (search.text, in_title | (jobs.c.id == search.text)),
        (search.owner, jobs.c.owner == search.owner),
        (search.kind, jobs.c.kind == search.kind),
        (search.needs_attention, IS_AMONG_THOSE_WITH_REASONS),
    )
    return [condition for value, condition in wanted if value]


def _state(tx: Connection) -> ColumnElement[JobState]:
    blocked = (
        (queue_entries.c.queue == each.queue) & (queue_entries.c.needs == each.engine)
        for each in select_all_blockers(tx)
    )
    is_waiting = any_row(queue_entries.c.job_id == jobs.c.id, or_(false(), *blocked))
    return case((jobs.c.parked, "parked"), (is_waiting, "waiting"), else_=jobs.c.status)
