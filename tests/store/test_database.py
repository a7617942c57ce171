"""Connections: through PgBouncer, and when there are too few."""

import uuid
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import text

from configs.loading import load_settings
from migrations.schema import HEAD, ensure_schema, migrate
from store.database import Database
from store.errors import StoreUnavailableError
from store.garbage.blobs import other_databases
from store.retention_lock import keep_cache, removing
from tasks.maintenance.garbage_collection import collect_garbage
from tests.support.harness import book_of, lines

behind_pgbouncer = pytest.mark.parametrize("backend", ["pgbouncer"], indirect=True)
OUR_SETTINGS = (
    "SELECT current_setting('enable_seqscan'), current_setting('jit'), "
    "current_setting('idle_in_transaction_session_timeout')"
)


def database(environment, **variables):
    return closing(Database(load_settings(environ=environment | variables)))


@behind_pgbouncer
def test_a_book_renders_while_it_is_polled_through_pgbouncer(service):
    job_id = service.book(book_of(*lines(20)))
    with ThreadPoolExecutor(4) as pool:
        polls = pool.map(service.http.get, [f"/v1/jobs/{job_id}"] * 40)
        service.finish_everything()
        assert {poll.status_code for poll in polls} == {200}
    assert service.job(job_id)["status"] == "succeeded"
    service.http.delete(f"/v1/jobs/{job_id}")
    assert collect_garbage(service.backends).outputs == 1


@pytest.mark.parametrize("backend", ["postgres", "pgbouncer"], indirect=True)
def test_our_settings_hold_in_every_transaction_and_for_nobody_else(settings):
    with closing(Database(settings)) as db, psycopg.connect(settings.database_url) as other:
        for _ in range(4):
            with db.read() as tx:
                assert tuple(tx.execute(text(OUR_SETTINGS)).one()) == ("off", "off", "30s")
            assert other.execute(OUR_SETTINGS).fetchone()[::2] == ("on", "0")
            other.commit()


def test_a_direct_connection_still_prepares_statements(use_postgres, environment):
    with database(environment) as db:
        for _ in range(8):
            db.check()
        with db.read() as tx:
            assert tx.scalar(text("SELECT count(*) FROM pg_prepared_statements")) > 0


@behind_pgbouncer
def test_the_retention_lock_holds_through_pgbouncer_and_is_released(backends):
    def remove():
        with removing(backends.db):
            pass

    with ThreadPoolExecutor(1) as pool:
        with backends.db.write() as tx:
            keep_cache(tx)
            removal = pool.submit(remove)
            assert wait([removal], timeout=0.5).not_done
        removal.result()


@pytest.mark.parametrize("set_up", [ensure_schema, migrate])
def test_processes_set_a_database_up_together_through_pgbouncer(
    environment, postgres, pgbouncer, set_up
):
    url = pgbouncer.in_front_of(postgres.new_database())
    with database(environment, RHAPSODE_DATABASE_URL=url) as db:
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(set_up, [db] * 3))
        assert migrate(db) == HEAD


def test_an_alias_in_pgbouncer_is_not_another_database(
    environment, postgres, postgres_template, pgbouncer, request
):
    environment["RHAPSODE_DATABASE_URL"] = postgres.new_database("aliased", postgres_template)
    blobs = request.getfixturevalue("backends").blobs
    with database(environment, RHAPSODE_DATABASE_URL=pgbouncer.url("alias")) as db:
        assert other_databases(db, blobs) == []


def test_a_full_server_is_waited_for(environment, postgres):
    role = f"role_{uuid.uuid4().hex}"
    with psycopg.connect(postgres.url("postgres")) as admin:
        admin.execute(f"CREATE ROLE {role} LOGIN CONNECTION LIMIT 1")
    environment["RHAPSODE_DATABASE_URL"] = postgres.url("postgres").replace("rhapsode", role)
    with database(environment) as db, ThreadPoolExecutor(1) as pool:
        with db.read():
            check = pool.submit(db.check)
            assert wait([check], timeout=0.5).not_done
        check.result()
        with (
            database(environment, RHAPSODE_DATABASE__WAIT_SECONDS="0.1") as impatient,
            pytest.raises(StoreUnavailableError, match=r"too many.*database\.pool_size"),
        ):
            impatient.check()


@pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)
def test_the_pool_has_the_size_in_the_settings(backend, environment):
    variables = {"RHAPSODE_DATABASE__POOL_SIZE": "2", "RHAPSODE_DATABASE__WAIT_SECONDS": "0.1"}
    with (
        database(environment, **variables) as db,
        db.read(),
        db.read(),
        pytest.raises(StoreUnavailableError, match=r"database\.pool_size"),
    ):
        db.check()
