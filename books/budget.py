"""Holds input to its limits, which docs/reference/limits.md lists."""

import re
from collections import deque
from collections.abc import Iterator

from books.errors import past_limit
from configs import limits
from models.text.script import Chapter, Line, Script

SPLIT = "Split it into several jobs."
_SENTENCE_END = re.compile(r"[.!?](?<=\w.)\s|[。！？]|\n\r?\n\w")


class Budget:
    """How much of something an input may have in all. Spend it before doing the work."""

    def __init__(self, limit: float, excess: str, remedy: str) -> None:
        """`excess` is as in `The job has more than {:,} rows`."""
        self.left = limit
        self._excess = excess.format(limit)
        self._remedy = remedy

    def spend(self, amount: float, place: str | int | None = None) -> None:
        """Use up some of the budget. A `place` that is a number means that row."""
        self.left -= amount
        if self.left < 0:
            place = f"row {place:,}" if isinstance(place, int) else place
            raise past_limit(f"{self._excess}{f' by {place}' if place else ''}. {self._remedy}")


def within_limits(script: Script) -> Iterator[Chapter | Line]:
    """Yield each chapter and then its lines, until the text passes a limit."""
    rows = Budget(limits.MAX_ROWS, "The text has more than {:,} rows", SPLIT)
    characters = Budget(limits.MAX_CHARACTERS, "The text has more than {:,} characters", SPLIT)
    sentences = sentence_budget()
    for chapter in script:
        yield chapter
        for line in chapter.lines:
            check_length(len(line.text), f"Row {line.row:,}" if line.row else "The text")
            rows.spend(1, line.row)
            characters.spend(len(line.text), line.row)
            sentences.spend(sum(1 for _ in _SENTENCE_END.finditer(line.text)), line.row)
            yield line


def check_script_size(script: Script) -> None:
    """This is quick, so that a text past a limit is refused before it is planned."""
    deque(within_limits(script), maxlen=0)


def check_length(characters: int, place: str) -> None:
    if characters > limits.MAX_ROW_CHARACTERS:
        raise past_limit(
            f"{place} is longer than {limits.MAX_ROW_CHARACTERS:,} characters. "
            "Send it as a book, in several rows or paragraphs."
        )


def sentence_budget() -> Budget:
    return Budget(limits.MAX_SENTENCES, "The text has more than {:,} sentences", SPLIT)
