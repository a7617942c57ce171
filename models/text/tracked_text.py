"""Rewrites text for speech, and tracks where each character came from in the source."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from models.errors import MarkupError

_FIRST, _LAST = 0xF0000, 0x10FFFD  # Two planes for private use.
PRIVATE_USE = f"{chr(_FIRST)}-{chr(_LAST)}"
EMPHASIS_START, EMPHASIS_END = chr(_FIRST), chr(_FIRST + 1)
PLACEHOLDER = re.compile(f"[{PRIVATE_USE}]")

Replacer = Callable[[re.Match[str]], str | None]
"""It returns what to say for a match, or None to leave the match as it is."""


@dataclass(frozen=True)
class Override:
    """The author or the lexicon has settled how these words are said."""

    written: str
    spoken: str
    is_markup: bool = False  # Then it is never cut.


class Overrides:
    """One placeholder character stands for each `Override`, so that no later rule can touch it."""

    def __init__(self) -> None:
        self._characters: dict[Override, str] = {}
        self._values = [Override("", "")] * 2  # The ends of an emphasis are not written or said.

    def __getitem__(self, placeholder: str) -> Override:
        return self._values[ord(placeholder) - _FIRST]

    def add(self, override: Override) -> str:
        if override not in self._characters:
            if _FIRST + len(self._values) > _LAST:
                raise MarkupError("The text has too much markup. Send it in several rows.")
            self._characters[override] = chr(_FIRST + len(self._values))
            self._values.append(override)
        return self._characters[override]

    def written(self, text: str) -> str:
        return PLACEHOLDER.sub(lambda match: self[match[0]].written, text)


class TrackedText:
    def __init__(self, source: str) -> None:
        self.source = source
        self.text = source
        self._origins: Sequence[int] = range(len(source))

    def rewrite(self, pattern: re.Pattern[str], reading: Replacer | str) -> None:
        changes = []
        for match in pattern.finditer(self.text):
            new = reading if isinstance(reading, str) else reading(match)
            if new is not None and new != match[0]:
                changes.append((*match.span(), new))
        if changes:
            self.replace(changes)

    def replace(self, changes: Iterable[tuple[int, int, str]]) -> None:
        """Apply changes of the form (start, end, new text), which are in order and not empty."""
        parts: list[str] = []
        origins: list[int] = []
        done = 0
        for start, end, new in changes:
            parts += self.text[done:start], new
            origins += self._origins[done:start]
            if len(new) == end - start:
                origins += self._origins[start:end]
            else:
                origins += [self._origins[start]] * len(new)
            done = end
        if parts:
            origins += self._origins[done:]
            self.text, self._origins = "".join(parts) + self.text[done:], origins

    def origin(self, start: int, end: int) -> int | None:
        """Return where a part of the text begins in the source, or None if a rule wrote it."""
        first = self._origins[start]
        is_authors = self._origins[end - 1] - first == end - 1 - start
        written = self.source[first : first + end - start]
        return first if is_authors and written.lower() == self.text[start:end].lower() else None

    def place_of(self, origin: int) -> int:
        """Return where in the text a place in the source has come to be."""
        return bisect_left(self._origins, origin)

    def source_cut(self, end: int, start: int) -> int:
        """Return where to cut the source, between a piece with this end and one with this start.

        Marks that were taken out stay with the word that they touch.
        """
        last, first = self._origins[end - 1], self._origins[start]
        space = self.source.rfind(" ", last, first)
        return first if space < 0 else space
