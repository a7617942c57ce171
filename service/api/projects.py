"""The routes of projects. Those of their lines are in `project_lines.py`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, Self, TypeVar

from fastapi import APIRouter, Depends, Form, Query, Response, UploadFile
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import Field, ModelWrapValidatorHandler, PrivateAttr, model_validator

from books.errors import InvalidRequestError
from books.projects.export import export_cast, export_csv
from books.projects.options import NOT_KEPT, with_projects_options
from books.projects.revising import add_version, change_options, estimate
from books.spec import BookSpec
from books.uploads import StoredFile, Uploads
from models.keys import digest
from rhapsode_schema import projects as schema
from rhapsode_schema.details import BOOK_DETAILS
from rhapsode_schema.options import BookOptions
from rhapsode_schema.responses import Job
from service.api.context import Caller, CallerParam, ProjectId, refuse_repeated_fields
from service.api.requests import BookRequest
from service.api.submission import KeyHeader, accept, in_project, is_quick, run_planning, to_spec
from store.garbage.blobs import delete_if_unnamed
from store.projects import projects
from store.projects.editions import get_edition

router = APIRouter(prefix="/v1/projects", tags=["projects"])

T = TypeVar("T")


class _OptionChanges(BookOptions[UploadFile], frozen=True):
    _sent: set[str] = PrivateAttr(set())

    @model_validator(mode="wrap")
    @classmethod
    def _note_what_was_sent(cls, body: Any, parse: ModelWrapValidatorHandler[Self]) -> Self:
        """Parsing drops a null, which here restores an option's default."""
        parsed = parse(body)
        parsed._sent = set(body) if isinstance(body, dict) else parsed._sent
        return parsed

    def given(self) -> dict[str, Any]:
        if unknown := sorted(
            self._sent - type(self).model_fields.keys() | self._sent & {"project"}
        ):
            message = f"The field {unknown[0]!r} is not supported. Leave it out."
            raise InvalidRequestError(message, param=unknown[0])
        return {name: getattr(self, name) for name in self._sent & BookOptions.model_fields.keys()}


class RenderRequest(_OptionChanges, frozen=True):
    """An option that is left out stays as it was last time. Null restores its default."""

    dry_run: bool = Field(False, description="Respond with the cost, and queue nothing.")


class ProjectChange(_OptionChanges, frozen=True):
    """An option that is left out stays as it is. Null restores its default."""

    options_version: int | None = Field(None, description="If it is old, that is a 409.")


@router.get("")
def list_projects(
    caller: CallerParam,
    limit: Annotated[int, Query(ge=1, le=200)] = 20,
    cursor: Annotated[str | None, Query(pattern=r"^project_[0-9a-f]+$")] = None,
) -> schema.ProjectPage:
    """List projects, newest first."""
    found = projects.list_projects(caller.backends.db, caller.owner, limit=limit + 1, before=cursor)
    return schema.ProjectPage(
        data=[present_project(each) for each in found[:limit]],
        next_cursor=next_cursor(found, limit, lambda each: each.project.id),
    )


@router.get("/{project_id}")
def get_project(project_id: ProjectId, caller: CallerParam) -> schema.ProjectDetails:
    with caller.backends.db.snapshot() as db:
        status = projects.get_status(db, caller.owner, project_id)
        project = status.project
        stated = get_edition(db, project.edition_id).details if project.edition_id else {}
    options = dict(project.options)
    details = {name: options.get(name) or stated.get(name) for name in (*BOOK_DETAILS, "language")}
    return schema.ProjectDetails(
        **dict(present_project(status)),
        manuscript=options.pop("file"),
        details={name: value for name, value in details.items() if value},
        cast=BookOptions[StoredFile](cast=options.get("cast", [])).voices_by_speaker,
        options=options,
        options_version=project.options_version,
    )


@router.patch("/{project_id}")
def change_project(
    project_id: ProjectId, change: ProjectChange, caller: CallerParam
) -> schema.ProjectDetails:
    """Change its details, cast, lexicons or other options, without rendering it."""
    given = change.given()
    if names := sorted(NOT_KEPT & given.keys()):
        raise InvalidRequestError(f"Send {names[0]} with a render.", param=names[0])
    change_options(caller.backends, caller.owner, project_id, given, change.options_version)
    return get_project(project_id, caller)


@router.delete("/{project_id}", status_code=204)
def delete_project(project_id: ProjectId, caller: CallerParam) -> None:
    """Delete the project, its manuscript and all of its jobs."""
    backends = caller.backends
    removed = projects.delete_project(backends.db, caller.owner, project_id)
    delete_if_unnamed(backends.db, backends.blobs, removed.blobs)


@router.post(
    "/{project_id}/render",
    status_code=202,
    response_model=Job,
    responses={200: {"model": schema.RenderCost, "description": "The cost, for a dry run."}},
)
async def render_project(
    project_id: ProjectId,
    caller: CallerParam,
    response: Response,
    request: RenderRequest | None = None,
    idempotency_key: KeyHeader = None,
) -> Job | Response:
    """Queue a job for the project as it is now. Only what has changed is made again."""
    backends, given = caller.backends, request.given() if request else {}
    project = await run_in_threadpool(projects.get_project, backends.db, caller.owner, project_id)
    spec, uploads = with_projects_options(project, given), Uploads(backends, caller.owner)
    if request and request.dry_run:
        return await _respond(caller, partial(estimate, spec=spec), spec, uploads)
    identity = digest([project_id, given])
    return await accept(caller, spec, uploads, response, idempotency_key, identity)


@router.post(
    "/{project_id}/manuscript",
    response_model=schema.ManuscriptVersion,
    dependencies=[Depends(refuse_repeated_fields)],
)
async def add_manuscript_version(
    project_id: ProjectId,
    request: Annotated[BookRequest, Form(media_type="multipart/form-data")],
    caller: CallerParam,
) -> Response:
    """Match a new version of the manuscript to the lines, and keep their edits where it can."""
    spec, uploads = await run_in_threadpool(to_spec, caller, request, BookSpec)
    spec = await run_in_threadpool(in_project, caller, project_id, spec, request)
    work = partial(add_version, spec=spec, is_dry_run=request.dry_run)
    return await _respond(caller, work, spec, uploads)


@router.get(
    "/{project_id}/export", response_class=Response, responses={200: {"content": {"text/csv": {}}}}
)
def export_project(project_id: ProjectId, caller: CallerParam) -> Response:
    """Download the lines as a book's CSV, with their edits and without the skipped ones."""
    content = export_csv(caller.backends, caller.owner, project_id)
    headers = {"Content-Disposition": f'attachment; filename="{project_id}.csv"'}
    return StreamingResponse(content, media_type="text/csv", headers=headers)


@router.get(
    "/{project_id}/cast", response_class=Response, responses={200: {"content": {"text/csv": {}}}}
)
async def download_cast(project_id: ProjectId, caller: CallerParam) -> Response:
    """Download the characters and their voices, to edit and send back as `cast_file`."""
    backends = caller.backends
    project = await run_in_threadpool(projects.get_project, backends.db, caller.owner, project_id)
    work = partial(export_cast, spec=with_projects_options(project, {}))
    table = await run_planning(caller, work, Uploads(backends, caller.owner))
    headers = {"Content-Disposition": f'attachment; filename="{project_id}.cast.csv"'}
    return Response(table.encode("utf-8-sig"), media_type="text/csv", headers=headers)


def present_project(status: projects.ProjectStatus) -> schema.Project:
    project = status.project
    return schema.Project(
        id=project.id,
        title=project.title,
        book=project.review_name,
        revision=project.revision,
        line_count=project.line_count,
        conflict_count=project.conflict_count,
        job=status.last_job_id,
        changed=project.needs_render or status.changed_chapters > 0,
        changed_chapters=status.changed_chapters,
        created_at=project.created_at,
        updated_at=project.updated_at,
    )


def next_cursor(found: Sequence[T], limit: int, cursor_of: Callable[[T], str]) -> str | None:
    """`found` has one more item than the limit if there is another page."""
    return cursor_of(found[limit - 1]) if len(found) > limit else None


async def _respond(
    caller: Caller, work: Callable[..., str], spec: BookSpec, uploads: Uploads
) -> Response:
    body = await run_planning(caller, work, uploads, is_quick=is_quick(spec, uploads))
    return Response(body, media_type="application/json")
