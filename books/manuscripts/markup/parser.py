"""Parses the XML and HTML of books, which is often not well formed, into a tree.

No entity is ever defined and nothing is fetched, so a document cannot expand.
"""

import re
from html.entities import html5
from html.parser import HTMLParser
from itertools import islice
from typing import AnyStr
from xml.etree.ElementTree import Element, TreeBuilder

from books.errors import InvalidRequestError, invalid_manuscript, past_limit
from configs.limits import MAX_ATTRIBUTES, MAX_DEPTH, MAX_ELEMENTS

SHORT_ELEMENTS, SHORT_CHARACTERS = 50, 5000
CHUNK_CHARACTERS = 1 << 18
MAX_TAG_CHARACTERS = 4 << 20  # A picture may be inside one.

_VOID = frozenset(("br", "hr", "img", "meta", "link", "input", "col", "area", "base", "wbr"))
_LEFT_OPEN = frozenset(("font", "b", "i", "u"))
_CLOSED_BY_SAME_TAG = frozenset(("p", "li", "dt", "dd", "td", "th", "tr"))
# In `x<y, he said.</p>`, the rest of the paragraph would otherwise pass for a tag.
_LESS_THAN = re.compile(r'<(?=[A-Za-z][^<>"=]*<)')
_TOO_MANY_ATTRIBUTES = re.compile(
    rf"""<[A-Za-z](?:[^\s/<>"']*+(?:[\s/]++|"[^"<]*+"|'[^'<]*+')){{{2 * MAX_ATTRIBUTES}}}+"""
)


def parse_markup(text: str, name: str, *, is_html: bool = False) -> Element:
    """Parse a document. Names are lowercased, and tags lose their namespace prefixes."""
    check_elements(count_elements(text), name)
    for entity in re.finditer(r"<!ENTITY\s+(?:%\s+)?(\S{1,60})", text):
        if f"{entity[1]};" not in html5:
            raise _unreadable(name, f"it defines the entity {entity[1]!r}, which is not expanded")
    if tag := _TOO_MANY_ATTRIBUTES.search(text):
        line = text.count("\n", 0, tag.start()) + 1
        raise _unreadable(name, f"a tag at line {line} has over {MAX_ATTRIBUTES:,} attributes")
    parser, text = _Parser(name, is_html), _LESS_THAN.sub("&lt;", text)
    try:
        for start in range(0, len(text), CHUNK_CHARACTERS):
            parser.feed(text[start : start + CHUNK_CHARACTERS])
            if len(parser.rawdata) > MAX_TAG_CHARACTERS:
                break
    except AssertionError as error:  # This is how the library refuses a declaration.
        raise _unreadable(name, f"line {parser.getpos()[0]} has a faulty declaration") from error
    if "<" in parser.rawdata:
        raise _unreadable(name, f"a tag or comment at line {parser.getpos()[0]} never closes")
    return parser.finish()


def count_elements(markup: AnyStr) -> int:
    """Estimate the number of elements without parsing. Stray closing tags count too."""
    opening, closing = ("<", "</") if isinstance(markup, str) else (b"<", b"</")
    tags = markup.count(opening)
    return max(tags - markup.count(closing), tags // 2)


def check_elements(count: int, name: str) -> None:
    if count > MAX_ELEMENTS:
        raise past_limit(
            f"Cannot read {name}: it has more than {MAX_ELEMENTS:,} elements. "
            "Split it into several files."
        )


def text_of(element: Element) -> str:
    return "".join(element.itertext())


def short_text_of(element: Element) -> str | None:
    """Return the element's text if it is short, or else None, in constant time."""
    if len(element) and next(islice(element.iter(), SHORT_ELEMENTS, None), None) is not None:
        return None
    parts = list(element.itertext())
    return "".join(parts) if sum(map(len, parts)) <= SHORT_CHARACTERS else None


class _Parser(HTMLParser):
    def __init__(self, name: str, is_html: bool) -> None:
        super().__init__()
        self._name = name
        self._is_html = is_html
        self._tree = TreeBuilder()
        self._open: list[str] = []
        self._tree.start("document", {})

    def finish(self) -> Element:
        self.close()
        while self._open:
            self._tree.end(self._open.pop())
        self._tree.end("document")
        return self._tree.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        tag = _local_name(tag)
        if self._is_html and tag in _CLOSED_BY_SAME_TAG and self._open_block() == tag:
            self.handle_endtag(tag)
        if self._is_html and tag == "body":
            self.handle_endtag("head")
        if len(self._open) >= MAX_DEPTH:
            line = self.getpos()[0]
            raise _unreadable(self._name, f"line {line} nests tags too deeply, past {MAX_DEPTH}")
        self._tree.start(tag, {name: value or "" for name, value in attrs})
        self._open.append(tag)
        if self._is_html and tag in _VOID:
            self.handle_endtag(tag)

    def _open_block(self) -> str | None:
        """Look past the inline tags that old pages leave open at a paragraph's end."""
        return next((tag for tag in reversed(self._open) if tag not in _LEFT_OPEN), None)

    def handle_endtag(self, tag: str) -> None:
        tag = _local_name(tag)
        if tag in self._open:
            while (closed := self._open.pop()) != tag:
                self._tree.end(closed)
            self._tree.end(tag)

    def handle_data(self, data: str) -> None:
        if self._open or data.strip() != "]>":  # That ends a document type with entities.
            self._tree.data(data)

    def unknown_decl(self, data: str) -> None:
        if data.startswith("CDATA["):
            self._tree.data(data.removeprefix("CDATA["))


def _local_name(tag: str) -> str:
    return "span" if tag == "o:p" else tag.rpartition(":")[2]  # Word's `<o:p>` is no paragraph.


def _unreadable(name: str, cause: str) -> InvalidRequestError:
    return invalid_manuscript(f"Cannot read {name}: {cause}. Fix it, or export the book again.")
