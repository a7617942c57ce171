"""Changes a project's lines and conflicts under the project's lock."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from sqlalchemy import Connection, delete, func, insert, select, update

from store.database import Database, now
from store.projects.lines import LineQuery, select_lines
from store.projects.projects import lock_project
from store.projects.records import (
    POSITION_GAP,
    Conflict,
    Project,
    StoredChapter,
    StoredLine,
    columns_of,
)
from store.tables import edition_chapters, edition_conflicts, edition_lines, notes, projects

_line, _chapter = edition_lines.c, edition_chapters.c


class LineWriter:
    """Reads and writes the lines of a locked project. All its writes make one revision."""

    def __init__(self, tx: Connection, project: Project) -> None:
        self.project = project
        self.revision = project.revision + 1
        self.moment = now(tx)
        self._tx = tx
        self._edition = {"edition_id": project.edition_id}
        self._counts: dict[str, int] = {}

    def find(self, line_id: str) -> StoredLine | None:
        return self._first(select_lines(self.project).where(_line.id == line_id))

    def next_in_chapter(self, line: StoredLine) -> StoredLine | None:
        later = select_lines(self.project, line)
        return self._first(later.where(_line.chapter == line.chapter, ~_line.is_removed))

    def group_of(self, line: StoredLine) -> list[StoredLine]:
        if line.group_id is None:
            return [line]
        # Ordering in the query would make it walk the whole edition's index.
        members = select_lines(self.project).where(_line.group_id == line.group_id).order_by(None)
        found = (StoredLine(*row) for row in self._tx.execute(members))
        return sorted(found, key=lambda each: each.position)

    def chapter_of(self, line: StoredLine) -> StoredChapter:
        query = select(*columns_of(edition_chapters, StoredChapter))
        own = query.filter_by(**self._edition, position=line.chapter)
        return StoredChapter(*self._tx.execute(own).one())

    def replace(self, old: StoredLine, new: StoredLine) -> StoredLine:
        new = replace(new, version=self.revision)
        # An insertion may have moved the line since it was read.
        row = {name: value for name, value in vars(new).items() if name != "position"}
        self._tx.execute(update(edition_lines).filter_by(**self._edition, id=old.id), row)
        self._recount(new, old.is_removed - new.is_removed, new.is_spoken - old.is_spoken)
        return new

    def replace_original(self, line: StoredLine) -> None:
        """Only its chapter gets a new version. The line's text must be as it was."""
        own = update(edition_lines).filter_by(**self._edition, id=line.id)
        self._tx.execute(own.values(original=line.original))
        self._recount(line, 0, 0)

    def insert(self, line: StoredLine) -> StoredLine:
        """Put the line at its position, before any line that has it, and give it the next row."""
        gap_end = line.position - line.position % POSITION_GAP + POSITION_GAP
        self._tx.execute(
            update(edition_lines)
            .filter_by(**self._edition, chapter=line.chapter)
            .where(_line.position >= line.position, _line.position < gap_end)
            .values(position=_line.position + 1)
        )
        line = replace(line, row=self._count("last_row", 1), version=self.revision)
        self._tx.execute(insert(edition_lines), vars(line) | self._edition)
        self._recount(line, 1, int(line.is_spoken))
        return line

    def move_notes(self, old: StoredLine, new: StoredLine) -> None:
        own = update(notes).filter_by(project_id=self.project.id, line_id=old.id)
        self._tx.execute(own.values(line_id=new.id))

    def add_conflict(self, conflict: Conflict) -> None:
        self._tx.execute(insert(edition_conflicts), vars(conflict) | self._edition)
        self._count("conflict_count", 1)

    def dismiss_conflicts(self, conflict_id: str | None) -> int:
        """Dismiss one conflict, or all of them if none is named. Return how many there were."""
        chosen = self._edition | ({"id": conflict_id} if conflict_id else {})
        if count := self._tx.execute(delete(edition_conflicts).filter_by(**chosen)).rowcount:
            self._count("conflict_count", -count)
        return count

    def finish(self) -> None:
        if self._counts:
            revised = {"revision": self.revision, "is_edited": True, "updated_at": self.moment}
            self._tx.execute(update(projects).filter_by(id=self.project.id), revised | self._counts)

    def _count(self, name: str, change: int) -> int:
        self._counts[name] = self._counts.get(name, getattr(self.project, name)) + change
        return self._counts[name]

    def _recount(self, line: StoredLine, lines: int, spoken: int) -> None:
        self._count("line_count", lines)
        of_edition = update(edition_chapters).filter_by(**self._edition)
        own = of_edition.filter_by(position=line.chapter)
        counting = own.values(
            version=self.revision,
            line_count=_chapter.line_count + lines,
            spoken_count=_chapter.spoken_count + spoken,
        )
        left = self._tx.execute(counting.returning(_chapter.spoken_count)).scalar_one()
        if spoken and left == max(spoken, 0):  # The chapter has gained or lost its file.
            earlier = select(func.coalesce(func.max(_chapter.number), 0)).filter_by(**self._edition)
            last = self._tx.execute(earlier.where(_chapter.position < line.chapter)).scalar_one()
            self._tx.execute(own.values(number=last + 1 if left else None))
            later = of_edition.where(_chapter.position > line.chapter)
            self._tx.execute(later.values(number=_chapter.number + spoken))

    def _first(self, query: LineQuery) -> StoredLine | None:
        row = self._tx.execute(query.limit(1)).first()
        return None if row is None else StoredLine(*row)


@contextmanager
def writing_lines(db: Database, owner: str, project_id: str) -> Iterator[LineWriter]:
    with db.write() as tx:
        yield (writer := LineWriter(tx, lock_project(tx, owner, project_id)))
        writer.finish()
