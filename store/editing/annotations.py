"""Reads and writes a project's notes, sign-offs and dismissed checks."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, delete, func, insert, select, update

from configs.limits import MAX_PROJECT_NOTES
from store.database import Database, insert_if_absent, new_id, now, upsert
from store.errors import ConflictError, NotFoundError
from store.projects.projects import lock_project
from store.projects.records import Project, columns_of
from store.tables import dismissed_checks, notes, projects, sign_offs


@dataclass(frozen=True)
class StoredNote:
    id: str
    line_id: str
    text: str
    author: str
    created_at: datetime


@dataclass(frozen=True)
class StoredSignOff:
    chapter_id: str
    title: str
    audio: list[str]  # It has a hash of the takes and pauses of each file that was signed off.
    author: str
    key_id: str | None
    created_at: datetime


def list_notes(db: Database, project_id: str) -> list[StoredNote]:
    query = select(*columns_of(notes, StoredNote)).filter_by(project_id=project_id)
    with db.read() as tx:
        return [StoredNote(*row) for row in tx.execute(query.order_by(notes.c.created_at))]


def add_note(db: Database, project: Project, line_id: str, text: str, author: str) -> StoredNote:
    count = select(func.count()).where(notes.c.project_id == project.id)
    with _annotating(db, project) as tx:
        if tx.execute(count).scalar_one() >= MAX_PROJECT_NOTES:
            raise ConflictError(
                "too_many_notes", f"The project has {MAX_PROJECT_NOTES:,} notes. Resolve some."
            )
        note = StoredNote(new_id("note"), line_id, text, author, now(tx))
        tx.execute(insert(notes), vars(note) | {"project_id": project.id})
    return note


def remove_note(db: Database, project: Project, note_id: str) -> StoredNote:
    removing = delete(notes).filter_by(project_id=project.id, id=note_id)
    with _annotating(db, project) as tx:
        if row := tx.execute(removing.returning(*columns_of(notes, StoredNote))).one_or_none():
            return StoredNote(*row)
    raise NotFoundError(
        "note_not_found", f"The project has no note {note_id!r}. Someone may have resolved it."
    )


def list_sign_offs(db: Database, project_id: str) -> dict[str, StoredSignOff]:
    query = select(*columns_of(sign_offs, StoredSignOff)).filter_by(project_id=project_id)
    with db.read() as tx:
        return {row.chapter_id: StoredSignOff(*row) for row in tx.execute(query)}


def save_sign_off(
    db: Database,
    project: Project,
    chapter: tuple[str, str],
    audio: list[str],
    author: str,
    key_id: str | None,
) -> StoredSignOff:
    """`chapter` is its id and its title."""
    with _annotating(db, project) as tx:
        signed = StoredSignOff(*chapter, audio, author, key_id, now(tx))
        upsert(tx, sign_offs, vars(signed) | {"project_id": project.id})
    return signed


def remove_sign_off(db: Database, project: Project, chapter_id: str) -> None:
    with _annotating(db, project) as tx:
        tx.execute(delete(sign_offs).filter_by(project_id=project.id, chapter_id=chapter_id))


def list_dismissed(db: Database, project_id: str) -> Collection[str]:
    with db.read() as tx:
        return set(tx.scalars(select(dismissed_checks.c.id).filter_by(project_id=project_id)))


def set_dismissed(db: Database, project: Project, check_id: str, *, is_dismissed: bool) -> None:
    row = {"project_id": project.id, "id": check_id}
    with _annotating(db, project) as tx:
        if is_dismissed:
            tx.execute(insert_if_absent(tx, dismissed_checks).values(row))
        else:
            tx.execute(delete(dismissed_checks).filter_by(**row))


@contextmanager
def _annotating(db: Database, project: Project) -> Iterator[Connection]:
    """Count it as a person's work, so that retention keeps the project, but not as a revision."""
    with db.write() as tx:
        lock_project(tx, project.owner, project.id)
        yield tx
        touching = update(projects).filter_by(id=project.id)
        tx.execute(touching.values(is_edited=True, updated_at=now(tx)))
