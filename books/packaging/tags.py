"""Gives the tags that all of a book's files share. Each file's own are named with the file."""

from models.audio.tags import disclosure
from store.jobs.books import StoredBook


def shared_tags(book: StoredBook, *, has_clone: bool) -> dict[str, str]:
    """Return them by the names that Audiobookshelf reads."""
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
