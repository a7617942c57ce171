"""Add what the second release stores."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _flag_shared_batches()
    _count_outputs()


def _flag_shared_batches() -> None:
    """A count of -1 failures used to mean this."""
    op.add_column("segments", _flag("is_in_shared_batch"))
    op.execute("UPDATE segments SET is_in_shared_batch = true, failures = 0 WHERE failures < 0")


def _count_outputs() -> None:
    """A bound book, whose position is -1, replaces its chapters in the count."""
    op.add_column("jobs", _counter("output_count"))
    op.add_column("jobs", _counter("outputs_version"))
    op.add_column("chapters", _counter("outputs_version"))
    op.create_index("ix_sidecars_job_id_chapter_name", "sidecars", ["job_id", "chapter", "name"])
    op.execute("""
        UPDATE jobs SET output_count = (
            SELECT coalesce(sum(CASE WHEN position = -1 THEN files END), sum(files), 0) FROM (
                SELECT position, 1 + (
                    SELECT count(*) FROM sidecars
                    WHERE sidecars.job_id = chapters.job_id AND sidecars.chapter = chapters.position
                ) AS files
                FROM chapters WHERE chapters.job_id = jobs.id AND output_key IS NOT NULL
            ) AS finished
        )
    """)


def _counter(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, nullable=False, server_default="0")


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())
