"""A lease is a worker's right to one claim, until it ends or expires.

`tasks/maintenance/lease_expiry.py` decides when one has expired.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import (
    ColumnElement,
    Connection,
    Table,
    bindparam,
    delete,
    false,
    insert,
    select,
    update,
)

from store.database import Database, now
from store.scheduling.job_state import advance_job
from store.scheduling.progress import lock_job
from store.states import UNFINISHED, WorkState
from store.tables import chapters, leases, plannings, preparations, proofs, segments

FAILED_ROWS_OF_BROKEN_VOICE = 8

_INSERT_LEASE = insert(leases).returning(leases.c.id)
_DELETE_LEASE = delete(leases).where(leases.c.id == bindparam("lease"))


@dataclass(frozen=True)
class Lease:
    id: int
    job_id: str
    owner: str
    worker_id: str
    queue: str
    granted_at: datetime
    busy_seconds: float = 0  # The worker had been busy for this long when it was granted.


@dataclass(frozen=True)
class Activity:
    """An activity is what a worker is doing that the count of segments does not show."""

    description: str
    fraction: float | None = None


@dataclass(frozen=True)
class Failure:
    message: str
    max_attempts: int


def grant(
    tx: Connection, job_id: str, owner: str, worker_id: str, queue: str, seconds: float
) -> Lease:
    moment = now(tx)
    expiry = moment + timedelta(seconds=seconds)
    row = {"job_id": job_id, "worker_id": worker_id, "expires_at": expiry}
    lease_id = tx.execute(_INSERT_LEASE, row).scalar_one()
    return Lease(lease_id, job_id, owner, worker_id, queue, moment)


def renew_if_held(db: Database, lease: Lease, seconds: float, activity: Activity | None) -> bool:
    with db.write() as tx:
        renewed = tx.execute(
            update(leases)
            .where(leases.c.id == lease.id)
            .values(
                expires_at=now(tx) + timedelta(seconds=seconds),
                activity=activity and activity.description,
                activity_fraction=activity and activity.fraction,
            )
        )
        return renewed.rowcount == 1


def end_if_held(tx: Connection, job_id: str, lease_id: int, *also: ColumnElement[bool]) -> bool:
    """Lock the job and end the lease. False means that its work is no longer the caller's."""
    lock_job(tx, job_id)
    statement = _DELETE_LEASE.where(*also) if also else _DELETE_LEASE
    return tx.execute(statement, {"lease": lease_id}).rowcount == 1


def release(db: Database, lease: Lease, failure: Failure | None = None) -> None:
    """End the lease, and queue its unfinished work again."""
    with db.write() as tx:
        if end_if_held(tx, lease.job_id, lease.id):
            requeue_leased(tx, lease.job_id, lease.id, failure)


def release_held_by(db: Database, worker_ids: Sequence[str], failure: Failure | None) -> int:
    return release_where(db, leases.c.worker_id.in_(worker_ids), failure)


def release_where(db: Database, condition: ColumnElement[bool], failure: Failure | None) -> int:
    with db.read() as tx:
        found = tx.execute(select(leases.c.job_id, leases.c.id).where(condition)).all()
    released = 0
    for job_id, lease_id in found:
        with db.write() as tx:
            if end_if_held(tx, job_id, lease_id, condition):
                requeue_leased(tx, job_id, lease_id, failure)
                released += 1
    return released


def revoke_leases(tx: Connection, job_id: str) -> None:
    statement = delete(leases).where(leases.c.job_id == job_id).returning(leases.c.id)
    for lease_id in tx.scalars(statement).all():
        requeue_leased(tx, job_id, lease_id, None)


def requeue_leased(tx: Connection, job_id: str, lease_id: int, failure: Failure | None) -> None:
    """Queue an ended lease's work again. A failure counts only against work that was alone."""
    for table in (plannings, preparations, segments, proofs, chapters):
        is_shared = table.c.get("is_in_shared_batch", false())
        returned = tx.execute(
            update(table)
            .where(table.c.job_id == job_id, table.c.state == WorkState.LEASED)
            .where(table.c.lease_id == lease_id)
            .values(state=WorkState.QUEUED, lease_id=None)
            .returning(table.c.position, table.c.failures, is_shared.label("is_shared"))
        ).all()
        if failure is None or not returned:
            continue
        if "is_suspect" in table.c:
            positions = [unit.position for unit in returned]
            tx.execute(
                update(table)
                .where(table.c.job_id == job_id, table.c.position.in_(positions))
                .values(is_suspect=True)
            )
        if len(returned) == 1 and not returned[0].is_shared:
            _count_failure(
                tx, table, job_id, returned[0].position, returned[0].failures + 1, failure
            )


def count_segment_failure(tx: Connection, job_id: str, position: int, failure: Failure) -> None:
    """Count a failure against a requeued segment that its engine has named as the cause."""
    updating = update(segments).where(segments.c.job_id == job_id, segments.c.position == position)
    failures = tx.execute(
        updating.values(is_suspect=True).returning(segments.c.failures)
    ).scalar_one()
    _count_failure(tx, segments, job_id, position, failures + 1, failure)


def _count_failure(
    tx: Connection, table: Table, job_id: str, position: int, failures: int, failure: Failure
) -> None:
    updating = update(table).where(table.c.job_id == job_id, table.c.position == position)
    if failures < failure.max_attempts:
        tx.execute(updating.values(failures=failures))
    else:
        tx.execute(
            updating.values(failures=failures, state=WorkState.FAILED, error=failure.message)
        )
        if table is segments and failure.max_attempts > 1:
            _fail_rows_of_a_broken_voice(tx, job_id, position, failure)
        advance_job(tx, job_id)


def _fail_rows_of_a_broken_voice(
    tx: Connection, job_id: str, position: int, failure: Failure
) -> None:
    """Fail a voice's other rows once its first ones all have, since each may kill a worker."""
    of_job = segments.c.job_id == job_id
    voice = tx.scalar(select(segments.c.voice).where(of_job, segments.c.position == position))
    in_voice = (of_job, segments.c.voice == voice)
    tried = tx.scalars(
        select(segments.c.state)
        .where(*in_voice, segments.c.state.not_in(UNFINISHED))
        .where((segments.c.state == WorkState.DONE) | (segments.c.error == failure.message))
    ).all()
    if len(tried) >= FAILED_ROWS_OF_BROKEN_VOICE and WorkState.DONE not in tried:
        tx.execute(
            update(segments)
            .where(*in_voice, segments.c.state == WorkState.QUEUED)
            .values(state=WorkState.FAILED)
            .values(
                error=f"Not tried: voice {voice} failed on all its first rows. {failure.message}"
            )
        )


@dataclass(frozen=True)
class Renewal:
    """Two of these are equal until the lease is renewed again."""

    lease_id: int
    expires_at: datetime


def latest_renewals(db: Database) -> dict[Renewal, bool]:
    """Return each lease's last renewal, and whether it has expired."""
    with db.read() as tx:
        moment = now(tx)
        rows = tx.execute(select(leases.c.id, leases.c.expires_at))
        return {Renewal(*row): row.expires_at <= moment for row in rows}


def mark_stale(db: Database, lease_ids: Collection[int], description: str) -> None:
    """Show the description on these leases, skipping any that a frozen worker has locked."""
    free = select(leases.c.id).where(leases.c.id.in_(lease_ids)).with_for_update(skip_locked=True)
    with db.write() as tx:
        updating = update(leases).where(leases.c.id.in_(free))
        tx.execute(updating.values(activity=description, activity_fraction=None))


def release_unless_renewed(db: Database, last: Renewal, failure: Failure | None) -> bool:
    is_unchanged = (leases.c.id == last.lease_id) & (leases.c.expires_at == last.expires_at)
    return bool(release_where(db, is_unchanged, failure))
