"""Collects the files of a read-along EPUB that has no audio yet, and the place of each sentence."""

import io
import json
import posixpath
import shutil
import zipfile
from collections.abc import Iterable
from itertools import count
from typing import IO
from xml.etree.ElementTree import Element

from books.read_along.documents import XHTML_TYPE, add, as_bytes, link
from books.read_along.package_document import PackageDocument
from books.read_along.sentences import Fragment, Sentence

CONTAINER = "META-INF/container.xml"
# Its first line is a header, and each other line is a sentence. It is not in the finished book.
INDEX = "META-INF/read-along.jsonl"
OVERLAY_TYPE = "application/smil+xml"
ACTIVE_CLASS = "-epub-media-overlay-active"

_HIGHLIGHT = f".{ACTIVE_CLASS} {{ background-color: #ffe98a; color: #000; }}\n"
_COMPRESSED_ALREADY = (".mp3", ".jpg", ".jpeg", ".png", ".gif", ".webp", ".woff", ".woff2")


class Draft:
    def __init__(self, package: PackageDocument) -> None:
        self.package = package
        self._file = io.BytesIO()
        self._zip = zipfile.ZipFile(self._file, "w")
        # The book may be one that was made here, and have such a folder and such ids already.
        taken = {part for path in package.items() for part in path.casefold().split("/")}
        number = next(n for n in count(1) if f"read-along-{n}" not in taken)
        self._folder = posixpath.join(posixpath.dirname(package.path), f"read-along-{number}")
        self._ids = (f"ra{number}-{n}" for n in count(1))

    def new_path(self, name: str) -> str:
        return f"{self._folder}/{name}"

    def write(self, path: str, content: bytes) -> None:
        self._zip.writestr(zip_entry(path), content)

    def copy(self, path: str, source: IO[bytes]) -> None:
        entry = zip_entry(path)
        entry.compress_type = zipfile.ZIP_DEFLATED  # The draft is then no larger than the upload.
        with self._zip.open(entry, "w") as member:
            shutil.copyfileobj(source, member)

    def add_file(self, name: str, content: bytes, media_type: str, **attributes: str) -> Element:
        self.write(self.new_path(name), content)
        return self.package.add_item(self.new_path(name), media_type, **attributes)

    def add_page(self, name: str, page: Element, index: int) -> None:
        """Add a page that is read aloud, at that place in the reading order."""
        self.link_highlight(page, self.new_path(name))
        self.package.add_page(self.add_file(name, as_bytes(page), XHTML_TYPE), index)

    def link_highlight(self, page: Element, path: str) -> None:
        if (head := page.find("head")) is not None:
            href = link(path, self.new_path("highlight.css"))
            add(head, "link", rel="stylesheet", type="text/css", href=href)

    def id_of(self, element: Element) -> str:
        if not element.get("id"):
            element.set("id", next(self._ids))
        return element.attrib["id"]

    def finish(self, placed: Iterable[tuple[Sentence, list[Fragment]]]) -> bytes:
        self.add_file("highlight.css", _HIGHLIGHT.encode(), "text/css")
        self.write(self.package.path, as_bytes(self.package.root))
        self.write(CONTAINER, as_bytes(_container(self.package.path)))
        with self._zip.open(zip_entry(INDEX), "w") as index:
            _write_line(index, {"package": self.package.path, "folder": self._folder})
            for sentence, fragments in placed:
                places = [[each.page, each.id, each.letters_before] for each in fragments]
                _write_line(index, [sentence.chapter, sentence.segments, places])
        self._zip.close()
        return self._file.getvalue()


def zip_entry(path: str) -> zipfile.ZipInfo:
    """Its date is always the same, so that the archive's bytes repeat."""
    entry = zipfile.ZipInfo(path)
    is_stored = path == "mimetype" or path.lower().endswith(_COMPRESSED_ALREADY)
    entry.compress_type = zipfile.ZIP_STORED if is_stored else zipfile.ZIP_DEFLATED
    entry.external_attr = 0o100644 << 16
    return entry


def _container(package_path: str) -> Element:
    root = Element(
        "container", version="1.0", xmlns="urn:oasis:names:tc:opendocument:xmlns:container"
    )
    media_type = "application/oebps-package+xml"
    add(add(root, "rootfiles"), "rootfile", full_path=package_path, media_type=media_type)
    return root


def _write_line(file: IO[bytes], value: object) -> None:
    file.write(json.dumps(value).encode() + b"\n")
