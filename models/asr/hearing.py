"""What listening to a take gives. Importable without torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class PlacedWord(NamedTuple):
    text: str
    start_seconds: float
    end_seconds: float
    sounding_seconds: float  # Without its pauses. Zero for a word that has no place.
    log_probability: float  # That it comes next, given the take and the words before.
    skip_log_odds: float  # That what follows it comes next, rather than the word itself.


@dataclass(frozen=True)
class Hearing:
    text: str
    language: str | None = None
    # Whisper writes what was probably meant: it fills in a lost word, and drops a repeated phrase.
    # So it is also shown the true text, and these tell where in the take it then looks.
    words: Sequence[PlacedWord] = ()
    # The worst stretch of speech that belongs to words out of turn. None if this transcriber's
    # timing is too rough or too little known to judge by.
    stray_seconds: float | None = None
