"""Stores webhook events until they are sent, and the secrets that sign them."""

import base64
import json
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from sqlalchemy import Connection, bindparam, insert, select, update

from store.database import AnyRow, Database, insert_if_absent, new_id, now
from store.jobs.attention import select_reasons
from store.tables import webhook_secrets, webhooks

OLD_SECRET_LIFETIME = timedelta(days=1)
MAX_ERROR_CHARACTERS = 500

_DUE = (
    select(webhooks.c.id)
    .where(webhooks.c.owner.not_in(bindparam("busy")), webhooks.c.due_at.is_not(None))
    # A first attempt waits for nothing, whatever the clock of the job's last worker said.
    .where((webhooks.c.due_at <= bindparam("moment")) | (webhooks.c.attempts == 0))
    .order_by(webhooks.c.due_at)
    .limit(1)
)


@dataclass(frozen=True)
class Webhook:
    id: str
    job_id: str
    owner: str
    url: str
    body: str
    attempt: int
    sent_at: datetime


@dataclass(frozen=True)
class WebhookState:
    id: str
    status: Literal["pending", "delivered", "failed"]
    attempts: int
    error: str | None


def enqueue_webhook(tx: Connection, job: AnyRow) -> None:
    """Call it in the transaction that ends the job, so that both happen or neither does."""
    if job.webhook_url is None:
        return
    data = {name: getattr(job, name) for name in ("id", "kind", "title", "status", "metadata")}
    data["error"] = job.faults[0]["message"][:MAX_ERROR_CHARACTERS] if job.faults else None
    data["attention"] = select_reasons(tx, [job.id]).get(job.id, [])
    enqueue_event(tx, job.owner, job.webhook_url, f"job.{job.status}", data, job.ended_at)


def enqueue_event(
    tx: Connection, owner: str, url: str, kind: str, data: dict[str, Any], moment: datetime
) -> None:
    """The `id` in its data is that of a job or of a batch."""
    event = {"type": kind, "timestamp": moment.isoformat(), "data": data}
    tx.execute(
        insert(webhooks)
        .values(id=new_id("evt"), job_id=data["id"], owner=owner, url=url)
        .values(body=json.dumps(event, ensure_ascii=False), created_at=moment, due_at=moment)
    )


def claim_due_webhook(db: Database, seconds: float, busy_owners: Collection[str]) -> Webhook | None:
    """Claim one event, which falls due again after `seconds` in case its sender dies."""
    with db.read() as tx:
        parameters = {"busy": list(busy_owners), "moment": now(tx)}
        if tx.scalar(_DUE, parameters) is None:
            return None
    with db.write() as tx:
        moment = now(tx)
        row = tx.execute(
            update(webhooks)
            .where(webhooks.c.id == tx.scalar(_DUE.with_for_update(skip_locked=True), parameters))
            .values(attempts=webhooks.c.attempts + 1, due_at=moment + timedelta(seconds=seconds))
            .returning(webhooks)
        ).one_or_none()
    if row is None:
        return None
    return Webhook(row.id, row.job_id, row.owner, row.url, row.body, row.attempts, moment)


def record_attempt(
    db: Database, webhook: Webhook, error: str | None, retry_seconds: float | None
) -> None:
    """With no `retry_seconds`, this attempt was the last. A failure cannot undo a later result."""
    recording = update(webhooks).where(webhooks.c.id == webhook.id)
    if error is not None:
        is_latest = (webhooks.c.attempts == webhook.attempt) & webhooks.c.due_at.is_not(None)
        recording = recording.where(is_latest)
    with db.write() as tx:
        due_at = None if retry_seconds is None else now(tx) + timedelta(seconds=retry_seconds)
        tx.execute(recording.values(error=error, due_at=due_at))


def select_webhook_states(tx: Connection, job_ids: Sequence[str]) -> dict[str, WebhookState]:
    """Return each job's latest event, since a retried job ends more than once."""
    rows = tx.execute(select(webhooks).where(webhooks.c.job_id.in_(job_ids)).order_by("created_at"))
    return {
        row.job_id: WebhookState(
            row.id,
            "pending" if row.due_at else "failed" if row.error else "delivered",
            row.attempts,
            row.error,
        )
        for row in rows
    }


def signing_secrets(db: Database, owner: str) -> list[str]:
    """Return the owner's secret, created at first use, and any that it recently replaced."""
    finding = select(webhook_secrets).where(webhook_secrets.c.owner == owner)
    with db.read() as tx:
        row, moment = tx.execute(finding).one_or_none(), now(tx)
    if row is None:
        with db.write() as tx:
            adding = insert_if_absent(tx, webhook_secrets)
            tx.execute(adding.values(owner=owner, secret=_new_secret()))
            row = tx.execute(finding).one()
    still_signs = row.previous is not None and row.previous_until > moment
    return [row.secret, *[row.previous] * still_signs]


def rotate_secret(db: Database, owner: str) -> None:
    with db.write() as tx:
        tx.execute(
            update(webhook_secrets)
            .where(webhook_secrets.c.owner == owner)
            .values(secret=_new_secret(), previous=webhook_secrets.c.secret)
            .values(previous_until=now(tx) + OLD_SECRET_LIFETIME)
        )


def _new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
