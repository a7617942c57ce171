"""The ready queue has an entry for each kind of work that a runnable job has queued.

Entries are derived from the other tables, and rewritten by every transaction that locks their job.
Those of one stage, engine and owner on one queue form a group, which an index keeps in order. So
finding work takes one step for each group, however many jobs wait. A batch's jobs form groups of
their own.
"""

from collections.abc import Collection
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import (
    CTE,
    Column,
    ColumnElement,
    Connection,
    Insert,
    Select,
    Text,
    bindparam,
    case,
    delete,
    func,
    insert,
    literal,
    literal_column,
    select,
    union,
)

from configs.devices import CPU, CPU_SLOW, TRANSCRIBER
from store.query_hints import any_row
from store.scheduling.routing import PREPARATION_QUEUE, PROOF_QUEUE
from store.states import ACTIVE, WorkState
from store.tables import (
    chapters,
    jobs,
    plannings,
    preparations,
    proofs,
    queue_entries,
    routes,
    segments,
)


class Stage(StrEnum):
    PLAN = "plan"
    PREPARE = "prepare"
    TRANSCRIBE = "transcribe"  # A clip is transcribed away from its job's device.
    GENERATE = "generate"
    CHECK = "check"  # Takes are proofed by the signal checks alone.
    LISTEN = "listen"
    ASSEMBLE = "assemble"


ENTRY_ORDER = ("rank", "served_at", "characters_left", "job_id")
NEVER = datetime(1970, 1, 1, tzinfo=UTC)

# These are literals because a list of parameters cannot be run for many jobs at once.
IS_RUNNABLE = jobs.c.status.in_([literal_column(f"'{each}'") for each in ACTIVE]) & ~jobs.c.parked
PREPARATION_STAGE = case(
    (preparations.c.device.is_(None), Stage.PREPARE.value), else_=Stage.TRANSCRIBE.value
)
PREPARATION_ROUTE = (routes.c.job_id == preparations.c.job_id) & (
    routes.c.engine == preparations.c.engine
)
ROUTE_HAS_PROOFS = any_row(
    proofs.c.job_id == routes.c.job_id,
    proofs.c.state == WorkState.QUEUED,
    proofs.c.engine == routes.c.engine,
)

_JOB = bindparam("job", type_=Text)


def refresh_ready_queue(tx: Connection, job_ids: Collection[str]) -> None:
    """Rewrite the entries of these jobs, whose locks the caller holds."""
    each = [{"job": job_id} for job_id in job_ids]
    tx.execute(_DELETE_ENTRIES, each)
    tx.execute(_INSERT_ENTRIES, each)


def generation_group(engine: str, owner: str, batch_id: str | None) -> str:
    return f"{Stage.GENERATE} {engine} {batch_id or owner}"


def distinct_values(column: Column[str], *among: ColumnElement[bool]) -> CTE:
    """Select the distinct values and a null as `value`, skipping through the column's index."""
    least = select(column).where(*among).order_by(column).limit(1)
    found = select(least.scalar_subquery().label("value")).cte(recursive=True)
    following = least.where(column > found.c.value).scalar_subquery()
    return found.union_all(select(following).where(found.c.value.is_not(None)))


def _kind(
    stage: object, queue: object, *, needs: object = None, is_routed: bool = True
) -> Select[*tuple[Any, ...]]:
    engine, route = (routes.c.engine, routes.c.queue) if is_routed else (None, None)
    values = {"stage": stage, "queue": queue, "needs": needs, "engine": engine, "route": route}
    kind = select(
        *(
            (value if isinstance(value, ColumnElement) else literal(value, Text)).label(name)
            for name, value in values.items()
        )
    )
    return kind.where(routes.c.job_id == _JOB) if is_routed else kind


def _insert_entries() -> Insert:
    has_segments = any_row(
        segments.c.job_id == routes.c.job_id,
        segments.c.state == WorkState.QUEUED,
        segments.c.engine == routes.c.engine,
    )
    has_chapter = any_row(chapters.c.job_id == _JOB, chapters.c.state == WorkState.QUEUED)
    kinds = union(
        _kind(Stage.PLAN.value, plannings.c.queue, is_routed=False).where(
            plannings.c.job_id == _JOB, plannings.c.state == WorkState.QUEUED
        ),
        _kind(
            PREPARATION_STAGE,
            PREPARATION_QUEUE,
            needs=case((preparations.c.device.is_(None), routes.c.engine)),
        ).where(PREPARATION_ROUTE, preparations.c.state == WorkState.QUEUED),
        _kind(Stage.GENERATE.value, routes.c.queue, needs=routes.c.engine).where(has_segments),
        _kind(
            case((routes.c.is_proofed, Stage.LISTEN.value), else_=Stage.CHECK.value),
            PROOF_QUEUE,
            needs=case((routes.c.is_proofed, TRANSCRIBER)),
        ).where(ROUTE_HAS_PROOFS),
        *(
            _kind(Stage.ASSEMBLE.value, queue, is_routed=False).where(
                has_chapter.where(chapters.c.queue == queue)
            )
            for queue in (CPU, CPU_SLOW)
        ),
    ).subquery()
    is_batched, never = jobs.c.batch_id.is_not(None), literal(NEVER, jobs.c.served_at.type)
    whose = func.coalesce(jobs.c.batch_id, jobs.c.owner)
    values = {
        **{name: kinds.c[name] for name in ("stage", "queue", "needs", "engine")},
        "job_id": jobs.c.id,
        "owner": jobs.c.owner,
        "line": kinds.c.stage + " " + func.coalesce(kinds.c.engine, "") + " " + whose,
        "batch_id": jobs.c.batch_id,
        "movable_from": case((jobs.c.device.is_(None), kinds.c.route)),
        "rank": -jobs.c.priority,
        # These two are the same for all of a batch's jobs, which leaves them in order of their ids.
        "served_at": case((is_batched, never), else_=func.coalesce(jobs.c.served_at, never)),
        "characters_left": case((is_batched, 0), else_=jobs.c.characters_left),
    }
    entries = select(*values.values()).join_from(jobs, kinds, jobs.c.id == _JOB)
    entries = entries.where(IS_RUNNABLE, ~jobs.c.is_unplanned | (kinds.c.stage == Stage.PLAN))
    return insert(queue_entries).from_select(list(values), entries)


# Building a statement takes several times as long as running it.
_DELETE_ENTRIES = delete(queue_entries).where(queue_entries.c.job_id == _JOB)
_INSERT_ENTRIES = _insert_entries()
