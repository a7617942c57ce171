"""The schema. A change here needs a migration; a test holds the two equal."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)


class UtcTime(TypeDecorator[datetime]):
    """SQLite drops time zones, so times go in as UTC and come out marked as such."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


_SERIAL = BigInteger().with_variant(Integer, "sqlite")


def _job_id(**options: Any) -> Column[str]:
    return Column("job_id", Text, ForeignKey("jobs.id", ondelete="CASCADE"), **options)


def _blob_column(name: str, *, nullable: bool = False) -> Column[str]:
    """A blob that no such column names is garbage."""
    return Column(name, Text, nullable=nullable, index=True, info={"names_a_blob": True})


def _work_columns() -> list[Column[Any]]:
    """What every leasable unit of work has."""
    return [
        _job_id(primary_key=True),
        Column("position", Integer, primary_key=True),
        Column("state", Text, nullable=False),
        Column("lease_id", BigInteger),
        Column("attempt", Integer, nullable=False, default=0),
        # Attempts that count against it. Outages, deploys and neighbours' crashes do not.
        Column("failures", Integer, nullable=False, default=0),
        Column("error", Text),
    ]


def _cached_audio_columns() -> list[Column[Any]]:
    """A row is written once, after its blob. The key covers the owner."""
    return [
        Column("key", Text, primary_key=True),
        Column("owner", Text, nullable=False),
        _blob_column("blob"),
        Column("sha256", Text, nullable=False),
        Column("size", BigInteger, nullable=False),
        Column("sample_rate", Integer, nullable=False),
        Column("frames", BigInteger, nullable=False),
        Column("created_at", UtcTime, nullable=False),
    ]


def _pace_columns() -> list[Column[Any]]:
    """Sums over batches, in which each counts for less as newer ones come."""
    names = ("recent_characters", "recent_audio_seconds", "recent_busy_seconds")
    return [Column(name, Double, nullable=False, default=0) for name in names]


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
    Index(None, "owner", "status"),
    # A search reads this, and not the wide rows.
    Index(None, "id", "kind", "owner", "folded_title"),
)

idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("request_digest", Text, nullable=False),
    _job_id(nullable=False, index=True),
)

# What a book's job keeps of its manuscript besides the script.
books = Table(
    "books",
    metadata,
    _job_id(primary_key=True),
    Column("title", Text),
    Column("author", Text),
    Column("narrator", Text),
    Column("language", Text),
    _blob_column("cover_blob", nullable=True),
    Column("cover_media_type", Text),
    Column("left_out", JSON, nullable=False),
)

# The queue on which a job's segments for one engine wait.
routes = Table(
    "routes",
    metadata,
    _job_id(primary_key=True),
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
    _job_id(primary_key=True),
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
    Column("recording_key", Text, ForeignKey("recordings.key"), index=True),
    Index(None, "job_id", "state", "queue", "position"),
    Index(None, "job_id", "name"),
)

segments = Table(
    "segments",
    metadata,
    *_work_columns(),
    Column("chapter", Integer, nullable=False),
    Column("row", Integer),
    Column("engine", Text, nullable=False),
    Column("voice", Text, nullable=False),
    # The author's own words, and what the engine is given for them.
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
    Column("suspect", Boolean, nullable=False, default=False),
    Index(None, "job_id", "state", "engine", "position"),
    Index(None, "job_id", "chapter", "state"),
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
    Column("suspect", Boolean, nullable=False, default=False),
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

# What a reviewer chose for one sentence of a book. It outlives the job that it was made in.
choices = Table(
    "choices",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("book", Text, primary_key=True),
    Column("line_key", Text, primary_key=True),
    Column("occurrence", Integer, primary_key=True),  # How many with that key come before it.
    Column("corrected_text", Text),
    # The rest holds only while the sentence's first take would have this key.
    Column("take_key", Text, nullable=False),
    Column("choice", Text, nullable=False),
    Column("first_retake", Integer, nullable=False),
)

# One segment's audio, keyed on its recipe.
takes = Table(
    "takes",
    metadata,
    *_cached_audio_columns(),
    # Each word with its start and end in seconds, where the engine gives them.
    Column("words", JSON, nullable=False),
    # The cheap checks that it fails, with spaces between.
    Column("flaws", Text, nullable=False),
    Column("used_at", UtcTime, nullable=False, index=True),
)

# What a transcriber heard in a take. It is written once, and goes with the take.
hearings = Table(
    "hearings",
    metadata,
    Column("take_key", Text, ForeignKey("takes.key", ondelete="CASCADE"), primary_key=True),
    Column("transcriber", Text, primary_key=True),
    Column("text", Text, nullable=False),
    Column("language", Text),
    # Each word that it should say: its start and end in seconds, and how surely it is there.
    Column("words", JSON, nullable=False),
    Column("stray_seconds", Double),
)

# The references that a take was made from. A late finisher's may have been erased already.
take_voices = Table(
    "take_voices",
    metadata,
    Column("take_key", Text, ForeignKey("takes.key", ondelete="CASCADE"), primary_key=True),
    Column("reference_key", Text, primary_key=True, index=True),
)

# The reference cache. The key covers the owner, the prepared clip, its volume, the transcript or
# else the transcriber, and the encoder. The transcript and the tokens are each written once.
voice_references = Table(
    "voice_references",
    metadata,
    Column("key", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("engine", Text, nullable=False),
    Column("encoder_revision", Text, nullable=False),
    Column("params", JSON, nullable=False),
    _blob_column("clip_blob"),
    Column("clip_sha256", Text, nullable=False),
    Column("sample_rate", Integer, nullable=False),
    Column("frames", Integer, nullable=False),
    Column("rms", Double, nullable=False),
    Column("transcriber", Text),
    Column("transcript", Text),
    # What proofing heard in a clip whose transcript is not Whisper's.
    Column("heard", Text),
    Column("language", Text),
    Column("tokens", LargeBinary),
    Column("created_at", UtcTime, nullable=False),
)

# Uploaded voices. A name keeps its older row until the replacement is ready, so that one which
# fails loses nothing.
voices = Table(
    "voices",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("folded_name", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("consent", Text, nullable=False),
    Column("description", Text),
    Column("reference_key", Text, ForeignKey("voice_references.key"), nullable=False, index=True),
    Column("job_id", Text, ForeignKey("jobs.id", ondelete="SET NULL"), index=True),
    Column("created_at", UtcTime, nullable=False),
    Index(None, "owner", "folded_name"),
    sqlite_autoincrement=True,
)

# Every reference that has stood behind a voice's name, so that deleting the voice finds them all.
voice_traces = Table(
    "voice_traces",
    metadata,
    Column(
        "reference_key",
        Text,
        ForeignKey("voice_references.key", ondelete="CASCADE"),
        primary_key=True,
    ),
    Column("folded_name", Text, primary_key=True),
    Column("is_deleted", Boolean, primary_key=True),
    Column("owner", Text, nullable=False),
    Index(None, "is_deleted", "owner", "folded_name"),
)

# A file that is delivered, keyed on all that shapes it. Subtitles have their audio's length.
recordings = Table(
    "recordings",
    metadata,
    *_cached_audio_columns(),
    # What mastering measured.
    Column("limits", JSON, nullable=False, default=[]),
    # Where each segment falls, as `tasks.delivery.stitching.Span`.
    Column("spans", JSON, nullable=False, default=[]),
)

# The files that go beside a chapter's audio.
sidecars = Table(
    "sidecars",
    metadata,
    _job_id(primary_key=True),
    Column("name", Text, primary_key=True),
    Column("chapter", Integer, nullable=False),
    Column("recording_key", Text, ForeignKey("recordings.key"), nullable=False, index=True),
)

leases = Table(
    "leases",
    metadata,
    # Never reused, so a late finisher cannot be taken for the attempt that replaced it.
    Column("id", _SERIAL, primary_key=True),
    _job_id(nullable=False, index=True),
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

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("host", Text, nullable=False),
    # Equal for workers that can see each other's process ids.
    Column("machine", Text, nullable=False),
    Column("pid", Integer, nullable=False),
    Column("device", Text, nullable=False),
    Column("queue", Text, nullable=False),
    Column("engines", JSON, nullable=False),
    Column("started_at", UtcTime, nullable=False),
    Column("heartbeat_at", UtcTime, nullable=False),
    Column("expires_at", UtcTime, nullable=False),
    Column("is_draining", Boolean, nullable=False, default=False),
    Column("models", JSON, nullable=False),
    Column("memory_bytes", BigInteger, nullable=False),
    *_pace_columns(),
)

# When each owner was last served on each queue.
turns = Table(
    "turns",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("queue", Text, primary_key=True),
    Column("served_at", UtcTime, nullable=False),
)

# Device types. A pause covers their slow lanes too.
paused_queues = Table("paused_queues", metadata, Column("queue", Text, primary_key=True))

# All that each engine has generated on each queue, and one worker's recent pace at it.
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
    Column("minute", Integer, primary_key=True),  # Since 1970.
    Column("queue", Text, primary_key=True),
    Column("generated_seconds", Double, nullable=False, default=0),
    Column("waiting_seconds", Double, nullable=False, default=0),
)

# Measured in the background, since it takes a pass over the whole cache.
storage_use = Table(
    "storage_use",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("count", BigInteger, nullable=False),
    Column("size", BigInteger, nullable=False),
)

# One row. The storage holds its id too, so that `gc` never judges blobs by the wrong database.
identity = Table(
    "identity",
    metadata,
    Column("only_row", Boolean, primary_key=True),
    Column("id", Text, nullable=False),
)

# Never deleted: a service that has had a key stays closed.
api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("sha256", Text, nullable=False, index=True, unique=True),
    Column("ending", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("is_admin", Boolean, nullable=False),
    Column("created_at", UtcTime, nullable=False),
    Column("revoked_at", UtcTime),
)

# A browser that has signed in to the dashboard.
sign_ins = Table(
    "sign_ins",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("key_id", Text, ForeignKey("api_keys.id"), nullable=False),
    Column("expires_at", UtcTime, nullable=False),
)

webhook_secrets = Table(
    "webhook_secrets",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("secret", Text, nullable=False),
    Column("previous", Text),
    Column("previous_until", UtcTime),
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
