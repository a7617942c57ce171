from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

from configs.errors import SetupError
from migrations.schema import HEAD, REVISIONS, alembic_config, ensure_schema, migrate
from store.database import Database
from store.tables import metadata

on_every_database = pytest.mark.parametrize(
    "backend", ["embedded", "empty_postgres"], indirect=True
)


@pytest.fixture
def db(settings):
    with closing(Database(settings)) as opened:
        yield opened


def test_the_listed_revisions_are_alembics():
    scripts = ScriptDirectory.from_config(alembic_config())
    assert tuple(script.revision for script in scripts.walk_revisions())[::-1] == REVISIONS


@on_every_database
def test_migrations_give_the_schema_that_the_code_uses(db):
    assert migrate(db) is None
    assert migrate(db) == HEAD
    with db.read() as tx:
        assert compare_metadata(MigrationContext.configure(tx), metadata) == []


@on_every_database
def test_processes_that_start_together_set_the_database_up_once(db):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(ensure_schema, [db] * 4))
    with db.read() as tx:
        assert tx.scalars(text("SELECT version_num FROM alembic_version")).all() == [HEAD]
        assert compare_metadata(MigrationContext.configure(tx), metadata) == []
    assert migrate(db) == HEAD


@on_every_database
def test_a_newer_database_is_refused_by_name(db):
    migrate(db)
    with db.write() as tx:
        tx.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(SetupError, match=r"schema 9999.*Upgrade Rhapsode"):
        ensure_schema(db)


def test_foreign_keys_are_on_again_after_migrating_sqlite(db):
    migrate(db)
    with db.read() as tx:
        assert tx.scalar(text("PRAGMA foreign_keys")) == 1
