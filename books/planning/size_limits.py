"""Holds a job to its limits: first as it is written, which is quick, then as it is spoken."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import groupby

from books.budget import Budget
from books.errors import past_limit
from books.manuscripts.spool import Spool
from configs import limits
from models.text.pipeline import Phrase
from models.text.script import Chapter, Diagnostics, Line, Script

SPLIT = "Split it into several jobs."
# So that one short row of numbers is never refused.
FREE_SPOKEN_CHARACTERS = 100_000

_SENTENCE_END = re.compile(r"[.!?](?<=\w.)\s|[。！？]|\n\r?\n\w")


def measured(script: Script, diagnostics: Diagnostics) -> Script:
    """The same script, once all of it is known to fit. It ends early past the faults listed."""
    with closing(Spool[tuple[int, Chapter | Line]]()) as spool:
        for item in _within_limits(script):
            spool.append(item)
            if diagnostics.is_full:
                break
        for _, items in groupby(spool, lambda item: item[0]):
            parts = (part for _, part in items if not diagnostics.is_full)
            if isinstance(chapter := next(parts, None), Chapter):
                yield replace(chapter, lines=(part for part in parts if isinstance(part, Line)))


def _within_limits(script: Script) -> Iterator[tuple[int, Chapter | Line]]:
    """Each chapter and then its lines, with the chapter's position."""
    rows = Budget(limits.MAX_ROWS, "The text has more than {:,} rows", SPLIT)
    characters = Budget(limits.MAX_CHARACTERS, "The text has more than {:,} characters", SPLIT)
    sentences = _sentences()
    for position, chapter in enumerate(script):
        yield position, replace(chapter, lines=())
        for line in chapter.lines:
            check_length(len(line.text), f"Row {line.row:,}" if line.row else "The text")
            rows.spend(1, line.row)
            characters.spend(len(line.text), line.row)
            sentences.spend(sum(1 for _ in _SENTENCE_END.finditer(line.text)), line.row)
            yield position, line


def check_length(characters: int, place: str) -> None:
    if characters > limits.MAX_ROW_CHARACTERS:
        raise past_limit(
            f"{place} is longer than {limits.MAX_ROW_CHARACTERS:,} characters. "
            "Send it as a book, in several rows or paragraphs."
        )


class SpokenExtent:
    """A lexicon, numbers and pauses can make much of a short text."""

    def __init__(self) -> None:
        self._sentences = _sentences()
        self._characters_left = FREE_SPOKEN_CHARACTERS
        self._silent_seconds = 0.0
        self._paused_hours = Budget(
            limits.MAX_PAUSED_HOURS,
            "The pauses add up to more than {:,} hours",
            "Shorten them, or split the text into several jobs.",
        )

    def write(self, line: Line) -> None:
        self._characters_left += len(line.text)  # Its tags may hold words to say.

    def say(self, phrase: Phrase, row: int | None) -> None:
        """Phrase by phrase, so that a long row is refused near its start."""
        self._sentences.spend(1, row)
        self._silent_seconds *= not phrase.spoken
        self._characters_left += limits.MAX_SPOKEN_GROWTH * len(phrase.source) - len(phrase.spoken)
        if self._characters_left < 0:
            raise past_limit(
                f"As it is spoken, the text{_by(row)} is more than {limits.MAX_SPOKEN_GROWTH} "
                "times as long as it is written. Shorten the lexicon's respellings."
            )

    def pause(self, seconds: float, row: int | None) -> None:
        self._paused_hours.spend(seconds / 3600, row)
        self._silent_seconds += seconds
        if self._silent_seconds > 60 * limits.MAX_SILENCE_MINUTES:
            raise past_limit(
                f"Pauses with no words between them add up to more than "
                f"{limits.MAX_SILENCE_MINUTES} minutes{_by(row)}. Shorten them."
            )


def _sentences() -> Budget:
    return Budget(limits.MAX_SENTENCES, "The text has more than {:,} sentences", SPLIT)


def _by(row: int | None) -> str:
    return f" by row {row:,}" if row else ""
