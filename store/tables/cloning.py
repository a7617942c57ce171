"""The tables of the reference cache and of named voices."""

from sqlalchemy import (
    JSON,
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

from store.tables.columns import SERIAL, UtcTime, blob_column, metadata

# The key is a hash of the owner, the prepared clip, its volume, the transcript (or else the
# transcriber) and the encoder. The transcript and the tokens are each written once.
voice_references = Table(
    "voice_references",
    metadata,
    Column("key", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("engine", Text, nullable=False),
    Column("encoder_revision", Text, nullable=False),
    Column("params", JSON, nullable=False),
    blob_column("clip_blob"),
    Column("clip_sha256", Text, nullable=False),
    Column("sample_rate", Integer, nullable=False),
    Column("frames", Integer, nullable=False),
    Column("rms", Double, nullable=False),
    Column("transcriber", Text),
    Column("transcript", Text),
    # This is what proofing heard in a clip whose transcript the user supplied.
    Column("heard", Text),
    Column("language", Text),
    Column("tokens", LargeBinary),
    Column("tokens_sha256", Text),
    Column("created_at", UtcTime, nullable=False),
)

# A name keeps its older row until the replacement is ready, so a failed replacement loses nothing.
voices = Table(
    "voices",
    metadata,
    Column("id", SERIAL, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("folded_name", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("consent", Text, nullable=False),
    Column("speaker_description", Text),
    Column("reference_key", Text, ForeignKey("voice_references.key"), nullable=False, index=True),
    Column("job_id", Text, ForeignKey("jobs.id", ondelete="SET NULL"), index=True),
    Column("created_at", UtcTime, nullable=False),
    Column("no_speech_error", Text),
    Index(None, "owner", "folded_name"),
    sqlite_autoincrement=True,
)

# This lists every reference that a voice's name has had, so that deleting the voice finds them all.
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
