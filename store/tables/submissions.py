"""The tables of jobs, and of what is kept from the requests that made them."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, Table, Text

from store.tables.columns import (
    UtcTime,
    blob_column,
    counter_column,
    flag_column,
    job_id_column,
    metadata,
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("title", Text, nullable=False),
    # Searches use this, since SQLite ignores case only in ASCII.
    Column("folded_title", Text, nullable=False),
    # A reviewer's choices are kept under this name.
    Column("book", Text),
    flag_column("is_book_named"),  # The request gave that name, so it is not just the file's.
    blob_column("lexicon_blob", nullable=True),
    Column("project_id", Text),
    Column("batch_id", Text),
    Column("batch_entry", Text),  # A later job of the batch with the same entry replaces it.
    Column("batch_folder", Text),  # A download of the batch puts the job's files in it.
    flag_column("is_unplanned"),  # It has a row in `plannings`.
    # These two serve a batch's figures: the manuscript's size, and the audio's length at the end.
    Column("upload_bytes", BigInteger, nullable=False, server_default="0"),
    Column("audio_seconds", Double, nullable=False, server_default="0"),
    Column("status", Text, nullable=False),
    Column("parked", Boolean, nullable=False, default=False),
    # It is true while a job that has succeeded runs again to repair a lost output.
    Column("is_mending", Boolean, nullable=False, default=False),
    Column("priority", Integer, nullable=False),
    Column("device", Text),
    # Jobs that would give the same files share this, so a repeated command finds its parked job.
    Column("plan_digest", Text, nullable=False),
    # This holds the `Delivery`: the format of the files, and whatever else shapes them.
    Column("delivery", JSON, nullable=False),
    Column("is_streamed", Boolean, nullable=False),
    Column("metadata", JSON, nullable=False),
    Column("warnings", JSON, nullable=False),
    Column("faults", JSON, nullable=False, default=[]),  # These are a failed job's row errors.
    Column("webhook_url", Text),
    Column("estimated_seconds", Double, nullable=False),
    Column("characters_total", BigInteger, nullable=False),
    Column("segments_total", Integer, nullable=False),
    Column("segments_done", Integer, nullable=False, default=0),
    Column("segments_cached", Integer, nullable=False, default=0),
    Column("segments_generated", Integer, nullable=False, default=0),  # It counts every run.
    Column("characters_left", BigInteger, nullable=False),
    counter_column("output_count"),
    counter_column("outputs_version"),  # It rises whenever a file is added, replaced or removed.
    # These two give the job's speed.
    Column("characters_generated", BigInteger, nullable=False, default=0),
    Column("generating_since", UtcTime),
    Column("paces", JSON, nullable=False, server_default="{}"),
    Column("created_at", UtcTime, nullable=False),
    Column("queued_at", UtcTime, nullable=False),  # A retry resets it.
    Column("started_at", UtcTime),
    # This is when a worker last claimed its work. Null puts it first in its priority.
    Column("served_at", UtcTime),
    Column("ended_at", UtcTime),
    Index(None, "owner", "id"),
    Index(None, "status", "id"),
    Index(None, "project_id", "id"),
    Index(None, "batch_id", "id"),
    Index(None, "batch_id", "batch_entry"),
    Index(None, "batch_id", "batch_folder"),
    Index(None, "owner", "status", "estimated_seconds", "id"),
    Index(None, "owner", "plan_digest", "parked"),
    # A search reads this index, and not the wide rows.
    Index(None, "id", "kind", "owner", "folded_title"),
)

# Each row is a reason why a person should look at a job.
attention = Table(
    "attention",
    metadata,
    job_id_column(primary_key=True),
    Column("code", Text, primary_key=True),
    Column("message", Text, nullable=False),
)

idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("request_digest", Text, nullable=False),
    job_id_column(nullable=False, index=True),
)

# Each row holds a book's metadata, and the text that was not spoken.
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
    Column("subtitle", Text),
    Column("series", Text),
    Column("series_number", Text),
    Column("publisher", Text),
    Column("isbn", Text),
    Column("date", Text),
    Column("description", Text),
    Column("copyright", Text),
    flag_column("has_consent"),
    Column("sample", JSON),
    blob_column("epub_draft_blob", nullable=True),
)

# Each row announces a job's end. It outlives the job, which may be deleted before it is sent.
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
    # This is null once the event has been delivered or has failed for good.
    Column("due_at", UtcTime, index=True),
    Column("error", Text),
)
