"""Keeps a line's italics and marked pronunciations on their words when its text changes.

A mark finds its word by the text before it, so that context has to be taken again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from rapidfuzz.distance import Levenshtein

from books.book_pronunciations import locate_marked_word
from books.projects.conversion import to_line
from models.text.emphasis import stressed_words
from models.text.inline_ipa import EMPHASIS
from models.text.script import MarkedWord
from rhapsode_schema.fields import MAX_EDITED_CHARACTERS
from store.projects.records import Fields, StoredLine

CONTEXT_CHARACTERS = 40


def shifted_marks(line: StoredLine, text: str, shift: int) -> list[Fields]:
    """Return those of the line's marks that `text` has, where the line's own starts at `shift`."""
    return _marks_in(text, [(start + shift, word) for start, word in _located(line)])


def edited_marks(line: StoredLine, text: str) -> list[Fields]:
    """Return the marks of the words that an edit of the line's text has left alone."""
    located = list(_located(line))
    if not located or len(line.text) > MAX_EDITED_CHARACTERS:
        return []
    unchanged = Levenshtein.editops(line.text, text).as_matching_blocks()
    moved = [
        (start - block.a + block.b, word)
        for start, word in located
        for block in unchanged
        if block.a <= start < block.a + block.size
    ]
    return _marks_in(text, moved)


def _located(line: StoredLine) -> Iterator[tuple[int, MarkedWord]]:
    searched = 0
    for word in to_line(line).marked_words:
        if (start := locate_marked_word(word, line.text, searched)) is not None:
            searched = start + len(word.written)
            yield start, word


def _marks_in(text: str, places: Sequence[tuple[int, MarkedWord]]) -> list[Fields]:
    marks = []
    for start, word in places:
        if start >= 0 and text.startswith(word.written, start):
            before = text[max(0, start - CONTEXT_CHARACTERS) : start]
            stressed = stressed_words(before, word.written) if word.ipa == EMPHASIS else None
            marks.append(asdict(stressed or replace(word, before=before)))
    return marks
