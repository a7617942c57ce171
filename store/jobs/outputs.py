"""Reads a job's finished files."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import CompoundSelect, Connection, bindparam, literal, select, union_all

from store.cache.audio import StoredAudio, audio_columns
from store.database import AnyRow, Database
from store.errors import JobNotFoundError
from store.tables import BINDING, HAS_FILE, chapters, jobs, outputs, sidecars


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


def find_output(db: Database, owner: str, job_id: str, name: str) -> Output | None:
    with db.read() as tx:
        if not tx.scalar(select(jobs.c.id).where(jobs.c.owner == owner, jobs.c.id == job_id)):
            raise JobNotFoundError(job_id)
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


def limits_by_file(db: Database, job_id: str) -> dict[str, list[Any]]:
    """Return the measured limits of each output that was mastered."""
    with db.read() as tx:
        return {out.name: out.limits for out in select_outputs(tx, [job_id])[job_id] if out.limits}


def _files() -> CompoundSelect[Any]:
    shared = (
        *audio_columns(outputs),
        outputs.c.limits,
        outputs.c.checksums,
        chapters.c.title,
        chapters.c.position,
    )
    audio = select(*shared, *chapters.c["job_id", "name"], literal(0).label("is_sidecar"))
    beside = select(*shared, *sidecars.c["job_id", "name"], literal(1))
    of_chapter = (sidecars.c.job_id == chapters.c.job_id) & (
        sidecars.c.chapter == chapters.c.position
    )
    return union_all(
        audio.select_from(chapters.join(outputs)).where(HAS_FILE),
        beside.select_from(sidecars.join(outputs).join(chapters, of_chapter)).where(HAS_FILE),
    )


_FILES = _files().subquery()
_OF_JOBS = (
    select(_FILES)
    .where(_FILES.c.job_id.in_(bindparam("jobs", expanding=True)))
    .order_by(_FILES.c.is_sidecar, _FILES.c.position, _FILES.c.name)
)


def _output(row: AnyRow) -> Output:
    audio = StoredAudio(*row[: len(audio_columns(outputs))])
    return Output(row.name, row.title, audio, row.limits, row.checksums, row.position)
