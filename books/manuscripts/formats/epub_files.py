"""Reads the files in an EPUB: follows links, parses pages, and refuses DRM."""

import io
import posixpath
from dataclasses import dataclass
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from books.budget import Budget
from books.errors import InvalidRequestError, invalid_manuscript
from books.manuscripts.archives import Archive, damaged
from books.manuscripts.decoding import open_text
from books.manuscripts.markup.parser import (
    SHORT_CHARACTERS,
    count_elements,
    parse_markup,
)
from configs.limits import MAX_EPUB_ELEMENTS, MAX_PAGE_BYTES
from models.text.script import Diagnostics

CONTAINER = "META-INF/container.xml"

_FONT_OBFUSCATION = ("http://www.idpf.org/2008/embedding", "http://ns.adobe.com/pdf/enc#RC")
_DRM_FILES = {
    "META-INF/license.lcpl": "Readium LCP",
    "META-INF/sinf.xml": "Apple FairPlay",
    "META-INF/rights.xml": "Adobe ADEPT",
    "rights.xml": "Kobo",
}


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
        self.root = self._container[: -len(CONTAINER)]
        self._refuse_if_encrypted()

    def find_package(self) -> str:
        rootfile = self.read(self._container).find(".//rootfile")
        path = "" if rootfile is None else rootfile.get("full-path", "")
        name = self.resolve(path, self.root).page
        if name is None:
            raise damaged(f"the EPUB lacks its package file {path!r}")
        return name

    def read(self, name: str, *, is_html: bool = False) -> Element:
        return parse_markup(self.text(name), name, is_html=is_html)

    def text(self, name: str) -> str:
        content = self.content(name)
        if b"<" not in content[:20].lstrip(b"\xef\xbb\xbf \t\r\n") and self._drm_scheme():
            raise self._locked()
        diagnostics = Diagnostics()
        try:
            text = open_text(io.BytesIO(content), diagnostics)
        except InvalidRequestError as error:
            raise damaged(f"{name} is not text in any encoding that can be told") from error
        for code, message in diagnostics.attention.items():
            self._diagnostics.attend(code, f"{name}: {message.partition(' If that')[0]}")
        return text.read().replace("\r\n", "\n")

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
        if name := self.archive.find(f"{self.root}META-INF/encryption.xml"):
            methods = self.read(name).iter("encryptionmethod")
            if any(method.get("algorithm") not in _FONT_OBFUSCATION for method in methods):
                raise self._locked()

    def _drm_scheme(self) -> str | None:
        found = (v for name, v in _DRM_FILES.items() if self.archive.find(self.root + name))
        return next(found, None)

    def _locked(self) -> InvalidRequestError:
        return invalid_manuscript(
            f"The EPUB is locked with DRM ({self._drm_scheme() or 'its pages are encrypted'}). "
            "Ask its publisher for a copy without DRM."
        )
