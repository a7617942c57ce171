from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from filelock import FileLock
from sqlalchemy import (
    Column,
    Connection,
    MetaData,
    PrimaryKeyConstraint,
    String,
    Table,
    func,
    inspect,
    text,
)

from configs.errors import SetupError
from configs.settings import Settings
from store.database import Database
from store.query_hints import disable_statistics
from store.tables import metadata

if TYPE_CHECKING:
    from alembic.config import Config

# Listed here so that a process can check its database without the cost of importing Alembic.
REVISIONS = ("0001", "0002")
HEAD = REVISIONS[-1]
_ADVISORY_LOCK = int.from_bytes(b"rhapsode")
_VERSION = Table(
    "alembic_version",
    MetaData(),
    Column("version_num", String(32)),
    PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)


@contextmanager
def open_database(settings: Settings) -> Iterator[Database]:
    """Open the database alone, for a command that needs no other store."""
    with closing(Database(settings)) as db:
        ensure_schema(db)
        yield db


def ensure_schema(db: Database) -> None:
    """Set up an empty database, and upgrade an embedded one.

    A shared database is upgraded only when asked, since older processes may still be using it.
    """
    with _exclusive(db) as tx:
        revision = _known_revision(db, tx)
        if revision == HEAD:
            return
        if revision is None:
            _create(tx)
            return
        if not db.is_sqlite:
            raise SetupError(
                f"The database is at schema {revision} and this version needs {HEAD}. "
                "Stop the older processes, then run `rhapsode migrate`."
            )
        _upgrade(tx)


def migrate(db: Database) -> str | None:
    """Upgrade to the newest schema. Returns the revision that the database had."""
    with _exclusive(db) as tx:
        revision = _known_revision(db, tx)
        _upgrade(tx)
        return revision


def alembic_config(tx: Connection | None = None) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": tx})
    config.set_main_option("script_location", "migrations:")
    return config


def _create(tx: Connection) -> None:
    """Create the newest schema directly, which saves the half second that Alembic takes to
    start."""
    metadata.create_all(tx, checkfirst=False)
    disable_statistics(tx)
    _VERSION.create(tx, checkfirst=True)
    tx.execute(_VERSION.insert().values(version_num=HEAD))


def _upgrade(tx: Connection) -> None:
    from alembic import command

    command.upgrade(alembic_config(tx), "head")
    disable_statistics(tx)


def _known_revision(db: Database, tx: Connection) -> str | None:
    if not inspect(tx).has_table("alembic_version"):
        return None
    revision: str | None = tx.scalar(text("SELECT version_num FROM alembic_version"))
    if revision is not None and revision not in REVISIONS:
        raise SetupError(
            f"The database at {db.url.set(query={})} is at schema {revision}, which this version "
            f"(schema {HEAD}) does not know. Upgrade Rhapsode, or give it a database of its own."
        )
    return revision


@contextmanager
def _exclusive(db: Database) -> Iterator[Connection]:
    """Open a transaction that no other process runs at the same time."""
    if not db.is_sqlite:
        with db.write() as tx:
            tx.execute(func.pg_advisory_xact_lock(_ADVISORY_LOCK))
            yield tx
        return
    with FileLock(f"{db.url.database}.lock"), db.connect() as tx:
        # With foreign keys on, rebuilding a table would delete its children's rows.
        tx.exec_driver_sql("PRAGMA foreign_keys=OFF")
        tx.exec_driver_sql("BEGIN IMMEDIATE")
        try:
            yield tx
            tx.commit()
        finally:
            tx.invalidate()  # The pool must not hand this connection out again.
