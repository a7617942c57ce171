"""Reads the book CSV, and the lists without a header that speech data sets come as."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from statistics import median_low
from typing import IO

from books.manuscripts.tables.columns import (
    HEADER_WITHIN_ROWS,
    Header,
    Row,
    find_header,
    header_by_position,
    no_header_error,
)
from books.manuscripts.tables.csv_records import possible_delimiters, read_records, seek_first_row
from books.manuscripts.tables.csv_repair import CsvRepair
from books.manuscripts.tables.rows import read_table
from books.manuscripts.titles import count_words, ends_sentence
from configs.limits import MAX_COLUMNS
from models.text.script import Diagnostics, Script

MIN_SHARE_OF_LIST = 0.8
SAMPLE_CHARACTERS = 100_000

_CLIP_NAME = re.compile(r'"?(?:.+\.(?:wav|flac|mp3|ogg)|[a-z]+\d+[-_]\d+)"?', re.IGNORECASE)
# Between pipes any id will do, but not a bare word, which may be a header or a speaker.
_LIST_NAME = re.compile(rf"(?=\S*[\d./_])\S+|{_CLIP_NAME.pattern}", re.IGNORECASE)


def read_csv(text: IO[str], chosen: Mapping[str, str], diagnostics: Diagnostics) -> Script:
    """Read a table. `chosen` has the label or number of each column that the user mapped."""
    found = _find_header(text, chosen) or _find_list(text, chosen)
    delimiter, header = found or _by_position(text, chosen)
    if header.number == 0 and delimiter in "|\t" and seek_first_row(text).read(1) != '"':
        return read_table(_list_rows(text, delimiter, header), header, diagnostics)
    repair = CsvRepair(header, delimiter, diagnostics)
    return read_table(
        repair.repair_rows(read_records(text, delimiter, repair.is_one_row)), header, diagnostics
    )


def is_table(text: IO[str]) -> bool:
    """Tell whether a file named as prose is a table. The word `text` alone is not enough."""
    if found := _find_header(text, {}):
        delimiter, header = found
        if header.number == 1 and (header.labels == ["text"] or header.width > 1):
            return header.known_count > 1 or header.width == 1 or delimiter in "\t|"
        return header.known_count > 1 and header.known_count == header.width
    return _find_list(text, {}) is not None


def _find_header(text: IO[str], chosen: Mapping[str, str]) -> tuple[str, Header] | None:
    found = [
        (delimiter, header)
        for delimiter in possible_delimiters(text)
        if (header := find_header(_rows(text, delimiter), chosen))
    ]
    return max(found, key=lambda pair: (pair[1].known_count, -pair[1].number), default=None)


def _by_position(text: IO[str], chosen: Mapping[str, str]) -> tuple[str, Header]:
    # A sentence has commas of its own, so they are the last guess.
    delimiters = possible_delimiters(text)[::-1]
    delimiter = max(delimiters, key=lambda each: len(_first_row(text, each)) > 1)
    first_row = _first_row(text, delimiter)
    if header := header_by_position(chosen, len(first_row)):
        return delimiter, header
    raise no_header_error(first_row, chosen)


def _rows(text: IO[str], delimiter: str) -> Iterator[Row]:
    return (Row(record.number, record.cells or []) for record in read_records(text, delimiter))


def _first_row(text: IO[str], delimiter: str) -> list[str]:
    return next((row.cells for row in _rows(text, delimiter) if any(row.cells)), [])


def _find_list(text: IO[str], chosen: Mapping[str, str]) -> tuple[str, Header] | None:
    """Recognise a list such as LJ Speech's `id|text|normalised text`, perhaps with speakers."""
    lines = [
        line.strip()[:SAMPLE_CHARACTERS]
        for line in islice(filter(str.strip, seek_first_row(text)), HEADER_WITHIN_ROWS)
    ]
    for delimiter in "|\t;,":
        names = _LIST_NAME if delimiter == "|" else _CLIP_NAME
        rows = [line.split(delimiter, MAX_COLUMNS) for line in lines]
        fitting = [row for row in rows if len(row) > 1 and names.fullmatch(row[0][:300].strip())]
        if fitting and fitting[0] is rows[0] and len(fitting) >= MIN_SHARE_OF_LIST * len(rows):
            # A sentence has commas of its own. Between pipes, the short row is the odd one.
            width = (min if delimiter in ",;" else median_low)(map(len, fitting))
            whole = [row for row in fitting if len(row) >= width]
            columns = {"id": "1", "text": str(_text_position(whole, width))} | dict(chosen)
            if header := header_by_position(columns, width):
                return delimiter, header
    return None


def _text_position(rows: list[list[str]], width: int) -> int:
    """Find the first column of sentences, or else of phrases."""
    columns = {index + 1: [row[index].strip() for row in rows] for index in range(1, width)}
    for position, cells in columns.items():
        if 2 * sum(ends_sentence(cell) or count_words(cell) > 2 for cell in cells) > len(cells):
            return position
    return next((position for position, cells in columns.items() if " " in "".join(cells)), 2)


def _list_rows(text: IO[str], delimiter: str, header: Header) -> Iterator[Row]:
    """Split each line at the delimiter. In these lists, a quotation mark is ordinary text."""
    for number, line in enumerate(seek_first_row(text), start=1):
        yield Row(number, line.rstrip("\r\n").split(delimiter, len(header.names) - 1))
