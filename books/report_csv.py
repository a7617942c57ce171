"""The report as a table, in which no cell runs as a formula."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from books.manuscripts.tables.formula_escaping import escape_formula
from books.report import head_of, in_chunks, rows_of
from rhapsode_schema.reports import MeasuredLimit, ReportRow, ReportSegment, SignedChapter
from store.database import Database
from store.jobs.status import Job
from store.states import Choice

FILE_NAME = "report.csv"
COLUMNS = [
    "row",
    "chapter",
    "status",
    "text",
    "spoken",
    "heard",
    "score",
    "retakes",
    "file",
    "start_seconds",
    "end_seconds",
    "reason",
]


def as_csv(db: Database, job: Job, warnings: list[str]) -> Iterator[bytes]:
    """Yield the report with a byte order mark, without which Excel misreads UTF-8."""
    head = head_of(db, job, warnings)
    lines = chain(
        [dict(zip(COLUMNS, COLUMNS, strict=True))],
        map(_row_cells, rows_of(db, job.id)),
        (dict(each) | {"status": "left_out"} for each in head.left_out),
        (_limit_cells(each["file"], limit) for each in head.mastering for limit in each["limits"]),
        map(_sign_off_cells, head.sign_offs),
        ({"status": "warning", "reason": warning} for warning in head.warnings),
    )
    return in_chunks(chain(["\ufeff"], map(_csv_line, lines)))


def _row_cells(row: ReportRow) -> dict[str, Any]:
    def notes(each: ReportSegment) -> Iterator[str]:
        place = f"Segment {each.segment}: " * (len(row.segments) > 1)
        if each.reason:
            yield place + each.reason
        if each.choice == Choice.CORRECT:
            yield f"{place}Corrected in review."

    reason = " ".join(note for each in row.segments for note in notes(each))
    return dict(row) | {"reason": reason}


def _sign_off_cells(signed: SignedChapter) -> dict[str, Any]:
    reason = f"Signed off by {signed.by} at {signed.at:%Y-%m-%d %H:%M} UTC."
    return {"chapter": signed.chapter, "status": "signed_off", "reason": reason}


def _limit_cells(file: str, limit: MeasuredLimit) -> dict[str, Any]:
    bounds: Sequence[tuple[str, float | None]] = (
        ("at least", limit["lowest"]),
        ("at most", limit["highest"]),
    )
    allowed = " and ".join(f"{words} {bound:g}" for words, bound in bounds if bound is not None)
    measured = f"{limit['measured']:g} {limit['unit']}".strip()
    return {
        "status": "limit_met" if limit["passed"] else "limit_missed",
        "file": file,
        "reason": f"{limit['name']}: {measured}. The limit is {allowed}.",
    }


def _csv_line(cells: dict[str, Any]) -> str:
    return csv_line(cells.get(name) for name in COLUMNS)


def csv_line(values: Iterable[object]) -> str:
    line = io.StringIO()
    # All in quotes: a spreadsheet that splits at semicolons must not find a formula after one.
    writer = csv.writer(line, quoting=csv.QUOTE_ALL)
    writer.writerow("" if value is None else escape_formula(str(value)) for value in values)
    return line.getvalue()
