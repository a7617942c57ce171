"""The tables of projects, their chapters and lines, and stored lexicons."""

from sqlalchemy import JSON, BigInteger, Column, ForeignKey, Index, Integer, Table, Text, text

from store.tables.columns import UtcTime, blob_column, flag_column, job_id_column, metadata


def _edition_id_column() -> Column[str]:
    parent = ForeignKey("editions.id", ondelete="CASCADE")
    return Column("edition_id", Text, parent, primary_key=True)


# The records in `store/projects/records.py` explain the columns of these tables.
projects = Table(
    "projects",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("manuscript_title", Text, nullable=False),
    Column("review_name", Text, nullable=False),
    Column("review_title", Text),
    Column("options", JSON, nullable=False),
    Column("options_version", Integer, nullable=False),
    Column("edition_id", Text),
    Column("revision", Integer, nullable=False),
    flag_column("needs_render"),
    flag_column("is_edited"),
    Column("line_count", Integer, nullable=False),
    Column("conflict_count", Integer, nullable=False),
    Column("last_row", Integer, nullable=False),
    Column("created_at", UtcTime, nullable=False),
    Column("updated_at", UtcTime, nullable=False, index=True),
    Index(None, "owner", "id"),
)

# These are the files that a project's options name, such as its manuscript.
project_files = Table(
    "project_files",
    metadata,
    Column("project_id", Text, ForeignKey("projects.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    blob_column("blob"),
)

# An edition is one version of a manuscript. It is written as a draft, and then made current.
editions = Table(
    "editions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("state", Text, nullable=False, index=True),
    Column("created_at", UtcTime, nullable=False),
    Column("details", JSON, nullable=False),
    Column("warnings", JSON, nullable=False),
    blob_column("cover_blob", nullable=True),
    Column("cover_media_type", Text),
)

edition_chapters = Table(
    "edition_chapters",
    metadata,
    _edition_id_column(),
    Column("position", Integer, primary_key=True),
    Column("id", Text, nullable=False),
    Column("number", Integer),
    Column("fields", JSON, nullable=False),
    Column("line_count", Integer, nullable=False),
    Column("spoken_count", Integer, nullable=False),
    Column("version", Integer, nullable=False),
    Column("rendered_revision", Integer, nullable=False),
    Column("job_id", Text),
)

_IS_GROUPED = text("group_id IS NOT NULL")

edition_lines = Table(
    "edition_lines",
    metadata,
    _edition_id_column(),
    Column("id", Text, primary_key=True),
    Column("chapter", Integer, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("row", Integer),
    Column("version", Integer, nullable=False),
    Column("original", JSON(none_as_null=True)),
    Column("edits", JSON, nullable=False),
    flag_column("is_skipped"),
    flag_column("is_removed"),
    Column("group_id", Text),
    Column("identities", JSON(none_as_null=True)),
    Column("history", JSON(none_as_null=True)),
    Index(None, "edition_id", "chapter", "position"),
    Index(None, "edition_id", "group_id", sqlite_where=_IS_GROUPED, postgresql_where=_IS_GROUPED),
)

# Each row holds an edit that a new manuscript or another person overruled.
edition_conflicts = Table(
    "edition_conflicts",
    metadata,
    _edition_id_column(),
    Column("id", Text, primary_key=True),
    Column("content", JSON, nullable=False),
)

# Each row says how a job planned a project's chapter, so that a later job can take it over.
chapter_plans = Table(
    "chapter_plans",
    metadata,
    job_id_column(primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("key", Text, nullable=False),
    Column("summary", JSON, nullable=False),
)

lexicons = Table(
    "lexicons",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("folded_name", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("entry_count", Integer, nullable=False),
    Column("entries", JSON, nullable=False),
    Column("updated_at", UtcTime, nullable=False),
)
