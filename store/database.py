"""Connections and transactions that behave alike on PostgreSQL and SQLite."""

import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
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

from configs.settings import Settings
from store.errors import StoreUnavailableError
from store.query_hints import SESSION_SETTINGS

LOCK_WAIT_SECONDS = 30
CONNECT_SECONDS = 5

AnyRow = Row[*tuple[Any, ...]]

_LAST_STEPS = "last_steps"
# PostgreSQL is read-only, as in a failover, or has ended the transaction of a frozen process.
_PASSING_STATES = ("25006", "25P03")


class Database:
    def __init__(self, settings: Settings) -> None:
        self.url = _url(settings)
        self.is_sqlite = self.url.drivername == "sqlite"
        self.engine = _sqlite_engine(self.url) if self.is_sqlite else _postgresql_engine(self.url)

    def read(self) -> AbstractContextManager[Connection]:
        return self._transaction("BEGIN")

    def write(self) -> AbstractContextManager[Connection]:
        # A SQLite reader that turns writer fails at once, whatever the busy timeout.
        return self._transaction("BEGIN IMMEDIATE")

    def check(self) -> None:
        with self.read() as tx:
            tx.scalar(func.abs(1))

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError) as error:
            if not _is_outage(error):
                raise
            cause = str(getattr(error, "orig", error)).splitlines()[0]
            raise StoreUnavailableError(
                f"The database at {self.url.set(query={})} is unavailable: {cause}. "
                "Check that it is running, and RHAPSODE_DATABASE_URL."
            ) from error

    @contextmanager
    def _transaction(self, sqlite_begin: str) -> Iterator[Connection]:
        with self.connect() as connection, connection.begin():
            if self.is_sqlite:
                connection.exec_driver_sql(sqlite_begin)
            last_steps = connection.info[_LAST_STEPS] = {}
            yield connection
            for step, job_ids in last_steps.items():
                step(connection, job_ids)


def before_commit(
    tx: Connection, step: Callable[[Connection, set[str]], None], job_id: str
) -> None:
    """The step runs once, at the transaction's end, for all the jobs that it was asked for."""
    tx.info[_LAST_STEPS].setdefault(step, set()).add(job_id)


def now(tx: Connection) -> datetime:
    """The database's time, so that leases do not depend on any worker's clock."""
    if tx.dialect.name == "sqlite":
        return datetime.now(UTC)
    moment: datetime = tx.execute(func.clock_timestamp()).scalar_one()
    return moment.astimezone(UTC)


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


def _sqlite_engine(url: URL) -> Engine:
    engine = create_engine(
        url, connect_args={"timeout": LOCK_WAIT_SECONDS, "isolation_level": None}
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON"
        )

    return engine


def _postgresql_engine(url: URL) -> Engine:
    # A server that vanishes in a failover would otherwise be waited on for two hours.
    timeouts = {
        "connect_timeout": CONNECT_SECONDS,
        "keepalives_idle": CONNECT_SECONDS,
        "keepalives_interval": CONNECT_SECONDS,
        "tcp_user_timeout": LOCK_WAIT_SECONDS * 1000,
    }
    engine = create_engine(url, pool_pre_ping=True, connect_args=timeouts)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        # A process that freezes inside a transaction must not hold its job's lock for ever.
        connection.execute(f"SET idle_in_transaction_session_timeout = '{LOCK_WAIT_SECONDS}s'")
        connection.execute(SESSION_SETTINGS)
        connection.commit()

    return engine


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
