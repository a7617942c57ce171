"""Sums a batch's jobs up, measures its pace, and announces its end."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Select, case, delete, func, select, true, update

from store.database import AnyRow, Database, now
from store.errors import BatchNotFoundError
from store.jobs.attention import NEEDS_ATTENTION
from store.states import ACTIVE, JobStatus
from store.tables import batches, jobs, last_served
from store.webhooks import WebhookState, enqueue_event, select_webhook_states

# A batch of no stated size is taken to be whole once nothing has joined it for this long.
QUIET = timedelta(seconds=10)
SAMPLE_SECONDS = 2
PACE_MEMORY_SECONDS = 300
# A longer time without progress is a pause or an outage, and says nothing of the pace.
STANDSTILL_SECONDS = 60


@dataclass(frozen=True)
class Batch:
    id: str
    owner: str
    title: str
    metadata: dict[str, Any]
    status: JobStatus
    size: int | None
    counts: Counter[JobStatus]
    needing_attention: int
    jobs_to_come: int
    first_unfinished: str | None
    fraction: float
    audio_seconds: float
    eta_seconds: float | None
    webhook: WebhookState | None
    created_at: datetime
    ended_at: datetime | None


def get_batch(db: Database, owner: str | None, batch_id: str) -> Batch:
    """With no `owner`, it may be anyone's."""
    with db.read() as tx:
        found = _load(tx, _of(owner).where(batches.c.id == batch_id))
    if not found:
        raise BatchNotFoundError(batch_id)
    return found[0]


def list_batches(
    db: Database, owner: str | None, *, limit: int, before: str | None = None
) -> list[Batch]:
    """List one owner's batches or all, newest first."""
    query = _of(owner).order_by(batches.c.id.desc()).limit(limit)
    with db.read() as tx:
        return _load(tx, query.where(batches.c.id < before) if before else query)


def job_ids_of(db: Database, batch_id: str, statuses: Sequence[JobStatus]) -> Sequence[str]:
    """Return them in the order in which they joined."""
    query = select(jobs.c.id).where(jobs.c.batch_id == batch_id, jobs.c.status.in_(statuses))
    with db.read() as tx:
        return tx.scalars(query.order_by(jobs.c.id)).all()


def follow_batches(db: Database) -> None:
    """Note the pace of each batch that runs, and announce each that has ended."""
    with db.read() as tx:
        rows = tx.execute(select(batches).where(batches.c.is_unannounced == true())).all()
        totals, moment = _totals(tx, rows), now(tx)
    for row in rows:
        if _is_over(row, totals[row.id], moment):
            _announce_if_over(db, row.id)
        elif pace := _next_pace(row, sum(each.generated for each in totals[row.id]), moment):
            with db.write() as tx:
                tx.execute(update(batches).filter_by(id=row.id).values(pace))


def _of(owner: str | None) -> Select[Any]:
    return select(batches) if owner is None else select(batches).where(batches.c.owner == owner)


def _load(tx: Connection, query: Select[Any]) -> list[Batch]:
    rows = tx.execute(query).all()
    totals = _totals(tx, rows)
    webhooks = select_webhook_states(tx, [row.id for row in rows if row.webhook_url])
    return [_batch(row, totals[row.id], webhooks.get(row.id)) for row in rows]


def _totals(tx: Connection, rows: Sequence[AnyRow]) -> dict[str, list[AnyRow]]:
    """Return sums over each batch's jobs, a row for each status, planned or not."""
    share_done = 1 - jobs.c.characters_left / func.nullif(jobs.c.characters_total, 0)
    estimate = func.coalesce(jobs.c.estimated_seconds * share_done, 0)
    audio = case((jobs.c.status.in_(ACTIVE), estimate), else_=jobs.c.audio_seconds)
    query = (
        select(*jobs.c["batch_id", "status", "is_unplanned"], func.count().label("jobs"))
        .add_columns(
            func.min(jobs.c.id).label("first"), func.max(jobs.c.ended_at).label("ended_at")
        )
        .add_columns(func.sum(jobs.c.upload_bytes).label("bytes"), func.sum(audio).label("audio"))
        .add_columns(func.sum(jobs.c.characters_total).label("characters"))
        .add_columns(func.sum(jobs.c.characters_left).label("left"))
        .add_columns(func.sum(jobs.c.characters_generated).label("generated"))
        .add_columns(func.count(case((NEEDS_ATTENTION, 1))).label("needing_attention"))
        .where(jobs.c.batch_id.in_([row.id for row in rows]), jobs.c.status.in_(JobStatus))
        .group_by(*jobs.c["batch_id", "status", "is_unplanned"])
    )
    totals = defaultdict(list)
    for each in tx.execute(query) if rows else ():
        totals[each.batch_id].append(each)
    return totals


def _batch(row: AnyRow, totals: Sequence[AnyRow], webhook: WebhookState | None) -> Batch:
    counts: Counter[JobStatus] = Counter()
    for each in totals:
        counts[JobStatus(each.status)] += each.jobs
    active = [each for each in totals if each.status in ACTIVE]
    to_come = _jobs_to_come(row)
    if row.size == 0 and not row.jobs_added:  # It was cancelled before any job had joined.
        status = JobStatus.CANCELLED
    elif active or to_come or not row.jobs_added:
        status = JobStatus.QUEUED if set(counts) <= {JobStatus.QUEUED} else JobStatus.RUNNING
    else:
        worst_first = (JobStatus.FAILED, JobStatus.CANCELLED)
        status = next((each for each in worst_first if counts[each]), JobStatus.SUCCEEDED)
    done, left = _characters(totals, to_come)
    pace = row.characters_per_second
    has_ended = status not in ACTIVE
    return Batch(
        id=row.id,
        owner=row.owner,
        title=row.title,
        metadata=row.metadata,
        status=status,
        size=row.size,
        counts=counts,
        needing_attention=sum(each.needing_attention for each in totals),
        jobs_to_come=to_come,
        first_unfinished=min((each.first for each in active), default=None),
        fraction=1 if has_ended else min(0.99, done / max(1, done + left)),
        audio_seconds=sum(each.audio for each in totals),
        eta_seconds=0 if has_ended else round(left / pace, 1) if pace else None,
        webhook=webhook,
        created_at=row.created_at,
        ended_at=max((t.ended_at for t in totals), default=row.added_at) if has_ended else None,
    )


def _characters(totals: Sequence[AnyRow], jobs_to_come: int) -> tuple[float, float]:
    """Return how many are done and left. Books not yet planned are judged by those that are."""
    planned = [each for each in totals if not each.is_unplanned]
    characters, size = (sum(int(t._mapping[n]) for t in planned) for n in ("characters", "bytes"))
    per_byte = characters / size if size else 1
    left = sum(
        int(each.bytes) * per_byte if each.is_unplanned else int(each.left)
        for each in totals
        if each.status in ACTIVE
    )
    done = characters - sum(int(each.left) for each in planned if each.status in ACTIVE)
    per_job = (done + left) / max(1, sum(each.jobs for each in totals))
    return done, left + jobs_to_come * per_job


def _jobs_to_come(row: AnyRow) -> int:
    return int(max(0, (row.size or 0) - row.jobs_added))


def _is_over(row: AnyRow, totals: Sequence[AnyRow], moment: datetime) -> bool:
    is_whole = not _jobs_to_come(row) if row.size is not None else moment - row.added_at >= QUIET
    return bool(is_whole and not any(each.status in ACTIVE for each in totals))


def _announce_if_over(db: Database, batch_id: str) -> None:
    """The batch's lock keeps a job from joining, and another process from announcing it too."""
    locking = select(batches).filter_by(id=batch_id, is_unannounced=True).with_for_update()
    with db.write() as tx:
        rows = tx.execute(locking).all()
        totals = _totals(tx, rows)[batch_id]
        if not (rows and _is_over(rows[0], totals, now(tx))):
            return
        tx.execute(update(batches).filter_by(id=batch_id).values(is_unannounced=False))
        tx.execute(delete(last_served).where(last_served.c.owner == batch_id))
        if url := rows[0].webhook_url:
            batch = _batch(rows[0], totals, None)
            data = {name: getattr(batch, name) for name in ("id", "title", "status", "metadata")}
            data["counts"] = counts_of(batch)
            enqueue_event(tx, batch.owner, url, f"batch.{batch.status}", data, now(tx))


def counts_of(batch: Batch) -> dict[str, int]:
    by_status = {each.value: batch.counts[each] for each in JobStatus}
    return {"total": batch.counts.total(), **by_status, "attention": batch.needing_attention}


def _next_pace(row: AnyRow, generated: int, moment: datetime) -> dict[str, object] | None:
    """Return the columns to write, if it is time for another sample."""
    seconds = (moment - row.sampled_at).total_seconds()
    made = int(generated) - row.sampled_characters
    sample: dict[str, object] = {"sampled_at": moment, "sampled_characters": generated}
    # A retry counts from nothing again, and the wait for the first segment is not work.
    if made < 0 or seconds > STANDSTILL_SECONDS or (made and not row.sampled_characters):
        return sample
    if not made or seconds < SAMPLE_SECONDS:
        return None
    before = row.characters_per_second or made / seconds
    # A young batch forgets sooner, so that its first samples do not weigh on it for long.
    memory = min(PACE_MEMORY_SECONDS, row.sampled_characters / before)
    weight = 1 - math.exp(-seconds / memory)
    return sample | {"characters_per_second": before + weight * (made / seconds - before)}
