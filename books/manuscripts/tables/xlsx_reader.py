"""Reads the book CSV's columns from a worksheet."""

import datetime
import io
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import IO, Any
from xml.parsers import expat

from defusedxml.ElementTree import iterparse
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.utils.escape import unescape

from books.budget import SPLIT, Budget
from books.errors import InvalidRequestError, past_limit
from books.manuscripts.archives import Archive, damaged
from books.manuscripts.markup.parser import count_elements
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
from books.manuscripts.tables.rows import read_table
from books.manuscripts.titles import match_key
from configs import limits
from configs.limits import MAX_COLUMNS, MAX_SHEET_CHARACTERS, MB
from models.text.script import Diagnostics, Script

LAST_ROW = 1 << 20  # This is Excel's own limit.

_AS_TEXT = "Format the cell as Text, and type it again."
_WORKSHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_HAS_VALUE = re.compile(rb"[^>\s]</(?:\w+:)?[vt]>")
_ONE_ROW_ONLY = ("text", "id", "pause", "file")

AS_CSV = "Save the one sheet as CSV, or split it."

_RECORDS = ("row", "si")  # openpyxl frees the content of these as it reads.


@dataclass
class _Layout:
    """Holds what openpyxl's streaming reader omits. Cells are (row, column), counted from 1."""

    merged_down_to: dict[tuple[int, int], int] = field(default_factory=dict)
    uncalculated: set[tuple[int, int]] = field(default_factory=set)


def read_xlsx(
    file: IO[bytes],
    archive: Archive,
    chosen: Mapping[str, str],
    sheet_name: str | None,
    max_rows: int | None,
    diagnostics: Diagnostics,
) -> Script:
    with open_sheet(file, archive, chosen, sheet_name, max_rows, diagnostics) as (header, rows):
        yield from read_table(rows, header, diagnostics)


@contextmanager
def open_sheet(
    file: IO[bytes],
    archive: Archive,
    chosen: Mapping[str, str],
    sheet_name: str | None,
    max_rows: int | None,
    diagnostics: Diagnostics,
    kind: TableKind = SCRIPT,
) -> Iterator[tuple[Header, Iterator[Row]]]:
    """Find the sheet that holds that kind of table, and give its header and all its rows."""
    sheets = [e.filename for e in archive.entries if _WORKSHEET.fullmatch(e.filename)]
    with _library_errors_translated():
        if len(sheets) == 1:  # Opening a long workbook is slow, so this is done first if it can be.
            _check_row_count(archive.open(sheets[0]), max_rows)
        workbook = _open_workbook(file, archive)
    with closing(workbook):
        sheet, header = _choose_sheet(workbook.worksheets, chosen, sheet_name, diagnostics, kind)
        if len(sheets) != 1:
            with _library_errors_translated():
                _check_row_count(sheet._get_source(), max_rows)
        layout = _read_layout(sheet, diagnostics)
        yield header, _rows_as_shown(sheet, header, layout)


def _check_row_count(sheet: IO[bytes], max_rows: int | None) -> None:
    """Count the rows that have a value without parsing. It may miss a few, but never adds any."""
    rows = -HEADER_WITHIN_ROWS
    with sheet:
        while max_rows and (chunk := sheet.read(MB)):
            rows += sum(_HAS_VALUE.search(row) is not None for row in chunk.split(b"row>")[:-1])
            if rows > max_rows:
                raise past_limit(f"The sheet has more than {max_rows:,} rows. {SPLIT}")


@contextmanager
def _library_errors_translated() -> Iterator[None]:
    try:
        yield
    except InvalidRequestError:
        raise
    except Exception as error:  # A damaged part can make openpyxl raise anything.
        raise damaged(f"as a workbook: {str(error.__cause__ or error)[:200]}") from error


def _choose_sheet(
    sheets: list[Any],
    chosen: Mapping[str, str],
    name: str | None,
    diagnostics: Diagnostics,
    kind: TableKind,
) -> tuple[Any, Header]:
    titles = ", ".join(quote_cell(sheet.title) for sheet in sheets[:20])
    if name is None:
        sheets = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    elif not (sheets := [sheet for sheet in sheets if match_key(sheet.title) == match_key(name)]):
        raise InvalidRequestError(f"There is no sheet {name!r}. Use {titles}.", param="sheet")
    characters = _character_budget()
    first_rows = {
        sheet: list(islice(_rows(sheet, characters), HEADER_WITHIN_ROWS)) for sheet in sheets
    }
    first_rows = {
        sheet: rows for sheet, rows in first_rows.items() if any(row.cells for row in rows)
    }
    headers = {
        sheet: h for sheet, rows in first_rows.items() if (h := find_header(rows, chosen, kind))
    }
    if len(headers) > 1:
        raise InvalidRequestError(
            f"Sheets {', '.join(quote_cell(sheet.title) for sheet in headers)} "
            + kind.sheets_advice,
            param="sheet",
        )
    sheet = next(iter(headers or first_rows), None)
    first_row = next((row.cells for row in first_rows.get(sheet, ()) if row.cells), [])
    found = headers.get(sheet) or header_by_position(chosen, len(first_row))
    if sheet is None or found is None:
        raise no_header_error(first_row, chosen, kind)
    for other in first_rows:
        if other is not sheet:
            diagnostics.warn(f"Sheet {quote_cell(other.title)} is not read.")
    return sheet, found


def _read_layout(sheet: Any, diagnostics: Diagnostics) -> _Layout:
    layout = _Layout()
    with _library_errors_translated(), sheet._get_source() as source:
        for _, element in iterparse(source):
            tag, place = element.tag.rpartition("}")[2], element.get("r")
            if tag == "c" and place and element.find("{*}f") is not None:
                if not element.findtext("{*}v") and element.get("t") != "str":
                    layout.uncalculated.add(coordinate_to_tuple(place))
            elif tag == "mergeCell":
                first, _, last = element.get("ref", "").partition(":")
                bottom, _ = coordinate_to_tuple(last or first)
                layout.merged_down_to[coordinate_to_tuple(first)] = bottom
            elif tag == "row":
                if place and element.get("hidden") in ("1", "true") and len(element):
                    diagnostics.warn("hidden in the sheet, and read all the same.", int(place))
                element.clear()
    return layout


def _character_budget() -> Budget:
    return Budget(MAX_SHEET_CHARACTERS, "The cells hold more than {:,} characters", AS_CSV)


def _rows(sheet: Any, characters: Budget, header: Header | None = None) -> Iterator[Row]:
    names = dict(enumerate(header.names)) if header else {}
    sheet.reset_dimensions()  # Many programs state them wrongly, and rows beyond would be lost.
    with _library_errors_translated():
        for number, cells in enumerate(sheet.iter_rows(), start=1):
            filled = [(i, c) for i, c in enumerate(cells[:MAX_COLUMNS]) if c.value is not None]
            texts, errors = [""] * (filled[-1][0] + 1 if filled else 0), {}
            for index, cell in filled:
                texts[index], error = _as_text(cell, names.get(index))
                characters.spend(len(texts[index]), number)
                if error:
                    errors[index] = error
            characters.spend(len(cells), number)
            if header and any(cell.value is not None for cell in cells[MAX_COLUMNS:]):
                raise past_limit(f"Row {number:,} goes past column {MAX_COLUMNS}. Delete the rest.")
            if number > LAST_ROW:
                raise damaged(f"sheet {quote_cell(sheet.title)} goes on below row {LAST_ROW:,}")
            yield Row(number, texts, errors)


def _rows_as_shown(sheet: Any, header: Header, layout: _Layout) -> Iterator[Row]:
    """Yield the rows, with the value of a merged cell repeated in each row that it covers."""
    used = [(index, name) for index, name in enumerate(header.names) if name]
    merged: dict[int, tuple[int, str]] = {}
    for row in _rows(sheet, _character_budget(), header):
        if row.number <= header.number or not (row.cells or layout.uncalculated):
            yield row
            continue
        cells, errors = row.cells + [""] * (len(header.names) - len(row.cells)), dict(row.errors)
        for index, name in used:
            place = row.number, index + 1
            if place in layout.uncalculated:
                errors[index] = "This formula has no value yet. Open the workbook, and save it."
            if place in layout.merged_down_to and name not in _ONE_ROW_ONLY:
                merged[index] = layout.merged_down_to[place], cells[index]
            elif index in merged and row.number <= merged[index][0] and cells[header.text_at]:
                cells[index] = merged[index][1]
        yield Row(row.number, cells, errors)


def _as_text(cell: Any, column: str | None) -> tuple[str, str | None]:
    """Return the cell's text, and an error if the sheet may show something else."""
    value, number_format = cell.value, cell.number_format if cell.data_type == "n" else "General"
    if isinstance(value, str):
        # Escapes are UTF-16, so those of an emoji are joined and a stray half is replaced.
        return unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace"), None
    if isinstance(value, datetime.date) and column == "date":
        return f"{value:%Y-%m-%d}", None
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return str(value), f"The spreadsheet has made a date or time of this. {_AS_TEXT}"
    if isinstance(value, bool):
        return str(value).upper(), None
    text = f"{value:.15g}" if isinstance(value, float) else str(value)
    if re.fullmatch("0{1,20}", number_format) and text.isdecimal():
        return text.zfill(len(number_format)), None
    if column == "text" and number_format not in ("General", "@"):
        return text, f"The sheet shows the number {text} in a format of its own. {_AS_TEXT}"
    return text, None


def _open_workbook(file: IO[bytes], archive: Archive) -> Any:
    reader: Any = _Reader(file, read_only=True, data_only=True, keep_links=False)
    reader.archive = _CheckedArchive(archive)
    reader.read()
    return reader.wb


class _Reader(ExcelReader):
    def read_workbook(self) -> None:
        super().read_workbook()
        if len(self.parser.sheets) > limits.MAX_SHEETS:
            raise past_limit(f"The workbook has more than {limits.MAX_SHEETS} sheets. {AS_CSV}")
        parts = [link.target for _, link in self.parser.find_sheets()]
        if len(set(parts)) < len(parts):
            raise damaged("two sheets of the workbook are one file")

    def _skip(self, *_arguments: object, **_named: object) -> None:
        """Skip a part that holds no cells."""

    read_chartsheet = read_properties = read_custom = read_theme = _skip


class _CheckedArchive:
    """Stands in for the `ZipFile` that openpyxl reads, and checks each part first."""

    filename = "the upload"

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._checked: set[str] = set()
        self._elements = Budget(
            limits.MAX_WORKBOOK_ELEMENTS, "The workbook has more than {:,} XML elements", AS_CSV
        )
        self._whole_elements = Budget(
            limits.MAX_WORKBOOK_STYLE_ELEMENTS,
            "The workbook's styles and names have more than {:,} XML elements",
            AS_CSV,
        )

    def read(self, name: str) -> bytes:
        content = self._archive.read(name, limits.MAX_PAGE_BYTES)
        self._whole_elements.spend(count_elements(content), name)
        _check_structure(io.BytesIO(content), name)
        return content

    def open(self, name: str) -> IO[bytes]:
        if name not in self._checked:
            with self._archive.open(name) as part:
                while chunk := part.read(MB):
                    self._elements.spend(count_elements(chunk), name)
                part.seek(0)
                _check_structure(part, name)
            self._checked.add(name)
        return self._archive.open(name)

    def close(self) -> None:
        pass


def _check_structure(part: IO[bytes], name: str) -> None:
    """Counts what the library would hold at once: a row, and all that is outside the rows."""
    held = held_outside = 0.0
    depth, record_depth = 0, None

    def start(tag: str, attributes: list[str]) -> None:
        nonlocal held, held_outside, depth, record_depth
        depth += 1
        if depth <= 3 and record_depth is None and tag.rpartition(":")[2] in _RECORDS:
            record_depth, held_outside = depth, held + 0.25  # An empty shell of it stays.
        held += 1 + len(attributes) // 16
        if held > limits.MAX_ELEMENTS or depth > limits.MAX_DEPTH:
            raise past_limit(
                f"{name} needs more than {limits.MAX_ELEMENTS:,} XML elements at once, or nests "
                f"them more than {limits.MAX_DEPTH} deep, at line {parser.CurrentLineNumber}. "
                f"{AS_CSV}"
            )

    def end(_tag: str) -> None:
        nonlocal held, depth, record_depth
        if depth == record_depth:
            record_depth, held = None, held_outside
        depth -= 1

    def refuse_doctype(*_declaration: object) -> None:
        raise damaged(f"{name} has a DOCTYPE, whose entities are never expanded")

    parser = expat.ParserCreate()
    parser.ordered_attributes = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.StartDoctypeDeclHandler = refuse_doctype
    size = 0
    with suppress(expat.ExpatError):  # The library stops at the same place, if it needs to go on.
        while chunk := part.read(MB):
            parser.Parse(chunk)
            size += len(chunk)
            if size - parser.CurrentByteIndex > 2 * MB:
                raise damaged(f"a tag or comment in {name} never closes")
