"""Holds what a manuscript has besides its script: its details, and the text that is left out."""

import html
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from books.formatting import counted
from books.manuscripts.titles import match_key
from models.text.lexicon import Lexicon
from rhapsode_schema.text import as_code, clean
from store.jobs.books import LeftOut

DETAIL_CHARACTERS = 500
DESCRIPTION_CHARACTERS = 4000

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
_ISBN = re.compile(r"(?<![\w-])(?:97[89][- ]?)?(?:\d[- ]?){9}[\dX](?![\w-])", re.ASCII)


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

    def add_details(self, stated: Iterable[tuple[str, str | None]]) -> None:
        """Take the first usable value of each detail that is missing, and ignore other names."""
        for name, value in stated:
            detail = _DETAIL_BY_NAME.get(re.sub("^(dc|dcterms|calibre)_", "", match_key(name)))
            if detail and value and getattr(self, detail) is None:
                text = clean(value[: 5 * DESCRIPTION_CHARACTERS]).encode(errors="replace").decode()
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


def _parse_isbn(text: str) -> str | None:
    """Find an ISBN by its check digit, since an identifier may be any other number."""
    for found in _ISBN.findall(re.sub("ISBN(-1[03])?", " ", text.upper())):
        isbn = re.sub("[- ]", "", found)
        digits = [10 if digit == "X" else int(digit) for digit in isbn]
        if len(isbn) == 13 and (sum(digits[::2]) + 3 * sum(digits[1::2])) % 10 == 0:
            return str(isbn)
        if len(isbn) == 10 and sum(n * digit for n, digit in enumerate(digits, 1)) % 11 == 0:
            return str(isbn)
    return None


def _parse_date(text: str) -> str | None:
    if text.startswith("0101-01-01"):  # This is how calibre says that there is none.
        return None
    iso = re.match(r"\d{4}-\d\d-\d\d(?=[T ])", text)
    return iso[0] if iso else _parse_text(text)


def _parse_description(text: str) -> str:
    """Take out the HTML that shops' descriptions are written in."""
    text = re.sub(r"</?(?:p|br|div|li|h\d)\b[^<>]*>", " ", text)
    return clean(html.unescape(re.sub(r"</?[a-z][^<>]*>", "", text)))[:DESCRIPTION_CHARACTERS]


_PARSERS: dict[str, Callable[[str], str | None]] = {
    "isbn": _parse_isbn,
    "date": _parse_date,
    "description": _parse_description,
    "language": lambda text: as_code(_parse_text(text)),
    "series_number": lambda text: re.sub(r"\.0+$", "", _parse_text(text)),
}
