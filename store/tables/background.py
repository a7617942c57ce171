"""Batches of jobs, and the books that wait to be planned in the background."""

from sqlalchemy import JSON, BigInteger, Column, Double, Index, Integer, Table, Text

from store.tables.columns import UtcTime, blob_column, flag_column, job_id_column, metadata
from store.tables.work import work_columns

batches = Table(
    "batches",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("metadata", JSON, nullable=False),
    Column("webhook_url", Text),
    Column("idempotency_key", Text),
    Column("request_digest", Text, nullable=False),
    # How many jobs its sender said it would have, and how many have joined.
    Column("size", Integer),
    Column("jobs_added", Integer, nullable=False),
    # A job has joined or ended since the batch's end was last announced.
    flag_column("is_unannounced"),
    # The pace is measured from one sample of the characters generated to the next.
    Column("characters_per_second", Double),
    Column("sampled_characters", BigInteger, nullable=False),
    Column("sampled_at", UtcTime, nullable=False),
    Column("created_at", UtcTime, nullable=False),
    Column("added_at", UtcTime, nullable=False),
    Index(None, "owner", "id"),
    Index(None, "owner", "idempotency_key", unique=True),
    Index(None, "is_unannounced"),
)

# A job has one row here until it is planned. Until then, none of its other work can be claimed.
plannings = Table(
    "plannings",
    metadata,
    *work_columns(),
    Column("queue", Text, nullable=False),
    Column("spec", JSON, nullable=False),
)

# The files that a waiting spec names.
planning_files = Table(
    "planning_files",
    metadata,
    job_id_column(primary_key=True),
    Column("position", Integer, primary_key=True),
    blob_column("blob"),
)
