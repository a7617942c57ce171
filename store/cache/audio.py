"""Reads and writes the content-addressed caches of takes and outputs."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cache
from itertools import islice
from typing import Any

from sqlalchemy import Column, Connection, Select, Table, bindparam, delete, select

from store.database import Database, insert_if_absent, now
from store.tables import takes

KEYS_PER_QUERY = 1000


@dataclass(frozen=True)
class StoredAudio:
    key: str
    blob: str
    sha256: str
    size: int
    sample_rate: int
    frames: int

    @property
    def seconds(self) -> float:
        return self.frames / self.sample_rate


@dataclass(frozen=True)
class StoredTake(StoredAudio):
    words: Sequence[tuple[str, float, float]]
    flaws: str = ""


@dataclass(frozen=True)
class StoredOutput(StoredAudio):
    limits: Sequence[Any] = ()
    spans: Sequence[Sequence[Any]] = ()
    checksums: Sequence[int] = ()


def audio_columns(table: Table) -> list[Column[Any]]:
    return [table.c[field.name] for field in fields(StoredAudio)]


def find_takes(db: Database, keys: Iterable[str]) -> set[str]:
    """Return those of the keys that have a take."""
    found: set[str] = set()
    keys = iter(keys)
    with db.read() as tx:
        while chunk := list(islice(keys, KEYS_PER_QUERY)):
            found.update(tx.scalars(select(takes.c.key).where(takes.c.key.in_(chunk))))
    return found


def find_take(db: Database, key: str) -> StoredAudio | None:
    with db.read() as tx:
        row = tx.execute(select(*audio_columns(takes)).where(takes.c.key == key)).one_or_none()
    return None if row is None else StoredAudio(*row)


def add_to_cache(
    tx: Connection, table: Table, owner: str, audio: Sequence[StoredAudio], **shared: object
) -> list[str]:
    """The first writer of a key wins. Return the blobs that lost, which no row names."""
    if not audio:
        return []
    moment = now(tx)
    rows = [
        {"owner": owner, "created_at": moment, **shared, **vars(item)}
        for item in sorted(audio, key=lambda item: item.key)
    ]
    tx.execute(insert_if_absent(tx, table), rows)
    kept = set(tx.scalars(_select_blobs(table), {"keys": [item.key for item in audio]}))
    return [item.blob for item in audio if item.blob not in kept]


@cache
def _select_blobs(table: Table) -> Select[str]:
    return select(table.c.blob).where(table.c.key.in_(bindparam("keys")))


@dataclass(frozen=True)
class FollowUp:
    """This is what remains to be done outside the database once a result is committed."""

    queues_to_wake: set[str]
    unused_blobs: list[str]


def drop_takes(tx: Connection, damaged: Collection[StoredAudio]) -> None:
    """Remove the takes from the cache, unless they have been made again meanwhile."""
    for take in damaged:
        tx.execute(delete(takes).where(takes.c.key == take.key, takes.c.blob == take.blob))
