"""What is read and recorded of leases that their workers have stopped renewing."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select, update

from store.database import Database, now
from store.scheduling.leases import Failure, release_where
from store.tables import leases


@dataclass(frozen=True)
class Renewal:
    """Equal for as long as the lease is not renewed again."""

    lease_id: int
    expires_at: datetime


def latest_renewals(db: Database) -> dict[Renewal, bool]:
    """And whether each has run out."""
    with db.read() as tx:
        moment = now(tx)
        rows = tx.execute(select(leases.c.id, leases.c.expires_at))
        return {Renewal(*row): row.expires_at <= moment for row in rows}


def note_silence(db: Database, lease_ids: Collection[int], description: str) -> None:
    """A frozen worker may hold its lease's row, and is not waited for."""
    free = select(leases.c.id).where(leases.c.id.in_(lease_ids)).with_for_update(skip_locked=True)
    with db.write() as tx:
        noting = update(leases).where(leases.c.id.in_(free))
        tx.execute(noting.values(activity=description, activity_fraction=None))


def release_unless_renewed(db: Database, last: Renewal, failure: Failure | None) -> bool:
    is_unchanged = (leases.c.id == last.lease_id) & (leases.c.expires_at == last.expires_at)
    return bool(release_where(db, is_unchanged, failure))
