"""The routes of a project's overview, its list of what to check, its notes and its sign-offs."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query
from fastapi.concurrency import run_in_threadpool

from books.editing import overview
from books.editing.script import show_note
from books.errors import InvalidRequestError
from books.projects.editing import present_line
from rhapsode_schema import editing as schema
from service.api.context import Caller, CallerParam, ProjectId
from service.api.project_lines import LineId, chapter_named, reading_project
from service.api.project_script import Offset, run_on_project
from store.editing import annotations
from store.projects.lines import find_line
from store.projects.projects import get_project
from store.projects.records import Project, StoredChapter

ChapterName = Annotated[str, Path(pattern=r"^\w+$", description="Its number or id.")]
DoubtId = Annotated[
    str,
    Path(pattern=r"^(reading|name)_[0-9a-f]{16}$", description="That of a reading or a name."),
]

router = APIRouter(prefix="/v1/projects/{project_id}", tags=["editing"])


@router.get("/overview")
async def get_overview(
    project_id: ProjectId,
    caller: CallerParam,
    first: Annotated[str | None, Query(description="The id of the chapter to read first.")] = None,
) -> schema.Overview:
    """Get each chapter's state: what has changed since its render, and who has signed it off."""
    return await run_on_project(caller, project_id, partial(overview.overview, first=first))


@router.get("/checks")
async def list_checks(
    project_id: ProjectId,
    caller: CallerParam,
    kind: schema.CheckKind | None = None,
    limit: Annotated[int, Query(ge=1, le=5000)] = 5000,
    cursor: Offset = "0",
) -> schema.CheckPage:
    """List what a person should check, in reading order."""
    span = slice(int(cursor), int(cursor) + limit)
    return await run_on_project(
        caller, project_id, partial(overview.check_page, kind=kind, span=span)
    )


@router.put("/checks/{check_id}/dismissal", status_code=204)
def dismiss_check(project_id: ProjectId, check_id: DoubtId, caller: CallerParam) -> None:
    """Take a doubtful reading or an unknown name off the list, since it sounds right."""
    project = _project(caller, project_id)
    annotations.set_dismissed(caller.backends.db, project, check_id, is_dismissed=True)


@router.delete("/checks/{check_id}/dismissal", status_code=204)
def restore_check(project_id: ProjectId, check_id: DoubtId, caller: CallerParam) -> None:
    project = _project(caller, project_id)
    annotations.set_dismissed(caller.backends.db, project, check_id, is_dismissed=False)


@router.post("/lines/{line_id}/notes", status_code=201)
def add_note(
    project_id: ProjectId, line_id: LineId, note: schema.NewNote, caller: CallerParam
) -> schema.LineNote:
    """Leave a note on a line. It stays among the checks until it is resolved."""
    with reading_project(caller, project_id) as (db, project):
        present_line(find_line(db, project, line_id), line_id)
    if not note.text:
        raise InvalidRequestError("The note is blank. Write something.", param="text")
    author = note.by or caller.owner
    return show_note(annotations.add_note(caller.backends.db, project, line_id, note.text, author))


@router.delete("/notes/{note_id}")
def resolve_note(
    project_id: ProjectId, note_id: Annotated[str, Path(pattern=r"^\w+$")], caller: CallerParam
) -> schema.LineNote:
    """Remove a note, and respond with what it said."""
    project = _project(caller, project_id)
    return show_note(annotations.remove_note(caller.backends.db, project, note_id))


@router.put("/chapters/{chapter}/sign-off")
async def sign_off_chapter(
    project_id: ProjectId,
    chapter: ChapterName,
    caller: CallerParam,
    request: schema.NewSignOff | None = None,
) -> schema.SignOff:
    """Sign off a chapter's audio as it was last rendered. A change to that audio reopens it."""
    _, found = await run_in_threadpool(_chapter, caller, project_id, chapter)
    work = partial(
        overview.sign_off,
        chapter=found,
        request=request or schema.NewSignOff(),
        key_id=caller.key_id,
    )
    return await run_on_project(caller, project_id, work)


@router.delete("/chapters/{chapter}/sign-off", status_code=204)
def withdraw_sign_off(project_id: ProjectId, chapter: ChapterName, caller: CallerParam) -> None:
    project, found = _chapter(caller, project_id, chapter)
    annotations.remove_sign_off(caller.backends.db, project, found.id)


def _project(caller: Caller, project_id: str) -> Project:
    return get_project(caller.backends.db, caller.owner, project_id, with_options=False)


def _chapter(caller: Caller, project_id: str, name: str) -> tuple[Project, StoredChapter]:
    with reading_project(caller, project_id) as (db, project):
        return project, chapter_named(db, project, name)
