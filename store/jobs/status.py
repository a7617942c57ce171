"""Reads jobs as their owners see them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Select, Table, bindparam, null, select

from store.database import AnyRow, Database, now
from store.errors import JobNotFoundError
from store.jobs.attention import NEEDS_ATTENTION, Reason, select_reasons
from store.jobs.drafts import IS_VISIBLE
from store.jobs.filters import JobFilter
from store.jobs.outputs import Output, select_outputs
from store.jobs.submissions import JobKind
from store.proofing.results import ProofStatus, select_proof_status
from store.query_hints import any_row
from store.scheduling.blocked_work import Blocker, select_blockers
from store.scheduling.leases import Activity
from store.scheduling.pace import seconds_left
from store.states import ACTIVE, UNFINISHED, JobStatus, WorkState
from store.tables import (
    jobs,
    leases,
    load_failures,
    preparations,
    proofs,
    reservations,
    routes,
    voice_references,
)
from store.webhooks import WebhookState, select_webhook_states

T = TypeVar("T")


def _has(table: Table, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    return any_row(table.c.job_id == jobs.c.id, *conditions)


# These spare a poll the queries that would find nothing.
_JOBS = select(
    jobs,
    NEEDS_ATTENTION.label("has_reasons"),
    _has(preparations).label("has_references"),
    (_has(routes, routes.c.is_proofed) | _has(proofs)).label("has_proofs"),
    (_has(leases, leases.c.activity.is_not(None)) | _has(load_failures)).label("has_activity"),
)
_IS_REQUESTED = (jobs.c.id == bindparam("job")) & (jobs.c.owner == bindparam("owner"))
_ONE_JOB = _JOBS.where(_IS_REQUESTED)
_STATUS = select(jobs.c.status).where(_IS_REQUESTED)
_CHARACTERS_LEFT = select(jobs.c.id, jobs.c.characters_left).where(
    jobs.c.id.in_(bindparam("jobs")), jobs.c.status.in_(ACTIVE)
)
_UNPROOFED = ProofStatus(listens=False, waiting=0, flagged=0, first_flagged_rows=())


@dataclass(frozen=True)
class ReferenceUse:
    transcript: str | None
    cache_hit: bool
    is_pending: bool


@dataclass(frozen=True)
class Job:
    id: str
    owner: str
    kind: JobKind
    title: str
    book: str | None
    project_id: str | None
    batch_id: str | None
    is_unplanned: bool
    status: JobStatus
    parked: bool
    priority: int
    device: str | None
    metadata: dict[str, Any]
    warnings: list[str]
    attention: list[Reason]
    errors: list[dict[str, Any]]
    segments_total: int
    segments_done: int
    segments_cached: int
    estimated_seconds: float
    eta_seconds: float | None
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    outputs: list[Output]
    output_count: int
    outputs_version: int
    activity: Activity | None
    blockers: list[Blocker]
    references: list[ReferenceUse]
    proof: ProofStatus
    webhook: WebhookState | None


def get_job(db: Database, owner: str, job_id: str, *, with_outputs: bool = True) -> Job:
    found = _load(db, _ONE_JOB, with_outputs, owner=owner, job=job_id)
    if not found:
        raise JobNotFoundError(job_id)
    return found[0]


def get_jobs(db: Database, job_ids: Collection[str]) -> list[Job]:
    """Return these jobs of any owners, newest first and without their outputs."""
    return _load(
        db, _JOBS.where(jobs.c.id.in_(job_ids), IS_VISIBLE).order_by(jobs.c.id.desc()), False
    )


def owner_of(db: Database, job_id: str) -> str:
    with db.read() as tx:
        owner: str | None = tx.scalar(select(jobs.c.owner).where(jobs.c.id == job_id, IS_VISIBLE))
    if owner is None:
        raise JobNotFoundError(job_id)
    return owner


def list_jobs(
    db: Database,
    owner: str | None,
    *,
    limit: int,
    before: str | None = None,
    matching: JobFilter | None = None,
    with_outputs: bool = True,
) -> list[Job]:
    """List one owner's jobs or all, newest first."""
    whose = IS_VISIBLE if owner is None else jobs.c.owner == owner
    query = select(jobs.c.id).where(whose).order_by(jobs.c.id.desc()).limit(limit)
    if before is not None:
        query = query.where(jobs.c.id < before)
    if matching is not None:
        query = query.where(*matching.conditions(is_sqlite=db.is_sqlite))
    page = _JOBS.where(jobs.c.id.in_(query)).order_by(jobs.c.id.desc())
    return _load(db, page, with_outputs)


def list_oldest_jobs(
    db: Database, matching: JobFilter, offset: int, limit: int, *, failed_first: bool = False
) -> list[Job]:
    """List any owner's jobs, oldest first and without their outputs."""
    order = [jobs.c.status != JobStatus.FAILED, jobs.c.id] if failed_first else [jobs.c.id]
    query = select(jobs.c.id).where(IS_VISIBLE, *matching.conditions(is_sqlite=db.is_sqlite))
    page = query.order_by(*order).offset(offset).limit(limit)
    return _load(db, _JOBS.where(jobs.c.id.in_(page)).order_by(*order), False)


def is_active(db: Database, owner: str, job_id: str) -> bool:
    with db.read() as tx:
        return tx.scalar(_STATUS, {"owner": owner, "job": job_id}) in ACTIVE


def characters_left(db: Database, job_ids: Collection[str]) -> dict[str, int]:
    """Return how much text each job has left to generate, omitting jobs that have ended."""
    with db.read() as tx:
        rows = tx.execute(_CHARACTERS_LEFT, {"jobs": list(job_ids)})
        return {row.id: row.characters_left for row in rows}


def _load(db: Database, query: Select[Any], with_outputs: bool, **parameters: str) -> list[Job]:
    with db.snapshot() as snapshot, snapshot.read() as tx:
        rows = tx.execute(query, parameters).all()
        active = [row for row in rows if row.status in ACTIVE]
        outputs = _by_job(tx, select_outputs, (r for r in rows if r.output_count and with_outputs))
        busy = (row for row in active if row.has_activity or row.has_references)
        activities = _by_job(tx, _activities, busy)
        blockers = _by_job(tx, select_blockers, active)
        webhooks = _by_job(tx, select_webhook_states, (row for row in rows if row.webhook_url))
        references = _by_job(tx, _references, (row for row in rows if row.has_references))
        proof = _by_job(tx, select_proof_status, (row for row in rows if row.has_proofs))
        reasons = _by_job(tx, select_reasons, (row for row in rows if row.has_reasons))
    return [
        Job(
            **{name: value for name, value in row._asdict().items() if name in _PLAIN_FIELDS},
            status=JobStatus(row.status),
            errors=row.faults,
            attention=reasons.get(row.id, []),
            eta_seconds=None
            if row.id in blockers
            else _eta_seconds(row, proof.get(row.id, _UNPROOFED)),
            outputs=outputs.get(row.id, []),
            activity=activities.get(row.id),
            blockers=blockers.get(row.id, []),
            references=references.get(row.id, []),
            proof=proof.get(row.id, _UNPROOFED),
            webhook=webhooks.get(row.id),
        )
        for row in rows
    ]


def _by_job(
    tx: Connection, read: Callable[[Connection, list[str]], dict[str, T]], rows: Iterable[AnyRow]
) -> dict[str, T]:
    job_ids = [row.id for row in rows]
    return read(tx, job_ids) if job_ids else {}


_PLAIN_FIELDS = set(Job.__annotations__) - {"status"}


def _eta_seconds(job: AnyRow, proof: ProofStatus) -> float | None:
    if job.status == JobStatus.SUCCEEDED:
        return 0
    if job.status != JobStatus.RUNNING:
        return None
    unheard = job.segments_total - job.segments_done + proof.waiting if proof.listens else 0
    return seconds_left(job.paces, {"generating": job.characters_left, "proofing": unheard})


def _references(tx: Connection, job_ids: Sequence[str]) -> dict[str, list[ReferenceUse]]:
    uses = defaultdict(list)
    for job_id, state, attempt, transcript in tx.execute(
        select(preparations.c.job_id, preparations.c.state, preparations.c.attempt)
        .add_columns(voice_references.c.transcript)
        .join(voice_references)
        .where(preparations.c.job_id.in_(job_ids))
        .order_by(preparations.c.position)
    ):
        cache_hit = state == WorkState.DONE and not attempt
        uses[job_id].append(ReferenceUse(transcript or None, cache_hit, state in UNFINISHED))
    return uses


def _activities(tx: Connection, job_ids: Sequence[str]) -> dict[str, Activity]:
    """Return each job's activity. Of several workers' activities, the furthest is chosen."""
    doing = (leases.c.activity, leases.c.activity_fraction)
    own = select(leases.c.job_id, *doing).where(leases.c.job_id.in_(job_ids))
    # Another job may be preparing the very voice that this one waits for.
    shared = (
        select(preparations.c.job_id, *doing)
        .join(reservations, reservations.c.key == preparations.c.reference_key)
        .join(leases, leases.c.id == reservations.c.lease_id)
        .where(preparations.c.job_id.in_(job_ids))
    )
    failing = select(
        load_failures.c.job_id, "Trying again. " + load_failures.c.message, null()
    ).where(load_failures.c.job_id.in_(job_ids), load_failures.c.retry_at > now(tx))
    rows = sorted(
        tx.execute(own.union(shared, failing)), key=lambda row: row.activity_fraction or 0
    )
    return {job_id: Activity(text, fraction) for job_id, text, fraction in rows if text}
