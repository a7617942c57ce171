"""Builds the chapters and lines of a new edition in a temporary file."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

from books.manuscripts.manuscript import Manuscript
from books.manuscripts.spool import Spool
from books.projects.conversion import chapter_fields, line_fields
from store.projects.records import (
    POSITION_GAP,
    Conflict,
    Fields,
    StoredChapter,
    StoredLine,
    random_id,
)


class Draft:
    def __init__(self, revision: int) -> None:
        """`revision` is the one that the project will have once the draft is its edition."""
        self.revision = revision
        self.chapters: list[StoredChapter] = []
        self.lines = Spool[StoredLine]()
        self.conflicts = Spool[Conflict]()
        self.last_row = 0
        self._last_number = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.lines.close()
        self.conflicts.close()

    @property
    def line_count(self) -> int:
        return sum(chapter.line_count for chapter in self.chapters)

    def add_manuscript(self, manuscript: Manuscript) -> None:
        for chapter in manuscript:
            lines = (
                StoredLine(random_id("line"), 0, 0, line.row, self.revision, line_fields(line))
                for line in chapter.lines
            )
            self.add_chapter(chapter_fields(chapter), lines)

    def add_chapter(self, fields: Fields, lines: Iterator[StoredLine]) -> None:
        """Add the lines in this order, whatever places they had."""
        position, count, spoken = len(self.chapters), 0, 0
        for index, line in enumerate(lines):
            self.lines.append(replace(line, chapter=position, position=index * POSITION_GAP))
            self.last_row = max(self.last_row, line.row or 0)
            count, spoken = count + (not line.is_removed), spoken + line.is_spoken
        self._last_number += spoken > 0
        number = self._last_number if spoken else None
        self.chapters.append(
            StoredChapter(
                position, random_id("chapter"), number, fields, count, spoken, self.revision
            )
        )
