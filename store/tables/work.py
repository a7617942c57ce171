"""A job's units of work, and who holds them."""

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

from store.tables.columns import SERIAL, UtcTime, flag_column, job_id_column, metadata


def _work_columns() -> list[Column[Any]]:
    """What every leasable unit of work has."""
    return [
        job_id_column(primary_key=True),
        Column("position", Integer, primary_key=True),
        Column("state", Text, nullable=False),
        Column("lease_id", BigInteger),
        Column("attempt", Integer, nullable=False, default=0),
        # Attempts that count against it. Outages, deploys and neighbours' crashes do not.
        Column("failures", Integer, nullable=False, default=0),
        Column("error", Text),
    ]


# The queue on which a job's segments for one engine wait.
routes = Table(
    "routes",
    metadata,
    job_id_column(primary_key=True),
    Column("engine", Text, primary_key=True),
    Column("queue", Text, nullable=False),
    # Whether Whisper listens to them, and on which device type if not on that of their queue.
    Column("is_proofed", Boolean, nullable=False, default=False),
    Column("proofed_on", Text),
    Column("segments_left", Integer, nullable=False, default=0),
    Column("characters_left", BigInteger, nullable=False, default=0),
)

# A worker that could not load what one of a job's voices needs. Another worker may be able to.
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

# A reference that a job needs transcribed and encoded before its segments can be generated.
preparations = Table(
    "preparations",
    metadata,
    *_work_columns(),
    Column("reference_key", Text, ForeignKey("voice_references.key"), nullable=False, index=True),
    Column("engine", Text, nullable=False),
    # The device type for its next step, if that is not the one that its route names.
    Column("device", Text),
    Index(None, "state"),
)

# The position of a row that has no segments, and joins all the other chapters into one file.
BINDING = -1

chapters = Table(
    "chapters",
    metadata,
    *_work_columns(),
    Column("title", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("row", Integer),
    Column("lead_in_ms", BigInteger, nullable=False),
    Column("tags", JSON, nullable=False, default={}),
    Column("queue", Text, nullable=False),
    Column("output_key", Text, ForeignKey("outputs.key"), index=True),
    Index(None, "job_id", "state", "queue", "position"),
    Index(None, "name", "job_id"),
    Index(None, "job_id", "output_key"),
)
HAS_FILE = chapters.c.output_key > ""  # SQLite takes no index for IS NOT NULL.

segments = Table(
    "segments",
    metadata,
    *_work_columns(),
    Column("chapter", Integer, nullable=False),
    Column("row", Integer),
    Column("engine", Text, nullable=False),
    Column("voice", Text, nullable=False),
    # The author's own words, and what the engine is given for them: a report's `text` and `spoken`.
    Column("source", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("manner", JSON, nullable=False),
    Column("language", Text),
    Column("reference_key", Text),
    # The take that it has or waits for, and which retake of its text and manner that is.
    Column("take_key", Text, nullable=False, index=True),
    Column("retake", Integer, nullable=False, default=0),
    # Equal for the same sentence of the same line, wherever in the book that has moved.
    Column("line_key", Text, nullable=False),
    # What a reviewer last chose, and the first retake that is then in the running.
    Column("choice", Text),
    Column("first_retake", Integer, nullable=False, default=0),
    Column("pause_after_ms", BigInteger, nullable=False),
    # It was in a batch that went wrong, and runs by itself so that the fault can be placed.
    Column("is_suspect", Boolean, nullable=False, default=False),
    # Its batch also holds other jobs' segments, even if it is alone in its lease.
    flag_column("is_in_shared_batch"),
    Index(None, "job_id", "state", "engine", "position"),
    Index(None, "job_id", "chapter", "state"),
    Index(None, "job_id", "chapter", "position"),
)

# A segment that Whisper is to listen to, or whose take failed a cheap check. It has the segment's
# position, and is queued whenever that gains a take.
proofs = Table(
    "proofs",
    metadata,
    *_work_columns(),
    Column("chapter", Integer, nullable=False),
    Column("row", Integer),
    Column("engine", Text, nullable=False),
    Column("is_suspect", Boolean, nullable=False, default=False),
    # The rest is of the take that is kept.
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

# A runnable job's place in line for one kind of work that it has queued.
tickets = Table(
    "tickets",
    metadata,
    Column("id", SERIAL, primary_key=True),
    job_id_column(nullable=False),
    Column("queue", Text, nullable=False),
    # The stage, engine and owner as one value, so that an index can skip from line to line.
    Column("line", Text, nullable=False),
    Column("stage", Text, nullable=False),
    Column("engine", Text),
    Column("owner", Text, nullable=False),
    # What a worker must serve to do it: the engine, the transcriber or nothing.
    Column("needs", Text),
    # The queue of its route, unless the job names its device.
    Column("movable_from", Text),
    # In a line, the lowest of these three go first.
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
    # Never reused, so a late finisher cannot be taken for the attempt that replaced it.
    Column("id", SERIAL, primary_key=True),
    job_id_column(nullable=False, index=True),
    Column("worker_id", Text, nullable=False),
    Column("expires_at", UtcTime, nullable=False),
    Column("activity", Text),
    Column("activity_fraction", Double),
    sqlite_autoincrement=True,
)

# Takes and references being made now. The key lets one worker at a time have each, across all jobs.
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

# As much of a take as a streaming engine has made so far. It goes with the take's reservation.
chunks = Table(
    "chunks",
    metadata,
    Column("take_key", Text, ForeignKey("reservations.key", ondelete="CASCADE"), primary_key=True),
    # How many frames of the take there are, up to the end of this chunk.
    Column("stop", Integer, primary_key=True),
    Column("sample_rate", Integer, nullable=False),
    Column("pcm", LargeBinary, nullable=False),
)
