"""Keeps uploaded voices by name. A job names a reference, so no change here can affect it.

A name has a row for its voice, and one for each replacement that is not ready yet. The older rows
are dropped when a newer one is ready, so a replacement that fails or is withdrawn loses nothing.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Literal

from sqlalchemy import (
    ColumnElement,
    Connection,
    bindparam,
    delete,
    exists,
    insert,
    select,
    update,
)

from store.cache.references import HAS_TOKENS, REFERENCE_COLUMNS, StoredReference
from store.database import AnyRow, Database, insert_if_absent, lock_name, now
from store.errors import ConflictError, VoiceNotFoundError
from store.retention_lock import keep_cache
from store.scheduling.job_state import end_if_active
from store.scheduling.leases import revoke_leases
from store.scheduling.progress import lock_job
from store.states import ACTIVE, JobStatus
from store.tables import jobs, voice_references, voice_traces, voices

VoiceStatus = Literal["preparing", "ready", "failed"]

_newer = voices.alias("newer")
_IS_NEWER = (
    (_newer.c.owner == voices.c.owner)
    & (_newer.c.folded_name == voices.c.folded_name)
    & (_newer.c.id > voices.c.id)
)
_HAS_VOICE = select(
    exists().where(voices.c.owner == bindparam("owner"), voices.c.folded_name == bindparam("name"))
)


@dataclass(frozen=True)
class NewVoice:
    name: str
    consent: str
    speaker_description: str | None
    corrects: int | None = None  # This is the id of the row that its clip was read from.
    may_replace: bool = True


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
    error: str | None
    has_no_speech: bool
    is_replacement: bool
    replacement_error: str | None


def add_voice(tx: Connection, owner: str, voice: NewVoice, key: str, job_id: str) -> None:
    _lock_name(tx, owner, voice.name)
    current = _select_voice(tx, owner, voice.name)
    refuse_unwanted_replacement(voice, current)
    if voice.corrects is not None and (current is None or current.id != voice.corrects):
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
    _link_reference(tx, owner, voice.name, key, is_deleted=False)
    if tx.scalar(select(HAS_TOKENS).where(voice_references.c.key == key)):
        drop_replaced_voices(tx, key)


def refuse_unwanted_replacement(new: NewVoice, current: StoredVoice | None) -> None:
    if current is not None and not new.may_replace:
        raise ConflictError(
            "voice_exists",
            f"There is a voice {current.name!r} already. Choose another name, or allow `replace`.",
        )


def link_references(tx: Connection, owner: str, uses: Iterable[tuple[str, str]]) -> None:
    """Link each voice to the references that a job made of it, so that deleting finds them."""
    for name, key in sorted(uses):
        if tx.scalar(select(exists().where(_is_named(owner, name)))):
            _link_reference(tx, owner, name, key, is_deleted=False)


def drop_replaced_voices(tx: Connection, ready_key: str) -> None:
    tx.execute(delete(voices).where(exists().where(_IS_NEWER, _newer.c.reference_key == ready_key)))


def record_no_speech(tx: Connection, key: str, message: str) -> None:
    tx.execute(update(voices).where(voices.c.reference_key == key).values(no_speech_error=message))


def withdraw_replacement(db: Database, owner: str, name: str) -> None:
    """Drop every upload or correction that is newer than the voice which it was to replace."""
    with db.write() as tx:
        keep_cache(tx)
        _lock_name(tx, owner, name)
        unfinished = _lock_preparing_jobs(tx, owner, name)
        # Any job may finish a fit, which drops the original. It writes the reference first.
        keys = select(voices.c.reference_key).where(_is_named(owner, name))
        locking = select(voice_references.c.key).where(voice_references.c.key.in_(keys))
        tx.execute(locking.order_by(voice_references.c.key).with_for_update(key_share=True))
        rows = _select_rows(tx, _is_named(owner, name))
        if not rows:
            raise VoiceNotFoundError(name)
        original = (_usable(rows) or rows[-1:])[0]
        withdrawn = [row for row in rows if row.id > original.id]
        if not withdrawn:
            raise ConflictError(
                "no_replacement",
                f"Voice {name!r} has no replacement to withdraw. "
                "One that is ready has already taken the original's place.",
            )
        _cancel(tx, [row.job_id for row in withdrawn if row.job_id in unfinished])
        tx.execute(delete(voices).where(voices.c.id.in_([row.id for row in withdrawn])))
        for row in withdrawn:
            if row.clip_blob != original.clip_blob:
                _link_reference(tx, owner, name, row.key, is_deleted=True)


def delete_voice(db: Database, owner: str, name: str) -> None:
    """Delete it, and mark what was made from it for housekeeping to erase."""
    with db.write() as tx:
        keep_cache(tx)
        _lock_name(tx, owner, name)
        unfinished = _lock_preparing_jobs(tx, owner, name)
        if not tx.execute(delete(voices).where(_is_named(owner, name))).rowcount:
            raise VoiceNotFoundError(name)
        _cancel(tx, unfinished)
        for key in tx.scalars(
            delete(voice_traces)
            .where(voice_traces.c.owner == owner, voice_traces.c.folded_name == name.casefold())
            .returning(voice_traces.c.reference_key)
        ).all():
            _link_reference(tx, owner, name, key, is_deleted=True)


def find_voice(db: Database, owner: str, name: str) -> StoredVoice | None:
    with db.read() as tx:
        # Most names that are looked up are of stock voices, and this query is much the cheaper.
        is_there = tx.scalar(_HAS_VOICE, {"owner": owner, "name": name.casefold()})
        return _select_voice(tx, owner, name) if is_there else None


def list_voices(db: Database, owner: str) -> list[StoredVoice]:
    with db.read() as tx:
        rows = _select_rows(tx, voices.c.owner == owner)
    return [_current(list(named)) for _, named in groupby(rows, lambda row: row.folded_name)]


def _lock_name(tx: Connection, owner: str, name: str) -> None:
    lock_name(tx, b"name", f"{owner} {name.casefold()}")


def _lock_preparing_jobs(tx: Connection, owner: str, name: str) -> Sequence[str]:
    """Find them by title, since the row of a voice that has been replaced is gone."""
    job_ids = tx.scalars(
        select(jobs.c.id)
        .where(jobs.c.owner == owner, jobs.c.status.in_(ACTIVE), jobs.c.kind == "voice")
        .where(jobs.c.folded_title == name.casefold())
        .order_by(jobs.c.id)
    ).all()
    for job_id in job_ids:
        lock_job(tx, job_id)
    return job_ids


def _cancel(tx: Connection, job_ids: Iterable[str]) -> None:
    for job_id in job_ids:
        revoke_leases(tx, job_id)
        end_if_active(tx, job_id, JobStatus.CANCELLED)


def _link_reference(tx: Connection, owner: str, name: str, key: str, *, is_deleted: bool) -> None:
    tx.execute(
        insert_if_absent(tx, voice_traces).values(
            reference_key=key, owner=owner, folded_name=name.casefold(), is_deleted=is_deleted
        )
    )


def _is_named(owner: str, name: str) -> ColumnElement[bool]:
    return (voices.c.owner == owner) & (voices.c.folded_name == name.casefold())


def _select_voice(tx: Connection, owner: str, name: str) -> StoredVoice | None:
    rows = _select_rows(tx, _is_named(owner, name))
    return _current(rows) if rows else None


def _select_rows(tx: Connection, which: ColumnElement[bool]) -> list[AnyRow]:
    found = tx.execute(
        select(*REFERENCE_COLUMNS, voices, HAS_TOKENS.label("is_ready"))
        .add_columns(jobs.c.status.label("job_status"), jobs.c.faults)
        .select_from(voices.join(voice_references).outerjoin(jobs))
        .where(which)
    )
    return sorted(found, key=lambda row: (row.folded_name, row.id))


def _current(rows: Sequence[AnyRow]) -> StoredVoice:
    """Choose a name's newest row, unless that has failed and an older one has not."""
    usable = _usable(rows)
    row = (usable or rows)[-1]
    status = _status(row)
    is_replacement = status == "preparing" and len(usable) > 1
    return StoredVoice(
        id=row.id,
        name=row.name,
        consent=row.consent,
        speaker_description=row.speaker_description,
        job_id=row.job_id,
        created_at=row.created_at,
        status=status,
        reference=StoredReference(*row[: len(REFERENCE_COLUMNS)]),
        error=_error(row) if status == "failed" else None,
        has_no_speech=status == "failed" and row.no_speech_error is not None,
        is_replacement=is_replacement,
        replacement_error=None if is_replacement or row is rows[-1] else _error(rows[-1]),
    )


def _usable(rows: Sequence[AnyRow]) -> list[AnyRow]:
    return [row for row in rows if _status(row) != "failed"]


def _status(row: AnyRow) -> VoiceStatus:
    return "ready" if row.is_ready else "preparing" if row.job_status in ACTIVE else "failed"


def _error(row: AnyRow) -> str:
    if row.no_speech_error or row.faults:
        return str(row.no_speech_error or row.faults[0]["message"])
    if row.job_status == JobStatus.CANCELLED:
        return "The job that was preparing it was cancelled. Retry that job, or add it again."
    if row.job_status is None:
        return "The job that was preparing it was deleted. Add it again."
    return "What was prepared for it has been damaged. The next job that uses it prepares it again."
