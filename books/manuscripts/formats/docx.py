"""Reads a Word document as it would look with its tracked changes accepted."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain
from xml.etree.ElementTree import Element

from books.manuscripts.archives import Archive
from books.manuscripts.book import Book
from books.manuscripts.formats.word_processor import (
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
from books.manuscripts.markup.pages import FORMULA_WARNING
from books.manuscripts.markup.parser import text_of
from books.manuscripts.markup.xml_stream import XmlParts
from books.manuscripts.prose.blocks import Block, Blocks
from books.manuscripts.prose.chapters import script_from_blocks
from models.text.script import Diagnostics, Script

BODY_TEXT_LEVEL = 9

_PROPERTIES = frozenset((
    "pStyle", "rStyle", "outlineLvl", "jc", "pageBreakBefore", "numId", "ilvl", "sz", "b",
    "i", "vanish", "vertAlign", "lang",
))  # fmt: skip
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Without its sign, the fraction of one over two would be read as twelve.
_SIGN_BEFORE = {"den": "/", "sup": "^", "sub": " "}
_WARNINGS = {"oMath": FORMULA_WARNING} | dict.fromkeys(
    ("OLEObject", "chart", "relIds"), OBJECT_WARNING
)
_CONTENTS_FIELD = re.compile(r"\s*(TOC|INDEX)\b")


def find_document(archive: Archive) -> str | None:
    return archive.find("word/document.xml") or archive.find("word/document2.xml")


def read_docx(
    archive: Archive, keep: Collection[str], book: Book, diagnostics: Diagnostics
) -> Script:
    document = _Document(archive, diagnostics)
    with closing(Blocks(keep)) as blocks:
        add_paragraphs(blocks, document.paragraphs())
        yield from script_from_blocks(blocks, book, diagnostics, list(document.details()))


class _Document:
    def __init__(self, archive: Archive, diagnostics: Diagnostics) -> None:
        self._archive, self._diagnostics = archive, diagnostics
        self._parts = XmlParts(archive)
        self._styles, self._defaults, self._default_style = StyleTable(), Properties(), ""
        self._read_styles()
        self._numbering = _Numbering(self._parts)
        self._notes = {
            (f"{kind}Reference", note.get("id")): _visible_text(note)
            for kind in ("footnote", "endnote", "comment")
            for note in self._parts.elements(f"word/{kind}s.xml", kind)
        }
        self._languages: Counter[str] = Counter()
        self._fields: list[bool] = []  # Each open field is in a table of contents, or is not.
        self._paragraph = ParagraphBuilder()
        self._is_contents = self._ends_page = False

    def paragraphs(self) -> Iterator[Block]:
        names = (entry.filename for entry in self._archive.entries)
        heads = (name for name in names if re.fullmatch(r"word/(header|footer)\d*\.xml", name))
        yield running_heads(_visible_text(p) for n in heads for p in self._parts.elements(n, "p"))
        body = self._parts.records(find_document(self._archive) or "", "p", "altChunk")
        for ancestors, element in body:
            if any(each.tag == "Fallback" for each in ancestors):
                continue  # It repeats what the choice before it holds.
            if element.tag == "p":
                yield from self._read_paragraph(element, ancestors)
            else:
                self._diagnostics.warn(
                    "The document has another file embedded in its text, which is not read. "
                    "Open it in Word and save it again."
                )
        yield self._paragraph.block()
        yield from self._paragraph.following

    def details(self) -> Iterator[tuple[str, str | None]]:
        for custom in self._parts.elements("docProps/custom.xml", "property"):
            yield custom.get("name", ""), text_of(custom)
        core = ("title", "creator", "description", "identifier", "language")
        yield from ((e.tag, e.text) for e in self._parts.elements("docProps/core.xml", *core))
        yield from (("language", language) for language, _ in self._languages.most_common(1))

    def _read_styles(self) -> None:
        for style in self._parts.elements("word/styles.xml", "style", "rPrDefault"):
            properties = _properties(style.find("pPr")) | _properties(style.find("rPr"))
            if style.tag == "rPrDefault":
                self._defaults = properties
                continue
            name = style.get("styleId", "")
            if style.get("type") == "paragraph":
                properties["name"] = _value(style, "name") or name
                if style.get("default") in ("1", "true"):
                    self._default_style = name
            self._styles.add(name, _value(style, "basedOn"), properties)

    def _read_paragraph(self, element: Element, ancestors: list[Element]) -> Iterator[Block]:
        own = _properties(element.find("pPr"))
        style = own.get("pStyle", self._default_style)
        properties = self._defaults | self._styles[style] | own
        paragraph = self._paragraph
        paragraph.starts_page |= self._ends_page or _is_on(properties, "pageBreakBefore")
        self._ends_page = False
        self._is_contents = self._fields[-1:] == [True]
        self._add_children(element, properties)
        self._ends_page |= element.find("pPr/sectPr") is not None
        if _joins_next_paragraph(element):
            return
        self._paragraph = ParagraphBuilder()
        level = whole_number(properties, "outlineLvl", BODY_TEXT_LEVEL)
        block = paragraph.block(
            properties.get("name", re.sub(r"(?<=\D)(?=\d)", " ", style[:100])),
            level + 1 if level < BODY_TEXT_LEVEL else 0,
            is_centred=properties.get("jc") == "center",
        )
        block = with_number(self._numbering.next_label(properties), block)
        if self._is_contents or any(map(_is_contents_control, ancestors)):
            block = replace(block, left_out="contents")
        elif block.role is None and any(each.tag == "tc" for each in ancestors):
            block = replace(block, role="cell")
        yield block
        yield from paragraph.following

    def _add_children(self, parent: Element, properties: Properties) -> None:
        paragraph, font = self._paragraph, _font(properties)
        for element in parent:
            tag = element.tag
            if tag == "t":
                paragraph.add((element.text or "").replace("\n", " "), font)
                self._languages[properties.get("lang", "")] += len(element.text or "")
            elif tag == "r":
                own = _properties(element.find("rPr"))
                self._add_children(element, properties | self._styles[own.get("rStyle")] | own)
            elif tag == "br" and element.get("type") == "page":
                self._ends_page = paragraph.has_text
                paragraph.starts_page |= not paragraph.has_text
                paragraph.add("\n\n" * paragraph.has_text, font)
            elif tag in _CHARACTERS:
                paragraph.add(_CHARACTERS[tag], font)
            elif tag == "sym":
                # No voice can say a picture font's glyph, but it may be a scene break.
                paragraph.add("◆", font)
            elif tag in ("fldChar", "instrText"):
                self._follow_field(element)
            elif tag == "txbxContent":
                self._add_text_box(element)
            elif not self._leave_out(element) and not tag.endswith("Pr"):
                if tag == "AlternateContent":
                    del element[1:]  # Each alternative holds the same text.
                elif tag in _WARNINGS:
                    self._diagnostics.warn(_WARNINGS[tag])
                elif tag in _SIGN_BEFORE and element.find(".//t") is not None:
                    paragraph.add(_SIGN_BEFORE[tag], font)
                self._add_children(element, properties)

    def _leave_out(self, element: Element) -> bool:
        """List an element that is not spoken, or return False for any other."""
        tag, paragraph = element.tag, self._paragraph
        if tag in ("del", "moveFrom"):
            deleted = (each.text or "" for each in element.iter("delText"))
            paragraph.omit("deletions", "".join(deleted))
        elif tag == "commentReference":
            paragraph.omit("comments", self._notes.pop((tag, element.get("id")), ""))
        elif tag in ("footnoteReference", "endnoteReference"):
            note = self._notes.pop((tag, element.get("id")), "")
            paragraph.following.append(Block(note, left_out="notes"))
        elif tag == "docPr":
            paragraph.omit("pictures", element.get("descr", ""))
        elif tag == "rt":
            paragraph.omit("ruby", _visible_text(element))
        else:
            return False
        return True

    def _follow_field(self, element: Element) -> None:
        """Track fields, since a table of contents is one that spans many paragraphs."""
        if element.get("fldCharType") == "begin":
            self._fields.append(self._fields[-1:] == [True])
        elif element.get("fldCharType") == "end":
            del self._fields[-1:]
        elif self._fields and _CONTENTS_FIELD.match(element.text or ""):
            self._fields[-1] = self._is_contents = True

    def _add_text_box(self, box: Element) -> None:
        outer = self._paragraph, self._is_contents, self._ends_page
        self._paragraph = ParagraphBuilder()
        for element in _outermost_paragraphs(box):
            outer[0].following += self._read_paragraph(element, [])
        if self._paragraph.has_text:
            outer[0].following.append(self._paragraph.block())
        self._paragraph, self._is_contents, self._ends_page = outer


class _Numbering:
    """Works out automatic numbers, such as the `Chapter 3` that Word puts before a heading."""

    def __init__(self, parts: XmlParts) -> None:
        self._lists: dict[str | None, str | None] = {}
        self._levels: dict[tuple[str | None, int], tuple[int, str]] = {}
        self._counts: dict[str | None, list[int]] = {}
        for each in parts.elements("word/numbering.xml", "abstractNum", "num"):
            if each.tag == "num":
                self._lists[each.get("numId")] = _value(each, "abstractNumId")
            for level in each.iterfind("lvl"):
                values = {child.tag: child.get("val", "") for child in level}
                is_shown = values.get("numFmt") not in ("bullet", "none")
                key = each.get("abstractNumId"), whole_number(level.attrib, "ilvl")
                pattern = values.get("lvlText", "")[:100] * is_shown
                self._levels[key] = whole_number(values, "start", 1), pattern

    def next_label(self, properties: Properties) -> str:
        """Count a paragraph, and return its label. Any kind of numeral is given in digits."""
        name, level = self._lists.get(properties.get("numId")), whole_number(properties, "ilvl")
        if (name, level) not in self._levels or level >= BODY_TEXT_LEVEL:
            return ""
        counts = self._counts.setdefault(name, [0] * BODY_TEXT_LEVEL)
        start, pattern = self._levels[name, level]
        counts[level] = counts[level] + 1 if counts[level] else start
        counts[level + 1 :] = [0] * (BODY_TEXT_LEVEL - level - 1)
        return re.sub("%([1-9])", lambda match: str(counts[int(match[1]) - 1] or 1), pattern)


def _properties(element: Element | None) -> Properties:
    if element is None:
        return {}
    children = chain(element, element.iterfind("numPr/*"))
    return {
        each.tag: each.get("val", "1")
        for each in children
        if each.tag in _PROPERTIES and (each.tag != "lang" or "val" in each.attrib)
    }


def _font(properties: Properties) -> Font:
    return Font(
        points=whole_number(properties, "sz", 20) / 2,
        is_bold=_is_on(properties, "b"),
        is_raised=properties.get("vertAlign") == "superscript",
        is_hidden=_is_on(properties, "vanish"),
        is_italic=_is_on(properties, "i"),
    )


def _is_on(properties: Properties, name: str) -> bool:
    return properties.get(name, "0") not in ("0", "false", "off")


def _value(parent: Element, path: str) -> str | None:
    element = parent.find(path)
    return None if element is None else element.get("val")


def _joins_next_paragraph(paragraph: Element) -> bool:
    """Tell whether its paragraph mark was deleted, or it is a drop capital in a frame."""
    frame = paragraph.find("pPr/framePr")
    if frame is not None and frame.get("dropCap") in ("drop", "margin"):
        return True
    return any(each.tag in ("del", "moveFrom") for each in paragraph.iterfind("pPr/rPr/*"))


def _is_contents_control(element: Element) -> bool:
    gallery = _value(element, "sdtPr/docPartObj/docPartGallery") if element.tag == "sdt" else None
    return gallery == "Table of Contents"


def _outermost_paragraphs(parent: Element) -> Iterator[Element]:
    for element in parent:
        yield from [element] if element.tag == "p" else _outermost_paragraphs(element)


def _visible_text(element: Element) -> str:
    spaced = ("p", *_CHARACTERS)
    return "".join(
        e.text or "" if e.tag == "t" else " " * (e.tag in spaced) for e in element.iter()
    )
