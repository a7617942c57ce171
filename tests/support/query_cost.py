"""Counts the work that a database does for each everyday step, which a busy machine cannot skew."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import psutil
from sqlalchemy import text

from books.spec import SpeechSpec
from books.submission import submit
from books.uploads import Uploads
from store.cache.audio import StoredTake
from store.database import Database
from store.jobs.controls import delete_job
from store.jobs.status import get_job
from store.monitoring.queues import list_queues
from store.scheduling.claims import Claim, claim_next
from store.scheduling.fair_share import BatchLimit, Claimant
from store.scheduling.leases import release
from store.stages.assembly import parts_after
from store.stages.generation import finish_batch
from store.workers import WorkerRecord, record_heartbeat
from tasks.backends import Backends
from tasks.maintenance.reconciler import reconcile_once
from tests.support.filled_database import AUDIO, ENGINE, job_id, owner_of

FOREVER_SECONDS = 10**6
_ROWS_READ = text(
    "SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables)"
    " + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes)"
)


@dataclass(frozen=True, order=True)
class Effort:
    work: float  # Steps of SQLite's virtual machine, or rows and index entries PostgreSQL read.
    cpu_ms: float  # Ours and the database's.


def everyday_steps(backends: Backends, polled: int) -> dict[str, Callable[[], object]]:
    """For a database from `fill`. `polled` is the number of a job."""
    db, numbers = backends.db, itertools.count()
    record_heartbeat(db, WorkerRecord("w", "", "", 0, "cpu", "cpu", [ENGINE]), FOREVER_SECONDS)

    def chapter() -> None:
        claimed = _claim(db, "cpu.slow")
        parts_after(db, claimed.lease.job_id, claimed.position, -1)
        release(db, claimed.lease)

    def sentence() -> None:
        spec = SpeechSpec(input=f"Sentence {next(numbers)}.")
        delete_job(
            db, "newcomer", submit(backends, "newcomer", spec, Uploads(backends, "newcomer"))
        )

    return {
        "Claim and finish a batch": lambda: run_batch(db, 4),
        "Claim and read a chapter": chapter,
        "Find nothing to claim": lambda: (_claim(db, "cuda"), _claim(db, "cpu.voices")),
        "Poll a job": lambda: get_job(db, owner_of(polled), job_id(polled)),
        "Reconcile": lambda: reconcile_once(backends),
        "Submit and delete a sentence": sentence,
        "The queues' figures": lambda: list_queues(db),
    }


def run_batch(db: Database, segments: int) -> None:
    claimed = _claim(db, "cpu", segments)
    made = [StoredTake(s.take_key, s.take_key, "", **AUDIO, words=[]) for s in claimed.segments]
    finish_batch(db, claimed, made)


def measure(db: Database, step: Callable[[], object], rounds: int) -> Effort:
    """Counting slows SQLite down, so time is taken in rounds of its own."""
    step()
    server = _server_process(db)
    before = time.thread_time() + _cpu_seconds(server)
    for _ in range(rounds):
        step()
    seconds = time.thread_time() + _cpu_seconds(server) - before
    return Effort(count_work(db, step, rounds), 1000 * seconds / rounds)


def count_work(db: Database, step: Callable[[], object], rounds: int) -> float:
    with (_counting_steps if db.is_sqlite else _counting_rows)(db) as counted:
        before = counted()
        for _ in range(rounds):
            step()
        return (counted() - before) / rounds


def _claim(db: Database, queue: str, segments: int = 1) -> Claim | None:
    limits = {ENGINE: BatchLimit(segments, math.inf)}
    return claim_next(db, Claimant("w", queue, FOREVER_SECONDS, limits))


@contextmanager
def _counting_steps(db: Database) -> Iterator[Callable[[], int]]:
    steps = 0

    def count() -> None:
        nonlocal steps
        steps += 1

    with db.read() as tx:  # One thread always gets the pool's one connection.
        connection = tx.connection.driver_connection
    connection.set_progress_handler(count, 1)
    yield lambda: steps
    connection.set_progress_handler(None, 0)


@contextmanager
def _counting_rows(db: Database) -> Iterator[Callable[[], int]]:
    def counted() -> int:
        with db.read() as tx:
            tx.execute(text("SELECT pg_stat_force_next_flush()"))
        with db.read() as tx:
            return int(tx.scalar(_ROWS_READ))

    yield counted


def _server_process(db: Database) -> psutil.Process | None:
    with db.read() as tx:
        return None if db.is_sqlite else psutil.Process(tx.scalar(text("SELECT pg_backend_pid()")))


def _cpu_seconds(process: psutil.Process | None) -> float:
    return sum(process.cpu_times()[:2]) if process else 0
