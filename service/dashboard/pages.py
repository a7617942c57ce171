"""Gathers the dashboard's routes, and renders the pages whose buttons call the API directly."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from models.text.languages import family
from rhapsode_schema.text import names_of_language
from service.api import voices
from service.api.context import Caller, CallerParam
from service.api.queues import Span, list_queues, list_refused, list_workers
from service.dashboard import batches, job_actions, jobs, projects, review, sign_in
from service.dashboard.form_fields import Kind, form_sections
from service.dashboard.rendering import SECURITY_HEADERS, assets, render
from store.cache.voices import list_voices
from store.jobs.filters import JobFilter
from store.jobs.status import list_jobs
from store.states import ACTIVE

OVERVIEW_JOBS = 8
MEDIA_TYPES = {"css": "text/css", "js": "text/javascript"}

router = APIRouter(include_in_schema=False)
for _module in (batches, jobs, job_actions, projects, review, sign_in):
    router.include_router(_module.router)


@router.get("/")
async def redirect_to_dashboard() -> Response:
    return RedirectResponse("/admin")


@router.get("/admin")
def overview(request: Request, caller: CallerParam, span: Span = "hour") -> Response:
    if not caller.is_admin:
        return RedirectResponse("/admin/projects")
    db = caller.backends.db
    shown = list_jobs(db, None, limit=OVERVIEW_JOBS, matching=JobFilter(ACTIVE), with_outputs=False)
    latest = list_jobs(db, None, limit=OVERVIEW_JOBS, with_outputs=False)
    shown += [job for job in latest if job.id not in {each.id for each in shown}]
    return render(
        request,
        "overview.html",
        span=span,
        figures=list_queues(caller, span),
        workers=list_workers(caller).data,
        rows=jobs.rows_of(caller, shown[:OVERVIEW_JOBS]),
        refused=list_refused(caller),
    )


@router.get("/admin/workers")
def workers(request: Request, caller: CallerParam) -> Response:
    return render(
        request, "workers.html", workers=list_workers(caller).data, refused=list_refused(caller)
    )


@router.get("/admin/voices")
def voices_page(request: Request, caller: CallerParam) -> Response:
    found = voices.list_all(caller)
    # There are some two hundred, so those in the dashboard's own language come first.
    found.stock_voices.sort(key=lambda voice: family(voice.language or "en") != "en")
    languages = {voice.language or "" for voice in found.stock_voices}
    names = {code: names_of_language(family(code)) for code in languages}
    return render(
        request, "voices.html", voices=found, language_names=names, outdated=_outdated(caller)
    )


def _outdated(caller: Caller) -> set[str]:
    """Return the names of the voices that an earlier release fitted in another way."""
    names = set()
    for voice in list_voices(caller.backends.db, caller.owner):
        entry = caller.backends.catalog.entries.get(voice.reference.engine)
        earlier = entry.cloning.earlier_revisions if entry and entry.cloning else ()
        if voice.status == "ready" and voice.reference.encoder_revision in earlier:
            names.add(voice.name)
    return names


@router.get("/admin/new")
def new_job(request: Request, caller: CallerParam, kind: Kind = "book") -> Response:
    settings = caller.backends.settings
    return render(
        request,
        "new_job.html",
        kind=kind,
        voices=voices.list_all(caller),
        default_voice=caller.backends.catalog.entries[settings.default_model].default_voice,
        sections=form_sections(kind),
    )


@router.get("/admin/static/{asset:path}")
def static(asset: str) -> Response:
    if asset not in assets():
        raise HTTPException(404)
    headers = SECURITY_HEADERS | {"Cache-Control": "private, max-age=60"}
    return Response(assets()[asset], 200, headers, MEDIA_TYPES[asset.rpartition(".")[2]])
