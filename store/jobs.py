"""Reads jobs as their owners see them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Select, exists, null, select

from store.cache import StoredAudio, audio_columns
from store.database import AnyRow, Database, now
from store.errors import JobNotFoundError
from store.leases import Activity
from store.states import ACTIVE, JobStatus, WorkState
from store.submissions import JobKind
from store.tables import chapters, jobs, leases, recordings, routes, segments
from store.workers import select_live_workers


@dataclass(frozen=True)
class Output:
    name: str
    title: str
    audio: StoredAudio


@dataclass(frozen=True)
class Need:
    """A queue on which a job has work and no live worker. Assembly needs no engine."""

    queue: str
    engine: str | None


@dataclass(frozen=True)
class Job:
    id: str
    kind: JobKind
    title: str
    status: JobStatus
    parked: bool
    priority: int
    device: str | None
    metadata: dict[str, Any]
    warnings: list[str]
    faults: list[dict[str, Any]]
    segments_total: int
    segments_done: int
    segments_cached: int
    eta_seconds: float | None
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    outputs: list[Output]
    activity: Activity | None
    needs: list[Need]


def get_job(db: Database, owner: str, job_id: str) -> Job:
    found = _load(db, select(jobs).where(jobs.c.owner == owner, jobs.c.id == job_id))
    if not found:
        raise JobNotFoundError(job_id)
    return found[0]


def list_jobs(
    db: Database,
    owner: str,
    *,
    limit: int,
    before: str | None = None,
    statuses: Collection[JobStatus] = (),
    kind: JobKind | None = None,
) -> list[Job]:
    """Newest first."""
    query = select(jobs).where(jobs.c.owner == owner).order_by(jobs.c.id.desc()).limit(limit)
    if before is not None:
        query = query.where(jobs.c.id < before)
    if statuses:
        query = query.where(jobs.c.status.in_(statuses))
    if kind is not None:
        query = query.where(jobs.c.kind == kind)
    return _load(db, query)


def still_active(db: Database, job_ids: Collection[str]) -> set[str]:
    with db.read() as tx:
        active = select(jobs.c.id).where(jobs.c.id.in_(job_ids), jobs.c.status.in_(ACTIVE))
        return set(tx.scalars(active))


def _load(db: Database, query: Select[Any]) -> list[Job]:
    with db.read() as tx:
        # Jobs first: whatever is read after them is no older than their status.
        rows = tx.execute(query).all()
        active = [row.id for row in rows if row.status in ACTIVE]
        outputs = _outputs(tx, [row.id for row in rows])
        activities = _activities(tx, active) if active else {}
        needs = _needs(tx, active) if active else {}
        moment = now(tx)
    return [
        Job(
            **{name: value for name, value in row._asdict().items() if name in _PLAIN_FIELDS},
            status=JobStatus(row.status),
            eta_seconds=None if row.id in needs else _eta_seconds(row, moment),
            outputs=outputs[row.id],
            activity=activities.get(row.id),
            needs=needs.get(row.id, []),
        )
        for row in rows
    ]


_PLAIN_FIELDS = set(Job.__annotations__) - {"status"}


def _eta_seconds(job: AnyRow, moment: datetime) -> float | None:
    if job.status == JobStatus.SUCCEEDED:
        return 0
    if job.status != JobStatus.RUNNING or not job.characters_generated:
        return None
    elapsed: float = (moment - job.started_at).total_seconds()
    return round(elapsed * int(job.characters_left) / int(job.characters_generated), 1)


def _outputs(tx: Connection, job_ids: Sequence[str]) -> dict[str, list[Output]]:
    outputs = defaultdict(list)
    for job_id, name, title, *audio in tx.execute(
        select(chapters.c.job_id, chapters.c.name, chapters.c.title, *audio_columns(recordings))
        .join(recordings)
        .where(chapters.c.job_id.in_(job_ids))
        .order_by(chapters.c.job_id, chapters.c.position)
    ):
        outputs[job_id].append(Output(name, title, StoredAudio(*audio)))
    return outputs


def _activities(tx: Connection, job_ids: Sequence[str]) -> dict[str, Activity]:
    """Of several workers' activities, the one that has come furthest."""
    rows = tx.execute(
        select(leases.c.job_id, leases.c.activity, leases.c.activity_fraction)
        .where(leases.c.job_id.in_(job_ids), leases.c.activity.is_not(None))
        .order_by(leases.c.activity_fraction.nulls_first())
    )
    return {job_id: Activity(description, fraction) for job_id, description, fraction in rows}


def _needs(tx: Connection, job_ids: Sequence[str]) -> dict[str, list[Need]]:
    served = {
        Need(worker.queue, engine)
        for worker in select_live_workers(tx)
        for engine in (*worker.engines, None)
    }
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
    needs: dict[str, list[Need]] = {}
    for job_id, queue, engine in tx.execute(generating.union(assembling)):
        if Need(queue, engine) not in served:
            needs.setdefault(job_id, []).append(Need(queue, engine))
    return needs
