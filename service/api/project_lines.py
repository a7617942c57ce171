"""The routes of a project's chapters, lines and conflicts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query

from books.errors import InvalidRequestError
from books.projects.conflicts import shown_fields
from books.projects.editing import Edited, Editor, present_line
from books.projects.presenting import show_chapter, show_line
from rhapsode_schema import projects as schema
from service.api.context import Caller, CallerParam, ProjectId
from service.api.projects import next_cursor
from service.api.requests import MAX_ROW
from service.api.submission import KeyHeader, key_in
from store.database import Database
from store.errors import NotFoundError
from store.projects import lines
from store.projects.line_writer import writing_lines
from store.projects.projects import get_project
from store.projects.records import Project, StoredChapter, StoredLine

router = APIRouter(prefix="/v1/projects/{project_id}", tags=["projects"])

Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[str | None, Query(pattern=r"^\w+$")]


async def _line_id(line_id: Annotated[str, Path()]) -> str:
    if not line_id.isprintable():  # PostgreSQL cannot even look for a NUL.
        present_line(None, line_id)
    return line_id


async def _editor(project_id: ProjectId, caller: CallerParam) -> Editor:
    return Editor(caller.backends, caller.owner, project_id, caller.key_id)


LineId = Annotated[str, Depends(_line_id)]
EditorParam = Annotated[Editor, Depends(_editor)]


@router.get("/chapters")
def list_chapters(
    project_id: ProjectId, caller: CallerParam, limit: Limit = 1000, cursor: Cursor = None
) -> schema.ChapterPage:
    with reading_project(caller, project_id) as (db, project):
        after = chapter_named(db, project, cursor).position if cursor else -1
        found = lines.list_chapters(db, project, limit=limit + 1, after=after)
    return schema.ChapterPage(
        data=[show_chapter(chapter) for chapter in found[:limit]],
        next_cursor=next_cursor(found, limit, lambda chapter: chapter.id),
    )


@router.get("/lines")
def list_lines(
    project_id: ProjectId,
    caller: CallerParam,
    chapter: Annotated[
        str | None, Query(pattern=r"^\w+$", description="A chapter's number or id.")
    ] = None,
    row: Annotated[int | None, Query(ge=1, le=MAX_ROW)] = None,
    changed: Annotated[bool | None, Query(description="Since the last render.")] = None,
    skipped: bool | None = None,
    limit: Limit = 200,
    cursor: Cursor = None,
) -> schema.LinePage:
    """List the lines in reading order."""
    with reading_project(caller, project_id) as (db, project):
        after = lines.find_line(db, project, cursor) if cursor else None
        if cursor and after is None:
            raise InvalidRequestError(
                "The cursor's line is not in the project. Start again without it.", param="cursor"
            )
        position = chapter_named(db, project, chapter).position if chapter else None
        wanted = lines.LineFilter(position, row, changed, skipped)
        found = lines.list_lines(db, project, wanted, limit=limit + 1, after=after)
        return schema.LinePage(
            data=present_lines(db, project, found[:limit]),
            next_cursor=next_cursor(found, limit, lambda line: line.id),
        )


@router.post("/lines", status_code=201)
def add_line(
    new: schema.NewLine, editor: EditorParam, idempotency_key: KeyHeader = None
) -> schema.ProjectLine:
    """Add a line next to another, in that one's chapter."""
    neighbour = new.before or new.after
    if not neighbour or (new.before and new.after):
        raise InvalidRequestError(
            "Say where the line goes, with a line's id as either after or before.", param="after"
        )
    key = key_in(idempotency_key)
    return _show(editor.add(neighbour, new.given("text"), is_before=bool(new.before), key=key))[0]


@router.get("/lines/{line_id}")
def get_line(project_id: ProjectId, line_id: LineId, caller: CallerParam) -> schema.ProjectLine:
    with reading_project(caller, project_id) as (db, project):
        line = present_line(lines.find_line(db, project, line_id), line_id)
        return present_lines(db, project, [line])[0]


@router.patch("/lines/{line_id}")
def change_line(
    line_id: LineId, change: schema.LineChange, editor: EditorParam
) -> schema.ProjectLine:
    """Change the fields that are sent. Send `version` too where several people edit."""
    return _show(editor.change(line_id, change.version, change.given("text")))[0]


@router.delete("/lines/{line_id}", status_code=204)
def remove_line(line_id: LineId, editor: EditorParam, version: int | None = None) -> None:
    """Remove a line that was added. A line of the manuscript is skipped instead."""
    editor.remove(line_id, version)


@router.post("/lines/{line_id}/split")
def split_line(line_id: LineId, split: schema.LineSplit, editor: EditorParam) -> schema.LinePage:
    """Make two lines of one. The first keeps the id."""
    return schema.LinePage(data=_show(editor.split(line_id, split.version, split.at)))


@router.post("/lines/{line_id}/merge")
def merge_line(
    line_id: LineId, editor: EditorParam, action: schema.LineAction | None = None
) -> schema.ProjectLine:
    """Join the next line to this one, which keeps its id and its settings."""
    return _show(editor.merge(line_id, action.version if action else None))[0]


@router.post("/lines/{line_id}/revert")
def revert_line(
    line_id: LineId, editor: EditorParam, action: schema.LineAction | None = None
) -> schema.LinePage:
    """Go back to the manuscript, for this line and any that it was split or merged with."""
    restored = editor.revert(line_id, action.version if action else None)
    return schema.LinePage(data=_show(restored))


@router.get("/lines/{line_id}/history")
def get_line_history(
    project_id: ProjectId, line_id: LineId, caller: CallerParam
) -> schema.LineHistory:
    with reading_project(caller, project_id) as (db, project):
        line = present_line(lines.find_line(db, project, line_id), line_id)
    edits = [
        schema.LineEdit(
            version=entry["version"],
            at=entry["at"],
            key=entry["by"],
            values=shown_fields((line.original or {}) | entry["edits"] | entry),
        )
        for entry in line.history or ()
    ]
    return schema.LineHistory(original=line.original and shown_fields(line.original), edits=edits)


@router.get("/conflicts")
def list_conflicts(
    project_id: ProjectId, caller: CallerParam, limit: Limit = 200, cursor: Cursor = None
) -> schema.ConflictPage:
    """List the edits that a new manuscript or another person overruled, oldest first."""
    with reading_project(caller, project_id) as (db, project):
        found = lines.list_conflicts(db, project, limit=limit + 1, after=cursor or "")
    return schema.ConflictPage(
        data=[schema.Conflict(id=each.id, **each.content) for each in found[:limit]],
        next_cursor=next_cursor(found, limit, lambda each: each.id),
    )


@router.delete("/conflicts", status_code=204)
def dismiss_conflicts(project_id: ProjectId, caller: CallerParam) -> None:
    with writing_lines(caller.backends.db, caller.owner, project_id) as writer:
        writer.dismiss_conflicts(None)


@router.delete("/conflicts/{conflict_id}", status_code=204)
def dismiss_conflict(project_id: ProjectId, conflict_id: str, caller: CallerParam) -> None:
    with writing_lines(caller.backends.db, caller.owner, project_id) as writer:
        if not (conflict_id.isprintable() and writer.dismiss_conflicts(conflict_id)):
            raise NotFoundError(
                "conflict_not_found",
                f"The project has no conflict {conflict_id!r}. It may have been dismissed.",
            )


@contextmanager
def reading_project(caller: Caller, project_id: str) -> Iterator[tuple[Database, Project]]:
    """Yield a snapshot, in which a new manuscript cannot replace the lines half-way through."""
    with caller.backends.db.snapshot() as db:
        yield db, get_project(db, caller.owner, project_id, with_options=False)


def chapter_named(db: Database, project: Project, name: str) -> StoredChapter:
    is_number = name.isdecimal() and len(name) < len(str(MAX_ROW))
    if chapter := lines.find_chapter(db, project, int(name) if is_number else name):
        return chapter
    raise NotFoundError(
        "chapter_not_found",
        f"The project has no chapter with the number or id {name!r}. "
        f"List them with GET /v1/projects/{project.id}/chapters.",
    )


def present_lines(
    db: Database, project: Project, found: Sequence[StoredLine]
) -> list[schema.ProjectLine]:
    chapters = lines.chapters_at(db, project, {line.chapter for line in found})
    return [show_line(line, chapters[line.chapter]) for line in found]


def _show(edited: Edited) -> list[schema.ProjectLine]:
    return [show_line(line, edited.chapter) for line in edited.lines]
