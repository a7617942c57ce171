"""A manuscript that has been read: its details, and its chapters in a temporary file."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Self

from books.manuscripts.book import Book
from books.manuscripts.spool import Spool
from models.text.script import Chapter, Line


class Manuscript:
    """Iterate it as often as you like. It keeps only one line in memory."""

    def __init__(self, book: Book, *, is_table: bool = False) -> None:
        self.book = book
        self.is_table = is_table  # Its rows are then those that its author sees.
        self._parts = Spool[tuple[int, Chapter | Line]]()
        self._chapters = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._parts.close()

    def __iter__(self) -> Iterator[Chapter]:
        for _, numbered in groupby(self._parts, lambda part: part[0]):
            parts = (part for _, part in numbered)
            if isinstance(chapter := next(parts), Chapter):
                yield replace(chapter, lines=(part for part in parts if isinstance(part, Line)))

    def add(self, part: Chapter | Line) -> None:
        """Add a line to the last chapter, or begin a chapter, whose own lines are ignored."""
        if isinstance(part, Chapter):
            part = replace(part, lines=())
            self._chapters += 1
        self._parts.append((self._chapters, part))
