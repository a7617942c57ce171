"""The routes that show a project as it is spoken, play its lines, and fix its voices and words."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, TypeVar

import anyio
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import AfterValidator

from books.editing import cast, pronunciations
from books.editing.planning import OpenProject
from books.editing.script import Excerpt, queue_audition, read_excerpt, read_take, script_page
from books.editing.search import search
from books.errors import InvalidRequestError
from books.projects.editing import present_line
from books.uploads import Uploads
from models.audio.wav import MEDIA_TYPE
from rhapsode_schema import editing as schema
from rhapsode_schema.fields import MAX_NAME_CHARACTERS
from rhapsode_schema.text import clean
from service.api.concurrency_limits import hold_open
from service.api.context import Caller, CallerParam, ProjectId
from service.api.project_lines import EditorParam, LineId, chapter_named
from service.api.requests import MAX_ROW, check_plain_name
from service.api.speech.request_jobs import CHECK_SECONDS, RequestJobs, retryable_error
from service.api.submission import QUICK_BYTES, run_planning
from store.cache.audio import find_take
from store.editing.pages import offset_of
from store.errors import JobNotFoundError, StoreUnavailableError
from store.jobs.controls import delete_job
from store.projects.lines import chapters_at, find_line
from store.projects.projects import get_project

# A person is waiting for these, so up to this much text is not left to wait for a planner.
QUICK_CHARACTERS = 48_000
QUICK_LINES = 200

T = TypeVar("T")

router = APIRouter(prefix="/v1/projects/{project_id}", tags=["editing"])


def _has_text(text: str) -> str:
    if not (cleaned := clean(text)):
        raise ValueError("it is blank. Send some text")
    return cleaned


Words = Annotated[str, Query(max_length=MAX_NAME_CHARACTERS), AfterValidator(_has_text)]
Offset = Annotated[str, Query(pattern=r"^[0-9]{1,9}$")]
LineName = Annotated[str, Query(pattern=r"^\w+$", description="A line's id.")]


@router.get("/script")
async def get_script(
    project_id: ProjectId,
    caller: CallerParam,
    chapter: Annotated[str, Query(pattern=r"^\w+$", description="Its number or id.")] = "1",
    offset: Annotated[int, Query(ge=0, le=MAX_ROW)] = 0,
    line: Annotated[
        str | None, Query(pattern=r"^\w+$", description="Give the page that has this line.")
    ] = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 200,
) -> schema.ScriptPage:
    """Get some of a chapter's lines, each with its sentences, voice, takes and notes."""

    def read() -> Excerpt:
        with caller.backends.db.snapshot() as db:
            opened = OpenProject.read(caller.backends, db, caller.owner, project_id)
            return read_excerpt(
                db, opened, chapter_named(db, opened.project, chapter), offset, limit
            )

    reading = partial(_page_with, caller, project_id, line, limit) if line else read
    return await _run_on(caller, script_page, await run_in_threadpool(reading))


@router.post(
    "/lines/{line_id}/audition",
    response_class=Response,
    responses={200: {"content": {MEDIA_TYPE: {}}}},
)
async def audition_line(
    request: Request,
    project_id: ProjectId,
    line_id: LineId,
    caller: CallerParam,
    audition: schema.Audition | None = None,
) -> Response:
    """Say one sentence of a line now, ahead of your other jobs. The next render reuses the take.

    The headers X-Sentence-Count and X-Pause-Seconds tell how to play the rest of the line.
    """
    excerpt = await run_in_threadpool(_page_with, caller, project_id, line_id, 1)
    work = partial(queue_audition, request=audition or schema.Audition())
    queued = await _run_on(caller, work, excerpt)
    if queued.job_id is not None:
        await _wait_for_take(request, caller, queued.job_id, queued.take_key)
    wav = await run_in_threadpool(read_take, caller.backends, queued.take_key)
    if wav is None:
        raise retryable_error("The take was lost before it could be sent. Ask for it again.")
    headers = {
        "X-Sentence-Count": str(queued.sentence_count),
        "X-Pause-Seconds": str(queued.pause_seconds),
    }
    return Response(wav, headers=headers, media_type=MEDIA_TYPE)


@router.get("/search")
async def search_project(
    project_id: ProjectId,
    caller: CallerParam,
    q: Words,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: Offset = "0",
) -> schema.MatchPage:
    """Find the lines that have a text, in any letter case and with any quotation marks."""
    span = slice(int(cursor), int(cursor) + limit)
    return await run_on_project(caller, project_id, partial(search, text=q, span=span))


@router.get("/speakers")
async def list_speakers(project_id: ProjectId, caller: CallerParam) -> schema.SpeakerList:
    """List the speakers, those with the most lines first."""
    return await run_on_project(caller, project_id, cast.list_speakers)


@router.patch("/speakers")
def change_speaker(change: schema.SpeakerChange, editor: EditorParam) -> schema.SpeakerChanged:
    """Give a speaker a voice or a new name, or merge them into another."""
    return cast.change_speaker(editor, change)


@router.get("/pronunciation")
async def get_pronunciation(
    project_id: ProjectId, caller: CallerParam, word: Words, line: LineName
) -> schema.Word:
    """Get a word's readings in the accent of that line, its entry, and how many lines have it."""
    excerpt = await run_in_threadpool(_page_with, caller, project_id, line, 1)
    return await _run_on(caller, partial(pronunciations.describe_word, word=word), excerpt)


@router.put("/pronunciation")
async def change_pronunciation(
    project_id: ProjectId, change: schema.PronunciationChange, caller: CallerParam
) -> schema.PronunciationChanged:
    """Fix a word throughout the book, or in a stored lexicon that the book then uses."""
    try:
        check_plain_name(change.lexicon or "any")
    except ValueError as error:
        raise InvalidRequestError(f"Invalid lexicon: {error}.", param="lexicon") from error
    work = partial(pronunciations.change_pronunciation, change=change)
    return await run_on_project(caller, project_id, work)


async def run_on_project(caller: Caller, project_id: str, work: Callable[..., T]) -> T:
    """Have a planner do work that reads the whole book, unless the book is small."""
    uploads = Uploads(caller.backends, caller.owner)
    project = await run_in_threadpool(get_project, caller.backends.db, caller.owner, project_id)
    is_brief = project.options["file"]["size"] <= QUICK_BYTES and project.line_count <= QUICK_LINES
    return await run_planning(
        caller, partial(work, project_id=project_id), uploads, is_quick=is_brief
    )


async def _wait_for_take(request: Request, caller: Caller, job_id: str, key: str) -> None:
    """The job is only a means to the take, so it is deleted without waiting for its file."""
    db, jobs = caller.backends.db, RequestJobs(caller)
    try:
        await run_in_threadpool(caller.backends.wake_for, job_id)
        while not await request.is_disconnected():
            waiting = caller.watcher.until_more_audio(job_id, key, sys.maxsize, CHECK_SECONDS)
            await hold_open(request, waiting)
            if await run_in_threadpool(find_take, db, key) or (await jobs.check(job_id)).ended_at:
                return
    finally:
        with anyio.CancelScope(shield=True), suppress(JobNotFoundError, StoreUnavailableError):
            await run_in_threadpool(delete_job, db, caller.owner, job_id)


def _page_with(caller: Caller, project_id: str, line_id: str, limit: int) -> Excerpt:
    with caller.backends.db.snapshot() as db:
        opened = OpenProject.read(caller.backends, db, caller.owner, project_id)
        line = present_line(find_line(db, opened.project, line_id), line_id)
        chapter = chapters_at(db, opened.project, [line.chapter])[line.chapter]
        offset = offset_of(db, opened.project, line) // limit * limit
        return read_excerpt(db, opened, chapter, offset, limit)


async def _run_on(caller: Caller, work: Callable[..., T], excerpt: Excerpt) -> T:
    uploads, is_brief = (
        Uploads(caller.backends, caller.owner),
        excerpt.characters <= QUICK_CHARACTERS,
    )
    return await run_planning(caller, partial(work, excerpt=excerpt), uploads, is_quick=is_brief)
