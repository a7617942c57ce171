"""Holds what a manuscript has besides its script: its details, and the text that is left out."""

import html
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from books.formatting import counted
from books.manuscripts.titles import match_key
from models.text.lexicon import Lexicon
from rhapsode_schema.details import as_date, find_isbn
from rhapsode_schema.fields import MAX_DESCRIPTION_CHARACTERS
from rhapsode_schema.text import as_code, clean
from store.jobs.books import LeftOut

DETAIL_CHARACTERS = 500

# Each detail is listed with the other names that files give it.
_DETAILS = {
    "title": "",
    "subtitle": "sub_title",
    "author": "authors creator",
    "series": "series_title belongs_to_collection",
    "series_number": "series_index series_part group_position",
    "publisher": "",
    "isbn": "identifier",
    "date": "publication_date published pubdate issued",
    "language": "lang",
    "description": "abstract summary",
    "copyright": "rights",
}
_DETAIL_BY_NAME = {name: own for own, names in _DETAILS.items() for name in (own, *names.split())}


@dataclass(frozen=True)
class Cover:
    content: bytes
    media_type: str


@dataclass
class Book:
    """A reader fills it in as it goes. A detail that the manuscript does not state is None."""

    title: str | None = None
    subtitle: str | None = None
    author: str | None = None
    narrator: str | None = None
    series: str | None = None
    series_number: str | None = None  # It is text, since "2.5" is common.
    publisher: str | None = None
    isbn: str | None = None  # It has no hyphens, and its check digit is right.
    date: str | None = None  # It is YYYY, YYYY-MM or YYYY-MM-DD, or else as it was typed.
    language: str | None = None
    description: str | None = None
    copyright: str | None = None
    cover: Cover | None = None
    lexicon: Lexicon = field(default_factory=Lexicon)  # It is the book's own.
    left_out: list[LeftOut] = field(default_factory=list)
    cast: dict[str, Any] | None = None  # It is a `FoundCast` as JSON, once speakers are found.

    def add_details(self, stated: Iterable[tuple[str, str | None]]) -> None:
        """Take the first usable value of each detail that is missing, and ignore other names."""
        for name, value in stated:
            detail = _DETAIL_BY_NAME.get(re.sub("^(dc|dcterms|calibre)_", "", match_key(name)))
            if detail and value and getattr(self, detail) is None:
                text = clean(value[: 5 * MAX_DESCRIPTION_CHARACTERS])
                text = text.encode(errors="replace").decode()
                setattr(self, detail, _PARSERS.get(detail, _parse_text)(text) or None)

    def summary(self, kept_words: int) -> str:
        words: Counter[str] = Counter()
        for omission in self.left_out:
            words[omission["kind"]] += len(omission["text"].split())
        kinds = ", ".join(f"{kind} ({counted(n, 'word')})" for kind, n in words.items())
        # It is rounded down, so that it never says 100.
        tenths = 1000 * kept_words // max(1, kept_words + words.total())
        return f"Left out: {kinds}. {tenths / 10:g}% of the words are kept."


def _parse_text(text: str) -> str:
    return text[:DETAIL_CHARACTERS]


def _parse_date(text: str) -> str | None:
    if text.startswith("0101-01-01"):  # This is how calibre says that there is none.
        return None
    try:
        return as_date(_parse_text(text))
    except ValueError:
        return _parse_text(text)


def _parse_description(text: str) -> str:
    """Take out the HTML that shops' descriptions are written in."""
    text = re.sub(r"</?(?:p|br|div|li|h\d)\b[^<>]*>", " ", text)
    text = html.unescape(re.sub(r"</?[a-z][^<>]*>", "", text))
    return clean(text)[:MAX_DESCRIPTION_CHARACTERS]


_PARSERS: dict[str, Callable[[str], str | None]] = {
    "isbn": find_isbn,
    "date": _parse_date,
    "description": _parse_description,
    "language": lambda text: as_code(_parse_text(text)),
    "series_number": lambda text: re.sub(r"\.0+$", "", _parse_text(text)),
}
