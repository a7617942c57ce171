"""Splits CSV text into rows, numbered as a spreadsheet numbers them."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import IO

DELIMITERS = ",;\t|"
HEADER_WITHIN_ROWS = 20

csv.field_size_limit(2**31 - 1)  # The size of the upload is what limits a cell.


@dataclass(frozen=True)
class Row:
    number: int
    cells: list[str] | None  # None if its quotes are broken.
    source: str

    def as_names(self) -> list[str]:
        return [cell.replace("\ufeff", "").strip().lower() for cell in self.cells or ()]


def find_header(text: IO[str], column: str) -> tuple[str, int] | None:
    """The delimiter and row number of the first row that has a cell named `column`."""
    found = []
    for preference, delimiter in enumerate(_delimiters(text)):
        for row in islice(read_rows(text, delimiter), HEADER_WITHIN_ROWS):
            if column in row.as_names():
                found.append((row.number, preference, delimiter))
                break
    if not found:
        return None
    number, _, delimiter = min(found)
    return delimiter, number


def read_rows(text: IO[str], delimiter: str) -> Iterator[Row]:
    """From the start of the text. After a broken quote, reading goes on from the next line."""
    text.seek(0)
    if _declared_delimiter(text) is None:
        text.seek(0)
    lines = _Lines(text)
    # Strict reading refuses `"a" ,b`, which is common in typed files and has only one meaning.
    spaces_after_quote = re.compile(f'(?<=") +(?={re.escape(delimiter)}|[\r\n]|$)')

    def parse(source: Iterable[str]) -> list[str] | None:
        try:
            return next(csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            lines.rewind()
            return None

    for number in count(1):
        lines.mark()
        try:
            cells = parse(lines)
        except StopIteration:
            return
        if cells is None:
            cells = parse(spaces_after_quote.sub("", line) for line in lines)
        if cells is None:
            next(lines)
        yield Row(number, cells, lines.since_mark())


class _Lines:
    """A text's lines, which can be read again from the last mark."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._ahead: deque[str] = deque()
        self._since_mark: list[str] = []

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        line = self._ahead.popleft() if self._ahead else self._text.readline()
        if not line:
            raise StopIteration
        self._since_mark.append(line)
        return line

    def since_mark(self) -> str:
        return "".join(self._since_mark)

    def mark(self) -> None:
        self._since_mark.clear()

    def rewind(self) -> None:
        self._ahead.extendleft(reversed(self._since_mark))
        self.mark()


def _delimiters(text: IO[str]) -> str:
    text.seek(0)
    return _declared_delimiter(text) or DELIMITERS


def _declared_delimiter(text: IO[str]) -> str | None:
    """Excel's `sep=;` line, which it does not count as a row."""
    match = re.fullmatch(rf'"?sep=([{DELIMITERS}])"?\s*', text.readline(), re.IGNORECASE)
    return match[1] if match else None
