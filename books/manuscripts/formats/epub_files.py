"""Reads the files in an EPUB: follows links, applies style sheets, and refuses DRM."""

import io
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from books.budget import Budget
from books.errors import InvalidRequestError, invalid_manuscript
from books.manuscripts.archives import Archive, damaged
from books.manuscripts.decoding import open_text
from books.manuscripts.markup.css import Sheet, Styling, is_our_medium
from books.manuscripts.markup.parser import (
    SHORT_CHARACTERS,
    count_elements,
    parse_markup,
)
from configs.limits import MAX_EPUB_ELEMENTS, MAX_PAGE_BYTES, MAX_STYLE_BYTES, MB
from models.text.script import Diagnostics

CONTAINER = "META-INF/container.xml"

_FONT_OBFUSCATION = ("http://www.idpf.org/2008/embedding", "http://ns.adobe.com/pdf/enc#RC")
_DRM_FILES = {
    "META-INF/license.lcpl": "Readium LCP",
    "META-INF/sinf.xml": "Apple FairPlay",
    "META-INF/rights.xml": "Adobe ADEPT",
    "rights.xml": "Kobo",
}

MAX_SHEETS_OF_PAGE = 20


@dataclass(frozen=True)
class Target:
    page: str | None  # It is None if the archive lacks the page.
    anchor: str


def find_container(archive: Archive) -> str | None:
    """Find container.xml, even in the extra folder of a book that was zipped by hand."""
    names = (entry.filename for entry in archive.entries)
    inside = (name for name in names if name.endswith(f"/{CONTAINER}"))
    return archive.find(CONTAINER) or next(inside, None)


class EpubFiles:
    def __init__(self, archive: Archive, diagnostics: Diagnostics) -> None:
        self.archive = archive
        self._diagnostics = diagnostics
        self._counted: set[str] = set()
        self._elements = Budget(
            MAX_EPUB_ELEMENTS, "The EPUB has more than {:,} elements", "Split the book."
        )
        self._container = find_container(archive) or CONTAINER
        self._root = self._container[: -len(CONTAINER)]
        self._refuse_if_encrypted()

    def find_package(self) -> str:
        rootfile = self.read(self._container).find(".//rootfile")
        path = "" if rootfile is None else rootfile.get("full-path", "")
        name = self.resolve(path, self._root).page
        if name is None:
            raise damaged(f"the EPUB lacks its package file {path!r}")
        return name

    def read(self, name: str, *, is_html: bool = False) -> Element:
        content = self.content(name)
        if b"<" not in content[:20].lstrip(b"\xef\xbb\xbf \t\r\n") and self._drm_scheme():
            raise self._locked()
        diagnostics = Diagnostics()
        try:
            text = open_text(io.BytesIO(content), diagnostics)
        except InvalidRequestError as error:
            raise damaged(f"{name} is not text in any encoding that can be told") from error
        for warning in diagnostics.warnings:
            self._diagnostics.warn(f"{name}: {warning.partition(' If that')[0]}")
        return parse_markup(text.read().replace("\r\n", "\n"), name, is_html=is_html)

    def content(self, name: str) -> bytes:
        content = self.archive.read(name, MAX_PAGE_BYTES)
        if name not in self._counted:
            self._counted.add(name)
            self._elements.spend(count_elements(content), name)
        return content

    def resolve(self, link: str, base: str) -> Target:
        path, _, anchor = link[:SHORT_CHARACTERS].strip().partition("#")
        for spelling in (unquote(path), path):
            joined = posixpath.normpath(posixpath.join(posixpath.dirname(base), spelling))
            if name := self.archive.find(joined.lstrip("/") if path else base):
                return Target(name, unquote(anchor))
        return Target(None, anchor)

    def _refuse_if_encrypted(self) -> None:
        if name := self.archive.find(f"{self._root}META-INF/encryption.xml"):
            methods = self.read(name).iter("encryptionmethod")
            if any(method.get("algorithm") not in _FONT_OBFUSCATION for method in methods):
                raise self._locked()

    def _drm_scheme(self) -> str | None:
        found = (v for name, v in _DRM_FILES.items() if self.archive.find(self._root + name))
        return next(found, None)

    def _locked(self) -> InvalidRequestError:
        return invalid_manuscript(
            f"The EPUB is locked with DRM ({self._drm_scheme() or 'its pages are encrypted'}). "
            "Ask its publisher for a copy without DRM."
        )


class StyleSheets:
    def __init__(self, files: EpubFiles, diagnostics: Diagnostics) -> None:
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
        """Yield the linked sheets, each after those that it imports."""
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
