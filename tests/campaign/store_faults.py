"""Faults of the database, the broker, the storage, the disks and the other neighbours."""

import itertools
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from tasks.broker.celery_app import WORK_TASK, create_celery
from tests.campaign.orders import in_a_voice_to_download
from tests.campaign.scene import MissedError, Strike, frozen

QUEUES = ("cpu", "cpu.slow", "cpu.plan", "cpu.plan-slow", "cpu.voices", "cpu.proofs")
DUPLICATES = 10

_voices = itertools.count(1)


def restart_server(name: str, strike: Strike) -> None:
    """By `kill -9`, so PostgreSQL recovers from its log, and Redis comes back empty."""
    strike.aim()
    with getattr(strike.scene.stack, name).down():
        strike.last(0, 1.5)


def flush_redis(strike: Strike) -> None:
    strike.aim()
    strike.scene.stack.redis.client.flushall()


def freeze_redis(strike: Strike) -> None:
    strike.aim()
    with frozen(psutil.Process(strike.scene.stack.redis.process.pid)):
        strike.last(0.5, 1.5)


def spoil_broker_file(strike: Strike) -> None:
    strike.aim()
    path = strike.scene.stack.home / "run/broker.db"
    if strike.chance.random() < 0.5:
        path.unlink(missing_ok=True)
    else:
        path.write_bytes(strike.chance.randbytes(4096))


def lock_sqlite(name: str, strike: Strike) -> None:
    strike.aim()
    with _opened(strike.scene.stack.home / name) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        strike.last(0.5, 1.5)


def duplicate_messages(strike: Strike) -> None:
    strike.aim()
    with create_celery(strike.scene.stack.backends.settings) as celery:
        for queue in QUEUES * DUPLICATES:
            celery.send_task(WORK_TASK, queue=queue)


def upset_s3(setting: str, most: float, strike: Strike) -> None:
    strike.aim()
    proxy = strike.scene.stack.proxy
    before = proxy.upsets
    setattr(proxy, setting, strike.chance.uniform(most / 4, most))
    try:
        strike.last(0.5, 1.5)
    finally:
        setattr(proxy, setting, 0)
    if proxy.upsets == before:
        raise MissedError


def fill_disk(volume: str, strike: Strike) -> None:
    strike.aim()
    stack = strike.scene.stack
    if volume == "database":  # Else SQLite would write in the room that its log already has.
        with suppress(MissedError), _opened(stack.home / "data/rhapsode.db") as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    with stack.disks.full(volume, strike.chance.choice([0, 4096, 20_000])):
        strike.last(0.5, 1.5)


def break_download(strike: Strike) -> None:
    strike.aim()
    hub = strike.scene.stack.hub
    hub.mishaps.append(strike.chance.choice(hub.MISHAPS))
    strike.scene.visit(in_a_voice_to_download(next(_voices)))
    if hub.mishaps:  # Its jobs were cancelled first.
        hub.mishaps.clear()
        raise MissedError


def fail_receiver(strike: Strike) -> None:
    strike.aim()
    answers = strike.scene.stack.receiver.answers
    answers += [(500, {})] * 2
    strike.scene.waiting.until(lambda: not answers)


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, 1, isolation_level=None)) as connection:
            yield connection
    except sqlite3.DatabaseError as error:
        raise MissedError from error
