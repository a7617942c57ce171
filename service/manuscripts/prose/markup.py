"""Parses the XML and HTML of books, which is often not well formed, into a tree.

No entity is ever defined and nothing is fetched, so a document cannot expand.
"""

import re
from html.entities import html5
from html.parser import HTMLParser
from xml.etree.ElementTree import Element, TreeBuilder

from service.errors import InvalidRequestError, invalid_manuscript

MAX_DEPTH = 250
MAX_ELEMENTS = 500_000
CHUNK_CHARACTERS = 1 << 18
MAX_TAG_CHARACTERS = 4 << 20  # A picture may be inside one.

_VOID = frozenset(("br", "hr", "img", "meta", "link", "input", "col", "area", "base", "wbr"))
_CLOSED_BY_THEIR_LIKE = frozenset(("p", "li", "dt", "dd", "td", "th", "tr"))
# As in `x<y, he said.</p>`, where the rest of the paragraph would pass for a tag.
_LESS_THAN = re.compile(r'<(?=[A-Za-z][^<>"=]*<)')


def parse(text: str, name: str, *, is_html: bool = False) -> Element:
    """Names are in lower case. Tags lose their prefixes, and attributes keep theirs."""
    for entity in re.findall(r"<!ENTITY\s+(?:%\s+)?(\S{1,60})", text):
        if f"{entity};" not in html5:
            raise _unreadable(name, f"it defines the entity {entity!r}, which is not expanded")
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


def text_of(element: Element) -> str:
    return "".join(element.itertext())


class _Parser(HTMLParser):
    def __init__(self, name: str, is_html: bool) -> None:
        super().__init__()
        self._name = name
        self._is_html = is_html
        self._tree = TreeBuilder()
        self._open: list[str] = []
        self._elements = 0
        self._tree.start("document", {})

    def finish(self) -> Element:
        self.close()
        while self._open:
            self._tree.end(self._open.pop())
        self._tree.end("document")
        return self._tree.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        tag = tag.rpartition(":")[2]
        if self._is_html and tag in _CLOSED_BY_THEIR_LIKE and self._open[-1:] == [tag]:
            self.handle_endtag(tag)
        if self._is_html and tag == "body":
            self.handle_endtag("head")
        self._elements += 1
        if len(self._open) >= MAX_DEPTH or self._elements > MAX_ELEMENTS:
            raise _unreadable(self._name, "it has too many elements, or nests them too deeply")
        self._tree.start(tag, {name: value or "" for name, value in attrs})
        self._open.append(tag)
        if self._is_html and tag in _VOID:
            self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        tag = tag.rpartition(":")[2]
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


def _unreadable(name: str, cause: str) -> InvalidRequestError:
    return invalid_manuscript(f"Cannot read {name}: {cause}. Mend it, or export the book again.")
