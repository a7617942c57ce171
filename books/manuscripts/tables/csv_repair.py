"""Repairs the unquoted commas and unpaired quotes of a CSV that was typed by hand. A comma in a
sentence has a space after it and a delimiter does not. A row with one possible meaning is repaired
with a warning, and any other is an error."""

import re
from collections.abc import Iterable, Iterator

from books.manuscripts.tables.columns import Header, Row, quote_cell
from books.manuscripts.tables.csv_records import Record
from models.text.cleaning import ends_with_stop
from models.text.script import Diagnostics

_THOUSANDS = re.compile(r"000|\d{3}[.!?]$|\d{3} (?!ms)[^\W\d]")


class CsvRepair:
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
