"""Jobs, and what is kept of the requests that made them."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, Table, Text

from store.tables.columns import UtcTime, blob_column, job_id_column, metadata

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("title", Text, nullable=False),
    # For searching: SQLite knows the cases of ASCII alone.
    Column("folded_title", Text, nullable=False),
    # The name that a reviewer's choices are kept under.
    Column("book", Text),
    Column("status", Text, nullable=False),
    Column("parked", Boolean, nullable=False, default=False),
    # It has succeeded once, and runs again only to make a file that storage has lost.
    Column("is_mending", Boolean, nullable=False, default=False),
    Column("priority", Integer, nullable=False),
    Column("device", Text),
    # Equal for jobs that would give the same files: how a repeated command finds its parked job.
    Column("plan_digest", Text, nullable=False),
    # The format of its files, and whatever else shapes them.
    Column("delivery", JSON, nullable=False),
    # A client hears it as it is made.
    Column("is_streamed", Boolean, nullable=False),
    Column("metadata", JSON, nullable=False),
    Column("warnings", JSON, nullable=False),
    Column("faults", JSON, nullable=False, default=[]),
    Column("webhook_url", Text),
    Column("estimated_seconds", Double, nullable=False),
    Column("characters_total", BigInteger, nullable=False),
    Column("segments_total", Integer, nullable=False),
    Column("segments_done", Integer, nullable=False, default=0),
    Column("segments_cached", Integer, nullable=False, default=0),
    Column("segments_generated", Integer, nullable=False, default=0),  # In all its runs.
    Column("characters_left", BigInteger, nullable=False),
    # These two give the job's pace.
    Column("characters_generated", BigInteger, nullable=False, default=0),
    Column("generating_since", UtcTime),
    Column("created_at", UtcTime, nullable=False),
    Column("queued_at", UtcTime, nullable=False),  # Its creation, or its latest retry.
    Column("started_at", UtcTime),
    # When it last had a turn. Empty puts it at the front.
    Column("served_at", UtcTime),
    Column("ended_at", UtcTime),
    Index(None, "owner", "id"),
    Index(None, "status", "id"),
    Index(None, "owner", "status", "estimated_seconds", "id"),
    Index(None, "owner", "plan_digest", "parked"),
    # A search reads this, and not the wide rows.
    Index(None, "id", "kind", "owner", "folded_title"),
)

idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("request_digest", Text, nullable=False),
    job_id_column(nullable=False, index=True),
)

# What a book's job keeps of its manuscript besides the script.
books = Table(
    "books",
    metadata,
    job_id_column(primary_key=True),
    Column("title", Text),
    Column("author", Text),
    Column("narrator", Text),
    Column("language", Text),
    blob_column("cover_blob", nullable=True),
    Column("cover_media_type", Text),
    Column("left_out", JSON, nullable=False),
)

# One announcement of a job's end. It outlives the job, which may be deleted before it is sent.
webhooks = Table(
    "webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("job_id", Text, nullable=False, index=True),
    Column("owner", Text, nullable=False),
    Column("url", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("created_at", UtcTime, nullable=False),
    Column("attempts", Integer, nullable=False, default=0),
    # Empty once it has been delivered, or given up with an error.
    Column("due_at", UtcTime, index=True),
    Column("error", Text),
)
