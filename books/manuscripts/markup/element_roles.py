"""Tells from an element's tag, type and class whether it is a note, a page number and so on."""

import re
from xml.etree.ElementTree import Element

from books.manuscripts.markup.parser import short_text_of
from books.manuscripts.prose.blocks import OmissionKind, Role, SectionKind
from books.manuscripts.titles import ends_sentence

MAX_MARKER_CHARACTERS = 24  # Some books put a whole page inside the element that marks its start.


# These are values of `epub:type` or of an ARIA role.
_SECTION_TYPES: dict[str, SectionKind] = {
    **dict.fromkeys(("titlepage", "halftitlepage", "cover"), "title-page"),
    **dict.fromkeys(
        ("toc", "landmarks", "page-list", "pagelist", "loi", "lot", "index"), "contents"
    ),
    **dict.fromkeys(("imprint", "colophon", "copyright-page"), "imprint"),
    **dict.fromkeys(("banner", "contentinfo"), "auxiliary"),
    **{f"{place}note{s}": "notes" for place in ("foot", "end", "rear") for s in ("", "s")},
}
_SECTION_CLASSES: dict[str, SectionKind] = {
    **{f"{place}note{s}": "notes" for place in ("foot", "end") for s in ("", "s")},
    **dict.fromkeys(("pg-boilerplate", "pgheader", "pgfooter"), "gutenberg"),
    # Word and LibreOffice use these when they save as HTML.
    **dict.fromkeys(("msofootnotetext", "msoendnotetext", "sdfootnote", "sdendnote"), "notes"),
    **dict.fromkeys(("msotocheading", "msotoc1", "msotoc2", "msotoc3"), "contents"),
}
# These are types, roles or classes.
_INLINE_OMISSIONS: dict[str, OmissionKind] = {
    **dict.fromkeys(
        ("noteref", "backlink", "fnanchor", "footnote-ref", "footnote-link"), "note-markers"
    ),
    **dict.fromkeys(("pagebreak", "pagenum", "pageno", "page-number"), "page-numbers"),
    **dict.fromkeys(("lnum", "linenum", "lineno", "line-number"), "line-numbers"),
}
_VERSE = frozenset(("linegroup", "stanza", "lg", "verse", "poem", "z3998:verse", "z3998:poem"))
_NOTE_SIGN = re.compile(r"[\[(]\w{1,3}[\])]|[*†‡§]{1,3}")
_NOTE_NUMBER = re.compile(r"\d{1,3}|[a-z]|[ivx]{1,5}")
_NOTE_NUMBERS = re.compile(r"\d{1,3}(?:[,–] ?\d{1,3})*")
_WORD_END = re.compile(r"([^\W\d]{2}|\d{4}(?=\D))[.,;:!?’”\")]*$")
# This rules out units, variables and sums, whose raised number is a power.
_WORD_OR_YEAR = re.compile(
    r"([^\W\d]{3}|\b(1[5-9]|20)\d\d|\b(it|is|so|me|he|us|to|no|go|do|up))[)\]]?$"
)
_RAISED_CLASSES = frozenset(("sup", "super", "superscript"))
_ITALIC_CLASSES = frozenset(("italic", "italics", "ital", "emphasis"))
_ON_ITS_OWN_LINE = re.compile(r"display\s*:\s*block")


class ElementRoles:
    def __init__(self, element: Element) -> None:
        self._element = element
        types = f"{element.get('epub:type', '')} {element.get('role', '')}"
        self._types = [name.removeprefix("doc-") for name in types.lower().split()]
        self._classes = element.get("class", "").lower().split()
        self._names = self._types + self._classes

    @property
    def section_kind(self) -> SectionKind | None:
        found = [_SECTION_TYPES[name] for name in self._types if name in _SECTION_TYPES]
        found += [_SECTION_CLASSES[name] for name in self._classes if name in _SECTION_CLASSES]
        # The cases of an `epub:switch` are for readers that know their markup, unlike its default.
        if "hidden" in self._element.attrib or self._element.tag == "case":
            found.append("hidden")
        return next(iter(found), None)

    @property
    def inline_omission(self) -> OmissionKind | None:
        tag = self._element.tag
        if tag in ("rt", "rp"):
            return "ruby"
        if tag in ("title", "desc"):  # They describe a drawing, since the head is not read.
            return "pictures"
        kind = next(
            (_INLINE_OMISSIONS[name] for name in self._names if name in _INLINE_OMISSIONS), None
        )
        text = self._short_text() if kind or tag in ("a", "sup") else None
        if text is None:
            return None
        if kind == "note-markers" or (kind and not re.search(r"[^\W\d]{2} [^\W\d]+\W", text)):
            return kind
        is_link = any(is_internal_link(each) for each in self._element.iter("a"))
        is_raised = any(ElementRoles(each).is_raised for each in self._element.iter())
        is_marker = _NOTE_SIGN.fullmatch(text) or (is_raised and _NOTE_NUMBER.fullmatch(text))
        return "note-markers" if is_link and is_marker else None

    def is_bare_note_marker(self, before: str) -> bool:
        """Recognise an unmarked note marker by the text `before` it in its paragraph."""
        is_link = is_internal_link(self._element)
        text = self._short_text() if is_link or self.is_raised else None
        if not text or self.is_numerator:
            return False
        if not _NOTE_NUMBERS.fullmatch(text):
            return self.is_raised and _NOTE_SIGN.fullmatch(text) is not None
        if is_link and not self.is_raised:
            return _WORD_END.search(before) is not None
        if not before[-1:].strip():  # It opens a verse or a note, unless it is an isotope's.
            is_isotope = re.match(r"(?![AIO] )[A-Z]\b", self._element.tail or "")
            return not is_isotope and (not before.strip() or ends_sentence(before.rstrip()))
        return before[-1] in '.,;:!?’”"' or _WORD_OR_YEAR.search(before) is not None

    @property
    def is_raised(self) -> bool:
        return self._element.tag == "sup" or not _RAISED_CLASSES.isdisjoint(self._classes)

    @property
    def is_numerator(self) -> bool:
        return self.is_raised and (self._element.tail or "").startswith(("/", "⁄"))

    @property
    def role(self) -> Role | None:
        if {"epigraph", "dedication"} & {*self._names}:
            return "epigraph"
        return "caption" if self._element.tag == "figcaption" or "caption" in self._names else None

    @property
    def is_emphasis(self) -> bool:
        """Tell italics from those that are marked as a title, a foreign word or a pronunciation."""
        element = self._element
        if element.tag not in ("em", "i") and _ITALIC_CLASSES.isdisjoint(self._classes):
            return False
        is_foreign = any(name.endswith("lang") for name in element.attrib)
        has_ipa = any("ssml:ph" in each.attrib for each in (element, *element))
        return not (self._types or is_foreign or has_ipa)

    @property
    def is_verse(self) -> bool:
        return not _VERSE.isdisjoint(self._names)

    @property
    def is_line(self) -> bool:
        """Tell whether its class makes this inline element a line of verse."""
        return any(re.fullmatch(r"line|i\d{1,2}", name) for name in self._classes)

    @property
    def is_styled_as_block(self) -> bool:
        style = self._element.get("style", "")  # What floats is a drop capital.
        return _ON_ITS_OWN_LINE.search(style) is not None and "float" not in style

    def _short_text(self) -> str | None:
        text = short_text_of(self._element)
        return None if text is None or len(text.strip()) > MAX_MARKER_CHARACTERS else text.strip()


def is_internal_link(element: Element) -> bool:
    return element.tag == "a" and re.fullmatch("[^:]+", element.get("href", "")) is not None
