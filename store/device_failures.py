"""Counts the failures of each worker's device, so that one that keeps failing raises an alarm."""

from dataclasses import dataclass
from datetime import timedelta
from operator import add

from sqlalchemy import Connection, delete, select

from store.database import Database, now, upsert
from store.tables import device_failures
from store.workers import WorkerRecord

# A device that has worked for this long starts with a clean record.
REMEMBERED_FOR = timedelta(minutes=15)
FAILURES_FOR_AN_ALARM = 2


@dataclass(frozen=True)
class FailingDevice:
    host: str
    device: str
    failures: int
    message: str


def record_device_failure(db: Database, worker: WorkerRecord, message: str) -> None:
    with db.write() as tx:
        moment = now(tx)
        is_old = device_failures.c.failed_at < moment - REMEMBERED_FOR
        tx.execute(delete(device_failures).where(is_old))
        row = {"host": worker.host, "device": worker.device, "failures": 1}
        upsert(tx, device_failures, row | {"message": message, "failed_at": moment}, failures=add)


def has_failed_recently(db: Database, worker: WorkerRecord) -> bool:
    with db.read() as tx:
        failed = {(each.host, each.device) for each in _select_recent(tx)}
    return (worker.host, worker.device) in failed


def select_failing_devices(tx: Connection) -> list[FailingDevice]:
    return [each for each in _select_recent(tx) if each.failures >= FAILURES_FOR_AN_ALARM]


def _select_recent(tx: Connection) -> list[FailingDevice]:
    recent = (
        select(*device_failures.c["host", "device", "failures", "message"])
        .where(device_failures.c.failed_at >= now(tx) - REMEMBERED_FOR)
        .order_by(*device_failures.primary_key)
    )
    return [FailingDevice(*row) for row in tx.execute(recent)]
