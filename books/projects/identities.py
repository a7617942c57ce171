"""Keeps a line known to a reviewer's choices by what it was when it entered its project."""

from typing import Any

from books.planning.segments import line_identity
from books.projects.conversion import to_line
from store.projects.records import StoredLine


def identities_of(line: StoredLine, chapter_title: str) -> list[Any]:
    """Return what to store as the line's `identities` before it or its chapter's title changes."""
    return line.identities or [["", line_identity(chapter_title, to_line(line))]]


def joined_identities(first: StoredLine, second: StoredLine, chapter_title: str) -> list[Any]:
    (_, own), *others = identities_of(second, chapter_title)
    return [*identities_of(first, chapter_title), *others, [second.text, own]]
