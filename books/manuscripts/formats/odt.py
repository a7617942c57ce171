"""Reads an OpenDocument text, whose tracked changes are stored as if they were accepted."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import replace
from xml.etree.ElementTree import Element

from books.errors import invalid_manuscript
from books.manuscripts.archives import Archive
from books.manuscripts.book import Book
from books.manuscripts.formats.word_processor import (
    DEFAULT_POINTS,
    OBJECT_WARNING,
    Font,
    ParagraphBuilder,
    Properties,
    StyleTable,
    add_paragraphs,
    running_heads,
    whole_number,
    with_number,
)
from books.manuscripts.markup.parser import text_of
from books.manuscripts.markup.xml_stream import XmlParts
from books.manuscripts.prose.blocks import Block, Blocks, OmissionKind
from books.manuscripts.prose.chapters import script_from_blocks
from configs.limits import MB
from models.text.script import Diagnostics, Script

MAX_LEVEL = 10
MAX_SPACES = 80

_PROPERTIES = frozenset((
    "font-size", "font-weight", "text-position", "display", "language", "country", "text-align",
    "break-before", "break-after", "master-page-name", "default-outline-level", "font-style",
))  # fmt: skip
_INDEXES = re.compile(r"table-of-content|(alphabetical|illustration|table|object|user)-index")
_OMISSIONS: dict[str, OmissionKind] = {
    "annotation": "comments",
    "ruby-text": "ruby",
    "desc": "pictures",
    "page-number": "page-numbers",
}
_METADATA = "user-defined title initial-creator description language publisher identifier rights"
_NOT_TEXT = ("note-citation", "number", "binary-data", "script")


def is_odt(archive: Archive) -> bool:
    name = archive.find("mimetype")
    return name is not None and b".opendocument.text" in archive.read(name, MB)


def read_odt(
    archive: Archive, keep: Collection[str], book: Book, diagnostics: Diagnostics
) -> Script:
    document = _Document(archive, diagnostics)
    with closing(Blocks(keep)) as blocks:
        add_paragraphs(blocks, document.paragraphs())
        yield from script_from_blocks(blocks, book, diagnostics, list(document.details()))


class _Document:
    def __init__(self, archive: Archive, diagnostics: Diagnostics) -> None:
        self._parts, self._diagnostics = XmlParts(archive), diagnostics
        if any(True for _ in self._parts.elements("META-INF/manifest.xml", "encryption-data")):
            raise invalid_manuscript("The file is locked with a password. Save it without one.")
        self._styles, self._defaults = StyleTable(), Properties()
        self._labels: dict[int, Properties] = {}
        self._counts = [0] * (MAX_LEVEL + 1)
        self._languages: Counter[str] = Counter()
        self._ends_page = False

    def paragraphs(self) -> Iterator[Block]:
        heads: list[str] = []
        tags = ("style", "default-style", "outline-level-style", "master-page")
        for element in self._parts.elements("styles.xml", *tags):
            if element.tag == "master-page":
                heads += map(_plain_text, element)
            elif element.tag == "outline-level-style":
                self._labels[whole_number(element.attrib, "level")] = element.attrib
            else:
                self._add_style(element, is_named=True)
        yield running_heads(heads)
        for ancestors, element in self._parts.records("content.xml", "style", "p", "h"):
            if element.tag == "style":
                self._add_style(element, is_named=False)
            elif any(each.tag == "tracked-changes" for each in ancestors):
                deleted = ParagraphBuilder()
                deleted.omit("deletions", _plain_text(element))
                yield deleted.block()
            else:
                yield from (_in_context(b, ancestors) for b in self._read_paragraph(element))

    def details(self) -> Iterator[tuple[str, str | None]]:
        for each in self._parts.elements("meta.xml", *_METADATA.split()):
            yield each.get("name", each.tag.removeprefix("initial-")), each.text
        yield from (("language", language) for language, _ in self._languages.most_common(1))

    def _add_style(self, style: Element, *, is_named: bool) -> None:
        stated = (pair for each in (style, *style) for pair in each.attrib.items())
        properties = {name: value for name, value in stated if name in _PROPERTIES}
        name, parent = style.get("name", ""), style.get("parent-style-name")
        if style.tag == "default-style":
            self._defaults = properties if style.get("family") == "paragraph" else self._defaults
        elif style.get("family") in ("paragraph", "text"):
            if is_named and style.get("family") == "paragraph":
                properties["name"] = name.replace("_20_", " ")
            self._styles.add(name, parent, properties)

    def _read_paragraph(self, element: Element) -> Iterator[Block]:
        properties = self._defaults | self._styles[element.get("style-name")]
        paragraph = ParagraphBuilder()
        has_break = properties.get("break-before") == "page" or properties.get("master-page-name")
        paragraph.starts_page = self._ends_page or bool(has_break)
        self._ends_page = properties.get("break-after") == "page"
        self._add_content(element, properties, paragraph)
        level = min(whole_number(element.attrib, "outline-level", 1), MAX_LEVEL)
        is_heading = element.tag == "h"
        block = paragraph.block(
            properties.get("name", ""),
            level * is_heading,
            is_centred=properties.get("text-align") == "center",
        )
        is_numbered = is_heading and element.get("is-list-header") != "true"
        yield with_number(self._next_label(level), block) if is_numbered else block
        yield from paragraph.following

    def _add_content(
        self, parent: Element, properties: Properties, paragraph: ParagraphBuilder
    ) -> None:
        font = _font(properties)
        language = "-".join(properties[n] for n in ("language", "country") if n in properties)

        def add(text: str | None) -> None:
            paragraph.add(re.sub(r"[ \t\r\n]+", " ", text or ""), font)
            self._languages[language.removesuffix("-none")] += len(text or "")

        add(parent.text)
        for element in parent:
            tag = element.tag
            if tag == "s":
                paragraph.add(" " * min(whole_number(element.attrib, "c", 1), MAX_SPACES), font)
            elif tag in ("tab", "line-break"):
                paragraph.add("\t" if tag == "tab" else "\n", font)
            elif tag in _OMISSIONS or (tag == "title" and parent.tag not in ("p", "h", "span")):
                paragraph.omit(_OMISSIONS.get(tag, "pictures"), _plain_text(element))
            elif tag == "note":
                paragraph.following.append(Block(_plain_text(element), left_out="notes"))
            elif tag in ("object", "object-ole"):
                self._diagnostics.warn(OBJECT_WARNING)
            elif tag in ("p", "h"):  # It is in a frame or a shape.
                paragraph.following += self._read_paragraph(element)
            elif tag not in _NOT_TEXT:
                own = self._styles[element.get("style-name")] if tag == "span" else {}
                self._add_content(element, properties | own, paragraph)
            add(element.tail)

    def _next_label(self, level: int) -> str:
        """Count a heading, and return its automatic number, such as `Chapter 3`."""
        label = self._labels.get(level, {})
        self._counts[level:] = [self._counts[level] + 1] + [0] * (MAX_LEVEL - level)
        if not label.get("num-format"):
            return ""
        number = self._counts[level] + whole_number(label, "start-value", 1) - 1
        shown_above = self._counts[
            max(1, level + 1 - whole_number(label, "display-levels", 1)) : level
        ]
        numbers = ".".join(map(str, [*shown_above, number]))
        return f"{label.get('num-prefix', '')[:50]}{numbers}{label.get('num-suffix', '')[:50]}"


def _in_context(block: Block, ancestors: list[Element]) -> Block:
    for each in ancestors:
        if _INDEXES.fullmatch(each.tag):
            return replace(block, left_out="contents")
        if each.tag == "section" and each.get("display") == "none":
            return replace(block, left_out="hidden")
    is_cell = block.role is None and any(each.tag == "table-cell" for each in ancestors)
    return replace(block, role="cell") if is_cell else block


def _font(properties: Properties) -> Font:
    """Read the font. A size in per cent is taken as a share of the usual one."""
    size = re.fullmatch(r"(\d{1,4}(?:\.\d{1,4})?)(pt|%)", properties.get("font-size", ""))
    scale = DEFAULT_POINTS / 100 if size and size[2] == "%" else 1
    return Font(
        points=float(size[1]) * scale if size else DEFAULT_POINTS,
        is_bold=properties.get("font-weight") in ("bold", "600", "700", "800", "900"),
        is_raised=re.match("super|[1-9]", properties.get("text-position", "")) is not None,
        is_hidden=properties.get("display") == "none",
        is_italic=properties.get("font-style") == "italic",
    )


def _plain_text(element: Element) -> str:
    """Return the text of a note, comment or header, without its citation, author or date."""
    for each in element.iter():
        if each.tag in ("p", "s", "tab", "line-break"):
            each.text = f" {each.text or ''}"
    paragraphs = element.findall("p") or element.findall("note-body")
    return "".join(map(text_of, paragraphs or [element]))
