"""The deployment's record of its storage and settings, and the processes that report to it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, delete, select, text, update

from store.database import Database, insert_if_absent, now, upsert
from store.tables import BLOB_COLUMNS, takes, voice_references
from store.tables.deployment import deployment, processes

SAMPLE_SIZE = 5


@dataclass(frozen=True)
class Record:
    """The columns of the `deployment` table."""

    generation: int
    storage_token: str
    token_issued_at: datetime
    storage_location: str
    required: Mapping[str, str]


@dataclass(frozen=True)
class Process:
    """The columns of the `processes` table."""

    id: str
    database: str
    role: str
    host: str
    machine: str
    pid: int
    advised: Mapping[str, Any]
    problem: str | None = None
    details: str | None = None
    token_to_confirm: str | None = None


@dataclass(frozen=True)
class Snapshot:
    moment: datetime
    schema: str
    record: Record | None
    processes: Sequence[Process]


_RECORD = select(*(deployment.c[field.name] for field in fields(Record)))
_PROCESSES = select(*(processes.c[field.name] for field in fields(Process)), processes.c.expires_at)
_SCHEMA = text("SELECT version_num FROM alembic_version")


def read_snapshot(db: Database, database: str) -> Snapshot:
    """A restored copy of a database has its original's processes too, and they are left out."""
    with db.read() as tx:
        moment, record = now(tx), tx.execute(_RECORD).one_or_none()
        live = [
            Process(*row[:-1])
            for row in tx.execute(_PROCESSES)
            if row.expires_at > moment and row.database == database
        ]
        return Snapshot(moment, tx.scalar(_SCHEMA), Record(*record) if record else None, live)


def save_if_unchanged(db: Database, record: Record, writer: Process | None, seconds: float) -> bool:
    """Store the record's next generation, unless another process has just done so.

    The API process that writes it reports in the same transaction, so no other takes over from it.
    """
    with db.write() as tx:
        saving = (
            update(deployment).where(deployment.c.generation == record.generation - 1)
            if record.generation
            else insert_if_absent(tx, deployment)
        )
        values = asdict(record) | {"only_row": True}
        if tx.scalar(saving.values(values).returning(deployment.c.only_row)) is None:
            return False
        if writer is not None:
            _report(tx, writer, seconds)
        return True


def report(db: Database, process: Process, seconds: float) -> None:
    with db.write() as tx:
        _report(tx, process, seconds)


def withdraw(db: Database, process_id: str) -> None:
    """Remove a process's row, and the rows of any that died without doing so."""
    with db.write() as tx:
        is_stale = processes.c.expires_at < now(tx) - timedelta(hours=1)
        tx.execute(delete(processes).where((processes.c.id == process_id) | is_stale))


def sample_blobs(db: Database) -> list[str]:
    """Return a few of each kind of blob that the database names."""
    with db.read() as tx:
        return [
            name
            for column in BLOB_COLUMNS
            for name in tx.scalars(select(column).where(column > "").limit(SAMPLE_SIZE))
        ]


def newest_blobs(db: Database, since: datetime) -> list[str]:
    """Return the latest takes and clips, which an outdated copy of the storage would lack."""
    clips = voice_references.c
    queries = (
        select(takes.c.blob, takes.c.created_at).order_by(takes.c.used_at.desc()),
        select(clips.clip_blob, clips.created_at).order_by(clips.created_at.desc()),
    )
    with db.read() as tx:
        rows = [row for query in queries for row in tx.execute(query.limit(SAMPLE_SIZE))]
    return [name for name, created_at in rows if name and created_at >= since]


def _report(tx: Connection, process: Process, seconds: float) -> None:
    upsert(tx, processes, asdict(process) | {"expires_at": now(tx) + timedelta(seconds=seconds)})
