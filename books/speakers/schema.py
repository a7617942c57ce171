"""What speaker attribution takes and returns."""

import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from models.text.script import NARRATOR, Line
from rhapsode_schema.text import clean

Gender = Literal["female", "male"]

UNKNOWN = "Unknown"
UNNAMED_NARRATOR = "Narrator (speaking)"  # This is the character who says "I", if never named.
MIN_CONFIDENCE = 0.85  # A guess with less is doubtful.


@dataclass(frozen=True)
class Quote:
    """An unbroken stretch of speech in a paragraph, with its quotation marks."""

    start: int
    end: int
    continues: bool = False  # The speech began in an earlier paragraph.
    speaker: str | None = None  # A person has set it.


@dataclass(frozen=True)
class Paragraph:
    text: str
    chapter: int
    quotes: tuple[Quote, ...] = ()


@dataclass(frozen=True)
class Character:
    name: str
    aliases: tuple[str, ...] = ()
    gender: Gender | None = None
    is_narrator: bool = False  # They tell the book, in the first person.
    voice: str | None = None
    speed: float | None = None


@dataclass(frozen=True)
class Guess:
    speaker: str
    confidence: float  # This is the probability that the guess is right.


@dataclass(frozen=True)
class Attribution:
    guesses: list[list[Guess]]  # There is one for each quote of each paragraph.
    characters: list[Character]  # Those who were known come first, and then others who speak.


@lru_cache(maxsize=4096)
def speaker_key(speaker: str) -> str:
    """Return what is the same however a name is typed, as in `ANN:` or `Mrs Lee`."""
    folded = unicodedata.normalize("NFKC", clean(speaker)).casefold()
    return " ".join(folded.replace(".", " ").replace("’", "'").split()).rstrip(": ")


def is_narration(line: Line) -> bool:
    return line.speaker is None or speaker_key(line.speaker) == speaker_key(NARRATOR)


def is_guessed(line: Line) -> bool:
    """Tell whether the line's speaker is still our guess, which no person has changed."""
    return line.confidence is not None and line.confidence < 1 and line.speaker == line.guess


def is_doubtful(line: Line) -> bool:
    return is_guessed(line) and (line.confidence or 0) < MIN_CONFIDENCE
