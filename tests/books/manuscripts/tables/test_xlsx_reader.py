import csv
import datetime
import io
import zipfile
from dataclasses import replace

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from books.errors import InvalidRequestError
from books.manuscripts.tables.csv_writer import write_csv
from models.text.script import Chapter, Diagnostics, Line
from rhapsode_schema.text import clean
from tests.support.manuscripts import read, zipped


def workbook(*rows, change=lambda sheet: None):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(content)
    return content.getvalue()


def with_sheet_xml(content, old, new):
    archive = zipfile.ZipFile(io.BytesIO(content))
    files = {name: archive.read(name) for name in archive.namelist()}
    sheet = files["xl/worksheets/sheet1.xml"]
    assert old in sheet
    return zipped(files | {"xl/worksheets/sheet1.xml": sheet.replace(old, new)})


def lines_of(content, **reading):
    result = read(content, "book.xlsx", **reading)
    assert result.diagnostics.errors == []
    return [line for _, lines in result.chapters for line in lines]


def test_a_sheet_reads_as_it_looks():
    def dress(sheet):
        sheet.merge_cells("B4:B5")
        sheet["A4"].number_format = "000"

    content = workbook(
        ["My book"],
        [],
        ["ID", "Character", "Line", "Pause", "Seed"],
        [7, "Zoë", "One._x000D_\nTwo.", 0.1 + 0.2, 42.0],
        [8, None, 1984, "500ms"],
        [9, None, True],
        change=dress,
    )
    assert lines_of(with_sheet_xml(content, b'ref="A1:E6"', b'ref="A1"')) == [
        Line("One.\r\nTwo.", 4, "Zoë", seed=42, pause_seconds=0.3, id="007"),
        Line("1984", 5, "Zoë", pause_seconds=0.5, id="8"),
        Line("TRUE", 6, id="9"),
    ]


def test_a_cell_that_does_not_hold_what_was_typed_is_a_fault():
    def as_money(sheet):
        sheet["A5"].number_format = "$0.00"

    rows = [datetime.date(2020, 1, 2)], ["=A2"], ["#REF!"], [2.5], ["Fine.", "=1/0"]
    diagnostics = read(workbook(["text", "notes"], *rows, change=as_money), "a.xlsx").diagnostics
    assert [(fault.row, fault.column) for fault in diagnostics.errors] == [
        (row, "text") for row in (2, 3, 4, 5)
    ]


def test_a_formula_gives_its_value():
    content = with_sheet_xml(workbook(["text"], ["=6*7"]), b"</f><v />", b"</f><v>42</v>")
    assert lines_of(content) == [Line("42", 2)]


def test_the_sheet_with_a_script_is_found_and_two_need_a_choice():
    def add(sheet):
        for title in ("Draft", "Final"):
            other = sheet.parent.create_sheet(title)
            other.append(["text" if title == "Final" or sheet["A1"].value == "Both" else "x"])
            other.append([f"{title}."])

    result = read(workbook(["Notes"], change=add), "a.xlsx")
    assert result.texts == [["Final."]]
    assert result.diagnostics.warnings == [
        "Sheet 'Sheet' is not read.",
        "Sheet 'Draft' is not read.",
    ]
    both = workbook(["Both"], change=add)
    with pytest.raises(InvalidRequestError, match="'Draft', 'Final' each hold a script"):
        lines_of(both)
    assert lines_of(both, sheet="draft") == [Line("Draft.", 2)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"<worksheet", b'<!DOCTYPE a [<!ENTITY big "text">]><worksheet'),
        (b"</sheetData>", b"<row"),
    ],
)
def test_a_damaged_or_expanding_sheet_is_refused(old, new):
    with pytest.raises(InvalidRequestError, match="damaged"):
        lines_of(with_sheet_xml(workbook(["text"], ["Go."]), old, new))


CELLS = st.text("=+-@'\" \t\r\n,;|#N/Aaé1", max_size=12).filter(clean)
NAMES = CELLS.map(clean)
LINES = st.builds(
    Line,
    text=CELLS.map(lambda text: text if "\n" not in text and "\r" not in text else f'{text}"'),
    speaker=st.none() | NAMES,
    id=st.none() | NAMES,
    seed=st.none() | st.integers(-9, 9),
    speed=st.none() | st.floats(0.25, 4),
    pause_seconds=st.none() | st.sampled_from([0.0, 1e-05, 1.2]),
)


@settings(derandomize=True, deadline=None)
@given(NAMES, st.lists(LINES, min_size=1, max_size=4))
def test_a_written_script_reads_back_the_same_and_holds_no_formula(title, lines):
    lines = [replace(line, row=row) for row, line in enumerate(lines, start=2)]
    text = io.StringIO(newline="")
    write_csv([Chapter(title, lines)], text, Diagnostics())
    result = read(text.getvalue(), "a.csv")
    assert (result.chapters, result.diagnostics.errors) == ([(title, lines)], [])
    text.seek(0)
    cells = [cell for row in csv.reader(text) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]
