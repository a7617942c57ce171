"""Shows a page of a project as it would be spoken, beside how it was last rendered."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from books.context import Context
from books.editing.planning import (
    LinePlan,
    LinePlanner,
    OpenProject,
    first_take_key,
    plan_or_explain,
)
from books.editing.renders import Render
from books.editing.text import cut_into_sentences
from books.errors import InvalidRequestError
from books.planning.segments import sentence_id
from books.projects.editing import Editor
from books.projects.presenting import show_line
from books.report import show_segment
from books.submission import submit_plan
from books.uploads import Uploads
from models.text.neighbours import CHARACTERS
from rhapsode_schema.editing import (
    Audition,
    ChosenReading,
    LineNote,
    ScriptedLine,
    ScriptPage,
    Sentence,
)
from rhapsode_schema.reports import ReportSegment
from store.blobs import read_verified
from store.cache.audio import find_take
from store.database import Database
from store.editing.annotations import StoredNote, list_notes
from store.editing.pages import lines_at
from store.editing.renders import UsedTake
from store.jobs.timings import Place, places_in
from store.projects.records import StoredChapter, StoredLine
from store.proofing.results import numbered_segments
from store.stages.streams import drop_damaged_takes

# A line's reading depends on the text around it, which is looked for among this many lines.
NEIGHBOURING_LINES = 60


@dataclass(frozen=True)
class Excerpt:
    """Holds some consecutive lines of a chapter, with those around them."""

    opened: OpenProject
    chapter: StoredChapter
    offset: int
    with_neighbours: Sequence[StoredLine]
    own: slice

    @property
    def lines(self) -> Sequence[StoredLine]:
        return self.with_neighbours[self.own]

    @property
    def characters(self) -> int:
        return sum(len(line.text) for line in self.with_neighbours)


@dataclass(frozen=True)
class QueuedAudition:
    take_key: str
    sentence_count: int
    pause_seconds: float
    job_id: str | None  # It is None if the take was in the cache.


def read_excerpt(
    snapshot: Database, opened: OpenProject, chapter: StoredChapter, offset: int, limit: int
) -> Excerpt:
    earlier = min(offset, NEIGHBOURING_LINES)
    count = earlier + limit + NEIGHBOURING_LINES
    found = lines_at(snapshot, opened.project, chapter.position, offset - earlier, count)
    before, own = _enough(found[:earlier][::-1])[::-1], found[earlier : earlier + limit]
    lines = [*before, *own, *_enough(found[earlier + limit :])]
    return Excerpt(opened, chapter, offset, lines, slice(len(before), len(before) + len(own)))


def script_page(context: Context, owner: str, uploads: Uploads, excerpt: Excerpt) -> ScriptPage:
    db, chapter, lines = context.db, excerpt.chapter, excerpt.lines
    plans = plan_or_explain(context, excerpt.opened, uploads, chapter, excerpt.with_neighbours)
    plans = plans[excerpt.own]
    keys = [[first_take_key(owner, segment) for segment in plan.segments] for plan in plans]
    render = Render(db, owner, chapter.job_id, {key for own in keys for key in own})
    used = [[render.find(k, line.row) for k in own] for line, own in zip(lines, keys, strict=True)]
    rendered = _as_reported(db, chapter.job_id or "", [t for own in used for t in own if t])
    notes = defaultdict(list)
    for note in list_notes(db, excerpt.opened.project.id):
        notes[note.line_id].append(show_note(note))
    data = [
        _show(
            line,
            chapter,
            plan,
            [rendered.get(t.position) if t else None for t in own],
            notes[line.id],
        )
        for line, plan, own in zip(lines, plans, used, strict=True)
    ]
    return ScriptPage(
        chapter_id=chapter.id, offset=excerpt.offset, total=chapter.line_count, data=data
    )


def queue_audition(
    context: Context, owner: str, uploads: Uploads, excerpt: Excerpt, request: Audition
) -> QueuedAudition:
    """Have one sentence of the excerpt's line made, under the key that a render will look for."""
    editor = Editor(context, owner, excerpt.opened.project.id, None)
    lines, index = list(excerpt.with_neighbours), excerpt.own.start
    lines[index] = replace(editor.tried(lines[index], request.given("text")), is_skipped=False)
    with LinePlanner(context, excerpt.opened, uploads) as planner:
        plan = planner.plan_lines(excerpt.chapter, lines)[index]
        if plan.error or not plan.segments:
            raise InvalidRequestError(plan.error or "The line has no words to say.", param="text")
        if request.sentence > len(plan.segments):
            raise InvalidRequestError(
                f"The line has no sentence {request.sentence}: the last is {len(plan.segments)}.",
                param="sentence",
            )
        segment = plan.segments[request.sentence - 1]
        key, job_id = segment["take_key"], None
        if read_take(context, key) is None:
            job_id = submit_plan(context, planner.plan_audition(segment))
    return QueuedAudition(key, len(plan.segments), segment["pause_after_ms"] / 1000, job_id)


def read_take(context: Context, key: str) -> bytes | None:
    """Return the take's WAV. One that storage has damaged is dropped, so that it is made again."""
    take = find_take(context.db, key)
    wav = read_verified(context.blobs, take.blob, take.sha256) if take else None
    if take and wav is None:
        drop_damaged_takes(context.db, [take])
    return wav


def show_note(note: StoredNote) -> LineNote:
    return LineNote(
        id=note.id, line=note.line_id, text=note.text, by=note.author, at=note.created_at
    )


def _as_reported(db: Database, job_id: str, takes: Sequence[UsedTake]) -> dict[int, ReportSegment]:
    places: dict[int, Place] = {}
    for chapter in {take.chapter for take in takes}:
        places |= places_in(db, job_id, chapter)
    return {
        segment.position: show_segment(number, segment, places.get(segment.position))
        for number, segment in numbered_segments(db, job_id, {take.position for take in takes})
    }


def _enough(lines: Sequence[StoredLine]) -> Sequence[StoredLine]:
    """Return as many of the lines as hold all the text that a neighbour can see."""
    characters = 0
    for count, line in enumerate(lines, 1):
        characters += len(line.text) * line.is_rendered
        if characters > CHARACTERS:
            return lines[:count]
    return lines


def _show(
    line: StoredLine,
    chapter: StoredChapter,
    plan: LinePlan,
    rendered: Sequence[ReportSegment | None],
    notes: list[LineNote],
) -> ScriptedLine:
    speeches = plan.planned.narration.speeches if plan.planned else []
    parts = cut_into_sentences(line.text, [segment["source"] for segment in plan.segments])
    sentences = [
        Sentence(
            id=sentence_id(segment["source"]),
            text=part,
            spoken=segment["text"],
            pause=segment["pause_after_ms"] / 1000,
            take=done.take if done else segment["take_key"],
            readings=[
                ChosenReading(word=g.word, name=g.reading.name) for g in speech.phrase.guesses
            ],
            rendered=done,
        )
        for part, segment, speech, done in zip(
            parts, plan.segments, speeches, rendered, strict=False
        )
    ]
    shown = show_line(line, chapter)
    return ScriptedLine(
        **dict(shown) | {"changed": shown.changed or not all(rendered)},
        place=(line.chapter, line.position),
        continues="boundary" in line.values,
        spoken_by=plan.voice,
        job=chapter.job_id,
        sentences=sentences,
        notes=notes,
        error=plan.error,
    )
