"""Holds a book as a list of paragraphs and headings, before it has chapters."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

from books.budget import SPLIT, Budget, check_length
from books.manuscripts.spool import Spool
from books.manuscripts.titles import count_words
from configs.limits import MAX_CHARACTERS, MAX_ROWS
from models.text.cleaning import paragraphs
from models.text.hyphens import dehyphenate
from models.text.layout import LINE_BREAK, is_verse
from models.text.script import MarkedWord
from rhapsode_schema.text import clean

LARGER = 1.08  # A font must be this many times the size of another to count as larger.
SHORT_WORDS = 20  # A heading or a line of a title page has no more.
NARROWEST_PROSE = 55  # Prose is not wrapped at fewer characters than this.
OPENING_QUOTES = "\"'‘“«„「"

SectionKind = Literal[
    "title-page", "contents", "imprint", "notes", "gutenberg", "auxiliary", "hidden"
]
OmissionKind = (
    Literal[
        "note-markers",
        "page-numbers",
        "line-numbers",
        "pictures",
        "ruby",
        "comments",
        "deletions",
        "running-heads",
    ]
    | SectionKind
)
Role = Literal[
    "caption", "epigraph", "link", "cell", "book-title", "title", "subtitle", "author", "date"
]

KEEPABLE: tuple[str, ...] = get_args(SectionKind)

ChapterStarts = dict[int, str]  # It maps the index of a chapter's first block to its title.
Outline = dict[int, tuple[int, str]]  # It maps a block's index to a level and a title.

_GAP_AFTER_HYPHEN = re.compile(r"(?<=-)[ \t]*\n\s*")
_BROKEN_RANGE = re.compile(r"(?<=\d-)\n(?=\d)")


class Look(NamedTuple):
    """Says how most of a block is printed, which may be all that marks it as a heading."""

    points: float
    is_bold: bool
    is_centred: bool


@dataclass(frozen=True)
class Block:
    text: str
    level: int = 0  # Headings have levels from 1.
    role: Role | None = None
    left_out: SectionKind | None = None
    omissions: tuple[tuple[OmissionKind, str], ...] = ()  # These were taken out of the text.
    stands_apart: bool = False  # More space is above it than above a paragraph.
    marked_words: tuple[MarkedWord, ...] = ()
    look: Look | None = None
    place: tuple[int, float] | None = None  # In a PDF, it is the page and the height on it.
    speaker: str | None = None
    verse: tuple[str, ...] = ()  # These are its lines, if its author ended them.

    @property
    def spoken_text(self) -> str:
        """Return the text, with the line breaks of verse, unless it was changed since."""
        is_verse = not self.level and " ".join(self.verse) == self.text
        return LINE_BREAK.join(self.verse) if is_verse else self.text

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
        self._rows = Budget(MAX_ROWS, "The book has more than {:,} paragraphs", SPLIT)
        self._characters = Budget(MAX_CHARACTERS, "The book has more than {:,} characters", SPLIT)

    def check_limits(self, text: str) -> None:
        """Count a paragraph against the limits. Call it before working on the text."""
        place = f"paragraph {len(self) + 1:,}"
        check_length(len(text), place.capitalize())
        self._rows.spend(1, place)
        self._characters.spend(len(text), place)

    def append(self, item: Block) -> None:
        super().append(replace(item, left_out=None) if item.left_out in self._keep else item)

    def leave_out(self, start: int, stop: int, kind: SectionKind) -> None:
        if kind not in self._keep:
            for index, block in self.kept(start, stop):
                self[index] = replace(block, left_out=kind)

    def kept(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, Block]]:
        for index in range(start, len(self) if stop is None else stop):
            if (block := self[index]).text and block.left_out is None:
                yield index, block

    def words(self, start: int = 0, stop: int | None = None) -> int:
        return sum(block.words for _, block in self.kept(start, stop))


def unwrap(text: str) -> str:
    """Join the text into one line, and rejoin the words that line ends broke."""
    if "-" in text:
        text = _BROKEN_RANGE.sub("", dehyphenate(_GAP_AFTER_HYPHEN.sub("\n", text)))
    return " ".join(paragraphs(text))


def verse_lines(text: str) -> tuple[str, ...]:
    """Return the lines between a paragraph's typed breaks, unless those only wrap its prose."""
    if "\n" not in text:
        return ()
    lines = tuple(filter(None, map(clean, text.split("\n"))))
    if len(lines) == 2 and lines[0][-1].isalnum() and lines[1][0].islower():
        return ()  # One break in the middle of a phrase is more often a slip.
    is_narrow = max(map(len, lines), default=0) < NARROWEST_PROSE
    return lines if len(lines) > 1 and (is_narrow or is_verse(lines)) else ()
