"""A book as a run of paragraphs and headings, before it has chapters."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Literal, get_args

from configs.limits import MAX_CHARACTERS, MAX_ROWS
from models.text.cleaning import paragraphs
from models.text.english.dictionary import is_broken_word
from service.allowance import Allowance
from service.extent import SPLIT, check_length
from service.manuscripts.spool import Spool

SHORT_WORDS = 20  # A heading or a line of a title page has no more.
OPENING_QUOTES = "\"'‘“«„「"

Passage = Literal["title-page", "contents", "imprint", "notes", "gutenberg", "auxiliary", "hidden"]
Mark = Literal["note-markers", "page-numbers", "line-numbers", "pictures", "ruby"] | Passage
Role = Literal["caption", "inscription", "link"]

KEEPABLE: tuple[str, ...] = get_args(Passage)

Starts = dict[int, str]
"""The title of each chapter, by the index of its first block."""

_BROKEN_WORD = re.compile(r"\b([^\W\d_]{1,40})-[ \t]*\n\s*(?=([^\W\d_]+))")
_BROKEN_RANGE = re.compile(r"(?<=\d-)[ \t]*\n\s*(?=\d)")
_UNSPACED = re.compile("[\u3040-\u9fff]+")
_SENTENCE_END = re.compile(r"[.!?…:。！？][\"'’”»」』)\]_*]*$")


@dataclass(frozen=True)
class Block:
    text: str
    level: int = 0  # Of a heading, from 1.
    role: Role | None = None
    left_out: Passage | None = None
    marks: tuple[tuple[Mark, str], ...] = ()  # What was taken out of the text.
    stands_apart: bool = False  # More space is above it than above a paragraph.

    @property
    def words(self) -> int:
        return count_words(self.text)

    @property
    def is_short(self) -> bool:
        return len(self.text) <= 10 * SHORT_WORDS and self.words <= SHORT_WORDS


class Blocks(Spool[Block]):
    def __init__(self, keep: Collection[str]) -> None:
        super().__init__()
        self._keep = keep
        self._rows = Allowance(MAX_ROWS, "The book has more than {:,} paragraphs", SPLIT)
        self._characters = Allowance(
            MAX_CHARACTERS, "The book has more than {:,} characters", SPLIT
        )

    def expect(self, text: str) -> None:
        """Call it with each paragraph before any work is done on it."""
        place = f"paragraph {len(self) + 1:,}"
        check_length(len(text), place.capitalize())
        self._rows.spend(1, place)
        self._characters.spend(len(text), place)

    def append(self, item: Block) -> None:
        super().append(replace(item, left_out=None) if item.left_out in self._keep else item)

    def leave_out(self, start: int, stop: int, kind: Passage) -> None:
        if kind not in self._keep:
            for index, block in self.kept(start, stop):
                self[index] = replace(block, left_out=kind)

    def kept(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, Block]]:
        for index in range(start, len(self) if stop is None else stop):
            if (block := self[index]).text and block.left_out is None:
                yield index, block

    def words(self, start: int = 0, stop: int | None = None) -> int:
        return sum(block.words for _, block in self.kept(start, stop))


def unwrapped(text: str) -> str:
    """One line. Words that a line's end broke are whole again."""
    if "-" in text:
        text = _BROKEN_RANGE.sub("", _BROKEN_WORD.sub(_mend, text))
    return " ".join(paragraphs(text))


def _mend(match: re.Match[str]) -> str:
    if match[2] in ("and", "or", "und", "oder"):  # As in "pre- and post-war".
        return match[0]
    return match[1] + ("" if is_broken_word(match[1], match[2]) else "-")


def ends_sentence(text: str) -> bool:
    return _SENTENCE_END.search(text[-12:]) is not None


def reads_as_sentence(text: str) -> bool:
    """And not as a title, even one with a full stop."""
    words = text.split()
    is_closed = text.rstrip("\"'’”»*_").endswith(".") or text.endswith(tuple('"’”»'))
    return (
        is_closed and ends_sentence(text) and 2 * sum(w[0].islower() for w in words) >= len(words)
    )


def count_words(text: str) -> int:
    """Chinese and Japanese have no spaces, and about two characters to a word."""
    unspaced = 0 if text.isascii() else sum(len(run[0]) for run in _UNSPACED.finditer(text))
    return len(text.split()) + unspaced // 2
