"""A job's finished files."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import CompoundSelect, Connection, literal, select

from store.cache import Limit, StoredAudio, audio_columns
from store.database import AnyRow, Database
from store.errors import JobNotFoundError
from store.tables import BINDING, chapters, jobs, recordings, sidecars


@dataclass(frozen=True)
class Output:
    name: str
    title: str
    audio: StoredAudio
    limits: list[Limit]
    checksums: list[int]
    chapter: int  # The position of the one that makes it.


def select_outputs(tx: Connection, job_ids: Sequence[str]) -> dict[str, list[Output]]:
    """By job: its audio in order, then its sidecars. A book, once bound, replaces its chapters."""
    files = _files().subquery()
    rows = tx.execute(
        select(files)
        .where(files.c.job_id.in_(job_ids))
        .order_by(files.c.is_sidecar, files.c.position, files.c.name)
    ).all()
    bound = {row.job_id for row in rows if row.position == BINDING}
    outputs = defaultdict(list)
    for row in rows:
        if row.position == BINDING or row.job_id not in bound:
            outputs[row.job_id].append(_output(row))
    return outputs


def find_output(db: Database, owner: str, job_id: str, name: str) -> Output | None:
    """One finished file, without reading the job's others."""
    files = _files().subquery()
    with db.read() as tx:
        if not tx.scalar(select(jobs.c.id).where(jobs.c.owner == owner, jobs.c.id == job_id)):
            raise JobNotFoundError(job_id)
        if "\0" in name:  # PostgreSQL cannot even look for one.
            return None
        row = tx.execute(
            select(files).where(files.c.job_id == job_id, files.c.name == name)
        ).first()
    return None if row is None else _output(row)


def bound_outputs(db: Database, job_id: str) -> list[Output]:
    """The M4B and its sidecars. Empty until there is one."""
    files = _files().subquery()
    query = select(files).where(files.c.job_id == job_id, files.c.position == BINDING)
    with db.read() as tx:
        return list(map(_output, tx.execute(query.order_by(files.c.is_sidecar, files.c.name))))


def limits_by_file(db: Database, job_id: str) -> dict[str, list[Limit]]:
    """Of the outputs that were mastered."""
    with db.read() as tx:
        return {out.name: out.limits for out in select_outputs(tx, [job_id])[job_id] if out.limits}


def _files() -> CompoundSelect[Any]:
    shared = (
        *audio_columns(recordings),
        recordings.c.limits,
        recordings.c.checksums,
        chapters.c.title,
        chapters.c.position,
    )
    audio = select(*shared, *chapters.c["job_id", "name"], literal(0).label("is_sidecar"))
    beside = select(*shared, *sidecars.c["job_id", "name"], literal(1))
    of_chapter = (sidecars.c.job_id == chapters.c.job_id) & (
        sidecars.c.chapter == chapters.c.position
    )
    return audio.select_from(chapters.join(recordings)).union_all(
        beside.select_from(sidecars.join(recordings).join(chapters, of_chapter)).where(
            chapters.c.recording_key.is_not(None)
        )
    )


def _output(row: AnyRow) -> Output:
    audio = StoredAudio(*row[: len(audio_columns(recordings))])
    return Output(row.name, row.title, audio, row.limits, row.checksums, row.position)
