"""Turns a page's tree into blocks. All of its text is either in one or listed with one."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

from books.budget import check_length
from books.manuscripts.markup.drama import is_stage_direction, speaker_of
from books.manuscripts.markup.element_roles import ElementRoles, is_internal_link
from books.manuscripts.markup.parser import short_text_of, text_of
from books.manuscripts.prose.blocks import (
    Block,
    Blocks,
    OmissionKind,
    Role,
    SectionKind,
    unwrap,
    verse_lines,
)
from books.manuscripts.prose.headings import join_heading_lines, parse_heading_number
from configs.limits import MAX_ROWS
from models.errors import MarkupError
from models.text.cleaning import has_words
from models.text.emphasis import stressed_words
from models.text.inline_ipa import MAX_WORD_CHARACTERS, parse_ipa
from models.text.script import NARRATOR, Diagnostics, MarkedWord
from rhapsode_schema.text import clean

SCENE_BREAK = "* * *"
CONTEXT_CHARACTERS = 30
MAX_MARKED_WORDS = 200  # A paragraph may have this many words with `ssml:ph` or italics.
FORMULA_WARNING = (
    "The book has a formula that is set as mathematics, and only its characters are read. "
    "Check it, or write it in words."
)

BLOCK_TAGS = frozenset((
    "address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details",
    "div", "dl", "dt", "figcaption", "figure", "footer", "h1", "h2", "h3", "h4", "h5", "h6",
    "header", "hgroup", "hr", "li", "main", "nav", "ol", "p", "pre", "section", "summary", "svg",
    "table", "tbody", "tfoot", "thead", "tr", "ul",
))  # fmt: skip
_NOT_TEXT = frozenset(("head", "script", "style", "annotation", "annotation-xml"))
_MATH_LAYOUT = frozenset(("mfrac", "msup", "msub", "msubsup", "msqrt", "mroot", "mtable"))
_LINE_BREAK = "\u2028"  # This stands for `<br>`, unlike a line end in the source.
_LINE_END = "\v"  # This follows an element that is a line of verse.
_BREAK = re.compile(f"[{_LINE_BREAK}{_LINE_END}]")
_BLANK_LINE = re.compile(rf"{_LINE_BREAK}\s*{_LINE_BREAK}")
RAISED_DIGITS = str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")
_DROP_CAPITAL = re.compile(r"[\"'‘“]?[^\W\d]")


@dataclass(frozen=True)
class _Context:
    level: int = 0
    role: Role | None = None
    left_out: SectionKind | None = None
    is_link: bool = False
    is_preformatted: bool = False
    alphabet: str = "ipa"  # This is the phonetic alphabet of `ssml:ph`.
    speaker: str | None = None  # A play's markup names them.


def add_page(
    page: Element,
    blocks: Blocks,
    diagnostics: Diagnostics,
    anchors: Collection[str] = (),
    left_out: SectionKind | None = None,
) -> dict[str, int]:
    """Append the page's blocks, and return the index of the block that each anchor is in."""
    reader = _PageReader(blocks, anchors, diagnostics)
    context = _Context(left_out=left_out)
    reader.visit(page, context, in_verse=False)
    reader.end_block(context)
    return reader.places


class _PageReader:
    def __init__(self, blocks: Blocks, anchors: Collection[str], diagnostics: Diagnostics) -> None:
        self._diagnostics = diagnostics
        self.places: dict[str, int] = {}
        self._blocks = blocks
        self._anchors = anchors
        self._parts: list[str] = []
        self._omissions: list[tuple[OmissionKind, str]] = []
        self._linked_characters = 0
        self._has_words = False
        self._marked_words: list[MarkedWord] = []
        self._baseline: str | None = None

    def visit(self, element: Element, outer: _Context, in_verse: bool) -> None:
        tag, roles = element.tag, ElementRoles(element)
        if tag in _NOT_TEXT:
            return
        if omission := roles.inline_omission or self._bare_note_marker(roles):
            for each in element.iter():
                self._record_anchor(each, outer)
            self._omit(omission, text_of(element))
            return
        inner = _inner_context(element, roles, outer)
        persona = None if inner.speaker else speaker_of(element)
        inner = replace(inner, speaker=persona) if persona else inner
        is_verse_line = in_verse and tag in ("div", "p") and _is_one_line(element)
        if inner.left_out and not outer.left_out and not _holds_blocks(element):
            # A note inside a sentence must not part it.
            self._omit(inner.left_out, text_of(element))
            return
        is_block = tag in BLOCK_TAGS and not (is_verse_line and inner == outer)
        is_block = is_block or inner.left_out != outer.left_out or inner.speaker != outer.speaker
        if is_block:
            self.end_block(outer)
        self._record_anchor(element, inner)
        self._record_pronunciation(element, inner)
        if roles.is_emphasis and len(self._marked_words) < MAX_MARKED_WORDS:
            before = "".join(part[-CONTEXT_CHARACTERS:] for part in self._parts[-8:])
            if word := stressed_words(before, short_text_of(element) or ""):
                self._marked_words.append(word)
        if tag in _MATH_LAYOUT and not inner.left_out:
            self._diagnostics.warn(FORMULA_WARNING)
        if tag in ("text", "tspan"):
            self._begin_svg_text(element)
        if roles.is_numerator or roles.is_styled_as_block:
            self._parts.append(_LINE_BREAK if inner.level and not roles.is_numerator else " ")
        if roles.is_numerator or not self._add_special(element, inner):
            self._add(element.text, inner)
            for child in element:
                if persona and child is element[0]:
                    self._record_anchor(child, inner)
                    self._add((child.tail or "").lstrip(".: \n\t"), inner)
                    continue
                self.visit(child, inner, roles.is_verse)
                self._add(child.tail, inner)
        if is_block:
            self.end_block(inner)
        elif tag in ("td", "th"):
            self._parts.append(", " if self._tail().rstrip()[-1:].isalnum() else " ")
        elif is_verse_line or roles.is_line or roles.is_styled_as_block:
            self._parts.append(_LINE_END)

    def end_block(self, context: _Context) -> None:
        whole = "".join(self._parts).rstrip(f"\n{_LINE_END}").removesuffix(", ").strip()
        is_link = len(whole) < 300 and 2 * self._linked_characters > len("".join(whole.split()))
        self._parts, self._linked_characters, self._has_words = [], 0, False
        marked_words, self._marked_words = self._marked_words, []
        if context.speaker:  # A stage direction may have left its brackets behind.
            whole = whole.lstrip(")],;: ").removeprefix(". ").rstrip("([ ")
            whole = "" if whole == "." else whole
        if not (whole or self._omissions):
            return
        texts = [whole] if context.level else _BLANK_LINE.split(whole, MAX_ROWS)
        role = "link" if is_link and not context.level else context.role
        for text in texts:
            self._blocks.check_limits(text)
            if context.level:
                text = join_heading_lines([clean(line) for line in text.split(_LINE_BREAK)])
            verse = verse_lines(_BREAK.sub("\n", text.replace("\n", " ")))
            text = unwrap(_BREAK.sub("\n", text))
            # Each marked word goes to the first of the texts that has it.
            words = tuple(word for word in marked_words if word.written in text)
            marked_words = [word for word in marked_words if word.written not in text]
            omissions, self._omissions = tuple(self._omissions), []
            block = Block(text, context.level, role, context.left_out, omissions)
            block = replace(block, marked_words=words, verse=verse, speaker=context.speaker)
            self._blocks.append(block)

    def _add(self, text: str | None, context: _Context) -> None:
        if text:
            if context.level and self._begins_line_of_heading(text):
                self._parts.append(_LINE_BREAK)
            self._has_words = self._has_words or has_words(text)
            self._parts.append(text.replace("\n", _LINE_BREAK) if context.is_preformatted else text)
            self._linked_characters += len("".join(text[:300].split())) if context.is_link else 0

    def _add_special(self, element: Element, context: _Context) -> bool:
        """Add an element such as `<br>` or `<img>`, or return False for an ordinary one."""
        tag = element.tag
        if tag == "br":
            self._parts.append(_LINE_BREAK)
        elif tag == "hr":
            self._parts.append(SCENE_BREAK)
        elif tag == "img":
            description = element.get("alt", "").strip()
            if _DROP_CAPITAL.fullmatch(description):
                self._add(description, context)
            else:
                self._omit("pictures", description)
        elif tag == "math" and element.get("alttext"):
            self._add(element.get("alttext"), context)
        elif tag == "sup" and re.fullmatch(r"[+−-]?[0-9]+", short_text_of(element) or ""):
            self._add(text_of(element).translate(RAISED_DIGITS), context)  # Ten cubed is not 103.
        else:
            return False
        return True

    def _bare_note_marker(self, roles: ElementRoles) -> OmissionKind | None:
        return "note-markers" if roles.is_bare_note_marker(self._tail()) else None

    def _begins_line_of_heading(self, text: str) -> bool:
        """Detect a number and a title in two spans, which only a style sheet separates."""
        if not (text[0].isupper() and len(text.strip()) > 1 and self._tail()[-1:].isalnum()):
            return False
        numbering = parse_heading_number(clean("".join(part[:500] for part in self._parts[-8:])))
        is_number = numbering is not None and bool(numbering.word) and not numbering.title
        return is_number or re.search(r"(\d|\w\w[a-z])$", self._tail()) is not None

    def _tail(self) -> str:
        return "".join(self._parts[-4:])[-8:]

    def _omit(self, kind: OmissionKind, text: str) -> None:
        check_length(len(text), f"A note or caption in paragraph {len(self._blocks) + 1:,}")
        if text := clean(text):
            self._omissions.append((kind, text))

    def _begin_svg_text(self, element: Element) -> None:
        """Begin a line where the position moves, since SVG has no spaces or breaks for that."""
        baseline = element.get("y", self._baseline)
        is_shifted = re.search("[1-9]", element.get("dy", "")) and "x" in element.attrib
        if baseline != self._baseline or is_shifted:
            self._parts.append("\n")
        elif element.tag == "text":
            self._parts.append(" ")
        self._baseline = baseline

    def _record_pronunciation(self, element: Element, context: _Context) -> None:
        if "ssml:ph" not in element.attrib or context.left_out:
            return
        written = clean(short_text_of(element) or "")
        before = clean("".join(part[-CONTEXT_CHARACTERS:] for part in self._parts[-8:]) + "|")[:-1]
        is_usable = context.alphabet.lower() == "ipa" and 0 < len(written) <= MAX_WORD_CHARACTERS
        with suppress(MarkupError):
            if is_usable and len(self._marked_words) < MAX_MARKED_WORDS:
                ipa = parse_ipa(element.attrib["ssml:ph"])
                self._marked_words.append(MarkedWord(before[-CONTEXT_CHARACTERS:], written, ipa))
                return
        self._diagnostics.warn(
            f"The book's pronunciation of {written[:40]!r} is not used: it must be IPA, for up to "
            f"{MAX_WORD_CHARACTERS} characters. Give it in a lexicon."
        )

    def _record_anchor(self, element: Element, context: _Context) -> None:
        for name in (element.get("id"), element.get("name"), element.get("xml:id")):
            if name is not None and name in self._anchors and name not in self.places:
                if not context.level and self._has_words:
                    self.end_block(context)
                self.places[name] = len(self._blocks)


def _inner_context(element: Element, roles: ElementRoles, outer: _Context) -> _Context:
    tag, role = element.tag, roles.role
    left_out = outer.left_out or roles.section_kind
    return replace(
        outer,
        level=int(tag[1]) if re.fullmatch("h[1-6]", tag) else outer.level,
        role=role or outer.role,
        left_out=None if role == "epigraph" and left_out == "title-page" else left_out,
        is_link=outer.is_link or is_internal_link(element),
        is_preformatted=outer.is_preformatted or tag == "pre",
        alphabet=element.get("ssml:alphabet", outer.alphabet),
        speaker=NARRATOR if is_stage_direction(element) else outer.speaker,
    )


def _holds_blocks(element: Element) -> bool:
    return any(each.tag in BLOCK_TAGS for each in element.iter())


def _is_one_line(element: Element) -> bool:
    return not any(child.tag == "br" or child.tag in BLOCK_TAGS for child in element)
