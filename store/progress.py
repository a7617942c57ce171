"""Counts a job's segments as they gain their takes. The caller holds its lock."""

from collections.abc import Collection

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    bindparam,
    case,
    exists,
    func,
    literal,
    select,
    update,
)

from store.database import AnyRow, before_commit, insert_if_absent, now
from store.states import WorkState
from store.tables import (
    jobs,
    proofs,
    routes,
    segments,
    takes,
)
from store.tickets import reissue_tickets

HAS_TAKE = exists().where(takes.c.key == segments.c.take_key)
_NEEDS_PROOF = exists().where(
    routes.c.job_id == segments.c.job_id, routes.c.engine == segments.c.engine, routes.c.is_proofed
) | HAS_TAKE.where(takes.c.flaws != "")
_LOCKING = (
    select(*jobs.c["id", "owner", "status", "parked", "is_streamed"])
    .add_columns(jobs.c.started_at, jobs.c.generating_since)
    .where(jobs.c.id == bindparam("job"))
    .with_for_update(key_share=True)
)


def lock_job(tx: Connection, job_id: str) -> AnyRow | None:
    """Whatever changes a job or its work does this first, and its tickets then follow suit."""
    before_commit(tx, reissue_tickets, job_id)
    return tx.execute(_LOCKING, {"job": job_id}).one_or_none()


def mark_done(tx: Connection, job_id: str, positions: Collection[int], *, cached: bool) -> None:
    if not positions:
        return
    _queue_proofs(tx, job_id, segments.c.position.in_(positions))
    is_first = segments.c.retake == segments.c.first_retake  # Else it has been counted before.
    finished = tx.execute(
        update(segments)
        .where(segments.c.job_id == job_id, segments.c.position.in_(positions))
        .values(state=WorkState.DONE, lease_id=None, error=None)
        .returning(segments.c.engine, func.length(segments.c.text), is_first)
    ).all()
    lengths = [length for _, length, _ in finished]
    hits = sum(first for *_, first in finished) if cached else 0
    for engine in {engine for engine, *_ in finished}:
        own = [length for each, length, _ in finished if each == engine]
        tx.execute(
            update(routes)
            .where(routes.c.job_id == job_id, routes.c.engine == engine)
            .values(segments_left=routes.c.segments_left - len(own))
            .values(characters_left=routes.c.characters_left - sum(own))
        )
    tx.execute(
        update(jobs)
        .where(jobs.c.id == job_id)
        .values(
            segments_done=jobs.c.segments_done + len(lengths),
            segments_cached=jobs.c.segments_cached + hits,
            segments_generated=jobs.c.segments_generated + (0 if cached else len(lengths)),
            characters_left=jobs.c.characters_left - sum(lengths),
            characters_generated=jobs.c.characters_generated + (0 if cached else sum(lengths)),
        )
    )


def mark_cached_segments_done(tx: Connection, job_id: str) -> None:
    """Look the whole job up in the cache."""
    is_free = segments.c.state.in_([WorkState.WAITING, WorkState.QUEUED])
    _queue_proofs(tx, job_id, is_free & HAS_TAKE)
    tx.execute(
        update(segments)
        .where(segments.c.job_id == job_id, is_free, HAS_TAKE)
        .values(state=WorkState.DONE)
    )
    mark_takes_used(tx, select(segments.c.take_key).where(segments.c.job_id == job_id))
    recount(tx, job_id)
    tx.execute(update(jobs).where(jobs.c.id == job_id).values(segments_cached=jobs.c.segments_done))


def mark_takes_used(tx: Connection, keys: Collection[str] | Select[str]) -> None:
    # One that is locked is being marked by another job, and waiting for it could deadlock.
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
            segments_cached=case(
                (jobs.c.segments_cached > done, done), else_=jobs.c.segments_cached
            ),
            characters_left=sum(characters for _, _, characters in left),
        )
    )


def _queue_proofs(tx: Connection, job_id: str, which: ColumnElement[bool]) -> None:
    """For segments that are about to gain a take. Whatever was found before was of another."""
    gaining = select(segments.c.position).where(segments.c.job_id == job_id, which)
    tx.execute(
        update(proofs)
        .where(proofs.c.job_id == job_id, proofs.c.position.in_(gaining))
        .values(state=WorkState.QUEUED, lease_id=None, is_flagged=False)
    )
    shared = ("job_id", "chapter", "row", "engine")
    new = gaining.add_columns(*segments.c[shared], literal(WorkState.QUEUED.value))
    tx.execute(
        insert_if_absent(tx, proofs).from_select(
            ["position", *shared, "state"], new.where(_NEEDS_PROOF)
        )
    )
