"""Uploaded voices. A job names a reference and not a voice, so no change here can affect it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, Connection, delete, exists, insert, select

from store.cache.references import HAS_TOKENS, REFERENCE_COLUMNS, StoredReference
from store.database import Database, insert_if_absent, now
from store.errors import ConflictError, VoiceNotFoundError
from store.retention_lock import keep_cache
from store.states import ACTIVE
from store.tables import jobs, voice_references, voice_traces, voices

VoiceStatus = Literal["preparing", "ready", "failed"]

_newer = voices.alias("newer")
_IS_NEWER = (
    (_newer.c.owner == voices.c.owner)
    & (_newer.c.folded_name == voices.c.folded_name)
    & (_newer.c.id > voices.c.id)
)


@dataclass(frozen=True)
class NewVoice:
    name: str
    consent: str
    speaker_description: str | None
    corrects: int | None = None  # The id of the row that its clip was read from.


@dataclass(frozen=True)
class StoredVoice:
    id: int
    name: str
    consent: str
    speaker_description: str | None
    job_id: str | None
    created_at: datetime
    status: VoiceStatus
    reference: StoredReference


def add_voice(tx: Connection, owner: str, voice: NewVoice, key: str, job_id: str) -> None:
    if voice.corrects is not None:
        current = _choose(tx, voices.c.owner == owner, _is_named(voice.name))
        if [each.id for each in current] != [voice.corrects]:
            raise ConflictError(
                "voice_changed", f"Voice {voice.name!r} was just replaced or deleted. Look again."
            )
    tx.execute(
        insert(voices)
        .values(owner=owner, folded_name=voice.name.casefold(), reference_key=key, job_id=job_id)
        .values(
            name=voice.name, consent=voice.consent, speaker_description=voice.speaker_description
        )
        .values(created_at=now(tx))
    )
    _trace(tx, owner, voice.name, key, is_deleted=False)
    if tx.scalar(select(HAS_TOKENS).where(voice_references.c.key == key)):
        drop_replaced_voices(tx, key)


def trace_voices(tx: Connection, owner: str, uses: Iterable[tuple[str, str]]) -> None:
    """A voice has another reference for each engine and setting that a job uses it with."""
    for name, key in sorted(uses):
        if tx.scalar(select(exists().where(voices.c.owner == owner, _is_named(name)))):
            _trace(tx, owner, name, key, is_deleted=False)


def drop_replaced_voices(tx: Connection, ready_key: str) -> None:
    tx.execute(delete(voices).where(exists().where(_IS_NEWER, _newer.c.reference_key == ready_key)))


def drop_voices_made_from(tx: Connection, key: str) -> None:
    tx.execute(delete(voices).where(voices.c.reference_key == key))
    tx.execute(delete(voice_traces).where(voice_traces.c.reference_key == key))


def delete_voice(db: Database, owner: str, name: str) -> None:
    """What was made from it is marked, for housekeeping to erase."""
    with db.write() as tx:
        keep_cache(tx)
        deleting = delete(voices).where(voices.c.owner == owner, _is_named(name))
        if not tx.execute(deleting).rowcount:
            raise VoiceNotFoundError(name)
        for key in tx.scalars(
            delete(voice_traces)
            .where(voice_traces.c.owner == owner, voice_traces.c.folded_name == name.casefold())
            .returning(voice_traces.c.reference_key)
        ).all():
            _trace(tx, owner, name, key, is_deleted=True)


def find_voice(db: Database, owner: str, name: str) -> StoredVoice | None:
    with db.read() as tx:
        return next(iter(_choose(tx, voices.c.owner == owner, _is_named(name))), None)


def list_voices(db: Database, owner: str) -> list[StoredVoice]:
    with db.read() as tx:
        return _choose(tx, voices.c.owner == owner)


def _trace(tx: Connection, owner: str, name: str, key: str, *, is_deleted: bool) -> None:
    tx.execute(
        insert_if_absent(tx, voice_traces).values(
            reference_key=key, owner=owner, folded_name=name.casefold(), is_deleted=is_deleted
        )
    )


def _is_named(name: str) -> ColumnElement[bool]:
    return voices.c.folded_name == name.casefold()


def _choose(tx: Connection, *which: ColumnElement[bool]) -> list[StoredVoice]:
    """For each name its newest row, unless that has failed and an older one has not."""
    found = tx.execute(
        select(*REFERENCE_COLUMNS, voices, HAS_TOKENS.label("is_ready"))
        .add_columns(jobs.c.status.in_(ACTIVE).label("is_active"))
        .select_from(voices.join(voice_references).outerjoin(jobs))
        .where(*which)
    )
    rows = sorted(found, key=lambda r: (r.folded_name, bool(r.is_ready or r.is_active), r.id))
    return [
        StoredVoice(
            id=row.id,
            name=row.name,
            consent=row.consent,
            speaker_description=row.speaker_description,
            job_id=row.job_id,
            created_at=row.created_at,
            status="ready" if row.is_ready else "preparing" if row.is_active else "failed",
            reference=StoredReference(*row[: len(REFERENCE_COLUMNS)]),
        )
        for row in {row.folded_name: row for row in rows}.values()
    ]
