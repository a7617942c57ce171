"""Holds what the readers of DOCX, ODT and PDF share: text runs with fonts become blocks."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple
from xml.etree.ElementTree import Element

from books.manuscripts.formats.plain_text import SAMPLE_LINES, add_lines, measure_layout
from books.manuscripts.markup.element_roles import ElementRoles
from books.manuscripts.markup.pages import CONTEXT_CHARACTERS, MAX_MARKED_WORDS, RAISED_DIGITS
from books.manuscripts.prose.blocks import (
    Block,
    Blocks,
    Look,
    OmissionKind,
    Role,
    unwrap,
    verse_lines,
)
from books.manuscripts.prose.headings import MAX_HEADING_CHARACTERS, join_heading_lines
from configs.limits import MAX_ROWS
from models.text.emphasis import stressed_words
from models.text.script import MarkedWord
from rhapsode_schema.text import clean

DEFAULT_POINTS = 12.0
MAX_STYLE_DEPTH = 20
MIN_SHARE_RUNNING_ON = 0.2  # If this many paragraphs go on in the next, they are wrapped lines.

OBJECT_WARNING = (
    "The document has a chart, diagram, formula or other embedded object, which is not read. "
    "Write any words that are needed in the text."
)

_ROLES_BY_STYLE: dict[str, Role] = {
    "title": "title",
    "book title": "title",
    "subtitle": "subtitle",
    "author": "author",
    "date": "date",
    "caption": "caption",
    "dedication": "epigraph",
    "epigraph": "epigraph",
}
_HEADING_STYLE = re.compile(r"heading (\d)|chapter ?(?:title|head(?:ing|er)?|name|number)?")
_RAISED = re.compile("[⁰¹²³⁴-⁹]+")
_BLANK_LINE = re.compile(r"\n\s*\n")
_CONTENTS_STYLE = re.compile(r"(?:toc|contents|index) ?(?:\d|heading)")

Properties = dict[str, str]


class Font(NamedTuple):
    points: float = DEFAULT_POINTS
    is_bold: bool = False
    is_raised: bool = False
    is_hidden: bool = False
    is_italic: bool = False


class StyleTable:
    """Resolves named styles, each of which adds its properties to those of its parent."""

    def __init__(self) -> None:
        self._styles: dict[str, tuple[str | None, Properties]] = {}
        self._resolved: dict[str | None, Properties] = {}

    def add(self, name: str, parent: str | None, properties: Properties) -> None:
        self._styles[name] = parent, properties
        self._resolved.clear()

    def __getitem__(self, name: str | None) -> Properties:
        if name not in self._styles:
            return {}
        if name not in self._resolved:
            properties: Properties = {}
            ancestor: str | None = name
            for _ in range(MAX_STYLE_DEPTH):
                ancestor, own = self._styles.get(ancestor or "", (None, {}))
                properties = own | properties
            self._resolved[name] = properties
        return self._resolved[name]


class ParagraphBuilder:
    """Gathers a paragraph's text. A line break in it is a newline."""

    def __init__(self) -> None:
        self.starts_page = False
        self.following: list[Block] = []  # Its notes and text boxes come after it.
        self._parts: list[str] = []
        self._omissions: list[tuple[OmissionKind, str]] = []
        self._italics: list[range] = []  # Each is a run of `_parts`.
        self._fonts: Counter[tuple[float, bool]] = Counter()

    @property
    def has_text(self) -> bool:
        return bool(self._fonts)

    def add(self, text: str | None, font: Font) -> None:
        if not text:
            return
        if font.is_hidden:
            self.omit("hidden", text)
        elif font.is_raised and self._is_note_marker(text):
            self.omit("note-markers", text)
        else:
            is_power = font.is_raised and re.fullmatch("[+−-]?[0-9]+", text)
            if text.startswith(("/", "⁄")) and self._parts and _RAISED.fullmatch(self._parts[-1]):
                numerator = unicodedata.normalize("NFKC", self._parts[-1])
                self._parts[-1] = f" {numerator}"
            if font.is_italic:
                end = len(self._parts)
                goes_on = self._italics and self._italics[-1].stop == end
                self._italics.append(range(self._italics.pop().start if goes_on else end, end + 1))
            self._parts.append(text.translate(RAISED_DIGITS) if is_power else text)
            if not text.isspace():
                self._fonts[font.points, font.is_bold] += len(text)

    def omit(self, kind: OmissionKind, text: str) -> None:
        if text := clean(text):
            self._omissions.append((kind, text))

    def block(self, style: str = "", level: int = 0, *, is_centred: bool = False) -> Block:
        """Return the paragraph as a block, whose meaning may come from its style's name."""
        text, style = "".join(self._parts).rstrip(), style.lower()
        points, is_bold = max(self._fonts, key=self._fonts.__getitem__, default=(0.0, False))
        role = _ROLES_BY_STYLE.get(style)
        if not level and (heading := _HEADING_STYLE.fullmatch(style)):
            level = int(heading[1] or 1)
        return Block(
            text,
            level=0 if len(text) > MAX_HEADING_CHARACTERS or role else level,
            role=role,
            left_out="contents" if _CONTENTS_STYLE.fullmatch(style) else None,
            omissions=tuple(self._omissions),
            stands_apart=self.starts_page,
            look=Look(points, is_bold, is_centred),
            marked_words=tuple(filter(None, map(self._stressed, self._italics[:MAX_MARKED_WORDS]))),
        )

    def _stressed(self, run: range) -> MarkedWord | None:
        earlier = self._parts[max(0, run.start - CONTEXT_CHARACTERS) : run.start]
        before = "".join(part[-CONTEXT_CHARACTERS:] for part in earlier)
        return stressed_words(before, "".join(self._parts[run.start : run.stop]))

    def _is_note_marker(self, text: str) -> bool:
        raised = Element("sup")
        raised.text = text
        before = "".join(part[-8:] for part in self._parts[-4:])
        return bool(before.strip()) and ElementRoles(raised).is_bare_note_marker(before[-8:])


def add_paragraphs(blocks: Blocks, paragraphs: Iterable[Block]) -> None:
    """Add a document's paragraphs, which are only lines if it was pasted from wrapped text."""
    paragraphs = iter(paragraphs)
    sample = list(islice(paragraphs, SAMPLE_LINES))
    layout = measure_layout([block.text for block in sample])
    if layout.width and layout.share_running_on > MIN_SHARE_RUNNING_ON:
        add_lines(blocks, chain.from_iterable(map(_lines_of, chain(sample, paragraphs))), layout)
        return
    blanks = 0
    for paragraph in chain(sample, paragraphs):
        if not (paragraph.text or paragraph.omissions):
            blanks += 1 + paragraph.stands_apart
            continue
        paragraph = replace(paragraph, stands_apart=paragraph.stands_apart or blanks > 1)
        blanks = 0
        texts = [paragraph.text] if paragraph.level else _BLANK_LINE.split(paragraph.text, MAX_ROWS)
        for text in texts:
            blocks.check_limits(text)
            text = join_heading_lines(text.split("\n")) if paragraph.level else text
            blocks.append(replace(paragraph, text=unwrap(text), verse=verse_lines(text)))
            paragraph = replace(paragraph, omissions=(), stands_apart=False)


def _lines_of(paragraph: Block) -> Iterator[Block]:
    for line in paragraph.text.split("\n"):
        yield replace(paragraph, text=line.rstrip())
        paragraph = replace(paragraph, omissions=(), stands_apart=False)


def running_heads(texts: Iterable[str]) -> Block:
    """Return a block that lists each different header and footer once."""
    different = dict.fromkeys(filter(None, map(clean, texts)))
    return Block("", omissions=tuple(("running-heads", text) for text in different))


def with_number(label: str, block: Block) -> Block:
    """Put an automatic number before a heading, or before a line that it makes a `Chapter 1`."""
    if not label or not (block.level or (block.is_short and re.search(r"[^\W\d]{3}", label))):
        return block
    return replace(block, text=join_heading_lines([label, block.text]))


def whole_number(properties: Mapping[str, str], name: str, default: int = 0) -> int:
    value = properties.get(name, "")
    return int(value) if re.fullmatch("[0-9]{1,6}", value) else default
