"""Writes a script as the book CSV, to be edited in a spreadsheet and read back."""

import csv
from contextlib import closing
from typing import IO

from books.manuscripts.spool import Spool
from books.manuscripts.tables.columns import COLUMNS
from books.manuscripts.tables.formula_escaping import escape_formula
from models.text.emphasis import with_asterisks
from models.text.script import Diagnostics, Line, Script

EXCEL_CELL_CHARACTERS = 32_767

_ALWAYS = ("chapter", "speaker", "text", "pause")


def write_csv(script: Script, file: IO[str], diagnostics: Diagnostics) -> int:
    """Write the script with only the columns that it uses, and return its number of lines."""
    used = set(_ALWAYS)
    with closing(Spool[dict[str, str]]()) as rows:
        for chapter in script:
            for line in chapter.lines:
                cells = _cells(chapter.title, line)
                rows.append(cells)
                used.update(cells)
                if len(line.text) > EXCEL_CELL_CHARACTERS:
                    diagnostics.warn("more text than Excel keeps in a cell.", len(rows) + 1)
        columns = [name for name in COLUMNS if name in used]
        writer = csv.DictWriter(file, columns)
        quoting_writer = csv.DictWriter(file, columns, quoting=csv.QUOTE_ALL)
        writer.writeheader()
        for cells in rows:
            is_indented = any(cell.startswith(" ") for cell in cells.values())
            (quoting_writer if is_indented else writer).writerow(cells)
        return len(rows)


def _cells(title: str, line: Line) -> dict[str, str]:
    values = vars(line) | {"chapter": title, "pause": line.pause_seconds}
    values["text"] = with_asterisks(line.text, line.marked_words)
    return {name: escape_formula(str(values[name])) for name in COLUMNS if values[name] is not None}
