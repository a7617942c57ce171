"""The tables of notes, sign-offs and dismissed checks, and the cache of chapters' surveys."""

from sqlalchemy import JSON, Column, ForeignKey, Table, Text

from store.tables.columns import UtcTime, metadata


def _keyed_by(name: str) -> tuple[Column[str], Column[str]]:
    parent = ForeignKey("projects.id", ondelete="CASCADE")
    return Column("project_id", Text, parent, primary_key=True), Column(
        name, Text, primary_key=True
    )


# These name lines and chapters by their lasting ids, so they outlive an edition.
notes = Table(
    "notes",
    metadata,
    *_keyed_by("id"),
    Column("line_id", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("created_at", UtcTime, nullable=False),
)

sign_offs = Table(
    "sign_offs",
    metadata,
    *_keyed_by("chapter_id"),
    Column("title", Text, nullable=False),
    Column("audio", JSON, nullable=False),
    Column("author", Text, nullable=False),
    Column("key_id", Text),
    Column("created_at", UtcTime, nullable=False),
)

dismissed_checks = Table("dismissed_checks", metadata, *_keyed_by("id"))

# A survey holds what planning a chapter found. `key` is a hash of all that the plan depends on.
chapter_surveys = Table(
    "chapter_surveys",
    metadata,
    *_keyed_by("chapter_id"),
    Column("key", Text, nullable=False),
    Column("content", JSON, nullable=False),
)
