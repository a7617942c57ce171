"""Gathers all that a person should check in a project into one list, in reading order."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from books.editing.renders import Render
from books.editing.surveys import SurveyedBook, SurveyedLine, excerpt_of
from books.editing.text import plain_text
from books.report import show_segment
from models.keys import digest
from rhapsode_schema.editing import CHECK_KINDS, Check
from store.database import Database
from store.editing.annotations import list_dismissed, list_notes
from store.editing.renders import UsedTake
from store.projects.lines import all_conflicts
from store.projects.records import StoredChapter
from store.proofing.results import numbered_segments

ID_CHARACTERS = 16
# This is where a check is listed once its line is gone.
_NOWHERE: dict[str, Any] = {"line": None, "chapter_id": None, "place": (-1, 0)}


@dataclass(frozen=True)
class ChapterTakes:
    render: Render
    by_line: Sequence[Sequence[UsedTake | None]]  # It has the take of each surveyed sentence.
    is_active: bool  # Its job has not ended.


def list_checks(db: Database, book: SurveyedBook, takes: Mapping[str, ChapterTakes]) -> list[Check]:
    dismissed = list_dismissed(db, book.opened.project.id)
    checks = [check for check in _findings(book) if check.id not in dismissed]
    checks += _from_people(db, book)
    for chapter in book.chapters:
        if chapter.id in takes:
            checks += _bad_takes(db, book, chapter, takes[chapter.id])
    return sorted(checks, key=lambda each: (each.place, CHECK_KINDS.index(each.kind)))


def _findings(book: SurveyedBook) -> Iterator[Check]:
    """A name is listed once, where it first comes."""
    surveyed = [(each, book.surveys[each.id]) for each in book.chapters if each.id in book.surveys]
    times: Counter[str | None] = Counter()
    for _, survey in surveyed:
        times.update({each.word: each.times for each in survey.findings if each.kind == "name"})
    for chapter, survey in surveyed:
        for kind, index, text, message, sentence, word, _, speaker in survey.findings:
            line = survey.lines[index]
            identity = [word] if kind == "name" else [line.id, text, word]
            if kind == "name":
                if not (count := times.pop(word, 0)):
                    continue
                often = f", which comes {count:,} times" if count > 1 else ""
                message = f"The voice has to guess at “{word}”{often}."
            yield Check(
                id=_check_id(kind, identity),
                kind=kind,
                message=message,
                text=text,
                sentence=sentence,
                word=word,
                speaker=speaker,
                **_place_of(chapter, line),
            )


def _bad_takes(
    db: Database, book: SurveyedBook, chapter: StoredChapter, takes: ChapterTakes
) -> Iterator[Check]:
    bad = [
        (line, number, take)
        for line, own in zip(book.surveys[chapter.id].lines, takes.by_line, strict=True)
        for number, take in enumerate(own, 1)
        if take and (take.has_failed or (take.is_flagged and take.is_finished))
    ]
    found = numbered_segments(db, chapter.job_id or "", {take.position for *_, take in bad})
    reported = {segment.position: show_segment(n, segment) for n, segment in found}
    for line, number, take in bad:
        if segment := reported.get(take.position):
            kind = "failed" if take.has_failed else "flagged"
            yield Check(
                id=_check_id(kind, [line.id, number]),
                kind=kind,
                message=segment.reason or "A reviewer flagged it.",
                text=excerpt_of(plain_text(segment.text)),
                sentence=number,
                **_place_of(chapter, line),
            )


def _from_people(db: Database, book: SurveyedBook) -> Iterator[Check]:
    project = book.opened.project
    notes, conflicts = list_notes(db, project.id), list(all_conflicts(db, project))
    wanted = {note.line_id for note in notes} | {each.content["line"] for each in conflicts}
    places = {
        line.id: _place_of(chapter, line)
        for chapter in book.chapters
        if wanted and chapter.id in book.surveys
        for line in book.surveys[chapter.id].lines
        if line.id in wanted
    }
    for note in notes:
        place = places.get(note.line_id, _NOWHERE)
        yield Check(
            id=note.id, kind="note", message=f"{note.author}: {note.text}", text="", **place
        )
    for conflict in conflicts:
        content = conflict.content
        lost = "; ".join(f"{name}: {value}" for name, value in content["edit"].items())
        yield Check(
            id=conflict.id,
            kind="conflict",
            message=f"{content['message']} The edit was {lost}",
            text=excerpt_of(plain_text(content["text"])),
            **places.get(content["line"], _NOWHERE),
        )


def _place_of(chapter: StoredChapter, line: SurveyedLine) -> dict[str, Any]:
    return {"line": line.id, "chapter_id": chapter.id, "place": (chapter.position, line.position)}


def _check_id(kind: str, identity: object) -> str:
    return f"{kind}_{digest(identity)[:ID_CHARACTERS]}"
