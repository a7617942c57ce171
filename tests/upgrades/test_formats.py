"""What each release stored opens, whole, with today's code."""

from contextlib import closing

import pytest

from migrations.schema import HEAD, migrate
from store.blobs import open_blobs
from store.database import Database
from tests.upgrades import archives, filling

RELEASED = sorted(archives.FORMATS.glob("*.zip"))


def test_todays_format_is_recorded():
    assert HEAD in [path.stem for path in RELEASED], "Run: pytest tests/upgrades/record.py"


@pytest.fixture
def use_empty_servers(use_empty_postgres, use_s3):
    pass


@pytest.fixture(params=RELEASED, ids=lambda path: path.stem)
def notes(request, settings):
    with closing(Database(settings)) as db:
        notes = archives.load(request.param, db, open_blobs(settings))
        if not db.is_sqlite:  # SQLite must upgrade itself.
            migrate(db)
    return notes


@pytest.mark.parametrize("backend", ["embedded", "empty_servers"], indirect=True)
def test_a_released_format_opens_whole(ear, notes, service, tone):
    filling.check(service, notes, tone)
