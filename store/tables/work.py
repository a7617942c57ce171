"""The tables of a job's units of work, the ready queue and leases."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from store.tables.columns import (
    SERIAL,
    UtcTime,
    counter_column,
    flag_column,
    job_id_column,
    metadata,
)


def work_columns() -> list[Column[Any]]:
    return [
        job_id_column(primary_key=True),
        Column("position", Integer, primary_key=True),
        Column("state", Text, nullable=False),
        Column("lease_id", BigInteger),
        Column("attempt", Integer, nullable=False, default=0),
        # Outages, deploys and crashes in a shared batch do not count as failures.
        Column("failures", Integer, nullable=False, default=0),
        Column("error", Text),
    ]


# A route names the queue on which a job's segments for one engine wait.
routes = Table(
    "routes",
    metadata,
    job_id_column(primary_key=True),
    Column("engine", Text, primary_key=True),
    Column("queue", Text, nullable=False),
    # These say whether Whisper listens, and on which device type if not on the queue's.
    Column("is_proofed", Boolean, nullable=False, default=False),
    Column("proofed_on", Text),
    Column("segments_left", Integer, nullable=False, default=0),
    Column("characters_left", BigInteger, nullable=False, default=0),
)

# Each row is a worker that could not load a model for one of a job's voices.
load_failures = Table(
    "load_failures",
    metadata,
    job_id_column(primary_key=True),
    Column("voice", Text, primary_key=True),
    Column("worker_id", Text, primary_key=True),
    Column("message", Text, nullable=False),
    Column("first_at", UtcTime, nullable=False),
    Column("retry_at", UtcTime, nullable=False),
)

# A preparation transcribes and encodes a reference before its segments can be generated.
preparations = Table(
    "preparations",
    metadata,
    *work_columns(),
    Column("reference_key", Text, ForeignKey("voice_references.key"), nullable=False, index=True),
    Column("engine", Text, nullable=False),
    # This is the device type for the next step, if it differs from the route's.
    Column("device", Text),
    Index(None, "state"),
)

# The chapter at this position has no segments, and joins all the others into one file.
BINDING = -1

chapters = Table(
    "chapters",
    metadata,
    *work_columns(),
    Column("title", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("row", Integer),
    Column("lead_in_ms", BigInteger, nullable=False),
    Column("tags", JSON, nullable=False, default={}),
    Column("queue", Text, nullable=False),
    Column("output_key", Text, ForeignKey("outputs.key"), index=True),
    Column("misses", Text),  # It describes the mastering limits that the file has missed.
    counter_column("outputs_version"),  # This is the job's version that added the chapter's files.
    Index(None, "job_id", "state", "queue", "position"),
    Index(None, "name", "job_id"),
    Index(None, "job_id", "output_key"),
)
HAS_FILE = chapters.c.output_key > ""  # SQLite uses no index for IS NOT NULL.

segments = Table(
    "segments",
    metadata,
    *work_columns(),
    Column("chapter", Integer, nullable=False),
    Column("row", Integer),
    Column("engine", Text, nullable=False),
    Column("voice", Text, nullable=False),
    # `source` is the author's text, and `text` is what the engine is given (a report's `spoken`).
    Column("source", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("manner", JSON, nullable=False),
    Column("language", Text),
    Column("reference_key", Text),
    # These name the take that the segment has or waits for, and which retake that is.
    Column("take_key", Text, nullable=False, index=True),
    Column("retake", Integer, nullable=False, default=0),
    # This identifies the sentence and its line, wherever in the book they have moved.
    Column("line_key", Text, nullable=False),
    # These hold a reviewer's last choice, and the first retake that may then be chosen.
    Column("choice", Text),
    Column("first_retake", Integer, nullable=False, default=0),
    Column("pause_after_ms", BigInteger, nullable=False),
    # A suspect runs alone. It is a retake, or its batch failed and the cause must be isolated.
    Column("is_suspect", Boolean, nullable=False, default=False),
    # Its batch also holds other jobs' segments, even if it is alone in its lease.
    flag_column("is_in_shared_batch"),
    Index(None, "job_id", "state", "engine", "position"),
    Index(None, "job_id", "chapter", "state"),
    Index(None, "job_id", "chapter", "position"),
)

# A segment has a proof if Whisper is to listen to it, or if its take failed a signal check. The
# proof has the segment's position, and is queued whenever the segment gains a take.
proofs = Table(
    "proofs",
    metadata,
    *work_columns(),
    Column("chapter", Integer, nullable=False),
    Column("row", Integer),
    Column("engine", Text, nullable=False),
    Column("is_suspect", Boolean, nullable=False, default=False),
    # The columns below describe the take that is kept.
    Column("heard", Text),
    Column("score", Double),
    Column("flaws", JSON),
    Column("diff", JSON),
    Column("retakes", Integer, nullable=False, default=0),
    Column("is_flagged", Boolean, nullable=False, default=False),
    Index(None, "job_id", "state", "engine", "position"),
    Index(None, "job_id", "chapter", "state"),
    Index(None, "job_id", "is_flagged", "position"),
)

# The ready queue has an entry for each kind of work that a runnable job has queued.
queue_entries = Table(
    "tickets",
    metadata,
    Column("id", SERIAL, primary_key=True),
    job_id_column(nullable=False),
    Column("queue", Text, nullable=False),
    # This is the entry's group: its stage, engine and owner, joined so that an index can skip it.
    Column("line", Text, nullable=False),
    Column("stage", Text, nullable=False),
    Column("engine", Text),
    Column("owner", Text, nullable=False),
    Column("batch_id", Text),
    # A worker must serve this to do the work: the engine, the transcriber or nothing.
    Column("needs", Text),
    # This is the route's queue, or null if the job names its device and cannot be rerouted.
    Column("movable_from", Text),
    # A group is ordered by these three columns, lowest first.
    Column("rank", Integer, nullable=False),
    Column("served_at", UtcTime, nullable=False),
    Column("characters_left", BigInteger, nullable=False),
    Index("ix_tickets_in_turn", "queue", "line", "rank", "served_at", "characters_left", "job_id"),
    Index(None, "job_id", "queue"),
    Index(None, "engine", "movable_from"),
)

leases = Table(
    "leases",
    metadata,
    # Ids are never reused, so a late finisher cannot pass for the attempt that replaced it.
    Column("id", SERIAL, primary_key=True),
    job_id_column(nullable=False, index=True),
    Column("worker_id", Text, nullable=False),
    Column("expires_at", UtcTime, nullable=False),
    Column("activity", Text),
    Column("activity_fraction", Double),
    sqlite_autoincrement=True,
)

# Reserving the key of a take or reference lets only one worker make it, across all jobs.
reservations = Table(
    "reservations",
    metadata,
    Column("key", Text, primary_key=True),
    Column(
        "lease_id",
        BigInteger,
        ForeignKey("leases.id", ondelete="CASCADE"),
        nullable=False,
        index=True,
    ),
)

# Chunks hold what a streaming engine has made of a take so far, and go with its reservation.
chunks = Table(
    "chunks",
    metadata,
    Column("take_key", Text, ForeignKey("reservations.key", ondelete="CASCADE"), primary_key=True),
    # This counts the take's frames up to the end of the chunk.
    Column("stop", Integer, primary_key=True),
    Column("sample_rate", Integer, nullable=False),
    Column("pcm", LargeBinary, nullable=False),
)
