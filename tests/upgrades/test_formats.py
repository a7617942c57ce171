"""What each release stored opens, whole, with today's code."""

from contextlib import closing

import pytest
from sqlalchemy import select, text

from migrations.schema import HEAD, migrate
from store.blobs import open_blobs
from store.database import Database
from store.scheduling.claims import claim_next
from store.scheduling.fair_share import Claimant
from store.tables import workers
from tests.upgrades import archives, filling, resending


def test_todays_format_is_recorded():
    assert (archives.FORMATS / f"{HEAD}.zip").exists(), "Run: pytest tests/upgrades/record.py"


@pytest.fixture
def use_empty_servers(use_empty_postgres, use_s3):
    pass


@pytest.fixture
def notes(request, settings):
    with closing(Database(settings)) as db:
        notes = archives.load(request.param, db, open_blobs(settings))
        if not db.is_sqlite:  # SQLite must upgrade itself.
            migrate(db)
    return notes


@pytest.fixture
def service(service):
    """Forget the stored workers, since the harness, unlike a real worker, reuses their ids."""
    with service.db.write() as tx:
        tx.execute(workers.delete())
    return service


def each_release_in(folder):
    archived = sorted(folder.glob("*.zip"))
    return pytest.mark.parametrize("notes", archived, ids=lambda path: path.stem, indirect=True)


@each_release_in(archives.FORMATS)
@pytest.mark.parametrize("backend", ["embedded", "empty_servers"], indirect=True)
def test_a_released_format_opens_whole(ear, notes, service, tone):
    filling.check(service, notes, tone)


@each_release_in(archives.REQUESTS)
def test_a_request_from_before_the_upgrade_finds_its_job_and_its_files(ear, notes, service, tone):
    resending.check(service, notes, tone)


@pytest.mark.parametrize("backend", ["embedded", "empty_postgres"], indirect=True)
def test_proofs_that_the_first_release_queued_are_found_on_their_new_lane(settings):
    with closing(Database(settings)) as db:
        notes = archives.load(archives.FORMATS / "0001.zip", db, open_blobs(settings))
        with db.write() as tx:
            for statement in (
                "UPDATE proofs SET state = 'queued' WHERE job_id = :job",
                "UPDATE jobs SET status = 'running' WHERE id = :job",
                "UPDATE tickets SET job_id = :job, queue = 'cpu.voices', stage = 'listen', "
                "line = 'listen tone ann', needs = 'whisper'",
            ):
                tx.execute(text(statement), {"job": notes["jobs"]["book"]})
        migrate(db)
        assert claim_next(db, Claimant("w", "cpu.proofs", 600, {}, listens=True)).listens


def test_a_worker_of_the_first_release_that_is_left_running_is_drained(settings):
    with closing(Database(settings)) as db:
        archives.load(archives.FORMATS / "0001.zip", db, open_blobs(settings))
        migrate(db)
        with db.read() as tx:
            assert set(tx.scalars(select(workers.c.is_draining))) == {True}
