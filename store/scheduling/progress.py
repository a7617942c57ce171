"""Locks a job, and counts its segments as they gain their takes."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Insert,
    Select,
    Update,
    bindparam,
    case,
    func,
    insert,
    literal,
    select,
    update,
)

from store.database import AnyRow, before_commit, now
from store.query_hints import any_row
from store.scheduling.ready_queue import refresh_ready_queue
from store.states import WorkState
from store.tables import jobs, proofs, routes, segments, takes

UPDATE_JOB = update(jobs).where(jobs.c.id == bindparam("job"))
HAS_TAKE = any_row(takes.c.key == segments.c.take_key)
_NEEDS_PROOF = any_row(
    routes.c.job_id == segments.c.job_id, routes.c.engine == segments.c.engine, routes.c.is_proofed
) | HAS_TAKE.where(takes.c.flaws != "")
_LOCK_JOB = (
    select(*jobs.c["id", "owner", "status", "parked", "is_streamed", "batch_id"])
    .add_columns(jobs.c.started_at, jobs.c.generating_since, jobs.c.paces)
    .where(jobs.c.id == bindparam("job"))
    .with_for_update(key_share=True)
)
_OF_JOB = segments.c.job_id == bindparam("job")
_IS_CHOSEN = segments.c.position.in_(bindparam("positions", expanding=True))
_IS_FREE_AND_CACHED = segments.c.state.in_([WorkState.WAITING, WorkState.QUEUED]) & HAS_TAKE
_IS_FIRST_TAKE = segments.c.retake == segments.c.first_retake  # A later one was counted before.
_MARK_DONE = (
    update(segments)
    .where(_OF_JOB, _IS_CHOSEN)
    .values(state=WorkState.DONE, lease_id=None, error=None)
    .returning(segments.c.engine, func.length(segments.c.text), _IS_FIRST_TAKE)
)
_ADD_REMAINING = (
    update(routes)
    .where(routes.c.job_id == bindparam("job"), routes.c.engine == bindparam("of_engine"))
    .values(segments_left=routes.c.segments_left + bindparam("count"))
    .values(characters_left=routes.c.characters_left + bindparam("characters"))
)
_ADD_DONE = UPDATE_JOB.values(
    segments_done=jobs.c.segments_done + bindparam("count"),
    segments_cached=jobs.c.segments_cached + bindparam("hits"),
    segments_generated=jobs.c.segments_generated + bindparam("made"),
    characters_left=jobs.c.characters_left - bindparam("characters"),
    characters_generated=jobs.c.characters_generated + bindparam("made_characters"),
)


def lock_job(tx: Connection, job_id: str) -> AnyRow | None:
    """Call this before changing a job or its work. It refreshes the ready queue at commit."""
    before_commit(tx, refresh_ready_queue, job_id)
    return tx.execute(_LOCK_JOB, {"job": job_id}).one_or_none()


def mark_done(tx: Connection, job_id: str, positions: Collection[int], *, cached: bool) -> None:
    if not positions:
        return
    chosen = {"job": job_id, "positions": list(positions)}
    for statement in _PROOFS_OF_CHOSEN:
        tx.execute(statement, chosen)
    finished = tx.execute(_MARK_DONE, chosen).all()
    lengths = [length for _, length, _ in finished]
    hits = sum(first for *_, first in finished) if cached else 0
    add_remaining_work(tx, job_id, [(engine, length) for engine, length, _ in finished], -1)
    tx.execute(
        _ADD_DONE,
        {"job": job_id, "count": len(lengths), "characters": sum(lengths), "hits": hits}
        | {"made": 0 if cached else len(lengths), "made_characters": 0 if cached else sum(lengths)},
    )


def add_remaining_work(
    tx: Connection, job_id: str, lengths: Sequence[Sequence[Any]], sign: int = 1
) -> None:
    """Update the job's routes. Each of `lengths` is a segment's engine and character count."""
    for engine in {engine for engine, _ in lengths}:
        own = [length for each, length in lengths if each == engine]
        counts = {"count": sign * len(own), "characters": sign * sum(own)}
        tx.execute(_ADD_REMAINING, {"job": job_id, "of_engine": engine, **counts})


def mark_cached_segments_done(tx: Connection, job_id: str) -> None:
    for statement in _PROOFS_OF_CACHED:
        tx.execute(statement, {"job": job_id})
    finishing = update(segments).where(_OF_JOB, _IS_FREE_AND_CACHED).values(state=WorkState.DONE)
    tx.execute(finishing, {"job": job_id})
    mark_takes_used(tx, select(segments.c.take_key).where(segments.c.job_id == job_id))
    recount(tx, job_id)
    tx.execute(update(jobs).where(jobs.c.id == job_id).values(segments_cached=jobs.c.segments_done))


def mark_takes_used(tx: Connection, keys: Collection[str] | Select[str]) -> None:
    # A locked take is being marked by another job, and waiting for it could deadlock.
    hits = select(takes.c.key).where(takes.c.key.in_(keys)).with_for_update(skip_locked=True)
    tx.execute(update(takes).where(takes.c.key.in_(hits)).values(used_at=now(tx)))


def recount(tx: Connection, job_id: str) -> None:
    left = tx.execute(
        select(segments.c.engine, func.count(), func.sum(func.length(segments.c.text)))
        .where(segments.c.job_id == job_id, segments.c.state != WorkState.DONE)
        .group_by(segments.c.engine)
    ).all()
    counting = update(routes).where(routes.c.job_id == job_id)
    tx.execute(counting.values(segments_left=0, characters_left=0))
    for engine, count, characters in left:
        of_engine = counting.where(routes.c.engine == engine)
        tx.execute(of_engine.values(segments_left=count, characters_left=characters))
    done = jobs.c.segments_total - sum(count for _, count, _ in left)
    tx.execute(
        update(jobs)
        .where(jobs.c.id == job_id)
        .values(
            segments_done=done,
            segments_cached=_cached_at_most(done),
            characters_left=sum(characters for _, _, characters in left),
        )
    )


def _cached_at_most(done: ColumnElement[int]) -> ColumnElement[int]:
    return case((jobs.c.segments_cached > done, done), else_=jobs.c.segments_cached)


def _queue_proofs(which: ColumnElement[bool]) -> tuple[Update, Insert]:
    """Return statements that reset or add the proofs of segments that are about to gain a take."""
    gaining = select(segments.c.position).where(_OF_JOB, which)
    again = (
        update(proofs)
        .where(proofs.c.job_id == bindparam("job"), proofs.c.position.in_(gaining))
        .values(state=WorkState.QUEUED, lease_id=None, is_flagged=False)
    )
    shared = ("job_id", "chapter", "row", "engine")
    has_proof = any_row(
        proofs.c.job_id == segments.c.job_id, proofs.c.position == segments.c.position
    )
    new = gaining.add_columns(*segments.c[shared], literal(WorkState.QUEUED.value))
    columns = ["position", *shared, "state"]
    return again, insert(proofs).from_select(columns, new.where(_NEEDS_PROOF, ~has_proof))


_PROOFS_OF_CHOSEN = _queue_proofs(_IS_CHOSEN)
_PROOFS_OF_CACHED = _queue_proofs(_IS_FREE_AND_CACHED)
