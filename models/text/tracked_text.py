"""Text that is being rewritten for speech, and that remembers where each part came from."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from models.text.errors import MarkupError

_FIRST_TOKEN, _LAST_TOKEN = 0xF0000, 0x10FFFD  # Two planes for private use.
TOKENS = f"{chr(_FIRST_TOKEN)}-{chr(_LAST_TOKEN)}"
TOKEN = re.compile(f"[{TOKENS}]")

Reading = Callable[[re.Match[str]], str | None]
"""What to say for a match. None leaves it as it is."""


@dataclass(frozen=True)
class Fixed:
    """Words whose reading is settled, by the author or the lexicon."""

    written: str
    spoken: str
    is_markup: bool = False  # Then it is never cut.


class Tokens:
    """One character stands for each `Fixed`, so that no later rule can touch it."""

    def __init__(self) -> None:
        self._tokens: dict[Fixed, str] = {}
        self._fixed: list[Fixed] = []

    def __getitem__(self, token: str) -> Fixed:
        return self._fixed[ord(token) - _FIRST_TOKEN]

    def add(self, fixed: Fixed) -> str:
        if fixed not in self._tokens:
            if _FIRST_TOKEN + len(self._fixed) > _LAST_TOKEN:
                raise MarkupError("The text has too much markup. Send it in several rows.")
            self._tokens[fixed] = chr(_FIRST_TOKEN + len(self._fixed))
            self._fixed.append(fixed)
        return self._tokens[fixed]

    def written(self, text: str) -> str:
        return TOKEN.sub(lambda token: self[token[0]].written, text)


class Wording:
    def __init__(self, source: str) -> None:
        self.source = source
        self.text = source
        self._origins: Sequence[int] = range(len(source))

    def rewrite(self, pattern: re.Pattern[str], reading: Reading | str) -> None:
        changes = []
        for match in pattern.finditer(self.text):
            new = reading if isinstance(reading, str) else reading(match)
            if new is not None and new != match[0]:
                changes.append((*match.span(), new))
        if changes:
            self.replace(changes)

    def replace(self, changes: Iterable[tuple[int, int, str]]) -> None:
        """Each is a start, an end and the new text. They are in order, and none is empty."""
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

    def source_cut(self, end: int, start: int) -> int:
        """Where to part the source, if one piece of the text has this end and the next this start.

        Marks that were taken out stay with the word that they touch.
        """
        last, first = self._origins[end - 1], self._origins[start]
        space = self.source.rfind(" ", last, first)
        return first if space < 0 else space
