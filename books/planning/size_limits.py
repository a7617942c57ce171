"""Holds a job to its limits as it is spoken. `books/budget.py` does so as it is written."""

from books.budget import Budget, sentence_budget
from books.errors import past_limit
from configs import limits
from models.text.pipeline import Phrase
from models.text.script import Line

# So that one short row of numbers is never refused.
FREE_SPOKEN_CHARACTERS = 100_000


class SpokenExtent:
    """A lexicon, numbers and pauses can make much of a short text."""

    def __init__(self) -> None:
        self._sentences = sentence_budget()
        self._characters_left = FREE_SPOKEN_CHARACTERS
        self._silent_seconds = 0.0
        self._paused_hours = Budget(
            limits.MAX_PAUSED_HOURS,
            "The pauses add up to more than {:,} hours",
            "Shorten them, or split the text into several jobs.",
        )

    def write(self, line: Line) -> None:
        self._characters_left += len(line.text)  # Its tags may hold words to say.

    def count_sentences(self, count: int) -> None:
        self._sentences.spend(count)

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


def _by(row: int | None) -> str:
    return f" by row {row:,}" if row else ""
