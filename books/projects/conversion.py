"""Converts a book's details, chapters and lines to the JSON that a project stores, and back."""

from dataclasses import asdict, replace

from books.context import Context
from books.errors import InvalidRequestError
from books.manuscripts.book import Book, Cover
from models.keys import cover_blob, keyed_fields
from models.text.lexicon import Lexicon, Pronunciation
from models.text.script import Chapter, Diagnostics, Line, MarkedWord
from store.database import new_id
from store.errors import BlobMissingError
from store.projects.records import Edition, Fields, StoredChapter, StoredLine


def line_fields(line: Line) -> Fields:
    """Return every field that is set, except the row, which has a column of its own."""
    values = keyed_fields(line, ["text"])
    values.pop("row", None)
    if line.marked_words:
        values["marked_words"] = [asdict(word) for word in line.marked_words]
    return values


def to_line(stored: StoredLine) -> Line:
    values = stored.values
    words = tuple(MarkedWord(**word) for word in values.pop("marked_words", ()))
    return Line(**values, row=stored.row, marked_words=words, identities=stored.identities or ())


def chapter_fields(chapter: Chapter) -> Fields:
    values = keyed_fields(chapter, ["title"])
    del values["lines"]
    return values


def to_chapter(stored: StoredChapter) -> Chapter:
    """Return it without its lines."""
    return Chapter(**stored.fields, lines=())


def new_edition(owner: str, book: Book, diagnostics: Diagnostics) -> Edition:
    details = keyed_fields(replace(book, cover=None), [])
    details["lexicon"] = [vars(entry) for entry in book.lexicon]
    blob = cover_blob(owner, book.cover.content) if book.cover else None
    media_type = book.cover.media_type if book.cover else None
    return Edition(new_id("edition"), details, diagnostics.as_json(), blob, media_type)


def to_book(context: Context, owner: str, edition: Edition) -> Book:
    details = dict(edition.details)
    lexicon = Lexicon(Pronunciation(**entry) for entry in details.pop("lexicon"))
    cover = None
    if edition.cover_blob and edition.cover_media_type:
        cover = Cover(_read_cover(context, owner, edition.cover_blob), edition.cover_media_type)
    return Book(**details, lexicon=lexicon, cover=cover)


def _read_cover(context: Context, owner: str, blob: str) -> bytes:
    try:
        content = b"".join(context.blobs.read(blob))
    except BlobMissingError:
        content = b""
    if cover_blob(owner, content) != blob:
        raise InvalidRequestError(
            "The book's cover is lost or damaged in storage. Send the manuscript again as the "
            "project's new version, which keeps its edits.",
            code="upload_lost",
        )
    return content
