"""The tables of workers, queues and the statistics that an operator sees."""

from typing import Any

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, Table, Text

from store.tables.columns import UtcTime, flag_column, metadata


def _pace_columns() -> list[Column[Any]]:
    """These are exponentially decaying sums over batches."""
    names = ("recent_characters", "recent_audio_seconds", "recent_busy_seconds")
    return [Column(name, Double, nullable=False, default=0) for name in names]


workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("host", Text, nullable=False),
    # Workers with the same value can see each other's process ids.
    Column("machine", Text, nullable=False),
    Column("pid", Integer, nullable=False),
    Column("device", Text, nullable=False),
    Column("queue", Text, nullable=False),
    Column("engines", JSON, nullable=False),
    Column("started_at", UtcTime, nullable=False),
    Column("heartbeat_at", UtcTime, nullable=False),
    Column("expires_at", UtcTime, nullable=False),
    Column("is_draining", Boolean, nullable=False, default=False),
    Column("slot_id", Text),
    flag_column("has_stopped"),
    Column("models", JSON, nullable=False),
    Column("memory_bytes", BigInteger, nullable=False),
    *_pace_columns(),
)

# Each row counts one device's recent failures, and holds the latest error.
device_failures = Table(
    "device_failures",
    metadata,
    Column("host", Text, primary_key=True),
    Column("device", Text, primary_key=True),
    Column("failures", Integer, nullable=False),
    Column("message", Text, nullable=False),
    Column("failed_at", UtcTime, nullable=False),
)

# The fair-share scheduler records here when each owner was last served on each queue.
last_served = Table(
    "turns",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("queue", Text, primary_key=True),
    Column("served_at", UtcTime, nullable=False),
)

# Each row names a device type, and pauses its slow lanes too.
paused_queues = Table("paused_queues", metadata, Column("queue", Text, primary_key=True))

# This holds each engine's totals on each queue, and one worker's recent speed.
engine_totals = Table(
    "engine_totals",
    metadata,
    Column("queue", Text, primary_key=True),
    Column("engine", Text, primary_key=True),
    Column("segments", BigInteger, nullable=False),
    Column("audio_seconds", Double, nullable=False),
    *_pace_columns(),
)

queue_history = Table(
    "queue_history",
    metadata,
    Column("minute", Integer, primary_key=True),  # It counts from 1970.
    Column("queue", Text, primary_key=True),
    Column("generated_seconds", Double, nullable=False, default=0),
    Column("waiting_seconds", Double, nullable=False, default=0),
)

# This is measured in the background, since it takes a pass over the whole cache.
storage_use = Table(
    "storage_use",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("count", BigInteger, nullable=False),
    Column("size", BigInteger, nullable=False),
)

# Storage holds this id too, so that `gc` never judges blobs by the wrong database.
identity = Table(
    "identity",
    metadata,
    Column("only_row", Boolean, primary_key=True),
    Column("id", Text, nullable=False),
)
