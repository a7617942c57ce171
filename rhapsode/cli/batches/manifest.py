"""Reads a manifest or a folder as a list of books, each with its file and its options."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from books.budget import Budget
from books.errors import invalid_manuscript, past_limit
from books.manuscripts.archives import Archive
from books.manuscripts.decoding import open_text
from books.manuscripts.reader import SUFFIXES
from books.manuscripts.tables.columns import Header, Row, TableKind, quote_cell
from books.manuscripts.tables.csv_reader import read_plain_csv
from books.manuscripts.tables.formula_escaping import is_spreadsheet_error, unescape_formula
from books.manuscripts.tables.xlsx_reader import open_sheet
from books.manuscripts.titles import match_key
from configs.limits import MAX_MANIFEST_BYTES, MAX_MANIFEST_ROWS, MB
from models.text.script import Diagnostics
from rhapsode.cli.batches.cells import FileFinder, file_finder, read_cell
from rhapsode_schema.options import MANUSCRIPT_KINDS, BookOptions, flag_of
from rhapsode_schema.text import clean

OPTIONS = {
    name: field for name, field in BookOptions.model_fields.items() if not flag_of(field).is_hidden
}
MANIFEST = TableKind(
    {name: match_key(flag_of(field).name or "") for name, field in OPTIONS.items()}
    | {"file": "files filename file_name file_path path manuscript", "title": "book_title"},
    "file",
    (),
    header_advice="Begin a manifest with a header such as file,title,voice. "
    "To render one book, use `rhapsode render`.",
    sheets_advice="each hold a manifest. Hide all but one, or put them in one sheet.",
)
_SPLIT = "Split it into several batches."
_WHO_SPEAKS = ("voice", "ref_audio", "ref_text", "ref_language")
_LISTED_FILES = 10


@dataclass(frozen=True)
class Listed:
    row: int | None  # A book that was found in a folder has none.
    file: Path | None  # A row without one is still checked for other errors.
    options: dict[str, Any]


def read_manifest(path: Path, given: Mapping[str, Any], diagnostics: Diagnostics) -> list[Listed]:
    """Return the rows, without the cells that have an error. `given` is the command's options."""
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise past_limit(f"The manifest is larger than {MAX_MANIFEST_BYTES // MB} MB. {_SPLIT}")
    books, find_file = [], file_finder(path.parent)
    budget = Budget(MAX_MANIFEST_ROWS, "The manifest has more than {:,} rows", _SPLIT)
    with path.open("rb") as file, _open_table(file, diagnostics) as (header, rows):
        _check_header(header, diagnostics)
        for row in rows:
            is_blank = not (row.errors or any(map(clean, row.cells)))
            if is_blank or row.number <= header.number or _repeats(header, row):
                continue
            budget.spend(1, row.number)
            own = _read_row(row, header, find_file, diagnostics)
            books.append(Listed(row.number, own.pop("file", None), _merged(given, own)))
    return books


def read_folder(folder: Path, given: Mapping[str, Any], diagnostics: Diagnostics) -> list[Listed]:
    """List the manuscripts that lie directly in the folder, in the order of their names."""
    named = {path.resolve() for path in _paths_in(given.values())}
    books, skipped = [], []
    for path in sorted(folder.iterdir(), key=_natural_order):
        # Office keeps a lock file, whose name begins so, beside an open document.
        if path.name.startswith((".", "~$")) or path.resolve() in named:
            continue
        if path.is_file() and path.suffix.lower() in SUFFIXES and path.stem.lower() != "manifest":
            books.append(Listed(None, path, dict(given)))
        else:
            skipped.append(path.name + "/" * path.is_dir())
    if skipped:
        more = f" and {len(skipped) - _LISTED_FILES:,} more" * (len(skipped) > _LISTED_FILES)
        diagnostics.warn(
            f"Not sent: {', '.join(map(repr, skipped[:_LISTED_FILES]))}{more}. Only "
            f"{MANUSCRIPT_KINDS} files directly in the folder are. List others in a manifest."
        )
    if len(books) > MAX_MANIFEST_ROWS:
        raise past_limit(f"The folder has more than {MAX_MANIFEST_ROWS:,} books. {_SPLIT}")
    return books


@contextmanager
def _open_table(
    file: IO[bytes], diagnostics: Diagnostics
) -> Iterator[tuple[Header, Iterator[Row]]]:
    if file.read(4) != b"PK\3\4":
        text = open_text(file, diagnostics, remedy="Save it as CSV in UTF-8, or as XLSX.")
        yield read_plain_csv(text, MANIFEST, diagnostics)
        return
    archive = Archive(file)
    if not archive.find("xl/workbook.xml"):
        raise invalid_manuscript(f"The file is neither CSV nor XLSX. {MANIFEST.header_advice}")
    with open_sheet(file, archive, {}, None, MAX_MANIFEST_ROWS, diagnostics, MANIFEST) as table:
        yield table


def _check_header(header: Header, diagnostics: Diagnostics) -> None:
    seen = set()
    for label, name in zip(header.labels, header.names, strict=True):
        if name in seen:
            diagnostics.error(header.number, name, "This column is there twice. Keep one.")
        elif name:
            seen.add(name)
        elif label:
            close = difflib.get_close_matches(match_key(label), OPTIONS.keys() - header.names, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else "It is no option of `render`."
            diagnostics.warn(f"Column {quote_cell(label)} is not used. {hint}")


def _repeats(header: Header, row: Row) -> bool:
    return header.is_repeated_by(row) or row.cells == header.labels


def _read_row(
    row: Row, header: Header, find_file: FileFinder, diagnostics: Diagnostics
) -> dict[str, Any]:
    """Return the row's values by column, without those that have an error."""
    values, has_file = {}, False
    for index, text in enumerate(row.cells):
        name = header.names[index] if index < len(header.names) else None
        cell = unescape_formula(text.strip()) if clean(text) else ""
        if cell and index >= header.width:
            message = "is in a column with no name. Put a cell that holds a comma in quotes."
            diagnostics.error(row.number, None, f"{quote_cell(cell)} {message}")
        if name is None or not (cell or index in row.errors):
            continue
        has_file = has_file or name == "file"
        try:
            if index in row.errors:
                raise ValueError(row.errors[index])
            if is_spreadsheet_error(text):
                raise ValueError(f"{quote_cell(cell)} is a spreadsheet's error. Type the value.")
            is_file = name == "file"
            values[name] = (
                find_file(cell) if is_file else read_cell(name, OPTIONS[name], cell, find_file)
            )
        except ValueError as error:
            diagnostics.error(row.number, name, str(error))
    if not has_file:
        diagnostics.error(row.number, "file", "The file is missing. Fill it in, or delete the row.")
    return values


def _merged(given: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """A row's cell replaces the command's option, but adds to one that can be repeated."""
    names_a_speaker = "voice" in own or "ref_audio" in own
    merged = {k: v for k, v in given.items() if not (names_a_speaker and k in _WHO_SPEAKS)}
    for name, value in own.items():
        before = merged.get(name)
        if before and isinstance(value, dict):
            value = before | value
        elif before and isinstance(value, list):
            value = [*(before if isinstance(before, list) else [before]), *value]
        merged[name] = value
    return merged


def _paths_in(values: Iterable[object]) -> Iterator[Path]:
    for value in values:
        if isinstance(value, list):
            yield from _paths_in(value)
        elif isinstance(value, Path):
            yield value


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    """Put `book 2` before `book 10`."""
    parts = re.split(r"([0-9]+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
