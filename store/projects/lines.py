"""Reads a project's chapters, lines and conflicts. Use the snapshot that gave the project."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import JSON, ColumnElement, Select, Text, cast, select, tuple_

from store.database import Database
from store.jobs.drafts import ROWS_PER_PAGE
from store.projects.records import Conflict, Project, StoredChapter, StoredLine, columns_of
from store.tables import edition_chapters, edition_conflicts, edition_lines

PACKED_PER_PAGE = 2000

LineQuery = Select[*tuple[Any, ...]]

_line, _chapter = edition_lines.c, edition_chapters.c
_LINES = select(*columns_of(edition_lines, StoredLine)).order_by(_line.chapter, _line.position)
_CHAPTERS = select(*columns_of(edition_chapters, StoredChapter)).order_by(_chapter.position)
_IS_CHANGED = _line.version > (
    select(_chapter.rendered_revision)
    .where(_chapter.edition_id == _line.edition_id, _chapter.position == _line.chapter)
    .scalar_subquery()
)


@dataclass(frozen=True)
class LineFilter:
    chapter: int | None = None  # This is a chapter's position.
    row: int | None = None
    is_changed: bool | None = None
    is_skipped: bool | None = None


class PackedLine(NamedTuple):
    """It holds what rendering needs of a line, with its JSON still as text, which is quicker."""

    chapter: int
    position: int
    row: int | None
    is_skipped: bool
    is_removed: bool
    original: str | None
    edits: str
    identities: str | None


_PACKED = [
    cast(column, Text) if isinstance(column.type, JSON) else column
    for column in _line[PackedLine._fields]
]


def list_chapters(
    db: Database, project: Project, *, limit: int | None = None, after: int = -1
) -> list[StoredChapter]:
    return _chapters(db, project, _chapter.position > after, limit)


def chapters_at(
    db: Database, project: Project, positions: Collection[int]
) -> dict[int, StoredChapter]:
    return {c.position: c for c in _chapters(db, project, _chapter.position.in_(positions))}


def find_chapter(db: Database, project: Project, number_or_id: int | str) -> StoredChapter | None:
    column = _chapter.number if isinstance(number_or_id, int) else _chapter.id
    return next(iter(_chapters(db, project, column == number_or_id)), None)


def find_line(db: Database, project: Project, line_id: str) -> StoredLine | None:
    """Return the line even if it has been removed."""
    return next(iter(_lines(db, select_lines(project).where(_line.id == line_id))), None)


def list_lines(
    db: Database,
    project: Project,
    wanted: LineFilter,
    *,
    limit: int,
    after: StoredLine | None = None,
) -> list[StoredLine]:
    query = _filtered(select_lines(project, after), wanted).where(~_line.is_removed)
    return _lines(db, query.limit(limit))


def all_lines(
    db: Database, project: Project, wanted: LineFilter | None = None
) -> Iterator[StoredLine]:
    """Yield the lines in order, with those that were removed."""
    last = None
    while True:
        query = _filtered(select_lines(project, last), wanted or LineFilter())
        yield from (page := _lines(db, query.limit(ROWS_PER_PAGE)))
        if len(page) < ROWS_PER_PAGE:
            return
        last = page[-1]


def packed_lines(db: Database, project: Project) -> Iterator[PackedLine]:
    last = None
    while True:
        query = select_lines(project, last).with_only_columns(*_PACKED).limit(PACKED_PER_PAGE)
        with db.read() as tx:
            page = list(map(PackedLine._make, tx.execute(query).all()))
        yield from page
        if len(page) < PACKED_PER_PAGE:
            return
        last = page[-1]


def unpack_line(line: PackedLine) -> StoredLine:
    """Return the line without its id, version, group or history."""
    original, edits, identities = (json.loads(text) if text else None for text in line[-3:])
    place = line.chapter, line.position, line.row
    return StoredLine("", *place, 0, original, edits or {}, line.is_skipped, identities=identities)


def list_conflicts(
    db: Database, project: Project, *, limit: int, after: str = ""
) -> list[Conflict]:
    query = select(*columns_of(edition_conflicts, Conflict)).order_by(edition_conflicts.c.id)
    query = query.filter_by(edition_id=project.edition_id).where(edition_conflicts.c.id > after)
    with db.read() as tx:
        return [Conflict(*row) for row in tx.execute(query.limit(limit))]


def all_conflicts(db: Database, project: Project) -> Iterator[Conflict]:
    after = ""
    while page := list_conflicts(db, project, limit=ROWS_PER_PAGE, after=after):
        yield from page
        after = page[-1].id


def select_lines(project: Project, after: StoredLine | PackedLine | None = None) -> LineQuery:
    query = _LINES.where(_line.edition_id == project.edition_id)
    if after is None:
        return query
    return query.where(tuple_(_line.chapter, _line.position) > (after.chapter, after.position))


def _filtered(query: LineQuery, wanted: LineFilter) -> LineQuery:
    for column, value in (
        (_line.chapter, wanted.chapter),
        (_line.row, wanted.row),
        (_line.is_skipped, wanted.is_skipped),
    ):
        if value is not None:
            query = query.where(column == value)
    if wanted.is_changed is not None:
        query = query.where(_IS_CHANGED if wanted.is_changed else ~_IS_CHANGED)
    return query


def _lines(db: Database, query: LineQuery) -> list[StoredLine]:
    with db.read() as tx:
        return [StoredLine(*row) for row in tx.execute(query)]


def _chapters(
    db: Database, project: Project, which: ColumnElement[bool], limit: int | None = None
) -> list[StoredChapter]:
    query = _CHAPTERS.where(_chapter.edition_id == project.edition_id, which).limit(limit)
    with db.read() as tx:
        return [StoredChapter(*row) for row in tx.execute(query)]
