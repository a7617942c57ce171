"""Reads a chapter's lines by their count from its start, and the whole book's speakers."""

from collections import defaultdict

from sqlalchemy import ColumnElement, func, select

from store.database import Database
from store.projects.lines import select_lines
from store.projects.records import Project, StoredLine
from store.tables import edition_lines

_line = edition_lines.c


def lines_at(
    db: Database, project: Project, chapter: int, offset: int, limit: int
) -> list[StoredLine]:
    query = select_lines(project).where(_is_in(chapter)).offset(offset).limit(limit)
    with db.read() as tx:
        return [StoredLine(*row) for row in tx.execute(query)]


def offset_of(db: Database, project: Project, line: StoredLine) -> int:
    earlier = select(func.count()).where(_line.edition_id == project.edition_id)
    with db.read() as tx:
        counting = earlier.where(_is_in(line.chapter), _line.position < line.position)
        return tx.execute(counting).scalar_one()


def speakers_of(db: Database, project: Project) -> dict[int, list[tuple[str, float | None]]]:
    """Return the speaker and confidence of each rendered line that has one, by chapter."""
    query = select_lines(project).with_only_columns(_line.chapter, _line.original, _line.edits)
    found = defaultdict(list)
    with db.read() as tx:
        for chapter, original, edits in tx.execute(
            query.filter_by(is_removed=False, is_skipped=False)
        ):
            values = StoredLine("", chapter, 0, None, 0, original, edits).values
            if "speaker" in values:
                found[chapter].append((values["speaker"], values.get("confidence")))
    return dict(found)


def _is_in(chapter: int) -> ColumnElement[bool]:
    return (_line.chapter == chapter) & ~_line.is_removed
