"""Creates a project, and changes its options and its edition, in the caller's transaction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, or_, select, update

from store.database import now
from store.errors import ProjectChangedError
from store.projects.editions import discard_editions
from store.projects.projects import lock_project
from store.projects.records import Fields, Project
from store.tables import edition_chapters, project_files, projects


@dataclass(frozen=True)
class NewEdition:
    id: str
    base_revision: int  # Its lines were matched to those of this revision.
    manuscript_title: str
    line_count: int
    conflict_count: int
    last_row: int
    make_current: Callable[[Connection], None]


def create_project(
    tx: Connection, project_id: str, owner: str, *, title: str, review_name: str
) -> None:
    """Add an empty project, whose options and edition the caller then saves."""
    moment = now(tx)
    zeros = ("options_version", "revision", "line_count", "conflict_count", "last_row")
    tx.execute(
        insert(projects),
        {"id": project_id, "owner": owner, "title": title, "manuscript_title": title}
        | {"review_name": review_name, "options": {}, "created_at": moment, "updated_at": moment}
        | dict.fromkeys(zeros, 0),
    )


class ProjectWriter:
    """Changes a project under its lock. All the changes make one revision, at `finish`."""

    def __init__(self, tx: Connection, owner: str, project_id: str) -> None:
        self.project: Project = lock_project(tx, owner, project_id)
        self._tx = tx
        self._is_own = projects.c.id == project_id
        self.options: Fields = tx.execute(
            select(projects.c.options).where(self._is_own)
        ).scalar_one()
        self._values: Fields = {}

    def switch_edition(self, edition: NewEdition) -> None:
        """Raise `ProjectChangedError` if the project was edited while the edition was made."""
        if self.project.revision != edition.base_revision:
            raise ProjectChangedError
        edition.make_current(self._tx)
        if self.project.edition_id is not None:
            discard_editions(self._tx, [self.project.edition_id])
        self._values |= {
            "edition_id": edition.id,
            "manuscript_title": edition.manuscript_title,
            "line_count": edition.line_count,
            "conflict_count": edition.conflict_count,
            "last_row": edition.last_row,
        }

    def set_options(self, options: Fields, blobs: Sequence[str]) -> None:
        """`blobs` are those of the files that the options name."""
        self.options = options
        self._values |= {"options": options, "options_version": self.project.options_version + 1}
        own = {"project_id": self.project.id}
        self._tx.execute(delete(project_files).filter_by(**own))
        rows = [own | {"position": place, "blob": blob} for place, blob in enumerate(blobs)]
        self._tx.execute(insert(project_files), rows)

    def mark_rendered(
        self, job_id: str, edition_id: str, revision: int, numbers: Sequence[range] | None
    ) -> None:
        """Record that a job has the chapters with these numbers, or all, as of that revision."""
        marking = update(edition_chapters).where(
            edition_chapters.c.edition_id == edition_id,
            edition_chapters.c.rendered_revision <= revision,
        )
        if numbers is not None:
            number = edition_chapters.c.number
            picked = (number.between(each[0], each[-1]) for each in numbers)
            marking = marking.where(or_(number.is_(None), *picked))
        self._tx.execute(marking.values(rendered_revision=revision, job_id=job_id))

    def finish(self, *, needs_render: bool, is_edit: bool = False) -> None:
        project, values = self.project, self._values
        if is_edit and not values:
            return
        if values:
            untitled = values.get("manuscript_title", project.manuscript_title)
            values["title"] = self.options.get("title") or untitled
            values["revision"] = project.revision + 1
        if "edition_id" in values:
            values["review_title"] = project.review_title or values["title"].casefold()
        values |= {"needs_render": needs_render, "is_edited": project.is_edited or is_edit}
        self._tx.execute(
            update(projects).where(self._is_own).values(**values, updated_at=now(self._tx))
        )
