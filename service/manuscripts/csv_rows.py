"""Splits CSV text into rows, numbered as a spreadsheet numbers them."""

import csv
import re
from collections import deque
from collections.abc import Iterator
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


def find_header(text: IO[str], column: str) -> tuple[str, int] | None:
    """The delimiter and row number of the first row that has a cell named `column`."""
    found = []
    for preference, delimiter in enumerate(_delimiters(text)):
        for row in islice(read_rows(text, delimiter), HEADER_WITHIN_ROWS):
            if column in map(column_name, row.cells or ()):
                found.append((row.number, preference, delimiter))
                break
    if not found:
        return None
    number, _, delimiter = min(found)
    return delimiter, number


def column_name(cell: str) -> str:
    return cell.replace("\ufeff", "").strip().lower()


def read_rows(text: IO[str], delimiter: str) -> Iterator[Row]:
    """From the start of the text. After a broken quote, reading goes on from the next line."""
    text.seek(0)
    if _declared_delimiter(text) is None:
        text.seek(0)
    again: deque[str] = deque()
    consumed: list[str] = []

    def next_line() -> str:
        line = again.popleft() if again else text.readline()
        consumed.append(line)
        return line

    for number in count(1):
        consumed.clear()
        reader = csv.reader(
            iter(next_line, ""), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        try:
            yield Row(number, next(reader))
        except StopIteration:
            return
        except csv.Error:
            cells = _with_spaces_after_quotes(consumed, delimiter)
            if cells is None:
                again.extendleft(line for line in reversed(consumed[1:]) if line)
            yield Row(number, cells)


def _with_spaces_after_quotes(lines: list[str], delimiter: str) -> list[str] | None:
    """Strict reading refuses `"a" ,b`, which is common in typed files and has only one meaning."""
    tidy = re.compile(f'" +(?={re.escape(delimiter)}|[\r\n]|$)')
    try:
        reader = csv.reader(
            (tidy.sub('"', line) for line in lines),
            delimiter=delimiter,
            skipinitialspace=True,
            strict=True,
        )
        return next(reader)
    except csv.Error:
        return None


def _delimiters(text: IO[str]) -> str:
    text.seek(0)
    return _declared_delimiter(text) or DELIMITERS


def _declared_delimiter(text: IO[str]) -> str | None:
    """Excel's `sep=;` line, which it does not count as a row."""
    match = re.fullmatch(rf'"?sep=([{DELIMITERS}])"?\s*', text.readline(), re.IGNORECASE)
    return match[1] if match else None
