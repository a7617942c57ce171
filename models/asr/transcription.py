"""Defines the result of transcribing a take, without importing torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class AlignedWord(NamedTuple):
    text: str
    start_seconds: float
    end_seconds: float
    sounding_seconds: float  # This leaves out pauses. It is zero for a word that was not found.
    log_probability: float  # This is the chance that it comes next, given the words before.
    skip_log_odds: float  # These are the odds that the following word comes in its place.


@dataclass(frozen=True)
class Transcription:
    text: str
    language: str | None = None
    # Whisper writes what was probably meant: it fills in a lost word, and drops a repeated phrase.
    # So the true text is also aligned with the take.
    words: Sequence[AlignedWord] = ()
    # This is the worst stretch of speech that belongs to words out of order. It is None if this
    # model's alignment is too rough, or unmeasured.
    stray_seconds: float | None = None
