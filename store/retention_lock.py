"""Keeps `gc` apart from any transaction that starts to rely on the cache.

Take it before any other lock. SQLite needs none, since it has one writer at a time.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, func

from store.database import Database

_ADVISORY_LOCK = int.from_bytes(b"retained")


def keep_cache(tx: Connection) -> None:
    """Nothing that this transaction finds in the cache is removed before it commits."""
    if tx.dialect.name != "sqlite":
        tx.execute(func.pg_advisory_xact_lock_shared(_ADVISORY_LOCK))


@contextmanager
def removing(db: Database) -> Iterator[Connection]:
    """A transaction during which nothing new comes to need the cache. Keep it short."""
    with db.write() as tx:
        if not db.is_sqlite:
            tx.execute(func.pg_advisory_xact_lock(_ADVISORY_LOCK))
        yield tx
