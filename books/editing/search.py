"""Finds text in a project, whatever its letter case, spacing, quotation marks and markup."""

import re

from books.context import Context
from books.editing.text import plain_text
from books.uploads import Uploads
from rhapsode_schema.editing import Match, MatchPage
from store.projects.lines import all_lines, list_chapters
from store.projects.projects import get_project

CHARACTERS_BEFORE, CHARACTERS_AFTER = 40, 70

_ALIKE = {mark: f"[{marks}]" for marks in ("'‘’", '"“”„«»', "-‐‑") for mark in marks} | {
    " ": r"\s+"
}


def search(
    context: Context, owner: str, uploads: Uploads, project_id: str, text: str, span: slice
) -> MatchPage:
    pattern = re.compile("".join(_ALIKE.get(c) or re.escape(c) for c in text), re.IGNORECASE)
    matches, total = [], 0
    with context.db.snapshot() as db:
        project = get_project(db, owner, project_id, with_options=False)
        chapters = list_chapters(db, project)
        for line in (line for line in all_lines(db, project) if not line.is_removed):
            if found := pattern.search(plain_text(line.text)):
                if span.start <= total < span.stop:
                    matches.append(_show(found, line.id, chapters[line.chapter].id))
                total += 1
    return MatchPage(
        data=matches, total=total, next_cursor=str(span.stop) if total > span.stop else None
    )


def _show(found: re.Match[str], line_id: str, chapter_id: str) -> Match:
    before, after = found.string[: found.start()], found.string[found.end() :]
    if len(before) > CHARACTERS_BEFORE:
        before = "…" + before[-CHARACTERS_BEFORE:].split(" ", 1)[-1]
    if len(after) > CHARACTERS_AFTER:
        after = after[:CHARACTERS_AFTER].rsplit(" ", 1)[0] + "…"
    return Match(line=line_id, chapter_id=chapter_id, before=before, match=found[0], after=after)
