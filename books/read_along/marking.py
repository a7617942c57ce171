"""Gives each sentence on one of a book's own pages an element with an id, and changes no text."""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import cast
from xml.etree.ElementTree import Element

from books.manuscripts.markup.element_roles import ElementRoles
from books.manuscripts.markup.pages import BLOCK_TAGS
from books.read_along.documents import local_name
from books.read_along.sentences import WORD, letters_of

MAX_DROP_CAPITAL_CHARACTERS = 2
# A long text is held in parts, since cutting a sentence from one copies the rest of it.
TEXT_PART_CHARACTERS = 4096

_BLOCK_EDGE = "\0"
_BLOCKS = BLOCK_TAGS | {"td", "th"}
_UNSPOKEN = frozenset(("head", "script", "style", "case", "annotation", "annotation-xml"))
# No span may stand inside these.
_INDIVISIBLE = frozenset(("math", "img", "select", "textarea", "object", "audio", "video"))
_VISIBLE = re.compile(r"[^\s\0]")
_PIECE = re.compile(r"[^\s\0](?:[^\0]*[^\s\0])?")
# ElementTree writes an element with no tag as its text alone, so text can be a child too.
_TEXT = cast(str, None)


class PageText:
    """Holds a page's text, with the place of each element and word in it."""

    def __init__(self, page: Element) -> None:
        self._page = page
        self._extents: dict[Element, range] = {}
        self._indivisible: set[Element] = set()
        self._parts: list[str] = []
        self._length = 0
        self._visit(page, in_svg=False, in_verse=False)
        self._text = "".join(self._parts)
        self._word_starts, self._word_stops, self._first_letters = (array("L") for _ in range(3))
        words, count = [], 0
        for word in WORD.finditer(self._text):
            if letters := letters_of(word[0]):
                self._word_starts.append(word.start())
                self._word_stops.append(word.end())
                self._first_letters.append(count)
                words.append(letters)
                count += len(letters)
        self.letters = "".join(words)

    def word_starts(self) -> bytes:
        """Return a byte for each letter, which is 1 if the letter begins a word."""
        marks = bytearray(len(self.letters))
        for first in self._first_letters:
            marks[first] = 1
        return bytes(marks)

    def mark(self, letters: range, sentence: str) -> Iterator[tuple[Element, int]]:
        """Yield an element for each block that the letters are in, and the letters before it."""
        first, last = (bisect_right(self._first_letters, letters[end]) - 1 for end in (0, -1))
        start, stop = self._word_starts[first], self._word_stops[last]
        start -= _punctuation(sentence, self._text[max(0, start - 20) : start][::-1])
        stop += _punctuation(sentence[::-1], self._text[stop : stop + 20])
        before = 0
        for piece in _PIECE.finditer(self._text, start, stop):
            if count := len(letters_of(piece[0])):
                yield self._enclose(*piece.span()), before
                before += count

    def new_anchor(self, beside: Element, *, is_before: bool) -> Element:
        """Return an empty element at the start or the end of one that `mark` gave."""
        if beside in self._indivisible:
            return beside
        anchor = Element("span")
        beside.insert(0 if is_before else len(beside), anchor)
        return anchor

    def _visit(self, element: Element, *, in_svg: bool, in_verse: bool) -> None:
        tag, roles, start = local_name(element), ElementRoles(element), self._length
        in_svg = in_svg or tag == "svg"
        is_line = roles.is_line or roles.is_styled_as_block or (in_verse and tag == "span")
        is_unspoken = tag in _UNSPOKEN or roles.inline_omission is not None
        edge = _BLOCK_EDGE * (in_svg or tag in _BLOCKS or (is_line and not is_unspoken))
        self._append(edge)
        if is_unspoken or tag == "br":
            self._indivisible.add(element)
            self._append(" " * (tag == "br"))
        elif tag in _INDIVISIBLE or (in_svg and tag == "text"):
            self._indivisible.add(element)
            self._append(_text_of_indivisible(element))
        else:
            in_verse = roles.is_verse or (in_verse and tag in _BLOCKS)
            element[:] = _with_text_as_children(element)
            for child in element:
                if child.tag is _TEXT:
                    self._extents[child] = self._append(child.text or "")
                else:
                    self._visit(child, in_svg=in_svg, in_verse=in_verse)
        self._append(edge)
        self._extents[element] = range(start, self._length)

    def _append(self, text: str) -> range:
        self._parts.append(text)
        self._length += len(text)
        return range(self._length - len(text), self._length)

    def _enclose(self, start: int, stop: int) -> Element:
        """Return the element that holds just this text, which may be a new span."""
        parent = self._page
        while parent not in self._indivisible:
            child = parent[self._index_at(parent, start)]
            if child.tag is _TEXT or self._extents[child].stop < stop:
                break
            parent = child
        extent = self._extents[parent]
        if parent in self._indivisible or (
            self._is_blank(extent.start, start) and self._is_blank(stop, extent.stop)
        ):
            return parent
        self._split(parent, start)
        self._split(parent, stop)
        first, after = self._index_at(parent, start), self._index_from(parent, stop)
        span = Element("span")
        span[:] = parent[first:after]
        self._extents[span] = range(self._extents[span[0]].start, self._extents[span[-1]].stop)
        parent[first:after] = [span]
        return span

    def _is_blank(self, start: int, stop: int) -> bool:
        has_words = bisect_left(self._word_starts, start) < bisect_left(self._word_starts, stop)
        return not (has_words or _VISIBLE.search(self._text, start, stop))

    def _split(self, parent: Element, offset: int) -> None:
        """Cut in two the child that reaches across the offset, as italics over two sentences do."""
        index = self._index_at(parent, offset)
        if index == len(parent):
            return
        child = parent[index]
        extent = self._extents[child]
        if offset <= extent.start or child in self._indivisible:
            return
        rest = Element(child.tag, {k: v for k, v in child.items() if k not in ("id", "name")})
        if child.tag is _TEXT:
            child.text, rest.text = (
                self._text[extent.start : offset],
                self._text[offset : extent.stop],
            )
        else:
            self._split(child, offset)
            cut = self._index_from(child, offset)
            rest[:], child[cut:] = child[cut:], []
        self._extents[child] = range(extent.start, offset)
        self._extents[rest] = range(offset, extent.stop)
        parent.insert(index + 1, rest)

    def _index_at(self, parent: Element, offset: int) -> int:
        """Return the index of the first child that ends after the offset."""
        return bisect_right(parent, offset, key=lambda child: self._extents[child].stop)

    def _index_from(self, parent: Element, offset: int) -> int:
        """Return the index of the first child that starts at the offset or after it."""
        return bisect_left(parent, offset, key=lambda child: self._extents[child].start)


def _with_text_as_children(element: Element) -> list[Element]:
    children = _as_children(element.text)
    element.text = None
    for child in element:
        children += [child, *_as_children(child.tail)]
        child.tail = None
    return children


def _as_children(text: str | None) -> list[Element]:
    children = []
    for start in range(0, len(text or ""), TEXT_PART_CHARACTERS):
        children.append(Element(_TEXT))
        children[-1].text = text and text[start : start + TEXT_PART_CHARACTERS]
    return children


def _text_of_indivisible(element: Element) -> str:
    if len(alt := element.get("alt", "").strip()) <= MAX_DROP_CAPITAL_CHARACTERS and alt:
        return alt
    return element.get("alttext") or "".join(element.itertext())


def _punctuation(sentence: str, beyond: str) -> int:
    """Count the characters of `beyond` that match the marks with which the sentence begins."""
    marks = len("".join(WORD.split(sentence, 1)[0].split()))
    taken = 0
    for count, character in enumerate(beyond, start=1):
        if not marks or character.isalnum() or character == _BLOCK_EDGE:
            break
        if character.isprintable() and not character.isspace():
            marks, taken = marks - 1, count
    return taken
