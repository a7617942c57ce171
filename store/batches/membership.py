"""Creates a batch, and adds jobs to it."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, exists, func, select, update

from store.database import Database, insert_if_absent, lock_name, new_id, now
from store.errors import BatchNotFoundError, ConflictError
from store.jobs.drafts import IS_VISIBLE
from store.scheduling.job_state import end_if_active
from store.scheduling.leases import revoke_leases
from store.scheduling.progress import lock_job
from store.states import JobStatus
from store.tables import batches, jobs


@dataclass(frozen=True)
class NewBatch:
    owner: str
    title: str
    metadata: dict[str, Any]
    webhook_url: str | None
    size: int | None
    idempotency_key: str | None
    request_digest: str


def create_batch(db: Database, batch: NewBatch) -> str:
    """Return its id, or that of the batch that the same request with the same key has made."""
    with db.write() as tx:
        moment = now(tx)
        times = {"created_at": moment, "added_at": moment, "sampled_at": moment}
        row = (
            vars(batch) | times | {"id": new_id("batch"), "jobs_added": 0, "sampled_characters": 0}
        )
        if batch_id := tx.scalar(insert_if_absent(tx, batches).returning(batches.c.id), row):
            return str(batch_id)
        same_key = select(batches).filter_by(
            owner=batch.owner, idempotency_key=batch.idempotency_key
        )
        known = tx.execute(same_key).one()
    if known.request_digest != batch.request_digest:
        raise ConflictError(
            "idempotency_key_reused",
            f"Idempotency-Key {batch.idempotency_key!r} already made batch {known.id} from a "
            "different request. Use a new key for a new request.",
        )
    return str(known.id)


def has_batch(db: Database, owner: str, batch_id: str) -> bool:
    with db.read() as tx:
        return tx.scalar(select(batches.c.id).filter_by(owner=owner, id=batch_id)) is not None


def change_batch(db: Database, owner: str, batch_id: str, **values: object) -> None:
    with db.write() as tx:
        _update_own(tx, owner, batch_id, **values)


def resize_batch(db: Database, owner: str, batch_id: str, size: int) -> None:
    """Its jobs are counted again, so that one that was deleted does not count towards the size."""
    present = select(func.count()).where(jobs.c.batch_id == batch_id, IS_VISIBLE)
    with db.write() as tx:
        _update_own(tx, owner, batch_id, size=size)  # No job can join while this holds its lock.
        _update_own(tx, owner, batch_id, jobs_added=tx.scalar(present))


def join_batch(tx: Connection, owner: str, job_id: str, batch_id: str, entry: str | None) -> None:
    """Count a new job into its batch. An earlier job of the same `entry` leaves the batch.

    That one is cancelled if it is unfinished, and can still be found among the owner's jobs.
    """
    replaced = lock_replaced_jobs(tx, owner, job_id, batch_id, entry)
    for earlier in replaced:
        tx.execute(update(jobs).filter_by(id=earlier).values(batch_id=None, batch_entry=None))
        revoke_leases(tx, earlier)
        end_if_active(tx, earlier, JobStatus.CANCELLED)
    added = batches.c.jobs_added + (0 if replaced else 1)
    _update_own(tx, owner, batch_id, jobs_added=added, added_at=now(tx), is_unannounced=True)
    if wanted := tx.scalar(select(jobs.c.batch_folder).filter_by(id=job_id)):
        inherited = (name for name in replaced.values() if (name or "").split("_")[0] == wanted)
        folder = next(inherited, None) or _free_folder(tx, batch_id, job_id, wanted)
        if folder != wanted:
            tx.execute(update(jobs).filter_by(id=job_id).values(batch_folder=folder))


def lock_replaced_jobs(
    tx: Connection, owner: str, job_id: str, batch_id: str | None, entry: str | None
) -> dict[str, str | None]:
    """Return their folders by their ids. Jobs are locked first, then a project, then a batch."""
    if not entry:
        return {}
    # Two jobs that join at once would not see each other, and the batch would keep both.
    lock_name(tx, b"item", f"{batch_id} {entry}")
    same_entry = select(jobs.c.id, jobs.c.batch_folder).filter_by(
        owner=owner, batch_id=batch_id, batch_entry=entry
    )
    replaced = dict(tx.execute(same_entry.where(jobs.c.id != job_id)).all())
    for earlier in replaced:
        lock_job(tx, earlier)
    return replaced


def _free_folder(tx: Connection, batch_id: str, job_id: str, wanted: str) -> str:
    """Number a folder whose name is taken, as in `poems_2`. `wanted` has no underscore."""
    others = (jobs.c.batch_id == batch_id) & (jobs.c.id != job_id)

    def is_taken(name: str) -> bool:
        return bool(tx.scalar(select(exists().where(others, jobs.c.batch_folder == name))))

    if not is_taken(wanted):
        return wanted
    is_numbered = jobs.c.batch_folder.startswith(f"{wanted}_", autoescape=True)
    number = 2 + tx.execute(select(func.count()).where(others, is_numbered)).scalar_one()
    while is_taken(f"{wanted}_{number}"):
        number += 1
    return f"{wanted}_{number}"


def _update_own(tx: Connection, owner: str, batch_id: str, **values: object) -> None:
    if not tx.execute(update(batches).filter_by(owner=owner, id=batch_id).values(values)).rowcount:
        raise BatchNotFoundError(batch_id)
