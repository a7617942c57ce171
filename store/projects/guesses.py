"""Reads the lines around an edit, and stores the speakers that were then guessed for them."""

from collections.abc import Sequence

from store.database import Database
from store.projects.line_writer import writing_lines
from store.projects.lines import select_lines
from store.projects.records import Project, StoredLine
from store.tables import edition_lines

_line = edition_lines.c


def lines_around(
    db: Database, project: Project, line: StoredLine, each_side: int
) -> list[StoredLine]:
    """Return the nearest lines of its chapter that are rendered, in order and with itself."""
    rendered = select_lines(project).filter_by(
        chapter=line.chapter, is_removed=False, is_skipped=False
    )
    earlier = rendered.where(_line.position < line.position).order_by(None)
    later = rendered.where(_line.position >= line.position)
    with db.read() as tx:
        rows = [
            *reversed(tx.execute(earlier.order_by(_line.position.desc()).limit(each_side)).all()),
            *tx.execute(later.limit(each_side + 1)),
        ]
    return [StoredLine(*row) for row in rows]


def store_guesses(db: Database, project: Project, lines: Sequence[StoredLine]) -> None:
    """Store each line's `original`. Its version stays, so that nobody's next edit is refused."""
    with writing_lines(db, project.owner, project.id) as writer:
        for line in lines if writer.project.edition_id == project.edition_id else ():
            writer.replace_original(line)
