"""Splits CSV text into records, numbered as a spreadsheet numbers its rows."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import IO

from books.errors import invalid_manuscript, past_limit
from configs.limits import MAX_ROW_CHARACTERS, MAX_ROW_DELIMITERS

DELIMITERS = ",;\t|"
# A broken quote has the lines after it read again. This keeps the whole linear.
MAX_REREADS = 20
LINE_CHARACTERS = 200  # Reading a line costs as much as this many more characters.

csv.field_size_limit(2**31 - 1)  # `_Lines` limits a row, and says so.


@dataclass(frozen=True)
class Record:
    number: int
    cells: list[str] | None  # It is None if the record's quotes are broken.
    source: str


def read_records(
    text: IO[str], delimiter: str, is_valid: Callable[[list[str]], bool] = lambda _cells: True
) -> Iterator[Record]:
    """Yield every record. One whose quotes are broken, or which spans several lines and fails
    `is_valid`, ends with its first line."""
    lines = _Lines(seek_first_row(text), delimiter)
    # Strict reading refuses `"a" ,b`, which is common in typed files and has only one meaning.
    spaces_after_quote = re.compile(f'(?<=") +(?={re.escape(delimiter)}|[\r\n]|$)')

    def parse(source: Iterable[str]) -> list[str] | None:
        try:
            cells = next(
                csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True)
            )
            if len(lines.since_mark) == 1 or is_valid(cells):
                return cells
        except csv.Error:
            pass
        lines.rewind()
        return None

    for number in count(1):
        lines.mark(number)
        try:
            cells = parse(lines)
        except StopIteration:
            return
        if cells is None:
            cells = parse(spaces_after_quote.sub("", line) for line in lines)
        if cells is None:
            next(lines)
        yield Record(number, cells, "".join(lines.since_mark))


def possible_delimiters(text: IO[str]) -> str:
    return _declared_delimiter(text) or DELIMITERS


def seek_first_row(text: IO[str]) -> IO[str]:
    if _declared_delimiter(text) is None:
        text.seek(0)
    return text


class _Lines:
    """Iterates over a text's lines, and can go back to the last mark."""

    def __init__(self, text: IO[str], delimiter: str) -> None:
        self.since_mark: list[str] = []
        self._delimiter = delimiter
        self._number = self._characters = self._delimiters = 0
        self._text = text
        self._ahead: deque[str] = deque()
        self._rereads_left = 2 * MAX_ROW_CHARACTERS

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        if self._ahead:
            line = self._ahead.popleft()
        elif line := self._text.readline(MAX_ROW_CHARACTERS + 1):
            self._rereads_left += MAX_REREADS * (len(line) + LINE_CHARACTERS)
        else:
            raise StopIteration
        self._characters += len(line)
        self._delimiters += line.count(self._delimiter)
        if self._characters > MAX_ROW_CHARACTERS or self._delimiters > MAX_ROW_DELIMITERS:
            raise past_limit(
                f"Row {self._number:,} has more than {MAX_ROW_CHARACTERS:,} characters, or "
                f"{MAX_ROW_DELIMITERS:,} of {self._delimiter!r}. Split it into several rows, or "
                "close the quotation mark that it opens."
            )
        self.since_mark.append(line)
        return line

    def mark(self, row_number: int) -> None:
        self.since_mark.clear()
        self._number, self._characters, self._delimiters = row_number, 0, 0

    def rewind(self) -> None:
        self._rereads_left -= self._characters + LINE_CHARACTERS * len(self.since_mark)
        if self._rereads_left < 0:
            raise invalid_manuscript(
                "Row after row opens a quotation mark that never closes. "
                "Save the file from a spreadsheet, which pairs them."
            )
        self._ahead.extendleft(reversed(self.since_mark))
        self.mark(self._number)


def _declared_delimiter(text: IO[str]) -> str | None:
    """Read Excel's `sep=;` line, which does not count as a row."""
    text.seek(0)
    match = re.fullmatch(r'(?i)"?sep=([^\w"\r\n])"?[\s,;]*', text.readline(1000))
    return match[1] if match else None
