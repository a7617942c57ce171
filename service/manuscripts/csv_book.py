"""Reads the book CSV: one row is one line."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import IO, TypeVar

from models.text.cleaning import clean
from models.text.script import Chapter, Fault, Findings, Line, Script
from service.errors import invalid_manuscript
from service.manuscripts.csv_rows import Row, find_header, read_rows
from service.manuscripts.decoding import open_text

COLUMNS = (
    "text", "chapter", "speaker", "voice", "model", "speed", "language", "instructions", "seed",
    "pause", "id",
)  # fmt: skip
MAX_PAUSE_SECONDS = 60
SHOWN_CHARACTERS = 40

_NUMBER = r"\+?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d\d?)?"

T = TypeVar("T")


def read_csv(file: IO[bytes], findings: Findings) -> Script:
    """A row's faults go to `findings` and reading goes on, so that all are found in one pass."""
    text = open_text(file, findings)
    try:
        found = find_header(text, "text")
        if found is None:
            raise invalid_manuscript(
                "The file has no column named 'text'. Begin it with a header row, such as "
                "chapter,speaker,text.",
                [Fault(1, "text", "This column is missing.")],
            )
        delimiter, header_row = found
        rows = read_rows(text, delimiter)
        header = _read_header(rows, header_row, findings)
        for title, lines in groupby(
            _read_lines(rows, header, delimiter, findings), lambda pair: pair[0]
        ):
            yield Chapter(title, (line for _, line in lines))
    finally:
        if not file.closed:
            text.detach()  # The file is the caller's to close.


def _read_header(rows: Iterator[Row], header_row: int, findings: Findings) -> Row:
    while (row := next(rows)).number < header_row:
        if row.cells is None or any(cell.strip() for cell in row.cells):
            findings.warn("above the header, so not spoken.", row.number)
    columns = row.as_names()
    for name, times in Counter(filter(None, columns)).items():
        if name not in COLUMNS:
            close = difflib.get_close_matches(name[:SHOWN_CHARACTERS], COLUMNS, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"Known: {', '.join(COLUMNS)}."
            findings.warn(f"Column {_show(name)} is not used. {hint}")
        elif times > 1:
            findings.fault(row.number, name, f"{times} columns have this name. Keep one of them.")
    return row


def _read_lines(
    rows: Iterator[Row], header: Row, delimiter: str, findings: Findings
) -> Iterator[tuple[str, Line]]:
    """Each line with its chapter's title."""
    title, columns = "", header.as_names()
    for row in rows:
        if row.cells is None:
            findings.fault(
                row.number,
                "text",
                "A cell begins with a quotation mark and does not end with one. Put the whole "
                'cell in quotes and double those inside it, as in """Run!"" she said."',
            )
            continue
        if row.as_names() == columns and len(columns) > 1:
            findings.warn("the header again, so not spoken.", row.number)
            continue
        cells = _name_cells(row.number, row.cells, columns, findings)
        _check_for_typing_slips(row, header, delimiter, findings)
        named = clean(cells.pop("chapter", ""))
        if named and _plain(named).rstrip(".") != _plain(title).rstrip("."):
            title = named
        if cells or any(row.cells):
            yield title, _read_line(row.number, cells, findings)


def _name_cells(
    number: int, cells: list[str], columns: list[str], findings: Findings
) -> dict[str, str]:
    named = {}
    strays = []
    for index, cell in enumerate(cells):
        name = columns[index] if index < len(columns) else ""
        if not clean(cell):
            continue
        if name in COLUMNS:
            named[name] = cell
        elif not name and index > columns.index("text"):
            strays.append(cell)
        elif not name:
            findings.warn(f"Column {index + 1} has no name, and is not used.")
    if strays:
        findings.fault(
            number,
            "text",
            f"{_show(strays[0].strip())} is in a column with no name. "
            "If it belongs to the text, put the whole text in quotes.",
        )
    return named


def _check_for_typing_slips(row: Row, header: Row, delimiter: str, findings: Findings) -> None:
    """These are valid CSV, but would lose words or speak other columns."""
    cells, columns = row.cells or [], header.as_names()
    at = columns.index("text")
    text, after = (*cells[at : at + 2], "", "")[:2]
    is_split = text and after and f"{text}{delimiter} {after}" in row.source
    if is_split and columns[at + 1 : at + 2] not in ([], [""]):
        advice = f"If column {_show(columns[at + 1])} holds the rest, put the whole text in quotes."
        if len(cells) > len(columns) and not any(cells[len(columns) :]):
            findings.fault(row.number, "text", f"The row has more cells than the header. {advice}")
        elif f"{delimiter} " not in header.source:
            findings.warn(f"the text may be cut short at a {delimiter!r}. {advice}", row.number)
    between_cells = re.compile(rf"{re.escape(delimiter)}(?![ \d'’”]|$)")
    inner_lines = text.splitlines()[1:]
    if any(len(between_cells.findall(line)) >= max(at, 1) for line in inner_lines):
        findings.warn(
            "the text runs over lines that look like rows. Check that its quote is closed.",
            row.number,
        )


def _read_line(number: int, cells: dict[str, str], findings: Findings) -> Line:
    def parsed(column: str, parse: Callable[[str], T]) -> T | None:
        if column not in cells:
            return None
        try:
            return parse(clean(cells[column]))
        except ValueError as error:
            findings.fault(number, column, f"{_show(cells[column].strip())} {error}")
            return None

    if "text" not in cells and "pause" not in cells and cells:
        findings.fault(number, "text", "The text is empty. Fill it in, or delete the row.")
    return Line(
        text=cells.get("text", ""),
        row=number,
        speaker=parsed("speaker", str),
        voice=parsed("voice", str),
        model=parsed("model", str),
        speed=parsed("speed", _parse_speed),
        seed=parsed("seed", _parse_seed),
        language=parsed("language", str),
        instructions=parsed("instructions", str),
        pause_seconds=parsed("pause", _parse_pause),
    )


def _parse_speed(cell: str) -> float:
    match = re.fullmatch(rf"({_NUMBER}) ?(x|×|%)?", _plain(cell))
    if match is None:
        raise ValueError("is not a speed. Write a number such as 1.1, where 1 is normal.")
    return _decimal(match[1]) / (100 if match[2] == "%" else 1)


def _parse_seed(cell: str) -> int:
    match = re.fullmatch(r"([+-]?\d{1,30})(?:[.,]0{1,2})?", _plain(cell))
    if match is None:
        raise ValueError("is not a seed. Write a whole number such as 42.")
    return int(match[1])


def _parse_pause(cell: str) -> float:
    match = re.fullmatch(rf"({_NUMBER}) ?(?:(ms)|s|secs?|seconds?)?", _plain(cell))
    if match is None:
        raise ValueError("is not a pause. Write seconds, such as 0.5, or 500ms.")
    if match[2] and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", match[1]):
        raise ValueError("could be read in two ways. Write it without a separator, as in 1500ms.")
    seconds = _decimal(match[1]) / (1000 if match[2] else 1)
    if seconds > MAX_PAUSE_SECONDS:
        raise ValueError(
            f"is longer than {MAX_PAUSE_SECONDS} seconds. For milliseconds, add ms, as in 750ms."
        )
    return seconds


def _plain(cell: str) -> str:
    """Without the differences of case and width that typing brings."""
    return unicodedata.normalize("NFKC", cell).casefold()


def _decimal(number: str) -> float:
    return float(number.replace(",", "."))


def _show(cell: str) -> str:
    return repr(cell if len(cell) <= SHOWN_CHARACTERS else cell[:SHOWN_CHARACTERS] + "…")
