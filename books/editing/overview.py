"""Compares each chapter with its last render and its sign-off, and signs chapters off."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

from books.context import Context
from books.editing.checks import ChapterTakes, list_checks
from books.editing.renders import Render
from books.editing.surveys import SurveyedBook, survey_book
from books.manuscripts.transforms import is_picked
from books.projects.presenting import show_chapter
from books.uploads import Uploads
from models.keys import digest
from rhapsode_schema.editing import ChapterOverview, CheckPage, NewSignOff, Overview, SignOff
from store.editing.annotations import StoredSignOff, list_sign_offs, save_sign_off
from store.errors import ConflictError
from store.jobs.status import characters_left
from store.projects.records import StoredChapter

_NOT_READY = {
    "unknown": "has just changed. Try again",
    "silent": "has nothing to say, so it needs no sign-off",
    "unrendered": "has not been rendered. Render it first",
    "rendering": "is still being rendered. Wait for it",
    "failed": "has a line that failed. Fix it, and render again",
    "changed": "has changed since it was rendered. Render it first",
}


@dataclass(frozen=True)
class _Comparison:
    state: str
    changed_lines: int = 0
    audio: Sequence[str] = ()


def overview(
    context: Context, owner: str, uploads: Uploads, project_id: str, first: str | None
) -> Overview:
    book = survey_book(context, owner, uploads, project_id, first)
    takes, signed = _takes_of(context, book), list_sign_offs(context.db, project_id)
    checks = Counter(check.chapter_id for check in list_checks(context.db, book, takes))
    chapters = []
    for chapter in book.chapters:
        own, sign_off = _compare(book, chapter, takes.get(chapter.id)), signed.get(chapter.id)
        is_signed = own.state == "ready" and sign_off is not None and sign_off.audio == own.audio
        shown = ChapterOverview(
            **dict(show_chapter(chapter)),
            state="signed_off" if is_signed else own.state,
            is_included=chapter.number is None
            or is_picked(chapter.number, book.opened.spec.chapters),
            changed_lines=own.changed_lines,
            check_count=checks[chapter.id],
            audio=digest(own.audio) if own.audio else None,
            sign_off=sign_off and _show(sign_off),
        )
        chapters.append(shown)
    included = [chapter for chapter in chapters if chapter.is_included]
    return Overview(
        is_complete=not book.outdated,
        needs_render=book.opened.project.needs_render
        or any(each.changed or each.state in ("changed", "unrendered") for each in included),
        changed_lines=sum(chapter.changed_lines for chapter in included),
        chapters=chapters,
    )


def check_page(
    context: Context, owner: str, uploads: Uploads, project_id: str, kind: str | None, span: slice
) -> CheckPage:
    book = survey_book(context, owner, uploads, project_id)
    checks = list_checks(context.db, book, _takes_of(context, book))
    wanted = [check for check in checks if kind in (None, check.kind)]
    return CheckPage(
        data=wanted[span],
        next_cursor=str(span.stop) if len(wanted) > span.stop else None,
        is_complete=not book.outdated,
    )


def sign_off(
    context: Context,
    owner: str,
    uploads: Uploads,
    project_id: str,
    chapter: StoredChapter,
    request: NewSignOff,
    key_id: str | None,
) -> SignOff:
    book = survey_book(context, owner, uploads, project_id, chapter.id)
    chapter = next((each for each in book.chapters if each.id == chapter.id), chapter)
    own = _compare(book, chapter, _takes_of(context, book).get(chapter.id))
    if own.state != "ready":
        raise ConflictError("chapter_not_ready", f"The chapter {_NOT_READY[own.state]}.")
    if request.audio not in (None, digest(own.audio)):
        raise ConflictError(
            "chapter_changed", "The chapter has been rendered again since. Listen to it again."
        )
    named, author = (chapter.id, chapter.title), request.by or owner
    return _show(
        save_sign_off(context.db, book.opened.project, named, [*own.audio], author, key_id)
    )


def _takes_of(context: Context, book: SurveyedBook) -> dict[str, ChapterTakes]:
    render_of = cache(partial(Render, context.db, book.opened.project.owner))
    active = characters_left(context.db, {c.job_id for c in book.chapters if c.job_id})
    found = {}
    for chapter in book.chapters:
        if survey := book.surveys.get(chapter.id):
            render = render_of(chapter.job_id)
            used = [[render.find(key, line.row) for key in line.take_keys] for line in survey.lines]
            found[chapter.id] = ChapterTakes(render, used, chapter.job_id in active)
    return found


def _compare(book: SurveyedBook, chapter: StoredChapter, takes: ChapterTakes | None) -> _Comparison:
    if chapter.number is None:
        return _Comparison("silent")
    if takes is None or chapter.id in book.outdated:
        return _Comparison("unknown")
    if not takes.render.takes:
        return _Comparison("unrendered")
    changed = sum(
        line.version > chapter.rendered_revision or not all(own)
        for line, own in zip(book.surveys[chapter.id].lines, takes.by_line, strict=True)
    )
    if changed or chapter.version > chapter.rendered_revision:
        return _Comparison("changed", changed)
    used = [take for own in takes.by_line for take in own if take]
    if not used or any(take.has_failed for take in used):
        return _Comparison("failed")
    if not all(take.is_finished for take in used):
        return _Comparison("rendering" if takes.is_active else "unrendered")
    # A short sentence may be found in another chapter too, so the commonest file is the one.
    files = Counter(take.chapter for take in used).most_common(
        None if book.opened.spec.per_row else 1
    )
    return _Comparison("ready", 0, [takes.render.audio_hashes[file] for file, _ in sorted(files)])


def _show(signed: StoredSignOff) -> SignOff:
    return SignOff(by=signed.author, key=signed.key_id, at=signed.created_at)
