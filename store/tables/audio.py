"""The tables of cached audio, its transcriptions, and reviewers' choices about it."""

from typing import Any

from sqlalchemy import JSON, BigInteger, Column, Double, ForeignKey, Index, Integer, Table, Text

from store.tables.columns import UtcTime, blob_column, job_id_column, metadata


def _cached_audio_columns() -> list[Column[Any]]:
    """A row is written once, after its blob. Its key is a hash that includes the owner."""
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


# A take is one segment's audio, keyed on everything that changes the sound.
takes = Table(
    "takes",
    metadata,
    *_cached_audio_columns(),
    # This lists each word with its start and end in seconds, where the engine gives them.
    Column("words", JSON, nullable=False),
    # This names the signal checks that the take fails, separated by spaces.
    Column("flaws", Text, nullable=False),
    Column("used_at", UtcTime, nullable=False, index=True),
)

# Each row is what one transcriber heard in a take.
take_transcriptions = Table(
    "hearings",
    metadata,
    Column("take_key", Text, ForeignKey("takes.key", ondelete="CASCADE"), primary_key=True),
    Column("transcriber", Text, primary_key=True),
    Column("text", Text, nullable=False),
    Column("language", Text),
    # This lists each expected word with its start and end in seconds, and its confidence.
    Column("words", JSON, nullable=False),
    Column("stray_seconds", Double),
)

# Each row links a take to a reference that it was made from, which may have been erased since.
take_voices = Table(
    "take_voices",
    metadata,
    Column("take_key", Text, ForeignKey("takes.key", ondelete="CASCADE"), primary_key=True),
    Column("reference_key", Text, primary_key=True, index=True),
)

# An output is a finished file, keyed on everything that shapes it. Jobs share it, and each names it
# in `chapters` or `sidecars`. A subtitle file records the length of its audio.
outputs = Table(
    "outputs",
    metadata,
    *_cached_audio_columns(),
    # This holds what mastering measured.
    Column("limits", JSON, nullable=False, default=[]),
    # This holds each segment's place in the file, as a `models.audio.stitching.TakePosition`.
    Column("spans", JSON, nullable=False, default=[]),
    # With the CRC-32 of each megabyte, any part can be checked before it is sent.
    Column("checksums", JSON, nullable=False, default=[]),
)

# A sidecar is a file, such as subtitles, that goes with a chapter's audio.
sidecars = Table(
    "sidecars",
    metadata,
    job_id_column(primary_key=True),
    Column("name", Text, primary_key=True),
    Column("chapter", Integer, nullable=False),
    Column("output_key", Text, ForeignKey("outputs.key"), nullable=False, index=True),
    Index(None, "job_id", "chapter", "name"),
)

# A reviewer's choice for one sentence of a book outlives the job that it was made in.
choices = Table(
    "choices",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("book", Text, primary_key=True),
    Column("line_key", Text, primary_key=True),
    Column("occurrence", Integer, primary_key=True),  # It tells repeats of a line key apart.
    Column("title", Text, primary_key=True),  # The job's, with its case folded.
    Column("corrected_text", Text),
    # The columns below apply only while the sentence's first take would have this key.
    Column("take_key", Text, nullable=False),
    Column("choice", Text, nullable=False),
    Column("first_retake", Integer, nullable=False),
)
