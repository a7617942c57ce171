"""Reads an EPUB's package file: its metadata, reading order and table of contents."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from xml.etree.ElementTree import Element

from books.lexicons import read_books_lexicon
from books.manuscripts.archives import Archive, damaged
from books.manuscripts.book import Book, Cover
from books.manuscripts.formats.epub_files import EpubFiles, Target
from books.manuscripts.markup.css import Styles
from books.manuscripts.markup.parser import (
    SHORT_CHARACTERS,
    SHORT_ELEMENTS,
    short_text_of,
)
from configs.limits import MAX_COVER_BYTES, MAX_PAGE_BYTES, MB
from models.text.script import Diagnostics
from rhapsode_schema.text import clean

MAX_OWN_LEXICONS = 4

_COVER_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp", "image/svg+xml")


@dataclass(frozen=True)
class TocEntry:
    title: str
    target: Target
    children: list["TocEntry"]


class Package:
    def __init__(self, archive: Archive, diagnostics: Diagnostics) -> None:
        self._archive = archive
        self._diagnostics = diagnostics
        self._files = EpubFiles(archive, diagnostics)
        self._styles = Styles(diagnostics, archive, lambda *link: self._files.resolve(*link).page)
        self._name = self._files.find_package()
        self._tree = self._files.read(self._name)
        self._items = {item.get("id", ""): item for item in self._tree.iter("item")}

    def page(self, name: str) -> Element:
        page = self._files.read(name, is_html=True)
        self._styles.mark_hidden(page, name)
        return page

    def read_details(self, book: Book) -> None:
        book.add_details(_metadata(self._tree))
        book.cover = self._cover()
        lexicons = (i for i in self._items.values() if i.get("media-type") == "application/pls+xml")
        for name in islice(
            dict.fromkeys(filter(None, map(self._file_of, lexicons))), MAX_OWN_LEXICONS
        ):
            content = self._archive.read(name, MAX_PAGE_BYTES)
            lexicon = read_books_lexicon(content, name, self._diagnostics)
            book.lexicon = lexicon.overridden_by(book.lexicon)

    def spine(self) -> dict[str, bool]:
        """Return each page in reading order, with whether it is part of the main text."""
        pages: dict[str, bool] = {}
        for reference in self._tree.iter("itemref"):
            item = self._items.get(reference.get("idref", ""), reference)
            if (name := self._file_of(item)) is None:
                raise damaged(f"the EPUB lacks its page {item.get('href', item.get('idref'))!r}")
            if re.search("html|xml|^$", item.get("media-type", "")):
                pages.setdefault(name, reference.get("linear") != "no")
            else:
                self._diagnostics.warn(f"The page {name!r} is not text, so it is not read.")
        for item in self._items.values():
            is_page = "html" in item.get("media-type", "") and not _has(item, "properties", "nav")
            if is_page and (name := self._file_of(item)) and name not in pages:
                self._diagnostics.warn(f"{name!r} is not in the reading order, so it is not read.")
        for name in pages:
            self._files.content(name)  # All are counted before any is parsed.
        return pages

    def contents(self) -> list[TocEntry]:
        """Read the contents from EPUB 3's navigation page, or else from EPUB 2's NCX."""
        marked = (item for item in self._items.values() if _has(item, "properties", "nav"))
        for name in dict.fromkeys(filter(None, map(self._file_of, marked))):
            navs = list(self._files.read(name, is_html=True).iter("nav"))
            navs.sort(key=lambda nav: not _has(nav, "epub:type", "toc"))
            if navs and (entries := list(self._entries(navs[0], "li", name))):
                return entries
        for item in self._items.values():
            if "dtbncx" in item.get("media-type", "") and (ncx := self._file_of(item)):
                return list(self._entries(self._files.read(ncx), "navpoint", ncx))
        return []

    def guide(self, *kinds: str) -> list[Target]:
        """Return the targets of these kinds in EPUB 2's guide."""
        references = (each for each in self._tree.iter("reference") if each.get("type") in kinds)
        return [self._files.resolve(each.get("href", ""), self._name) for each in references]

    def _entries(self, parent: Element, tag: str, base: str) -> Iterator[TocEntry]:
        for element in parent:
            children = list(self._entries(element, tag, base))
            if element.tag != tag:
                yield from children
                continue
            own = [each for each in element if each.tag not in (tag, "ol", "ul")]
            links = [
                e.get("href") or e.get("src") for each in own for e in _first_descendants(each)
            ]
            link = next(filter(None, links), None)
            if link is None:
                yield from children
            else:
                yield TocEntry(_entry_title(own), self._files.resolve(link, base), children)

    def _cover(self) -> Cover | None:
        named = {m.get("content") for m in self._tree.iter("meta") if m.get("name") == "cover"}
        guided = {target.page for target in self.guide("cover")}
        items = self._items.values()
        for item in (
            *(item for item in items if _has(item, "properties", "cover-image")),
            *(item for item in items if named & {item.get("id"), item.get("href")}),
            *(item for item in items if self._file_of(item) in guided),
        ):
            media_type = item.get("media-type", "").replace("/jpg", "/jpeg")
            if media_type in _COVER_TYPES and (name := self._file_of(item)):
                if self._archive.size(name) <= MAX_COVER_BYTES:
                    return Cover(self._archive.read(name, MAX_COVER_BYTES), media_type)
                self._diagnostics.warn(
                    f"The cover is over {MAX_COVER_BYTES // MB} MB, so not kept."
                )
        return None

    def _file_of(self, item: Element) -> str | None:
        href = item.get("href")
        return self._files.resolve(href, self._name).page if href else None


def _metadata(package: Element) -> Iterator[tuple[str, str | None]]:
    """Yield the book's details by name, with the best value of each first."""
    refinements: dict[tuple[str, str], list[str]] = defaultdict(list)
    for meta in package.iter("meta"):
        key = meta.get("refines", "").lstrip("#"), meta.get("property", "")
        refinements[key].append(_line_of(meta))

    def refined(element: Element, name: str) -> list[str]:
        """Return EPUB 3's refinements of the element, or else EPUB 2's attribute."""
        stated = refinements.get((element.get("id", "#"), name))
        return stated[:20] if stated else element.get(f"opf:{name}", "").split()

    def values(tag: str, name: str, *wanted: str) -> list[str]:
        """Return the values that are refined as wanted, where "" stands for not at all."""
        found = (e for e in package.iter(tag) if {*(refined(e, name) or [""])} & {*wanted})
        return list(islice(filter(None, map(_line_of, found)), 10))

    for name, *title_types in (
        ("title", "main", ""),
        ("title", "expanded"),
        ("subtitle", "subtitle"),
    ):
        yield from ((name, title) for title in values("title", "title-type", *title_types))
    yield "author", ", ".join(values("creator", "role", "aut", ""))
    yield from (("date", date) for date in values("date", "event", "publication", ""))
    for tag in ("language", "publisher", "identifier", "description", "rights"):
        yield from ((tag, _line_of(element)) for element in islice(package.iter(tag), 10))
    for meta in package.iter("meta"):
        is_collection = meta.get("property") == "belongs-to-collection" and not meta.get("refines")
        if is_collection and "set" not in refined(meta, "collection-type"):
            yield "series", _line_of(meta)
            yield "series_number", next(iter(refined(meta, "group-position")), None)
        elif meta.get("name", "").startswith("calibre:series"):
            yield meta.get("name", ""), meta.get("content")
    yield from (("series", title) for title in values("title", "title-type", "collection"))


def _entry_title(elements: list[Element]) -> str:
    for element in elements:
        for line_break in _first_descendants(element):
            if line_break.tag == "br":
                line_break.text = " "
    return next(filter(None, map(_line_of, elements)), "")


def _first_descendants(element: Element) -> Iterator[Element]:
    return islice(element.iter(), SHORT_ELEMENTS)


def _line_of(element: Element) -> str:
    return clean(short_text_of(element) or (element.text or "")[:SHORT_CHARACTERS])


def _has(element: Element, attribute: str, word: str) -> bool:
    return word in element.get(attribute, "").split()
