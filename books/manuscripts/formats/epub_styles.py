"""Finds the style sheets that apply to each page of an EPUB."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from books.manuscripts.formats.epub_files import Files
from books.manuscripts.markup.css import Sheet, Styling, is_our_medium
from configs.limits import MAX_STYLE_BYTES, MB
from models.text.script import Diagnostics

MAX_SHEETS_OF_PAGE = 20


class StyleSheets:
    def __init__(self, files: Files, diagnostics: Diagnostics) -> None:
        self._archive = files.archive
        self._resolve = files.resolve
        self._diagnostics = diagnostics
        self._styling = Styling()
        self._files: dict[str, Sheet] = {}
        self._inline: dict[str, Sheet] = {}  # Converters repeat one on every page.
        self._bytes_left = MAX_STYLE_BYTES

    def mark_hidden(self, page: Element, name: str) -> None:
        sheets: list[Sheet] = []
        seen: set[str] = set()
        for element in page.iter():
            if element.tag not in ("link", "style") or not is_our_medium(element.get("media", "")):
                continue
            if element.tag == "style":
                sheet = self._of_text(element.text or "")
                sheets += [*self._linked(sheet.imports, name, seen), sheet]
            elif element.get("rel", "").lower().split() == ["stylesheet"]:
                sheets += self._linked([element.get("href", "")], name, seen)
        self._styling.mark_hidden(page, sheets, name)

    def _linked(self, links: list[str], base: str, seen: set[str]) -> Iterator[Sheet]:
        """Each comes after those that it imports."""
        for link in links[:MAX_SHEETS_OF_PAGE]:
            name = self._resolve(link, base).page
            if name and name not in (base, *seen) and len(seen) < MAX_SHEETS_OF_PAGE:
                seen.add(name)
                sheet = self._of_file(name)
                yield from self._linked(sheet.imports, name, seen)
                yield sheet

    def _of_file(self, name: str) -> Sheet:
        if name not in self._files:
            fits = self._fits(self._archive.size(name))
            content = self._archive.read(name, MAX_STYLE_BYTES) if fits else b""
            self._files[name] = Sheet(content.decode("utf-8-sig", "replace"))
        return self._files[name]

    def _of_text(self, css: str) -> Sheet:
        if css not in self._inline:
            if not self._fits(len(css)):
                return Sheet("")
            self._inline[css] = Sheet(css)
        return self._inline[css]

    def _fits(self, size: int) -> bool:
        if size > self._bytes_left:
            self._diagnostics.warn(
                f"The style sheets are over {MAX_STYLE_BYTES // MB} MB, so some are not read, and "
                "text that they hide is spoken."
            )
            return False
        self._bytes_left -= size
        return True
