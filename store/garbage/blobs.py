"""Deletes the blobs that no row names."""

import hashlib
import io
import os
import secrets
from collections.abc import Collection, Iterator
from datetime import timedelta
from itertools import islice
from pathlib import Path

from sqlalchemy import Connection, select, text

from store.blobs import Blobs
from store.database import Database, insert_if_absent, now
from store.retention_lock import removing
from store.tables import BLOB_COLUMNS, identity

NAMES_PER_PAGE = 500
MARKS = "databases"
# Whatever else shares the bucket is not ours to judge. Every writer gives a blob a new name,
# except in the second kind of folder, where a name that was garbage can come into use again.
UNIQUELY_NAMED, NAMED_BY_CONTENT = ("takes", "outputs"), ("clips", "covers", "uploads")


def mark_storage(blobs: Blobs, mark: str) -> None:
    """Leave word in the storage that this database uses it."""
    if blobs.size(mark) is None:
        blobs.put(mark, io.BytesIO(b"A Rhapsode database keeps its audio here.\n"))


def other_databases(db: Database, blobs: Blobs) -> list[str]:
    """Their marks."""
    own = database_mark(db)
    return [name for name, _ in blobs.list_under(MARKS) if name != own and "/." not in name]


def old_blobs(db: Database, blobs: Blobs, age: timedelta) -> Iterator[list[str]]:
    """Yield the names of blobs older than `age`, a page at a time."""
    with db.read() as tx:
        limit = now(tx) - age
    for folder in (*UNIQUELY_NAMED, *NAMED_BY_CONTENT):
        names = (name for name, written_at in blobs.list_under(folder) if written_at <= limit)
        while page := list(islice(names, NAMES_PER_PAGE)):
            yield page


def delete_if_unnamed(db: Database, blobs: Blobs, names: Collection[str]) -> int:
    with db.read() as tx:
        unnamed = _unnamed(tx, names)
    for name in unnamed:
        if name.startswith(UNIQUELY_NAMED):
            blobs.delete(name)
            continue
        with removing(db) as tx:
            if _unnamed(tx, [name]):
                blobs.delete(name)
    return len(unnamed)


def _unnamed(tx: Connection, names: Collection[str]) -> set[str]:
    unnamed = set(names)
    for column in BLOB_COLUMNS:
        unnamed -= set(tx.scalars(select(column).where(column.in_(unnamed))))
    return unnamed


def database_mark(db: Database) -> str:
    """It covers where the database is, since a restored copy has the same id and fewer rows."""
    with db.read() as tx:
        known = tx.scalar(select(identity.c.id))
        if db.is_sqlite:
            place = str(Path(str(db.url.database)).resolve())
        else:
            names = text("SELECT system_identifier, current_database() FROM pg_control_system()")
            place = "{} {}".format(*tx.execute(names).one())
    if known is None:
        with db.write() as tx:
            adding = insert_if_absent(tx, identity)
            tx.execute(adding.values(only_row=True, id=secrets.token_hex(8)))
            known = tx.scalar(select(identity.c.id))
    return f"{MARKS}/{known}-{hashlib.sha256(os.fsencode(place)).hexdigest()[:16]}"
