"""Reads and counts a job's finished files."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Integer,
    bindparam,
    func,
    literal,
    select,
    tuple_,
    union_all,
)

from store.cache.audio import StoredAudio, audio_columns
from store.database import AnyRow, Database
from store.errors import JobNotFoundError
from store.jobs.books import SAMPLE_STEM, SAMPLE_TITLE
from store.query_hints import any_row
from store.scheduling.progress import UPDATE_JOB
from store.tables import BINDING, HAS_FILE, chapters, jobs, outputs, sidecars

OUTPUTS_PER_PAGE = 1000

_COLUMNS = (
    *audio_columns(outputs),
    *outputs.c["limits", "checksums"],
    *chapters.c["title", "position"],
)
_OF_CHAPTER = (sidecars.c.job_id == chapters.c.job_id) & (sidecars.c.chapter == chapters.c.position)
_AUDIO = (
    select(*_COLUMNS, *chapters.c["job_id", "name"], literal(0).label("is_sidecar"))
    .select_from(chapters.join(outputs))
    .where(HAS_FILE)
)
_SIDECARS = (
    select(*_COLUMNS, *sidecars.c["job_id", "name"], literal(1))
    .select_from(sidecars.join(outputs).join(chapters, _OF_CHAPTER))
    .where(HAS_FILE)
)
_FILES = union_all(_AUDIO, _SIDECARS).subquery()
_OF_JOBS = (
    select(_FILES)
    .where(_FILES.c.job_id.in_(bindparam("jobs", expanding=True)))
    .order_by(_FILES.c.is_sidecar, _FILES.c.position, _FILES.c.name)
)
_UPDATE_COUNT = UPDATE_JOB.values(
    output_count=func.coalesce(bindparam("count", type_=Integer), jobs.c.output_count)
    + bindparam("added"),
    outputs_version=jobs.c.outputs_version + 1,
).returning(jobs.c.outputs_version)


@dataclass(frozen=True)
class Output:
    name: str
    title: str
    audio: StoredAudio
    limits: list[Any]
    checksums: list[int]
    chapter: int  # This is the position of the chapter that makes it.


def select_outputs(tx: Connection, job_ids: Sequence[str]) -> dict[str, list[Output]]:
    """Return each job's audio in order, then its sidecars. A bound book replaces its chapters."""
    rows = tx.execute(_OF_JOBS, {"jobs": list(job_ids)}).all()
    bound = {row.job_id for row in rows if row.position == BINDING}
    by_job = defaultdict(list)
    for row in rows:
        if row.position == BINDING or row.job_id not in bound:
            by_job[row.job_id].append(_output(row))
    return by_job


def list_outputs(
    db: Database, owner: str, job_id: str, *, limit: int, after: str | None, since: int = 0
) -> list[Output] | None:
    """Return a page of `select_outputs`, or None if the job has no file with the name `after`.

    With `since`, only the files that were added after that `outputs_version` are listed.
    """
    with db.read() as tx:
        _check_owner(tx, owner, job_id)
        wanted = _is_listed(tx, job_id)
        if since:
            wanted &= chapters.c.outputs_version > since
        audio = _AUDIO.where(wanted).order_by(chapters.c.position)
        order = sidecars.c["chapter", "name"]
        beside = _SIDECARS.where(wanted, sidecars.c.job_id == job_id).order_by(*order)
        queries = [audio, beside]
        if after is not None:
            named = {"job_id": job_id, "name": after.replace("\0", "/")}  # No name holds either.
            if last := tx.execute(select(chapters.c.position).filter_by(**named)).first():
                queries = [audio.where(chapters.c.position > last.position), beside]
            elif key := tx.execute(select(*order).filter_by(**named)).first():
                queries = [beside.where(tuple_(*order) > tuple(key))]
            else:
                return None
        rows: list[AnyRow] = []
        for query in queries:
            rows += tx.execute(query.limit(limit - len(rows)))
    return list(map(_output, rows))


def find_output(db: Database, owner: str, job_id: str, name: str) -> Output | None:
    with db.read() as tx:
        _check_owner(tx, owner, job_id)
        if "\0" in name:  # PostgreSQL cannot even look for one.
            return None
        row = tx.execute(
            select(_FILES).where(_FILES.c.job_id == job_id, _FILES.c.name == name)
        ).first()
    return None if row is None else _output(row)


def bound_outputs(db: Database, job_id: str) -> list[Output]:
    """Return the M4B and its sidecars, or nothing if the book is not bound yet."""
    query = select(_FILES).where(_FILES.c.job_id == job_id, _FILES.c.position == BINDING)
    with db.read() as tx:
        return list(map(_output, tx.execute(query.order_by(_FILES.c.is_sidecar, _FILES.c.name))))


def all_outputs(db: Database, owner: str, job_id: str) -> Iterator[Output]:
    """Yield the job's outputs, holding only a page of them at a time."""
    after = None
    while page := list_outputs(db, owner, job_id, limit=OUTPUTS_PER_PAGE, after=after):
        yield from page
        after = page[-1].name


def chapter_lengths(db: Database, job_id: str) -> Iterator[tuple[str, float]]:
    """Yield the title and the seconds of each finished chapter, even if the book is bound."""
    query = (
        select(*chapters.c["position", "title"], *outputs.c["frames", "sample_rate"])
        .select_from(chapters.join(outputs))
        .where(chapters.c.job_id == job_id, chapters.c.position > bindparam("after"))
        .order_by(chapters.c.position)
        .limit(OUTPUTS_PER_PAGE)
    )
    after = BINDING
    while True:
        with db.read() as tx:
            page = tx.execute(query, {"after": after}).all()
        if not page:
            return
        yield from ((row.title, row.frames / row.sample_rate) for row in page)
        after = page[-1].position


def record_outputs(tx: Connection, job_id: str, position: int, new_files: int) -> int:
    """Count a chapter that is being committed, and return the job's new `outputs_version`."""
    start = 0 if position == BINDING and new_files else None  # The book replaces its chapters.
    return int(tx.scalar(_UPDATE_COUNT, {"job": job_id, "count": start, "added": new_files}))


def recount_outputs(tx: Connection, job_id: str) -> None:
    """Call this after taking files from a locked job's chapters."""
    listed = _is_listed(tx, job_id)
    parts = (_AUDIO.where(listed), _SIDECARS.where(listed))
    count = sum(tx.execute(part.with_only_columns(func.count())).scalar_one() for part in parts)
    tx.execute(_UPDATE_COUNT, {"job": job_id, "count": count, "added": 0})


def _is_listed(tx: Connection, job_id: str) -> ColumnElement[bool]:
    of_job, is_binding = chapters.c.job_id == job_id, chapters.c.position == BINDING
    return (
        of_job & is_binding if tx.scalar(select(any_row(of_job, is_binding, HAS_FILE))) else of_job
    )


def _check_owner(tx: Connection, owner: str, job_id: str) -> None:
    if not tx.scalar(select(jobs.c.id).where(jobs.c.owner == owner, jobs.c.id == job_id)):
        raise JobNotFoundError(job_id)


def _output(row: AnyRow) -> Output:
    *audio, limits, checksums, title, position, _job_id, name, is_sidecar = row
    if is_sidecar and name.startswith(f"{SAMPLE_STEM}."):
        title = SAMPLE_TITLE
    return Output(name, title, StoredAudio(*audio), limits, checksums, position)
