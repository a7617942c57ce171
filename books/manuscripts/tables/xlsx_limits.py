"""Gives openpyxl each part of a workbook only once it is known to be of a safe size and shape."""

import io
from contextlib import suppress
from typing import IO, Any
from xml.parsers import expat

from openpyxl.reader.excel import ExcelReader

from books.budget import Budget
from books.errors import past_limit
from books.manuscripts.archives import Archive, damaged
from books.manuscripts.markup.parser import count_elements
from configs import limits
from configs.limits import MB

AS_CSV = "Save the one sheet as CSV, or split it."

_RECORDS = ("row", "si")  # openpyxl frees the content of these as it reads.


def open_workbook(file: IO[bytes], archive: Archive) -> Any:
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
