"""Connections and transactions that behave alike on PostgreSQL and SQLite."""

import re
import secrets
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime
from functools import cache
from typing import Any

from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Engine,
    Insert,
    Row,
    Table,
    create_engine,
    event,
    exc,
    func,
    make_url,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.pool import ConnectionPoolEntry

from configs.settings import DatabasePool, Settings
from store.errors import StoreUnavailableError
from store.query_hints import PLANNER_SETTINGS

LOCK_WAIT_SECONDS = 30
CONNECT_SECONDS = 5
IDLE_CONNECTIONS = 5

AnyRow = Row[*tuple[Any, ...]]
Transaction = Connection  # Code above the store only passes one along.

_LAST_STEPS, _PREAMBLE = "last_steps", "preamble"
_SESSION_SETTINGS = PLANNER_SETTINGS | {
    # A process that freezes inside a transaction must not hold its job's lock for ever.
    "idle_in_transaction_session_timeout": f"{LOCK_WAIT_SECONDS}s"
}
# libpq gives no SQLSTATE for a connection that PostgreSQL or PgBouncer refuses.
_SERVER_IS_FULL = re.compile(
    "too many (clients|connections)|slots are reserved|no more connections"
)
# PostgreSQL is read-only, as in a failover, or has ended the transaction of a frozen process.
_PASSING_STATES = ("25006", "25P03")


class Database:
    def __init__(self, settings: Settings) -> None:
        self.url = _url(settings)
        self.is_sqlite = self.url.drivername == "sqlite"
        self._pool = settings.database
        make_engine = _sqlite_engine if self.is_sqlite else _postgresql_engine
        self.engine = make_engine(self.url, **_pool_options(self._pool))

    def read(self) -> AbstractContextManager[Connection]:
        return self._transaction("BEGIN")

    def write(self) -> AbstractContextManager[Connection]:
        # A SQLite reader that turns writer fails at once, whatever the busy timeout.
        return self._transaction("BEGIN IMMEDIATE")

    @contextmanager
    def snapshot(self) -> Iterator["Database"]:
        """Yield a view of the database whose reads all see the same instant."""
        with self.read() as tx:
            if not self.is_sqlite:  # SQLite's transactions always do.
                tx.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield _Snapshot(self, tx)

    def check(self) -> None:
        with self.read() as tx:
            tx.scalar(func.abs(1))

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        try:
            with self._connect_when_there_is_room() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError) as error:
            if not _is_outage(error):
                raise
            cause = str(getattr(error, "orig", error)).splitlines()[0]
            remedy = "Check that it is running, and RHAPSODE_DATABASE_URL."
            if isinstance(error, exc.TimeoutError):
                cause = f"this process's {self._pool.pool_size} connections stayed busy"
                remedy = "Check its load, or raise database.pool_size."
            elif _SERVER_IS_FULL.search(cause):
                remedy = "Let it accept more connections, or lower database.pool_size."
            raise StoreUnavailableError(
                f"The database at {self.url.set(query={})} is unavailable: {cause}. {remedy}"
            ) from error

    def _connect_when_there_is_room(self) -> Connection:
        deadline, delay = time.monotonic() + self._pool.wait_seconds, 0.02
        while True:
            try:
                return self.engine.connect()
            except exc.OperationalError as error:
                if not _SERVER_IS_FULL.search(str(error.orig)) or time.monotonic() > deadline:
                    raise
            time.sleep(delay)
            delay = min(delay * 2, 0.5)

    @contextmanager
    def _transaction(self, sqlite_begin: str) -> Iterator[Connection]:
        with self.connect() as connection, connection.begin():
            if self.is_sqlite:
                connection.exec_driver_sql(sqlite_begin)
            elif preamble := connection.info.get(_PREAMBLE):
                connection.exec_driver_sql(preamble)
            last_steps = connection.info[_LAST_STEPS] = {}
            yield connection
            for step, job_ids in last_steps.items():
                step(connection, job_ids)


class _Snapshot(Database):
    def __init__(self, db: Database, tx: Connection) -> None:
        vars(self).update(vars(db))
        self._tx = tx

    def read(self) -> AbstractContextManager[Connection]:
        return nullcontext(self._tx)


def before_commit(
    tx: Connection, step: Callable[[Connection, set[str]], None], job_id: str
) -> None:
    """The step runs once, at the transaction's end, for all the jobs that it was asked for."""
    tx.info[_LAST_STEPS].setdefault(step, set()).add(job_id)


def now(tx: Connection) -> datetime:
    """Return the database's time, so that leases do not depend on any worker's clock."""
    if tx.dialect.name == "sqlite":
        return datetime.now(UTC)
    moment: datetime = tx.execute(func.clock_timestamp()).scalar_one()
    return moment.astimezone(UTC)


def lock_name(tx: Connection, kind: bytes, name: str) -> None:
    """Lock a name that may have no row, until the transaction ends. `kind` is four letters.

    SQLite needs no lock, since it has one writer at a time.
    """
    if tx.dialect.name != "sqlite":
        tx.execute(func.pg_advisory_xact_lock(int.from_bytes(kind), zlib.crc32(name.encode()) >> 1))


def insert_if_absent(tx: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    return _inserting_if_absent(tx.dialect.name, table)


def new_id(prefix: str) -> str:
    """Ids sort by age, which makes them their own paging cursor."""
    return f"{prefix}_{time.time_ns() // 1000:014x}{secrets.token_hex(8)}"


@cache
def _inserting_if_absent(dialect: str, table: Table) -> postgresql.Insert | sqlite.Insert:
    inserting = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    return inserting.on_conflict_do_nothing()


def _is_outage(error: exc.SQLAlchemyError) -> bool:
    return (
        isinstance(error, exc.OperationalError | exc.InterfaceError | exc.TimeoutError)
        or getattr(error, "connection_invalidated", False)
        or getattr(getattr(error, "orig", None), "sqlstate", None) in _PASSING_STATES
        or type(getattr(error, "orig", None)) is sqlite3.DatabaseError  # A damaged file.
    )


def _url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.folder("data") / "rhapsode.db"))
    url = make_url(settings.database_url)
    return url if url.drivername == "sqlite" else url.set(drivername="postgresql+psycopg")


def _pool_options(pool: DatabasePool) -> dict[str, float]:
    idle = min(pool.pool_size, IDLE_CONNECTIONS)
    return {
        "pool_size": idle,
        "max_overflow": pool.pool_size - idle,
        "pool_timeout": pool.wait_seconds,
    }


def _sqlite_engine(url: URL, **options: float) -> Engine:
    engine = create_engine(
        url, connect_args={"timeout": LOCK_WAIT_SECONDS, "isolation_level": None}, **options
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON"
        )

    return engine


def _postgresql_engine(url: URL, **options: float) -> Engine:
    # A server that vanishes in a failover would otherwise be waited on for two hours.
    timeouts = {
        "connect_timeout": CONNECT_SECONDS,
        "keepalives_idle": CONNECT_SECONDS,
        "keepalives_interval": CONNECT_SECONDS,
        "tcp_user_timeout": LOCK_WAIT_SECONDS * 1000,
    }
    engine = create_engine(url, pool_pre_ping=True, connect_args=timeouts, **options)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, record: ConnectionPoolEntry) -> None:
        # A pooler such as PgBouncer reports a made-up process id. Behind one, each transaction
        # may get another session, so nothing may be left in a session or expected from it.
        [pid] = connection.execute("SELECT pg_backend_pid()").fetchone()
        if pid == connection.info.backend_pid:
            connection.execute(_set_statements("SESSION"))
        else:
            connection.prepare_threshold = None
            record.info[_PREAMBLE] = _set_statements("LOCAL")
        connection.commit()

    return engine


def _set_statements(scope: str) -> str:
    return "; ".join(f"SET {scope} {name} = '{value}'" for name, value in _SESSION_SETTINGS.items())


Merge = Callable[[ColumnElement[Any], ColumnElement[Any]], ColumnElement[Any]]


def upsert(tx: Connection, table: Table, row: Mapping[str, Any], **merges: Merge) -> None:
    """A column gets the row's value, or else what its merge makes of the old one and that."""
    tx.execute(_upserting(tx.dialect.name, table, tuple(row), **merges), row)


@cache  # Building a statement takes several times as long as running it.
def _upserting(dialect: str, table: Table, names: tuple[str, ...], **merges: Merge) -> Insert:
    inserting = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    changes: dict[str, ColumnElement[Any]] = {
        name: inserting.excluded[name] for name in names if not table.c[name].primary_key
    }
    changes |= {name: merge(table.c[name], changes[name]) for name, merge in merges.items()}
    return inserting.on_conflict_do_update(index_elements=table.primary_key, set_=changes)
