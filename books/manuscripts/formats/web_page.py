"""Reads a book that is one HTML file. Nothing that it links to is fetched."""

from collections.abc import Collection
from contextlib import closing
from typing import IO
from xml.etree.ElementTree import Element

from books.errors import past_limit
from books.manuscripts.book import Book
from books.manuscripts.markup.css import Styles
from books.manuscripts.markup.pages import add_page
from books.manuscripts.markup.parser import parse_markup, short_text_of
from books.manuscripts.prose.blocks import Blocks
from books.manuscripts.prose.chapters import script_from_blocks
from configs.limits import MAX_PAGE_BYTES, MB
from models.text.script import Diagnostics, Script

NAME = "the HTML"


def read_web_page(
    text: IO[str], keep: Collection[str], book: Book, diagnostics: Diagnostics
) -> Script:
    text.seek(0)
    if len(source := text.read(MAX_PAGE_BYTES + 1)) > MAX_PAGE_BYTES:
        raise past_limit(f"The HTML is over {MAX_PAGE_BYTES // MB} MB. Split the book.")
    page = parse_markup(source.lstrip("\ufeff").replace("\r\n", "\n"), NAME, is_html=True)
    properties = [(meta.get("name", ""), meta.get("content")) for meta in page.iter("meta")]
    properties += [("lang", top.get("lang") or top.get("xml:lang")) for top in page.iter("html")]
    properties.append(("title", _take_title(page)))
    Styles(diagnostics).mark_hidden(page, NAME)
    _mark_site_furniture(page)
    with closing(Blocks(keep)) as blocks:
        add_page(page, blocks, diagnostics)
        yield from script_from_blocks(blocks, book, diagnostics, properties)


def _take_title(page: Element) -> str | None:
    """Return the page's title, and clear it, since a page need not have a head around it."""
    for path in ("title", "html/title", ".//head/title"):
        if (element := page.find(path)) is not None:
            title = short_text_of(element)
            del element[:]
            element.text = None
            return title
    return None


def _mark_site_furniture(page: Element) -> None:
    """Give menus, banners and footers the roles that HTML implies for them."""
    for menu in page.iter("nav"):
        menu.set("role", "doc-toc")
    for element in (*page.iter("noscript"), *page.iter("template"), *page.iter("button")):
        element.set("hidden", "")
    if page.find(".//main") is not None:
        for element in (*page.iterfind(".//body/header"), *page.iterfind(".//body/footer")):
            element.set("role", "banner")
