"""Names a book's details, and reads them as people and spreadsheets write them."""

import re
from contextlib import suppress
from datetime import date

# Each of these options replaces the manuscript's detail of the same name.
BOOK_DETAILS = (
    "title", "subtitle", "author", "narrator", "series", "series_number", "publisher", "isbn",
    "date", "description", "copyright",
)  # fmt: skip

PLACEHOLDER = re.compile(r"\{([^{}]*)\}")

_ISBN = re.compile(r"(?<![\w-])(?:97[89][- ]?)?(?:\d[- ]?){9}[\dX](?![\w-])", re.ASCII)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def find_isbn(text: str) -> str | None:
    """Find an ISBN by its check digit, since an identifier may be any other number."""
    for found in _ISBN.findall(re.sub("ISBN(-1[03])?", " ", re.sub("[‐-―]", "-", text.upper()))):
        isbn = re.sub("[- ]", "", found)
        digits = [10 if digit == "X" else int(digit) for digit in isbn]
        if len(isbn) == 13 and (sum(digits[::2]) + 3 * sum(digits[1::2])) % 10 == 0:
            return str(isbn)
        if len(isbn) == 10 and sum(n * digit for n, digit in enumerate(digits, 1)) % 11 == 0:
            return str(isbn)
    return None


def as_isbn(text: str) -> str:
    is_in_thousands = re.fullmatch(r"[0-9](?:[,. ][0-9]{3}){3,4}", text)
    if isbn := find_isbn(re.sub("[,. ]", "", text) if is_in_thousands else text):
        return isbn
    if re.fullmatch(r"[0-9][.,][0-9]+E\+?[0-9]+", text, re.IGNORECASE):
        raise ValueError(f"a spreadsheet has rounded it to {text}. Type it again, with hyphens")
    raise ValueError(f"{text!r} is not an ISBN. Check its 13 or 10 digits, since one is wrong")


def as_date(text: str) -> str:
    """Return the date as YYYY, YYYY-MM or YYYY-MM-DD."""
    day_only = re.sub(r"[T ][0-9]{1,2}:[0-9]{2}.*", "", text).lower()
    parts = re.findall(r"[0-9]+|[^\W\d]+", re.sub(r"(?<=[0-9])(st|nd|rd|th)\b", "", day_only))
    years = [int(part) for part in parts if part.isdecimal() and len(part) == 4]
    named = [_MONTHS.index(part[:3]) + 1 for part in parts if part[:3] in _MONTHS]
    numbers = [int(part) for part in parts if part.isdecimal() and len(part) < 3]
    readings: set[str] = set()
    if len(years) == 1 and len(named) < 2 and len(parts) == 1 + len(named + numbers) <= 3:
        # The month comes first after a year. Before one, countries differ.
        is_ordered = named or len(parts[0]) == 4
        for order in [named + numbers] if is_ordered else [numbers, numbers[::-1]]:
            with suppress(ValueError):
                day = date(years[0], *[*order, 1, 1][:2])
                readings.add("-".join(day.isoformat().split("-")[: len(parts)]))
    if len(readings) > 1:
        raise ValueError(f"{text!r} may be {' or '.join(sorted(readings))}. Write one of those")
    if not readings:
        raise ValueError(f"{text!r} is not a date. Write it as 2024, 2024-03 or 2024-03-31")
    return readings.pop()


def check_credits(template: str) -> str:
    if unknown := [name for name in PLACEHOLDER.findall(template) if name not in BOOK_DETAILS]:
        known = ", ".join(f"{{{name}}}" for name in BOOK_DETAILS)
        raise ValueError(f"{{{unknown[0][:40]}}} is not one of a book's details. Use: {known}")
    return template
