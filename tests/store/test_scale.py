"""What must not grow with a book or with the database, by counts and never by time."""

import uuid
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import delete, func, select, text

from books.spec import SpeechSpec
from books.submission import submit
from books.uploads import Uploads
from migrations.schema import ensure_schema, migrate
from store import tables
from store.database import Database
from store.jobs import submissions
from store.jobs.drafts import ROWS_PER_PAGE, sweep_hidden_jobs
from tests.support.filled_database import Jobs, analyse, fill
from tests.support.harness import lines
from tests.support.query_cost import count_work, everyday_steps

LONG = 2 * ROWS_PER_PAGE + 1


@pytest.fixture
def use_unprivileged_postgres(environment, postgres):
    """An empty database, whose owner is no superuser."""
    name = f"plain_{uuid.uuid4().hex}"
    with psycopg.connect(postgres.url("postgres"), autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {name} LOGIN")
        connection.execute(f"CREATE DATABASE {name} OWNER {name}")
    environment["RHAPSODE_DATABASE_URL"] = postgres.url(name).replace("rhapsode@", f"{name}@")


def submit_lines(backends, count):
    return submit(
        backends, "local", SpeechSpec(input="\n\n".join(lines(count))), Uploads(backends, "local")
    )


def count(db, table):
    with db.read() as tx:
        return tx.scalar(select(func.count()).select_from(table))


@pytest.mark.parametrize("backend", ["embedded", "unprivileged_postgres"], indirect=True)
def test_everyday_steps_read_no_more_of_a_full_database(backends):
    db, steps = backends.db, everyday_steps(backends, polled=0)

    def work():
        return {name: count_work(db, step, 1) for name, step in steps.items()}

    def grown():
        return {name: n for name, n in work().items() if n > 2 * small[name] + 100}

    fill(db, Jobs(1, 40, chapter_segments=10))
    small = work()
    with db.write() as tx:
        for table in (tables.jobs, tables.takes):
            tx.execute(delete(table))
    fill(db, Jobs(1000, 1, "succeeded"), first=1)
    analyse(db)
    fill(db, Jobs(1, 6000, chapter_segments=10))
    assert grown() == {}  # PostgreSQL's statistics do not know of the book yet.
    analyse(db)
    assert grown() == {}
    fill(db, Jobs(1000), first=2000)
    analyse(db)
    assert grown().keys() == {"The queues' figures"}  # They add up the unfinished jobs.


@pytest.mark.parametrize("backend", ["unprivileged_postgres"], indirect=True)
@pytest.mark.parametrize("set_up", [ensure_schema, migrate])
def test_postgresql_counts_the_segments_and_does_not_sample_their_states(settings, set_up):
    with closing(Database(settings)) as db:
        set_up(db)
        fill(db, Jobs(1, 100))
        analyse(db)
        with db.read() as tx:
            sampled = set(
                tx.scalars(text("SELECT attname FROM pg_stats WHERE tablename='segments'"))
            )
            rows = tx.scalar(text("SELECT reltuples FROM pg_class WHERE relname = 'segments'"))
    assert (rows, sampled & {"job_id", "state", "voice"}) == (100, {"voice"})


def test_a_long_book_is_stored_in_pages_unseen_while_others_write(service, monkeypatch):
    seen = []

    def between_pages(db):
        service.http.delete(f"/v1/jobs/{service.say('Hello.')}")
        listed = service.http.get("/v1/jobs").json()["data"]
        seen.append((count(db, tables.segments), listed, service.claim()))

    monkeypatch.setattr(submissions, "yield_write_lock", between_pages)
    job_id = submit_lines(service.backends, LONG)
    assert seen == [(n, [], None) for n in (ROWS_PER_PAGE, 2 * ROWS_PER_PAGE, LONG, LONG)]
    assert service.claim().lease.job_id == job_id


@pytest.mark.parametrize(("error", "left"), [(OSError, 0), (SystemExit, ROWS_PER_PAGE)])
def test_half_a_book_is_removed_by_its_writer_or_after_its_death(service, monkeypatch, error, left):
    def stop(_db):
        raise error

    monkeypatch.setattr(submissions, "yield_write_lock", stop)
    with pytest.raises(error):
        submit_lines(service.backends, ROWS_PER_PAGE + 1)
    sweep_hidden_jobs(service.db)  # Its writer may only be slow.
    assert count(service.db, tables.segments) == left
    service.backdate(tables.jobs.c.queued_at)
    sweep_hidden_jobs(service.db)
    assert count(service.db, tables.segments) == count(service.db, tables.jobs) == 0
