"""Keeps `gc` apart from any transaction that starts to rely on the cache.

Take it before any other lock. SQLite needs none, since it has one writer at a time.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, exc, func

from store.database import Database

WAIT_MS, RETRY_SECONDS = 100, 0.5

_LOCK_NOT_AVAILABLE = "55P03"
_ADVISORY_LOCK = int.from_bytes(b"retained")


def keep_cache(tx: Connection) -> None:
    """Nothing that this transaction finds in the cache is removed before it commits."""
    if tx.dialect.name != "sqlite":
        tx.execute(func.pg_advisory_xact_lock_shared(_ADVISORY_LOCK))


@contextmanager
def removing(db: Database) -> Iterator[Connection]:
    """Open a transaction during which nothing new can come to need the cache. Keep it short."""
    with db.write() as tx:
        while not (db.is_sqlite or _lock_unless_it_takes_long(tx)):
            time.sleep(RETRY_SECONDS)
        yield tx


def _lock_unless_it_takes_long(tx: Connection) -> bool:
    """While we wait for one long submission, everyone else waits behind us."""
    try:
        with tx.begin_nested():
            tx.exec_driver_sql(f"SET LOCAL lock_timeout = {WAIT_MS}")
            tx.execute(func.pg_advisory_xact_lock(_ADVISORY_LOCK))
            tx.exec_driver_sql("SET LOCAL lock_timeout = DEFAULT")
    except exc.OperationalError as error:
        if getattr(error.orig, "sqlstate", None) != _LOCK_NOT_AVAILABLE:
            raise
        return False
    return True
