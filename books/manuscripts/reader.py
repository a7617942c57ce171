"""Tells what kind of manuscript a file is, and reads it as one."""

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
from books.manuscripts.formats.epub import read_epub
from books.manuscripts.formats.epub_files import find_container
from books.manuscripts.formats.markdown import looks_like_markdown, read_markdown
from books.manuscripts.formats.plain_text import read_plain_text
from books.manuscripts.manuscript import Manuscript
from books.manuscripts.prose.blocks import KEEPABLE
from books.manuscripts.tables.columns import COLUMNS
from books.manuscripts.tables.csv_reader import is_table, read_csv
from books.manuscripts.transforms import picked
from models.text.script import Chapter, Diagnostics, Line, Script
from rhapsode_schema.options import ReadingOptions

Kind = Literal["csv", "xlsx", "epub", "markdown", "text"]

MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdown")
PROSE_SUFFIXES = (".txt", ".text", *MARKDOWN_SUFFIXES)

_CONVERT = "Save it as EPUB, text, Markdown, CSV or .xlsx."
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old Office document, or one locked with a password",
    b"%PDF": "a PDF",
    b"\x1f\x8b": "a gzip archive",
    b"{\\rtf": "an RTF document",
    b"<!doctype html": "a web page",
    b"<html": "a web page",
    b"<?xml": "an XML document",
    b"<fulfillmentToken": "a ticket for a book with Adobe DRM",
    b"\xeaDRMION": "a Kindle book with DRM",
}


@dataclass(frozen=True)
class ReadOptions:
    """How a manuscript is to be read."""

    columns: Mapping[str, str] = field(default_factory=dict)  # Its header or number, by our name.
    sheet: str | None = None
    encoding: str | None = None
    chapters: str | None = None
    keep: str | None = None  # Kinds of passage that would be left out, with commas between.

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
        manuscript = on_error.enter_context(Manuscript(Book()))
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
) -> tuple[Archive | IO[str], Kind]:
    """The content decides where it can, and else the name."""
    file.seek(0)
    head, suffix = file.read(100), PureWindowsPath(name).suffix.lower()
    if head.startswith(b"PK\3\4"):
        archive = Archive(file)
        return archive, _kind_of_archive(archive)
    _refuse_other_formats(head, suffix)
    text = open_text(file, diagnostics, reading.encoding)
    is_prose = suffix in PROSE_SUFFIXES and not reading.columns
    check_size(text, is_prose=is_prose)
    if not is_prose:
        return text, "csv"
    if suffix in MARKDOWN_SUFFIXES:
        return text, "markdown"
    return text, "csv" if is_table(text) else "markdown" if looks_like_markdown(text) else "text"


def _read(
    file: IO[bytes],
    source: Archive | IO[str],
    kind: Kind,
    reading: ReadOptions,
    book: Book,
    diagnostics: Diagnostics,
) -> Script:
    for option, value, kinds in (
        ("column", reading.columns, ("csv", "xlsx")),
        ("sheet", reading.sheet, ("xlsx",)),
        ("encoding", reading.encoding, ("csv", "markdown", "text")),
    ):
        if value and kind not in kinds:
            diagnostics.warn(f"--{option} is not for this kind of file, so it is not used.")
    if not isinstance(source, Archive):
        if kind == "csv":
            return read_csv(source, reading.columns, diagnostics)
        read_prose = read_markdown if kind == "markdown" else read_plain_text
        return read_prose(source, reading.kept, book, diagnostics)
    if kind == "epub":
        return read_epub(source, reading.kept, book, diagnostics)
    # Its library is slow to import, and every `render` would wait for it.
    from books.manuscripts.tables.xlsx_reader import read_xlsx

    return read_xlsx(file, source, reading.columns, reading.sheet, diagnostics)


def _kind_of_archive(archive: Archive) -> Kind:
    if archive.find("xl/workbook.xml"):
        return "xlsx"
    if find_container(archive):
        return "epub"
    other = "a ZIP archive, but neither an EPUB nor an Excel workbook"
    if archive.find("word/document.xml"):
        other = "a Word document"
    elif archive.find("content.xml"):
        other = "an OpenDocument file"
    raise invalid_manuscript(f"The file is {other}. {_CONVERT}")


def _refuse_other_formats(head: bytes, suffix: str) -> None:
    start = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    kind = next((kind for m, kind in _OTHER_FORMATS.items() if start.startswith(m.lower())), None)
    if head[60:68] == b"BOOKMOBI":
        kind = "a Kindle book"
    if kind:
        raise invalid_manuscript(f"The file is {kind}. {_CONVERT}")
    if suffix in (".epub", ".xlsx"):
        raise invalid_manuscript(
            f"The file's name ends with {suffix}, but it is no ZIP archive, as those are. "
            "Download it again, or give it the right name."
        )
