"""Reads the book CSV, and the lists without a header that speech data sets come as."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import IO

from models.text.script import Findings, Script
from service.manuscripts.columns import (
    HEADER_WITHIN_ROWS,
    Header,
    Row,
    find_header,
    header_by_position,
    no_header,
)
from service.manuscripts.csv_rows import possible_delimiters, read_records, rewound
from service.manuscripts.csv_slips import Slips
from service.manuscripts.rows import read_table

_CLIP_NAME = re.compile(r"\S+|.+\.(?:wav|flac|mp3|ogg)", re.IGNORECASE)


def read_csv(text: IO[str], chosen: Mapping[str, str], findings: Findings) -> Script:
    """`chosen` gives the label or number of those columns that the user has mapped."""
    found = _find_header(text, chosen)
    if found is None and (header := _list_header(text, chosen)):
        return read_table(_list_rows(text, header), header, findings)
    if found is None:
        delimiter = max(possible_delimiters(text), key=lambda each: len(_first_row(text, each)))
        first_row = _first_row(text, delimiter)
        if not (header := header_by_position(chosen, len(first_row))):
            raise no_header(first_row, chosen)
    else:
        delimiter, header = found
    slips = Slips(header, delimiter, findings)
    return read_table(slips.mend(read_records(text, delimiter, slips.is_one_row)), header, findings)


def is_table(text: IO[str]) -> bool:
    """For a file whose name says prose. A sentence may hold the word `text`, so more is asked."""
    if found := _find_header(text, {}):
        delimiter, header = found
        if header.number == 1 and (header.labels == ["text"] or header.width > 1):
            return header.known > 1 or header.width == 1 or delimiter in "\t|"
        return header.known > 1 and header.known == header.width
    return _list_header(text, {}) is not None


def _find_header(text: IO[str], chosen: Mapping[str, str]) -> tuple[str, Header] | None:
    # By number alone, any row would pass for a header.
    by_name = {name: label for name, label in chosen.items() if not label.isdecimal()}
    found = []
    for delimiter in possible_delimiters(text):
        rows = list(islice(_rows(text, delimiter), HEADER_WITHIN_ROWS))
        plausible = find_header(rows, by_name)
        if plausible and (header := find_header(rows[plausible.number - 1 :][:1], chosen)):
            found.append((delimiter, header))
    return max(found, key=lambda pair: (pair[1].known, -pair[1].number), default=None)


def _rows(text: IO[str], delimiter: str) -> Iterator[Row]:
    return (Row(record.number, record.cells or []) for record in read_records(text, delimiter))


def _first_row(text: IO[str], delimiter: str) -> list[str]:
    return next((row.cells for row in _rows(text, delimiter) if any(row.cells)), [])


def _list_header(text: IO[str], chosen: Mapping[str, str]) -> Header | None:
    """LJ Speech has `id|text|normalised text`. Its kin put a speaker before or after the text."""
    lines = islice(filter(str.strip, rewound(text)), HEADER_WITHIN_ROWS)
    sample = [line.strip().split("|") for line in lines]
    if not sample or not all(len(row) > 1 and _CLIP_NAME.fullmatch(row[0][:300]) for row in sample):
        return None
    if not any(re.search(r"[\d./_]", cell) for cell in sample[0][:1]):
        return None  # It is a header that we do not know, or a list of speakers.
    width = min(map(len, sample))
    at = next((i for i in range(1, width) if any(" " in row[i] for row in sample)), 1)
    return header_by_position({"id": "1", "text": str(at + 1)} | dict(chosen), width)


def _list_rows(text: IO[str], header: Header) -> Iterator[Row]:
    """A quotation mark is ordinary text in these."""
    for number, line in enumerate(rewound(text), start=1):
        yield Row(number, line.rstrip("\r\n").split("|", len(header.names) - 1))
