"""Turns the rows of a CSV or a worksheet into a script: one row is one line."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import TypeVar

from books.budget import SPLIT, Budget
from books.manuscripts.tables.columns import Header, Row, check_header, quote_cell
from books.manuscripts.tables.formula_escaping import is_spreadsheet_error, unescape_formula
from books.manuscripts.titles import fold_case, is_same_title, reads_as_sentence
from configs.limits import MAX_PAUSE_SECONDS
from models.text.script import Chapter, Diagnostics, Line, Script
from models.text.segmentation import Boundary
from rhapsode_schema.fields import MAX_NOTE_CHARACTERS
from rhapsode_schema.text import as_code, clean

_OF_ANY_LENGTH = ("text", "ref_audio")
_BOUNDARIES: dict[str, Boundary] = {"clause": "clause", "sentence": "sentence"}
_NUMBER = r"\+?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d\d?)?"

T = TypeVar("T")


def read_table(rows: Iterable[Row], header: Header, diagnostics: Diagnostics) -> Script:
    """Yield the chapters. Reading goes on past a bad row, so one pass finds every error."""
    check_header(header, diagnostics)
    for title, lines in groupby(_read_lines(rows, header, diagnostics), lambda pair: pair[0]):
        yield Chapter(title, (line for _, line in lines))


def check_row_count(rows: Iterable[Row], header: Header, max_rows: int) -> None:
    budget = Budget(max_rows, "The text has more than {:,} rows", SPLIT)
    for row in rows:
        is_line = row.number > header.number and any(map(str.strip, row.cells))
        budget.spend(is_line and row.cells != header.labels, row.number)


def _read_lines(
    rows: Iterable[Row], header: Header, diagnostics: Diagnostics
) -> Iterator[tuple[str, Line]]:
    """Yield each line with its chapter's title."""
    title, has_letters = "", False
    pause_unit = "ms" if header.label("pause").endswith("_ms") else "s"
    for row in rows:
        if diagnostics.is_full:
            return
        if row.number == header.number or not (row.errors or any(map(str.strip, row.cells))):
            continue
        if row.number < header.number:
            diagnostics.warn("above the header, so not spoken.", row.number)
        elif header.is_repeated_by(row):
            diagnostics.warn("the header again, so not spoken.", row.number)
        elif (cells := _name_cells(row, header, diagnostics)) is not None:
            named = clean(cells.pop("chapter", ""))
            if named and not is_same_title(named, title):
                title = named
                if not cells and (named[0].islower() or reads_as_sentence(named)):
                    diagnostics.warn(
                        "this reads like text, and is in the chapter column, so it is only a "
                        "title. If it continues the row above, put that whole text in quotes.",
                        row.number,
                    )
            has_letters = has_letters or any(map(str.isalpha, cells.get("text", "")))
            yield title, _read_line(row.number, cells, pause_unit, diagnostics)
    if header.label("text") in ("line", "lines") and None in header.names and not has_letters:
        diagnostics.error(
            header.number,
            "text",
            "The column of lines holds no words. Point to the text with --column text=HEADER.",
        )


def _name_cells(row: Row, header: Header, diagnostics: Diagnostics) -> dict[str, str] | None:
    """Return the cells by column name, or None if one of them has an error."""
    named, unnamed, is_valid, text_at = {}, [], True, header.text_at
    for index, cell in enumerate(row.cells):
        name, label = None, ""
        if index < len(header.names):
            name, label = header.names[index], header.labels[index]
        if name and (error := row.errors.get(index) or _cell_error(name, cell)):
            diagnostics.error(row.number, name, error)
            is_valid = False
        elif not cell or not (cell[0].isalnum() or clean(cell)):
            continue
        elif name:
            named[name] = unescape_formula(cell)
        elif not label and index > text_at:
            unnamed.append(cell)
        elif not label:
            diagnostics.warn(f"Column {index + 1} has no name, and is not used.")
    if unnamed:
        diagnostics.error(
            row.number,
            "text",
            f"{quote_cell(unnamed[0].strip())} is in a column with no name. "
            "If it belongs to the text, put the whole text in quotes.",
        )
    return named if is_valid else None


def _cell_error(column: str, cell: str) -> str | None:
    if len(cell) > MAX_NOTE_CHARACTERS and column not in _OF_ANY_LENGTH:
        return f"{quote_cell(cell)} is longer than {MAX_NOTE_CHARACTERS:,} characters. Shorten it."
    if not is_spreadsheet_error(cell):
        return None
    return (
        f"{quote_cell(cell)} is a spreadsheet's error. Type the value again, after an apostrophe."
    )


def _read_line(
    number: int, cells: dict[str, str], pause_unit: str, diagnostics: Diagnostics
) -> Line:
    def parsed(column: str, parse: Callable[[str], T]) -> T | None:
        if column not in cells:
            return None
        try:
            return parse(clean(cells[column]))
        except ValueError as error:
            diagnostics.error(number, column, f"{quote_cell(cells[column].strip())} {error}")
            return None

    if "text" not in cells and "pause" not in cells and cells:
        diagnostics.error(number, "text", "The text is empty. Fill it in, or delete the row.")
    elif "text" not in cells and ("speed" in cells or "seed" in cells):
        diagnostics.warn("no text, so it is only a pause. If it holds totals, delete it.", number)
    if "ref_audio" in cells and "voice" in cells:
        diagnostics.error(number, "voice", "Both voice and ref_audio say who speaks. Keep one.")
    if "ref_text" in cells and "ref_audio" not in cells:
        diagnostics.error(
            number, "ref_text", "This is the transcript of ref_audio, which is empty."
        )
    return Line(
        text=cells.get("text", ""),
        row=number,
        speaker=parsed("speaker", str),
        voice=parsed("voice", str),
        model=parsed("model", str),
        speed=parsed("speed", parse_speed),
        seed=parsed("seed", _parse_seed),
        language=parsed("language", as_code),
        instructions=parsed("instructions", str),
        pause_seconds=parsed("pause", lambda cell: _parse_pause(cell, pause_unit)),
        id=parsed("id", str),
        ref_audio=cells.get("ref_audio", "").strip() or None,
        ref_text=parsed("ref_text", str),
        guess=parsed("guess", str),
        # Other programs' tables have columns of these names too, which mean something else.
        confidence=parsed("confidence", _parse_confidence) if "guess" in cells else None,
        boundary=_BOUNDARIES.get(fold_case(clean(cells.get("boundary", "")))),
    )


def _parse_confidence(cell: str) -> float:
    match = re.fullmatch(rf"({_NUMBER}) ?(%)?", fold_case(cell[:60]))
    if match is None or (confidence := _decimal(match[1]) / (100 if match[2] else 1)) > 1:
        raise ValueError("is not a confidence. Write a number from 0 to 1, or nothing if sure.")
    return confidence


def parse_speed(cell: str) -> float:
    match = re.fullmatch(rf"({_NUMBER}) ?(x|×|%)?", fold_case(cell[:60]))
    if match is None:
        raise ValueError("is not a speed. Write a number such as 1.1, where 1 is normal.")
    return _decimal(match[1]) / (100 if match[2] == "%" else 1)


def _parse_seed(cell: str) -> int:
    match = re.fullmatch(r"([+-]?\d{1,30})(?:[.,]0{1,2})?", fold_case(cell).replace("−", "-"))
    if match is None:
        raise ValueError("is not a seed. Write a whole number such as 42.")
    return int(match[1])


def _parse_pause(cell: str, column_unit: str) -> float:
    match = re.fullmatch(rf"({_NUMBER}) ?(ms|s|secs?|seconds?)?", fold_case(cell[:60]))
    if match is None:
        raise ValueError("is not a pause. Write seconds, such as 0.5, or 500ms.")
    is_ms = (match[2] or column_unit) == "ms"
    if is_ms and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", match[1]):
        raise ValueError("could be read in two ways. Write it without a separator, as in 1500ms.")
    seconds = _decimal(match[1]) / (1000 if is_ms else 1)
    if seconds > MAX_PAUSE_SECONDS:
        raise ValueError(
            f"is longer than {MAX_PAUSE_SECONDS} seconds. For milliseconds, add ms, as in 750ms."
        )
    return seconds


def _decimal(number: str) -> float:
    return float(number.replace(",", "."))
