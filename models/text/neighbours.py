"""Gives each line the text just before and after it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

# No more than this is seen on each side, so an edit changes no reading further away.
CHARACTERS = 400
_BREAK = "\n\n"

T = TypeVar("T")


@dataclass(frozen=True)
class Neighbours:
    """Holds the text before and after a paragraph, with blank lines between paragraphs."""

    before: str = ""
    after: str = ""

    def around(self, before: str, after: str) -> "Neighbours":
        """Return the neighbours of a part of the paragraph, given what else the paragraph has."""
        return Neighbours(
            (self.before + before[-CHARACTERS:])[-CHARACTERS:],
            (after[:CHARACTERS] + self.after)[:CHARACTERS],
        )


NO_NEIGHBOURS = Neighbours()


def with_neighbours(
    items: Iterable[T], text_of: Callable[[T], str], outer: Neighbours = NO_NEIGHBOURS
) -> Iterator[tuple[T, Neighbours]]:
    """Yield each item with its neighbours, reading no further ahead than those need."""
    waiting: deque[tuple[T, int]] = deque()  # Each has the length that it takes up in `ahead`.
    before, ahead = outer.before, ""

    def release(rest: str) -> tuple[T, Neighbours]:
        nonlocal before, ahead
        item, length = waiting.popleft()
        ahead = ahead[length:]
        neighbours = Neighbours(before, (ahead + rest)[:CHARACTERS])
        before = (before + text_of(item)[-CHARACTERS:] + _BREAK)[-CHARACTERS:]
        return item, neighbours

    for item in items:
        text = _BREAK + text_of(item)[:CHARACTERS]
        waiting.append((item, len(text)))
        ahead += text
        while len(ahead) - waiting[0][1] >= CHARACTERS:
            yield release("")
    while waiting:
        yield release(outer.after)
