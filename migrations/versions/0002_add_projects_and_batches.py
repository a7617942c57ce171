"""Add what the second release stores."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _flag_shared_batches()


def _flag_shared_batches() -> None:
    """A count of -1 failures used to mean this."""
    op.add_column("segments", _flag("is_in_shared_batch"))
    op.execute("UPDATE segments SET is_in_shared_batch = true, failures = 0 WHERE failures < 0")


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())
