"""Stores a new job with its segments and chapters, completely or not at all."""

import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import count, islice
from typing import Any, Literal, TypedDict

from sqlalchemy import Connection, bindparam, insert, select, update

from configs.settings import Quota
from store.batches.membership import join_batch
from store.cache.references import KEY_SEPARATOR, StoredReference, add_references
from store.cache.voices import NewVoice, add_voice, link_references
from store.database import Database, insert_if_absent, new_id, now
from store.errors import ConflictError, StoreUnavailableError
from store.jobs.attention import add_reasons
from store.jobs.books import StoredBook, add_book
from store.jobs.controls import requeue
from store.jobs.drafts import (
    DRAFT,
    NOBODY,
    ROWS_PER_PAGE,
    drop_if_draft,
    writing_draft,
    yield_write_lock,
)
from store.jobs.quotas import refuse_if_over_quota
from store.jobs.reuse import (
    ChapterPlan,
    CopiedChapter,
    chapter_state,
    copy_segments,
    finish_copies,
    refuse_if_changed,
)
from store.retention_lock import keep_cache
from store.scheduling.job_state import IS_PREPARED_ELSEWHERE, advance_job
from store.scheduling.progress import (
    HAS_TAKE,
    add_remaining_work,
    lock_job,
    mark_done,
    mark_takes_used,
)
from store.states import ACTIVE, JobStatus, WorkState
from store.tables import (
    BINDING,
    chapter_plans,
    chapters,
    idempotency_keys,
    jobs,
    preparations,
    routes,
    segments,
)

JobKind = Literal["speech", "book", "voice"]
Row = Mapping[str, Any]

_CACHED = select(segments.c.position, segments.c.take_key).where(
    segments.c.job_id == bindparam("job"), segments.c.position >= bindparam("first"), HAS_TAKE
)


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
    priority: int = 0
    device: str | None = None
    # A job with no plan of its own to compare must never be taken for a parked one.
    plan_digest: str = field(default_factory=lambda: uuid.uuid4().hex)
    metadata: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    segments_total: int = 0
    characters_total: int = 0
    estimated_seconds: float = 0
    delivery: dict[str, Any] = field(default_factory=dict)
    is_streamed: bool = False
    webhook_url: str | None = None
    book: str | None = None
    is_book_named: bool = False
    lexicon_blob: str | None = None
    project_id: str | None = None
    batch_id: str | None = None
    batch_entry: str | None = None
    batch_folder: str | None = None
    upload_bytes: int = 0


@dataclass(frozen=True)
class Work:
    queues: Mapping[str, str]  # It maps each engine to its queue.
    chapters: Iterable[NewChapter] = ()
    segments: Iterable[NewSegment] = ()
    references: Sequence[StoredReference] = ()
    copied: Sequence[CopiedChapter] = ()  # Their segments take the places that `segments` leave.
    chapter_plans: Sequence[ChapterPlan] = ()
    proofed: Collection[str] = ()  # Whisper listens to these engines' takes.
    transcribe_on: str | None = None  # It is a device type other than the job's own.
    voice: NewVoice | None = None  # The job's one reference is saved under this name.
    book: StoredBook | None = None
    binding: NewChapter | None = None  # It joins all the chapters into one file.
    voice_uses: Collection[tuple[str, str]] = ()  # Each is a voice's name and a reference's key.
    attention: Mapping[str, str] = field(default_factory=dict)  # It maps codes to messages.
    quota: Quota = field(default_factory=Quota)
    # It is called with the references that are new to the cache, while `gc` is locked out.
    confirm_blobs: Callable[[Sequence[StoredReference]], None] = lambda _references: None
    # It is called with the job's id, in the transaction that makes the job's plan visible.
    on_publish: Callable[[Connection, str], None] = lambda _tx, _job_id: None


@dataclass(frozen=True)
class IdempotencyKey:
    owner: str
    key: str
    request_digest: str


class _KeyTakenError(Exception):
    pass


def find_replay(db: Database, key: IdempotencyKey) -> str | None:
    """Return the job that the same request with the same key has already made."""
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


def accept(db: Database, job: NewJob, work: Work, key: IdempotencyKey | None = None) -> str:
    """Store the job, or resume a parked one with the same plan."""
    return once(db, key, partial(_store, db, job, work, key))


def once(db: Database, key: IdempotencyKey | None, store: Callable[[], str]) -> str:
    """Return the job that `store` makes, or that of a request with the same key that was first."""
    try:
        return store()
    except _KeyTakenError:
        if key is not None and (winner := find_replay(db, key)):
            return winner
        raise ConflictError(
            "job_deleted", "The job with this Idempotency-Key was just deleted. Send it again."
        ) from None


def _store(db: Database, job: NewJob, work: Work, key: IdempotencyKey | None) -> str:
    with db.write() as tx:
        keep_cache(tx)
        if job.batch_id is None and (resumed := _resume_parked(tx, job)):
            use_key(tx, key, resumed)
            # A book that is sent again makes no second project, but a project is still saved.
            if tx.scalar(select(jobs.c.project_id).filter_by(id=resumed)) == job.project_id:
                work.on_publish(tx, resumed)
            return resumed
        job_id = add_job(tx, job, owner=NOBODY, status=DRAFT)
        pages = add_work(tx, job_id, job, work)
        if job.segments_total <= ROWS_PER_PAGE:
            for write_page in pages:
                write_page(tx)
            _publish(tx, job_id, job, work, key)
            return job_id
        refuse_if_over_quota(tx, job.owner, job_id, work.quota)  # Refuse before writing the rows.
    try:
        for write_page in pages:
            with writing_draft(db, job_id) as tx:
                write_page(tx)
            yield_write_lock(db)
        with writing_draft(db, job_id) as tx:
            _publish(tx, job_id, job, work, key)
    except Exception:
        with suppress(StoreUnavailableError):  # The draft is then removed later.
            drop_if_draft(db, job_id)
        raise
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
        lock_job(tx, job_id)
        requeue(tx, job_id)
    return job_id


def add_job(tx: Connection, job: NewJob, **columns: object) -> str:
    job_id, moment = new_id("job"), now(tx)
    derived = {"folded_title": job.title.casefold(), "characters_left": job.characters_total}
    times = {"created_at": moment, "queued_at": moment}
    tx.execute(insert(jobs), vars(job) | {"id": job_id} | columns | derived | times)
    return job_id


def add_work(
    tx: Connection, job_id: str, job: NewJob, work: Work
) -> Iterator[Callable[[Connection], object]]:
    """Store all but the segments and chapters, and return a function to write each page of those.

    From here on, `gc` keeps what the job needs.
    """
    tx.execute(
        insert(routes),
        [
            {"job_id": job_id, "engine": engine, "queue": queue}
            | {"is_proofed": engine in work.proofed, "proofed_on": work.transcribe_on}
            for engine, queue in work.queues.items()
        ],
    )
    work.confirm_blobs(add_references(tx, job.owner, work.references))
    if voices_to_prepare := [
        {"job_id": job_id, "position": position, "state": WorkState.QUEUED}
        | {"reference_key": reference.key, "engine": reference.engine}
        | {"device": work.transcribe_on if reference.transcript is None else None}
        for position, reference in enumerate(work.references)
    ]:
        tx.execute(insert(preparations), voices_to_prepare)
    if work.binding is not None:
        place = {"job_id": job_id, "position": BINDING, "state": WorkState.WAITING}
        tx.execute(insert(chapters), {**work.binding, **place})
    if work.book is not None:
        add_book(tx, job_id, work.book)
    add_reasons(tx, job_id, work.attention)
    link_references(tx, job.owner, work.voice_uses)
    ready = _ready_voices(tx, job_id) if work.references else set()
    return _pages_of_work(job_id, work, ready)


def _ready_voices(tx: Connection, job_id: str) -> set[str]:
    ready = select(preparations.c.reference_key).where(IS_PREPARED_ELSEWHERE)
    return set(tx.scalars(ready.where(preparations.c.job_id == job_id)))


def _publish(
    tx: Connection, job_id: str, job: NewJob, work: Work, key: IdempotencyKey | None
) -> None:
    lock_job(tx, job_id)
    shown = {"owner": job.owner, "status": JobStatus.QUEUED}
    tx.execute(update(jobs).where(jobs.c.id == job_id).values(shown))
    if work.voice is not None:
        add_voice(tx, job.owner, work.voice, work.references[0].key, job_id)
    use_key(tx, key, job_id)
    work.on_publish(tx, job_id)
    if job.batch_id is not None:
        join_batch(tx, job.owner, job_id, job.batch_id, job.batch_entry)
    advance_job(tx, job_id)
    refuse_if_over_quota(tx, job.owner, job_id, work.quota)


def use_key(tx: Connection, key: IdempotencyKey | None, job_id: str) -> None:
    if key is not None:
        taking = insert_if_absent(tx, idempotency_keys).values(job_id=job_id, **asdict(key))
        if tx.scalar(taking.returning(idempotency_keys.c.job_id)) is None:
            raise _KeyTakenError


def _pages_of_work(
    job_id: str, work: Work, ready_voices: Set[str]
) -> Iterator[Callable[[Connection], object]]:
    """Yield a function that writes each page. The page is read first, outside any transaction."""
    rows = (
        {**new, "position": position, "state": _first_state(new, ready_voices)}
        for new, position in zip(work.segments, _free_positions(work.copied), strict=False)
    )
    for page in _pages(job_id, rows):
        yield partial(_add_segments, job_id=job_id, page=page)
    yield from copy_segments(job_id, work.copied)
    copied = {each.position: each for each in work.copied}
    files = (
        {**new, "position": position, **chapter_state(copied.get(position))}
        for position, new in enumerate(work.chapters)
    )
    plans = {plan.position: {"job_id": job_id, **vars(plan)} for plan in work.chapter_plans}
    for page in _pages(job_id, files):
        yield partial(_add_chapters, page=page, copied=copied, plans=plans)


def _free_positions(copied: Iterable[CopiedChapter]) -> Iterator[int]:
    position = 0
    for each in copied:
        yield from range(position, each.first_segment)
        position = each.first_segment + each.source.segment_count
    yield from count(position)


def _first_state(new: NewSegment, ready_voices: Set[str]) -> WorkState:
    voices = new["reference_key"].split(KEY_SEPARATOR) if new["reference_key"] else []
    return WorkState.QUEUED if set(voices) <= ready_voices else WorkState.WAITING


def _pages(job_id: str, units: Iterable[Row]) -> Iterator[list[Row]]:
    rows: Iterator[Row] = ({"job_id": job_id, **unit} for unit in units)
    while page := list(islice(rows, ROWS_PER_PAGE)):
        yield page


def _add_segments(tx: Connection, job_id: str, page: Sequence[Row]) -> None:
    tx.execute(insert(segments), page)
    add_remaining_work(tx, job_id, [(row["engine"], len(row["text"])) for row in page])
    if cached := dict(tx.execute(_CACHED, {"job": job_id, "first": page[0]["position"]}).all()):
        mark_done(tx, job_id, list(cached), cached=True)
        mark_takes_used(tx, list(cached.values()))


def _add_chapters(
    tx: Connection,
    page: Sequence[Row],
    copied: Mapping[int, CopiedChapter],
    plans: Mapping[int, Row],
) -> None:
    positions = [row["position"] for row in page]
    own_copies = [copied[position] for position in positions if position in copied]
    refuse_if_changed(tx, own_copies)
    tx.execute(insert(chapters), page)
    if own_plans := [plans[position] for position in positions if position in plans]:
        tx.execute(insert(chapter_plans), own_plans)
    if own_copies:
        finish_copies(tx, page[0]["job_id"], own_copies)
