"""Summarises the workers, the jobs, the caches and the storage for an operator."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import case, func, select

from store.database import AnyRow, Database, now, upsert
from store.states import JobStatus, WorkState
from store.tables import (
    jobs,
    leases,
    outputs,
    preparations,
    storage_use,
    takes,
    voice_references,
    workers,
)
from store.workers import DEAD_WORKER_RETENTION

RECENT_JOBS = 1000
BYTES_PER_FRAME = 2

WorkerState = Literal["busy", "idle", "draining", "drained", "dead"]


@dataclass(frozen=True)
class WorkerStatus:
    id: str
    host: str
    pid: int
    device: str
    queue: str
    state: WorkerState
    engines: Sequence[str]
    models: Sequence[str]
    memory_bytes: int
    speed: float | None
    job_id: str | None
    job_title: str | None
    activity: str | None
    started_at: datetime
    heartbeat_at: datetime


@dataclass(frozen=True)
class HitCount:
    hits: int
    lookups: int

    @property
    def rate(self) -> float | None:
        return self.hits / self.lookups if self.lookups else None


@dataclass(frozen=True)
class StorageUse:
    count: int
    size: int


def list_workers(db: Database) -> list[WorkerStatus]:
    """List the live workers, and then those that died in the last day."""
    with db.read() as tx:
        moment = now(tx)
        rows = tx.execute(
            select(workers, leases.c.job_id, leases.c.activity, jobs.c.title)
            .select_from(workers.outerjoin(leases, leases.c.worker_id == workers.c.id))
            .outerjoin(jobs, jobs.c.id == leases.c.job_id)
            .where(workers.c.expires_at > moment - DEAD_WORKER_RETENTION, ~workers.c.has_stopped)
            .order_by(workers.c.queue, workers.c.host, workers.c.started_at)
        )
        found = {row.id: _worker(row, moment) for row in rows}
    return sorted(found.values(), key=lambda worker: worker.state == "dead")


def count_jobs(db: Database) -> dict[JobStatus, int]:
    with db.read() as tx:
        counts = dict(tx.execute(select(jobs.c.status, func.count()).group_by(jobs.c.status)).all())
    return {status: counts.get(status, 0) for status in JobStatus}


def cache_hits(db: Database) -> dict[str, HitCount]:
    """Count only the latest jobs, so that the rates are current and the cost is bounded."""
    hits = (jobs.c.segments_done - jobs.c.segments_generated).label("hits")
    latest = select(jobs.c.id, hits, jobs.c.segments_done)
    recent = latest.order_by(jobs.c.id.desc()).limit(RECENT_JOBS).subquery()
    queries = {
        "takes": select(
            func.sum(case((recent.c.hits > 0, recent.c.hits))), func.sum(recent.c.segments_done)
        ),
        "references": select(func.count(case((preparations.c.attempt == 0, 1))), func.count())
        .where(preparations.c.job_id.in_(select(recent.c.id)))
        .where(preparations.c.state == WorkState.DONE),
    }
    with db.read() as tx:
        return {
            name: HitCount(*(count or 0 for count in tx.execute(query).one()))
            for name, query in queries.items()
        }


def storage_used(db: Database) -> dict[str, StorageUse]:
    """Return what `measure_storage` last found."""
    with db.read() as tx:
        rows = tx.execute(select(storage_use).order_by(storage_use.c.kind.desc()))
        return {kind: StorageUse(count, size) for kind, count, size in rows}


def measure_storage(db: Database) -> None:
    frames, tokens = voice_references.c.frames, voice_references.c.tokens
    sizes = {
        "takes": takes.c.size,
        "outputs": outputs.c.size,
        "references": frames * BYTES_PER_FRAME + func.coalesce(func.length(tokens), 0),
    }
    with db.read() as tx:
        found = {
            kind: tx.execute(select(func.count(), func.sum(size))).one()
            for kind, size in sizes.items()
        }
    measured = {kind: StorageUse(count, int(size or 0)) for kind, (count, size) in found.items()}
    if measured != storage_used(db):
        with db.write() as tx:
            for kind, use in measured.items():
                upsert(tx, storage_use, {"kind": kind, **vars(use)})


def _worker(row: AnyRow, moment: datetime) -> WorkerStatus:
    state: WorkerState
    if row.expires_at <= moment:
        state = "dead"
    elif row.is_draining:
        state = "draining" if row.job_id else "drained"
    else:
        state = "busy" if row.job_id else "idle"
    busy_seconds = row.recent_busy_seconds
    return WorkerStatus(
        id=row.id,
        host=row.host,
        pid=row.pid,
        device=row.device,
        queue=row.queue,
        state=state,
        engines=row.engines,
        models=row.models,
        memory_bytes=row.memory_bytes,
        speed=row.recent_audio_seconds / busy_seconds if busy_seconds else None,
        job_id=row.job_id,
        job_title=row.title,
        activity=row.activity,
        started_at=row.started_at,
        heartbeat_at=row.heartbeat_at,
    )
