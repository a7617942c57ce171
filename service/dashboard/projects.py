"""Renders the list of projects and the editor's frame. The editor's scripts then use the API."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from rhapsode_schema.details import BOOK_DETAILS
from service.api import projects, voices
from service.api.context import CallerParam, ProjectId
from service.api.job_responses import present
from service.dashboard.form_fields import project_settings
from service.dashboard.rendering import render
from store.jobs.status import get_jobs

PROJECTS_PER_PAGE = 50

router = APIRouter(prefix="/admin/projects")


@router.get("")
def projects_page(
    request: Request,
    caller: CallerParam,
    cursor: Annotated[str | None, Query(pattern=r"^project_[0-9a-f]+$")] = None,
) -> Response:
    page = projects.list_projects(caller, PROJECTS_PER_PAGE, cursor)
    jobs = get_jobs(caller.backends.db, [project.job for project in page.data if project.job])
    shown = {job.id: present(caller, job) for job in jobs}
    return render(request, "projects.html", page=page, cursor=cursor, jobs=shown)


@router.get("/{project_id}")
def editor_page(request: Request, project_id: ProjectId, caller: CallerParam) -> Response:
    return render(
        request,
        "editor.html",
        project=projects.get_project(project_id, caller),
        settings=project_settings(),
        details=BOOK_DETAILS,
        voices=voices.list_all(caller),
    )
