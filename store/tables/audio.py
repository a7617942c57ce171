"""The caches of audio, and what is known or chosen of it."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Integer,
    Table,
    Text,
)

from store.tables.columns import UtcTime, blob_column, job_id_column, metadata


def _cached_audio_columns() -> list[Column[Any]]:
    """A row is written once, after its blob. The key covers the owner."""
    return [
        Column("key", Text, primary_key=True),
        Column("owner", Text, nullable=False),
        blob_column("blob"),
        Column("sha256", Text, nullable=False),
        Column("size", BigInteger, nullable=False),
        Column("sample_rate", Integer, nullable=False),
        Column("frames", BigInteger, nullable=False),
        Column("created_at", UtcTime, nullable=False),
    ]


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

# A file that is delivered, keyed on all that shapes it. Jobs share it, and each gives it a name in
# `chapters` or `sidecars`. Subtitles have their audio's length.
outputs = Table(
    "outputs",
    metadata,
    *_cached_audio_columns(),
    # What mastering measured.
    Column("limits", JSON, nullable=False, default=[]),
    # Where each segment falls, as `models.audio.stitching.Span`.
    Column("spans", JSON, nullable=False, default=[]),
    # The CRC-32 of each megabyte, so that any part can be checked before it is sent.
    Column("checksums", JSON, nullable=False, default=[]),
)

# The files that go beside a chapter's audio.
sidecars = Table(
    "sidecars",
    metadata,
    job_id_column(primary_key=True),
    Column("name", Text, primary_key=True),
    Column("chapter", Integer, nullable=False),
    Column("output_key", Text, ForeignKey("outputs.key"), nullable=False, index=True),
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
