"""Gives the tags of a book's files."""

from books.manuscripts.book import Book
from models.audio.tags import disclosure
from store.jobs.books import StoredBook

TAG_CHARACTERS = 500


def file_tags(
    book: Book | StoredBook, title: str | None, album: str | None, track: str | None
) -> dict[str, str]:
    """Return tags by FFmpeg's names. Audiobook players read the narrator from `composer`."""
    tags = {
        "title": title,
        "album": album,
        "artist": book.author,
        "album_artist": book.author,
        "composer": book.narrator,
        "track": track,
        "genre": album and "Audiobook",
    }
    return {name: value[:TAG_CHARACTERS] for name, value in tags.items() if value}


def shared_tags(book: StoredBook, *, has_clone: bool) -> dict[str, str]:
    """Return the tags that all files share, by the names that Audiobookshelf reads."""
    tags = {
        "subtitle": book.subtitle,
        "series": book.series,
        "series-part": book.series_number,
        "publisher": book.publisher,
        "isbn": book.isbn,
        "date": book.date,
        "language": book.language,
        "description": book.description,
        "copyright": book.copyright,
        "comment": disclosure(has_clone=has_clone, has_consent=book.has_consent),
    }
    return {name: value for name, value in tags.items() if value}
