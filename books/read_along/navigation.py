"""Writes an EPUB 3's table of contents, or adds to the one that it has."""

from collections.abc import Callable, Iterable, Sequence
from xml.etree.ElementTree import Element

from books.manuscripts.formats.epub_files import Target
from books.manuscripts.formats.epub_package import TocEntry
from books.read_along.documents import add, link, new_page


def new_navigation(
    path: str, title: str, language: str, entries: Sequence[TocEntry], asides: Sequence[str]
) -> Element:
    """`asides` are the pages outside the reading order, to which EPUB 3 requires a link."""
    page, body = new_page(title, language)
    contents = add(body, "nav")
    contents.set("epub:type", "toc")
    _add_list(contents, path, entries)
    if asides:
        _add_list(
            add(body, "div", hidden=""),
            path,
            [TocEntry(each, Target(each, ""), []) for each in asides],
        )
    return page


def add_entry(page: Element, title: str, href: str, comes_after: Callable[[str], bool]) -> None:
    """List a page before the first entry whose link `comes_after` it, or else last."""
    navs = (nav for nav in page.iter("nav") if "toc" in nav.get("epub:type", "").split())
    if (entries := next((ol for nav in navs for ol in nav.iter("ol")), None)) is None:
        return
    item = Element("li")
    add(item, "a", title, href=href)
    entries, index = _place_in(entries, comes_after)
    entries.insert(index, item)


def _place_in(entries: Element, comes_after: Callable[[str], bool]) -> tuple[Element, int]:
    for index, entry in enumerate(entries):
        later = [comes_after(each.get("href", "")) for each in entry.iter("a")]
        if any(later):
            inner = None if later[0] else entry.find("ol")
            return (entries, index) if inner is None else _place_in(inner, comes_after)
    return entries, len(entries)


def _add_list(parent: Element, path: str, entries: Iterable[TocEntry]) -> None:
    items = add(parent, "ol")
    for entry in entries:
        item = add(items, "li")
        href = link(path, entry.target.page or "", entry.target.anchor)
        add(item, "a", entry.title or "…", href=href)
        if entry.children:
            _add_list(item, path, entry.children)
