"""The reference cache holds each prepared clip's transcript and tokens, addressed by content."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from sqlalchemy import Connection, select, update

from store.database import Database, insert_if_absent, now
from store.tables import voice_references

KEY_SEPARATOR = "+"
"""A segment in which several voices speak has all their keys as its `reference_key`."""


@dataclass(frozen=True)
class StoredReference:
    key: str
    engine: str
    encoder_revision: str
    params: dict[str, Any]
    clip_blob: str  # It is empty for a designed voice, whose sample is not kept.
    clip_sha256: str
    sample_rate: int
    frames: int
    rms: float
    transcriber: str | None  # It is None if the user supplied the transcript.
    transcript: str | None  # It is empty if the engine is to have none.
    language: str | None


REFERENCE_COLUMNS = [voice_references.c[field.name] for field in fields(StoredReference)]
HAS_TOKENS = voice_references.c.tokens.is_not(None)


def add_references(
    tx: Connection, owner: str, references: Sequence[StoredReference]
) -> list[StoredReference]:
    """Add the references, and return those that were new to the cache."""
    adding = insert_if_absent(tx, voice_references).returning(voice_references.c.key)
    return [
        reference
        for reference in sorted(references, key=lambda reference: reference.key)
        if tx.scalar(adding.values(owner=owner, created_at=now(tx), **asdict(reference)))
    ]


def find_reference(db: Database, key: str) -> tuple[StoredReference, bool] | None:
    """Return the reference, and whether it has its tokens."""
    with db.read() as tx:
        finding = select(HAS_TOKENS, *REFERENCE_COLUMNS).where(voice_references.c.key == key)
        row = tx.execute(finding).one_or_none()
    return None if row is None else (StoredReference(*row[1:]), bool(row[0]))


def find_transcript(db: Database, reference: StoredReference) -> tuple[str, str] | None:
    """Return the transcript and language that the same clip got for another encoder."""
    known = voice_references.c
    with db.read() as tx:
        row = tx.execute(
            select(known.transcript, known.language)
            .where(known.clip_blob == reference.clip_blob, known.transcript.is_not(None))
            .where(known.transcriber == reference.transcriber)
            .limit(1)
        ).one_or_none()
    return None if row is None else (row.transcript, row.language)


def find_tokens(db: Database, key: str) -> tuple[bytes, float] | None:
    """Return the tokens and the volume of their clip. Damaged tokens are dropped."""
    known = voice_references.c
    finding = select(*known["tokens", "tokens_sha256", "rms"]).where(known.key == key, HAS_TOKENS)
    with db.read() as tx:
        row = tx.execute(finding).one_or_none()
    if row is None:
        return None
    if hashlib.sha256(row.tokens).hexdigest() == row.tokens_sha256:
        return row.tokens, row.rms
    with db.write() as tx:
        damaged = update(voice_references).filter_by(key=key, tokens=row.tokens)
        tx.execute(damaged.values(tokens=None, tokens_sha256=None))
    return None


def set_if_null(tx: Connection, key: str, column: str, **values: object) -> None:
    """Write the values, unless someone has already filled that column."""
    tx.execute(
        update(voice_references)
        .where(voice_references.c.key == key, voice_references.c[column].is_(None))
        .values(**values)
    )
