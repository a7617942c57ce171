"""Finds the work that cannot move, because its queue is paused or has no worker for it."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, CompoundSelect, Connection, case, exists, null, select

from configs.devices import TRANSCRIBER, device_type_of
from store.states import WorkState
from store.tables import chapters, jobs, paused_queues, preparations, routes, segments
from store.turns import PREPARATION_QUEUE, PROOF_QUEUE, ROUTE_HAS_PROOFS
from store.workers import select_live_workers


@dataclass(frozen=True)
class Need:
    queue: str
    engine: str | None  # Not all work needs one.
    is_paused: bool


def select_needs(tx: Connection, which_jobs: ColumnElement[bool]) -> dict[str, list[Need]]:
    """By job."""
    wanted = tx.execute(_wanted(which_jobs)).all()
    unmet = _unmet(tx, {(queue, engine) for _, queue, engine in wanted})
    needs: dict[str, list[Need]] = {}
    for job_id, queue, engine in wanted:
        if need := unmet.get((queue, engine)):
            needs.setdefault(job_id, []).append(need)
    return needs


def select_all_needs(tx: Connection, which_jobs: ColumnElement[bool]) -> list[Need]:
    wanted = _wanted(which_jobs).subquery()
    kinds = tx.execute(select(wanted.c.queue, wanted.c.engine).distinct())
    return sorted(_unmet(tx, {(queue, engine) for queue, engine in kinds}).values(), key=repr)


def _wanted(which_jobs: ColumnElement[bool]) -> CompoundSelect[str, str, str | None]:
    job_ids = select(jobs.c.id).where(which_jobs)
    has_segments = exists().where(
        segments.c.job_id == routes.c.job_id,
        segments.c.state == WorkState.QUEUED,
        segments.c.engine == routes.c.engine,
    )
    generating = select(routes.c.job_id, routes.c.queue, routes.c.engine).where(
        routes.c.job_id.in_(job_ids), has_segments
    )
    assembling = select(chapters.c.job_id, chapters.c.queue, null()).where(
        chapters.c.job_id.in_(job_ids), chapters.c.state == WorkState.QUEUED
    )
    engine_unless_transcribing = case((preparations.c.device.is_(None), preparations.c.engine))
    preparing = select(preparations.c.job_id, PREPARATION_QUEUE, engine_unless_transcribing).where(
        preparations.c.job_id.in_(job_ids), preparations.c.state == WorkState.QUEUED
    )
    proofing = select(routes.c.job_id, PROOF_QUEUE, case((routes.c.is_proofed, TRANSCRIBER))).where(
        routes.c.job_id.in_(job_ids), ROUTE_HAS_PROOFS
    )
    return generating.union(assembling, preparing, proofing)


def _unmet(
    tx: Connection, wanted: set[tuple[str, str | None]]
) -> dict[tuple[str, str | None], Need]:
    paused = set(tx.scalars(select(paused_queues.c.queue)))
    served = {
        (worker.queue, engine)
        for worker in select_live_workers(tx)
        for engine in (*worker.engines, None)
    }
    return {
        (queue, engine): Need(queue, engine, device_type_of(queue) in paused)
        for queue, engine in wanted
        if (queue, engine) not in served or device_type_of(queue) in paused
    }
