"""Accepts a job: all of it is committed, or none."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any, Literal, TypedDict

from sqlalchemy import Connection, Table, insert, select

from configs.settings import Quota
from store.books import StoredBook, add_book
from store.controls import requeue
from store.database import Database, insert_if_absent, new_id, now
from store.errors import ConflictError
from store.progress import mark_cached_segments_done
from store.quotas import refuse_if_over_quota
from store.references import StoredReference, add_references
from store.retention_lock import keep_cache
from store.settling import settle
from store.states import ACTIVE, JobStatus, WorkState
from store.tables import BINDING, chapters, idempotency_keys, jobs, preparations, routes, segments
from store.voices import NewVoice, add_voice, trace_voices

ROWS_PER_INSERT = 1000

JobKind = Literal["speech", "book", "voice"]


class NewSegment(TypedDict):
    chapter: int
    row: int | None
    engine: str
    voice: str
    source: str
    text: str
    manner: dict[str, Any]
    language: str | None
    reference_key: str | None
    take_key: str
    retake: int
    line_key: str
    choice: str | None
    first_retake: int
    pause_after_ms: int


class NewChapter(TypedDict):
    title: str
    name: str
    row: int | None
    lead_in_ms: int
    queue: str
    tags: dict[str, str]


@dataclass(frozen=True)
class NewJob:
    owner: str
    kind: JobKind
    title: str
    priority: int
    device: str | None
    plan_digest: str
    metadata: dict[str, Any]
    warnings: list[str]
    segments_total: int
    characters_total: int
    estimated_seconds: float
    delivery: dict[str, Any] = field(default_factory=dict)
    is_streamed: bool = False
    webhook_url: str | None = None
    book: str | None = None


@dataclass(frozen=True)
class Work:
    queues: Mapping[str, str]  # By engine.
    chapters: Iterable[NewChapter] = ()
    segments: Iterable[NewSegment] = ()
    references: Sequence[StoredReference] = ()
    proofed: Collection[str] = ()  # The engines whose takes Whisper listens to.
    transcribe_on: str | None = None  # A device type, if it is not the job's own.
    voice: NewVoice | None = None  # A name to keep the one reference under.
    book: StoredBook | None = None
    binding: NewChapter | None = None  # One file that joins all the chapters.
    voice_uses: Collection[tuple[str, str]] = ()  # A voice's name, and a reference's key.
    quota: Quota = field(default_factory=Quota)
    # Called when `gc` can remove nothing, with the references that are new to the cache.
    confirm_blobs: Callable[[Sequence[StoredReference]], None] = lambda _references: None


@dataclass(frozen=True)
class IdempotencyKey:
    owner: str
    key: str
    request_digest: str


class _KeyTakenError(Exception):
    pass


def find_replay(db: Database, key: IdempotencyKey) -> str | None:
    """The job that this very request has already made."""
    with db.read() as tx:
        known = tx.execute(
            select(idempotency_keys).where(
                idempotency_keys.c.owner == key.owner, idempotency_keys.c.key == key.key
            )
        ).one_or_none()
    if known is not None and known.request_digest != key.request_digest:
        raise ConflictError(
            "idempotency_key_reused",
            f"Idempotency-Key {key.key!r} already made job {known.job_id} from a different "
            "request. Use a new key for a new request.",
        )
    return None if known is None else str(known.job_id)


def accept(
    db: Database,
    job: NewJob,
    work: Work,
    key: IdempotencyKey | None = None,
) -> str:
    """Store the job, or resume a parked one with the same plan."""
    try:
        with db.write() as tx:
            keep_cache(tx)
            resumed = _resume_parked(tx, job)
            job_id = resumed or _insert(tx, job, work)
            if key is not None:
                taking = insert_if_absent(tx, idempotency_keys).values(job_id=job_id, **asdict(key))
                if tx.scalar(taking.returning(idempotency_keys.c.job_id)) is None:
                    raise _KeyTakenError
            if not resumed:
                refuse_if_over_quota(tx, job.owner, job_id, work.quota)
    except _KeyTakenError:
        if key is not None and (winner := find_replay(db, key)):
            return winner
        raise ConflictError(
            "job_deleted", "The job with this Idempotency-Key was just deleted. Send it again."
        ) from None
    return job_id


def _resume_parked(tx: Connection, job: NewJob) -> str | None:
    job_id: str | None = tx.scalar(
        select(jobs.c.id)
        .where(jobs.c.status.in_(ACTIVE), jobs.c.parked)
        .where(jobs.c.owner == job.owner, jobs.c.plan_digest == job.plan_digest)
        .limit(1)
        .with_for_update(key_share=True)
    )
    if job_id is not None:
        requeue(tx, job_id)
    return job_id


def _insert(
    tx: Connection,
    job: NewJob,
    work: Work,
) -> str:
    job_id, moment = new_id("job"), now(tx)
    tx.execute(
        insert(jobs)
        .values(id=job_id, status=JobStatus.QUEUED, **asdict(job))
        .values(created_at=moment, queued_at=moment)
        .values(folded_title=job.title.casefold(), characters_left=job.characters_total)
    )
    tx.execute(
        insert(routes),
        [
            {"job_id": job_id, "engine": engine, "queue": queue}
            | {"is_proofed": engine in work.proofed, "proofed_on": work.transcribe_on}
            for engine, queue in work.queues.items()
        ],
    )
    work.confirm_blobs(add_references(tx, job.owner, work.references))
    voices_to_prepare = (
        {
            "reference_key": reference.key,
            "engine": reference.engine,
            "device": work.transcribe_on if reference.transcript is None else None,
        }
        for reference in work.references
    )
    new_segments = (
        {**segment, "state": WorkState.WAITING} if segment["reference_key"] else segment
        for segment in work.segments
    )
    _insert_work(tx, preparations, job_id, WorkState.QUEUED, voices_to_prepare)
    _insert_work(tx, chapters, job_id, WorkState.WAITING, work.chapters)
    if work.binding is not None:
        _insert_work(
            tx, chapters, job_id, WorkState.WAITING, [{**work.binding, "position": BINDING}]
        )
    _insert_work(tx, segments, job_id, WorkState.QUEUED, new_segments)
    if work.voice is not None:
        add_voice(tx, job.owner, work.voice, work.references[0].key, job_id)
    if work.book is not None:
        add_book(tx, job_id, work.book)
    trace_voices(tx, job.owner, work.voice_uses)
    mark_cached_segments_done(tx, job_id)
    settle(tx, job_id)
    return job_id


def _insert_work(
    tx: Connection, table: Table, job_id: str, state: WorkState, units: Iterable[Mapping[str, Any]]
) -> None:
    rows = (
        {"job_id": job_id, "position": position, "state": state, **unit}
        for position, unit in enumerate(units)
    )
    while chunk := list(islice(rows, ROWS_PER_INSERT)):
        tx.execute(insert(table), chunk)
