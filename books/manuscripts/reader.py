"""Tells what kind of manuscript a file is, and reads it as one."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import IO, Literal, Self

from books.budget import within_limits
from books.errors import InvalidRequestError, invalid_manuscript
from books.manuscripts.archives import Archive
from books.manuscripts.book import Book
from books.manuscripts.decoding import check_size, open_text
from books.manuscripts.formats.docx import find_document, read_docx
from books.manuscripts.formats.epub import read_epub
from books.manuscripts.formats.epub_files import find_container
from books.manuscripts.formats.markdown import looks_like_markdown, read_markdown
from books.manuscripts.formats.odt import is_odt, read_odt
from books.manuscripts.formats.pdf import read_pdf
from books.manuscripts.formats.plain_text import read_plain_text
from books.manuscripts.formats.subtitles import looks_like_subtitles, read_subtitles
from books.manuscripts.formats.web_page import read_web_page
from books.manuscripts.manuscript import Manuscript
from books.manuscripts.prose.blocks import KEEPABLE
from books.manuscripts.tables.columns import COLUMNS
from books.manuscripts.tables.csv_reader import is_table, read_csv
from books.manuscripts.transforms import picked
from configs.limits import MAX_ROWS
from models.text.script import Chapter, Diagnostics, Line, Script
from rhapsode_schema.options import MANUSCRIPT_KINDS, ReadingOptions

Kind = Literal["csv", "xlsx", "epub", "docx", "odt", "pdf", "html", "markdown", "text", "subtitles"]
_Source = Archive | IO[str] | None  # A PDF is read from the file itself.

HEAD_BYTES = 1024

_KINDS_BY_SUFFIX: dict[str, Kind] = {
    **dict.fromkeys((".txt", ".text"), "text"),
    **dict.fromkeys((".md", ".markdown", ".mdown"), "markdown"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".srt", ".vtt"), "subtitles"),
}
SUFFIXES = (*_KINDS_BY_SUFFIX, ".csv", ".tsv", ".xlsx", ".epub", ".docx", ".odt", ".pdf")
_TEXT_READERS = {"text": read_plain_text, "markdown": read_markdown, "html": read_web_page}
_ARCHIVE_READERS = {"epub": read_epub, "docx": read_docx, "odt": read_odt}
_WEB_PAGE = re.compile(r"\s*(?:<\?xml[^<>]*>\s*)?<(?:!doctype html|html)\b", re.IGNORECASE)
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old Office document, or one locked with a password",
    b"\x1f\x8b": "a gzip archive",
    b"{\\rtf": "an RTF document",
    b"<fulfillmentToken": "a ticket for a book with Adobe DRM",
    b"\xeaDRMION": "a Kindle book with DRM",
}


@dataclass(frozen=True)
class ReadOptions:
    """Says how a manuscript is to be read."""

    columns: Mapping[str, str] = field(default_factory=dict)  # The values are headers or numbers.
    sheet: str | None = None
    encoding: str | None = None
    chapters: str | None = None
    keep: str | None = None  # It lists kinds of section to speak after all, with commas between.

    @classmethod
    def of(cls, options: ReadingOptions) -> Self:
        return cls(
            options.headers_by_column,
            options.sheet,
            options.encoding,
            options.chapters,
            options.keep,
        )

    @property
    def kept(self) -> list[str]:
        return (self.keep or "").lower().replace(",", " ").split()

    def __post_init__(self) -> None:
        for param, given, known in (
            ("column", self.columns, COLUMNS),
            ("keep", self.kept, KEEPABLE),
        ):
            if unknown := [name for name in given if name not in known]:
                raise InvalidRequestError(
                    f"{param} does not take {unknown[0]!r}. Use: {', '.join(known)}.", param=param
                )


def read_manuscript(
    file: IO[bytes], name: str, reading: ReadOptions, diagnostics: Diagnostics
) -> Manuscript:
    """Read all of it, or as far as the diagnostics have room for its errors. Close the result."""
    source, kind = _open(file, name, reading, diagnostics)
    with ExitStack() as on_error:
        manuscript = on_error.enter_context(Manuscript(Book(), is_table=kind in ("csv", "xlsx")))
        script = _read(file, source, kind, reading, manuscript.book, diagnostics)
        # A book that is past the limits may still be rendered a few chapters at a time.
        for part in _parts(script) if reading.chapters else within_limits(script):
            manuscript.add(part)
            if diagnostics.is_full:
                break
        on_error.pop_all()
    return manuscript


def read_if_table(
    file: IO[bytes], name: str, reading: ReadOptions, diagnostics: Diagnostics
) -> Script:
    source, kind = _open(file, name, reading, diagnostics)
    if kind not in ("csv", "xlsx"):
        return []
    return picked(_read(file, source, kind, reading, Book(), diagnostics), reading.chapters)


def _parts(script: Script) -> Iterator[Chapter | Line]:
    for chapter in script:
        yield chapter
        yield from chapter.lines


def _open(
    file: IO[bytes], name: str, reading: ReadOptions, diagnostics: Diagnostics
) -> tuple[_Source, Kind]:
    """Tell the file's kind from its content where that is possible, and else from its name."""
    file.seek(0)
    head, suffix = file.read(HEAD_BYTES), PureWindowsPath(name).suffix.lower()
    if head.startswith(b"PK\3\4"):
        archive = Archive(file)
        return archive, _kind_of_archive(archive)
    if head.lstrip().startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in head):
        return None, "pdf"
    _refuse_other_formats(head, suffix)
    text = open_text(file, diagnostics, reading.encoding)
    kind = "csv" if reading.columns else _kind_of_text(text.read(HEAD_BYTES), suffix)
    check_size(text, is_prose=kind in ("markdown", "text"))
    if kind == "text":
        kind = "csv" if is_table(text) else "markdown" if looks_like_markdown(text) else "text"
    return text, kind


def _read(
    file: IO[bytes],
    source: _Source,
    kind: Kind,
    reading: ReadOptions,
    book: Book,
    diagnostics: Diagnostics,
) -> Script:
    for option, value, is_used in (
        ("column", reading.columns, kind in ("csv", "xlsx")),
        ("sheet", reading.sheet, kind == "xlsx"),
        ("encoding", reading.encoding, not isinstance(source, Archive | None)),
    ):
        if value and not is_used:
            diagnostics.warn(f"--{option} is not for this kind of file, so it is not used.")
    # A table that is past the row limit may still be rendered a few chapters at a time.
    max_rows = None if reading.chapters else MAX_ROWS
    if source is None:
        return read_pdf(file, reading.kept, book, diagnostics)
    if not isinstance(source, Archive):
        if kind == "csv":
            return read_csv(source, reading.columns, max_rows, diagnostics)
        if kind == "subtitles":
            return read_subtitles(source, book, diagnostics)
        return _TEXT_READERS[kind](source, reading.kept, book, diagnostics)
    if kind != "xlsx":
        return _ARCHIVE_READERS[kind](source, reading.kept, book, diagnostics)
    # Its library is slow to import, and every `render` would wait for it.
    from books.manuscripts.tables.xlsx_reader import read_xlsx

    return read_xlsx(file, source, reading.columns, reading.sheet, max_rows, diagnostics)


def _kind_of_text(head: str, suffix: str) -> Kind:
    if _WEB_PAGE.match(head):
        return "html"
    if head.lstrip().startswith("<?xml") and _KINDS_BY_SUFFIX.get(suffix) != "html":
        raise _unsupported("an XML document")
    return "subtitles" if looks_like_subtitles(head) else _KINDS_BY_SUFFIX.get(suffix, "csv")


def _kind_of_archive(archive: Archive) -> Kind:
    if archive.find("xl/workbook.xml"):
        return "xlsx"
    if find_container(archive):
        return "epub"
    if find_document(archive):
        return "docx"
    if is_odt(archive):
        return "odt"
    if archive.find("content.xml"):
        raise _unsupported("an OpenDocument file, but not a text document")
    raise _unsupported("a ZIP archive that holds no book of a kind that can be read")


def _refuse_other_formats(head: bytes, suffix: str) -> None:
    start = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    for signature, kind in _OTHER_FORMATS.items():
        if start.startswith(signature.lower()):
            raise _unsupported(kind)
    if head[60:68] == b"BOOKMOBI":
        raise _unsupported("a Kindle book")
    if suffix in (".epub", ".xlsx", ".docx", ".odt", ".pdf"):
        raise invalid_manuscript(
            f"The file's name ends with {suffix}, but its content is not of that kind. "
            "Download it again, or give it the right name."
        )


def _unsupported(kind: str) -> InvalidRequestError:
    return invalid_manuscript(f"The file is {kind}. Save it as {MANUSCRIPT_KINDS}.")
