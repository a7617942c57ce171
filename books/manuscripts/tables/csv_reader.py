"""Reads the book CSV, and the lists without a header that speech data sets come as."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from statistics import median_low
from typing import IO

from books.manuscripts.tables.columns import (
    HEADER_WITHIN_ROWS,
    SCRIPT,
    Header,
    Row,
    TableKind,
    find_header,
    header_by_position,
    no_header_error,
    quote_cell,
)
from books.manuscripts.tables.csv_records import (
    Record,
    possible_delimiters,
    read_records,
    seek_first_row,
)
from books.manuscripts.tables.rows import check_row_count, read_table
from books.manuscripts.titles import count_words, ends_sentence
from configs.limits import MAX_COLUMNS
from models.text.cleaning import ends_with_stop
from models.text.script import Diagnostics, Script

MIN_SHARE_OF_LIST = 0.8
SAMPLE_CHARACTERS = 100_000

_CLIP_NAME = re.compile(r'"?(?:.+\.(?:wav|flac|mp3|ogg)|[a-z]+\d+[-_]\d+)"?', re.IGNORECASE)
# Between pipes any id will do, but not a bare word, which may be a header or a speaker.
_LIST_NAME = re.compile(rf"(?=\S*[\d./_])\S+|{_CLIP_NAME.pattern}", re.IGNORECASE)

_THOUSANDS = re.compile(r"000|\d{3}[.!?]$|\d{3} (?!ms)[^\W\d]")


def read_csv(
    text: IO[str], chosen: Mapping[str, str], max_rows: int | None, diagnostics: Diagnostics
) -> Script:
    """Read a table. `chosen` has the label or number of each column that the user mapped."""
    found = _find_header(text, chosen) or _find_list(text, chosen)
    delimiter, header = found or _by_position(text, chosen)
    is_list = header.number == 0 and delimiter in "|\t" and seek_first_row(text).read(1) != '"'
    # Counting lines is quickest, and counting rows is still far quicker than reading them.
    if max_rows and sum(1 for _ in seek_first_row(text)) > max_rows:
        rows = _list_rows(text, delimiter, header) if is_list else _rows(text, delimiter)
        check_row_count(rows, header, max_rows)
    if is_list:
        return read_table(_list_rows(text, delimiter, header), header, diagnostics)
    repair = _CsvRepair(header, delimiter, diagnostics)
    return read_table(
        repair.repair_rows(read_records(text, delimiter, repair.is_one_row)), header, diagnostics
    )


def read_plain_csv(
    text: IO[str], kind: TableKind, diagnostics: Diagnostics
) -> tuple[Header, Iterator[Row]]:
    """Read a table that holds no script, and so has no sentences to repair."""
    if (found := _find_header(text, {}, kind)) is None:
        raise no_header_error(_first_row(text, possible_delimiters(text)[0]), {}, kind)
    delimiter, header = found

    def rows() -> Iterator[Row]:
        for record in read_records(text, delimiter):
            if record.cells is not None:
                yield Row(record.number, record.cells)
            elif record.number > header.number:
                diagnostics.error(
                    record.number,
                    None,
                    "A cell begins with a quotation mark and does not end with one. Put the "
                    "whole cell in quotes, and double those inside it.",
                )

    return header, rows()


def is_table(text: IO[str]) -> bool:
    """Tell whether a file named as prose is a table. The word `text` alone is not enough."""
    if found := _find_header(text, {}):
        delimiter, header = found
        if header.number == 1 and (header.labels == ["text"] or header.width > 1):
            return header.known_count > 1 or header.width == 1 or delimiter in "\t|"
        return header.known_count > 1 and header.known_count == header.width
    return _find_list(text, {}) is not None


def _find_header(
    text: IO[str], chosen: Mapping[str, str], kind: TableKind = SCRIPT
) -> tuple[str, Header] | None:
    found = [
        (delimiter, header)
        for delimiter in possible_delimiters(text)
        if (header := find_header(_rows(text, delimiter), chosen, kind))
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


class _CsvRepair:
    """Repairs the unquoted commas and unpaired quotes of a CSV that was typed by hand.

    A comma in a sentence has a space after it and a delimiter does not. A row with one possible
    meaning is repaired with a warning, and any other is an error.
    """

    def __init__(self, header: Header, delimiter: str, diagnostics: Diagnostics) -> None:
        self._header = header
        self._at, self._width = header.text_at, header.width
        self._delimiter = delimiter
        self._diagnostics = diagnostics
        self._is_spaced = False  # The header has spaces after its delimiters too.
        self._is_in_prose = delimiter in ",;"
        self._between_cells = re.compile(
            rf"{delimiter}(?![ \d'\"’”\u2e80-\uffff]|$)"
            if self._is_in_prose
            else re.escape(delimiter)
        )

    def repair_rows(self, records: Iterable[Record]) -> Iterator[Row]:
        for record in records:
            if record.number == self._header.number:
                self._is_spaced = f"{self._delimiter} " in record.source
            if record.number <= self._header.number:
                yield Row(record.number, [record.source] if record.cells is None else record.cells)
            elif (cells := self._cells(record)) is not None:
                yield Row(record.number, cells)

    def is_one_row(self, cells: list[str]) -> bool:
        """Return False if two stray quotes have made one cell of several whole rows."""
        for index, cell in enumerate(cells[: self._width]):
            found = self._delimiters_by_line(cell)
            if len(found) > 1 and any(found) and '"' not in cell:
                whole = self._width - 1
                needed = [whole - index, *[whole] * (len(found) - 2), index]
                if whole and all(has >= needs for has, needs in zip(found, needed, strict=True)):
                    return False
        return True

    def _delimiters_by_line(self, cell: str) -> list[int]:
        lines = [line for line in re.split("[\r\n]", cell) if line.strip()]
        return [len(self._between_cells.findall(line)) for line in lines]

    def _cells(self, record: Record) -> list[str] | None:
        if record.cells is None:
            return self._with_literal_quotes(record)
        if len(record.cells) <= self._at:
            return record.cells
        text = record.cells[self._at]
        if "\n" in text and any(n >= max(self._at, 1) for n in self._delimiters_by_line(text)[1:]):
            self._diagnostics.warn(
                "the text runs over lines that look like rows. Check that its quote is closed.",
                record.number,
            )
        if not self._is_in_prose:
            return record.cells
        if any(record.cells[self._width :]) and (whole := self._with_rest_of_line(record)):
            self._diagnostics.warn(
                f"a {self._delimiter!r} outside quotes is read as part of the text.", record.number
            )
            return whole
        self._check_for_split_text(record, record.cells)
        return record.cells

    def _with_literal_quotes(self, record: Record) -> list[str] | None:
        if not self._is_in_prose:
            cells = record.source.rstrip("\r\n").split(self._delimiter)
            if self._at < len(cells) <= len(self._header.names):
                return cells
        elif record.source.count('"') % 2 == 0 and (whole := self._with_rest_of_line(record)):
            self._diagnostics.warn(
                "the quotation marks are read as part of the text.", record.number
            )
            return whole
        self._diagnostics.error(
            record.number,
            "text",
            "A cell begins with a quotation mark and does not end with one in this row. Put the "
            'whole cell in quotes and double those inside it, as in """Run!"" she said." If it '
            f"does have several lines, put a space after each {self._delimiter!r} in it.",
        )
        return None

    def _with_rest_of_line(self, record: Record) -> list[str] | None:
        """Return the cells, if the text is the last column and surely takes the whole rest."""
        *before, text = record.source.rstrip("\r\n").split(self._delimiter, self._at)
        text = text.rstrip() if len(self._header.names) > self._width else text
        text = text.removesuffix(self._delimiter * (len(self._header.names) - self._width))
        stray = rf"{self._delimiter}(?![ \"'’”]|$|(?<=\d.)\d{{3}}\b)"
        is_sure = (
            len(before) == self._at == self._width - 1
            and not any('"' in cell for cell in before)
            and not any(cell.startswith(" ") for cell in [*before, text][1:])
            and not re.search(stray, text)
            and not (record.cells and text.startswith('"'))
        )
        return [*before, text] if is_sure else None

    def _check_for_split_text(self, record: Record, cells: list[str]) -> None:
        """Report valid CSV that would lose words to the column before or after."""
        at, gap = self._at, f"{self._delimiter} "
        before, text, after = ["", *cells, ""][at : at + 3]
        cut = f"the text may be cut short at a {self._delimiter!r}."
        if before and text and not self._is_spaced and f"{before}{gap}{text}" in record.source:
            self._diagnostics.warn(f"{cut} If it begins sooner, put it in quotes.", record.number)
        if not (text and after and at + 1 < self._width) or any(cells[self._width :]):
            return  # Cells beyond the header are already an error.
        is_spaced = f"{text}{gap}{after}" in record.source
        is_tight = f"{text}{self._delimiter}{after}" in record.source
        is_number = text[-1].isdecimal() and _THOUSANDS.match(after)
        if not (is_spaced or (is_tight and is_number)):
            if is_tight and text[-1].isalpha() and after[0].islower() and after[-1] in ".!?":
                self._diagnostics.warn(f"{cut} If it goes on, put it in quotes.", record.number)
            return
        column = quote_cell(self._header.labels[at + 1])
        advice = f"If column {column} holds the rest, put the whole text in quotes."
        is_unfinished = not ends_with_stop(text)
        reads_on = ends_with_stop(after) or (" " in after and after[0].islower())
        if len(cells) > len(self._header.names) or (is_unfinished and reads_on):
            message = f"The text is cut short at a {self._delimiter!r}. {advice}"
            self._diagnostics.error(record.number, "text", message)
        elif not self._is_spaced:
            self._diagnostics.warn(f"{cut} {advice}", record.number)
