"""Finds, lists, deletes and expires projects."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, delete, exists, func, literal, select, update

from store.database import Database, now
from store.errors import JobNotFoundError, ProjectNotFoundError
from store.garbage.rows import Removed
from store.jobs.controls import delete_job
from store.jobs.drafts import IS_VISIBLE
from store.projects.editions import discard_editions, purge_if_discarded
from store.projects.records import Project, columns_of
from store.states import ACTIVE
from store.tables import edition_chapters, jobs, project_files, projects

PROJECTS_PER_PAGE = 100

_COLUMNS = columns_of(projects, Project)
# Options can hold megabytes of inline text, and only some callers need them.
_WITHOUT_OPTIONS = [literal({}, c.type) if c is projects.c.options else c for c in _COLUMNS]
_OWN_JOB = (jobs.c.project_id == projects.c.id) & IS_VISIBLE
_STATUS = (
    select(jobs.c.id).where(_OWN_JOB).order_by(jobs.c.id.desc()).limit(1).scalar_subquery(),
    select(func.count())
    .where(edition_chapters.c.edition_id == projects.c.edition_id)
    .where(edition_chapters.c.version > edition_chapters.c.rendered_revision)
    .scalar_subquery(),
)
_LOCKING = select(*_WITHOUT_OPTIONS).with_for_update(key_share=True)


@dataclass(frozen=True)
class ProjectStatus:
    project: Project
    last_job_id: str | None
    changed_chapters: int


def get_project(db: Database, owner: str, project_id: str, *, with_options: bool = True) -> Project:
    query = select(*(_COLUMNS if with_options else _WITHOUT_OPTIONS))
    with db.read() as tx:
        row = tx.execute(query.where(_is_owned(owner, project_id))).one_or_none()
    if row is None:
        raise ProjectNotFoundError(project_id)
    return Project(*row)


def lock_project(tx: Connection, owner: str, project_id: str) -> Project:
    """Return it without its options. Call this before changing it, and after locking any job."""
    row = tx.execute(_LOCKING.where(_is_owned(owner, project_id))).one_or_none()
    if row is None:
        raise ProjectNotFoundError(project_id)
    return Project(*row)


def get_status(db: Database, owner: str, project_id: str) -> ProjectStatus:
    query = select(*_COLUMNS, *_STATUS).where(_is_owned(owner, project_id))
    with db.read() as tx:
        row = tx.execute(query).one_or_none()
    if row is None:
        raise ProjectNotFoundError(project_id)
    return ProjectStatus(Project(*row[:-2]), *row[-2:])


def list_projects(
    db: Database, owner: str, *, limit: int, before: str | None = None
) -> list[ProjectStatus]:
    """Return the owner's projects, newest first and without their options."""
    query = select(*_WITHOUT_OPTIONS, *_STATUS).where(projects.c.owner == owner)
    if before is not None:
        query = query.where(projects.c.id < before)
    with db.read() as tx:
        rows = tx.execute(query.order_by(projects.c.id.desc()).limit(limit))
        return [ProjectStatus(Project(*row[:-2]), *row[-2:]) for row in rows]


def delete_project(db: Database, owner: str, project_id: str) -> Removed:
    """Delete the project and its jobs. The caller deletes the blobs that nothing else names."""
    get_project(db, owner, project_id, with_options=False)
    with db.read() as tx:
        job_ids = tx.scalars(select(jobs.c.id).filter_by(project_id=project_id, owner=owner)).all()
    for job_id in job_ids:
        with suppress(JobNotFoundError):
            delete_job(db, owner, job_id)
    return _remove(db, _is_owned(owner, project_id))


def expire_projects(db: Database, age: timedelta, *, only_unedited: bool) -> Removed:
    """Remove one page of the projects that nobody has changed or rendered for this long.

    With `only_unedited`, a project also stays for as long as it has any job.
    """
    with db.read() as tx:
        is_expired = projects.c.updated_at <= now(tx) - age
        if only_unedited:
            is_expired &= ~projects.c.is_edited & ~exists().where(_OWN_JOB)
        else:
            is_expired &= ~exists().where(_OWN_JOB, jobs.c.status.in_(ACTIVE))
        page = tx.scalars(select(projects.c.id).where(is_expired).limit(PROJECTS_PER_PAGE)).all()
    # The condition is checked again, since a project may just have been edited.
    return _remove(db, projects.c.id.in_(page) & is_expired) if page else Removed()


def _remove(db: Database, which: ColumnElement[bool]) -> Removed:
    with db.write() as tx:
        blobs = list(tx.scalars(select(project_files.c.blob).join(projects).where(which)))
        removing = delete(projects).where(which).returning(projects.c.id, projects.c.edition_id)
        edition_ids = dict(tx.execute(removing).all())
        blobs += discard_editions(tx, list(edition_ids.values()))
    with db.write() as tx:  # Jobs are never locked while a project is.
        tx.execute(update(jobs).where(jobs.c.project_id.in_(edition_ids)).values(project_id=None))
    for edition_id in filter(None, edition_ids.values()):
        purge_if_discarded(db, edition_id)
    return Removed(len(edition_ids), blobs=blobs)


def _is_owned(owner: str, project_id: str) -> ColumnElement[bool]:
    return (projects.c.id == project_id) & (projects.c.owner == owner)
