"""Plans some of a project's lines as a render would, without planning the rest of the book."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice, starmap
from typing import Self

from books.context import Context
from books.errors import InvalidRequestError
from books.manuscripts.book import Book
from books.manuscripts.manuscript import Manuscript
from books.planning.designed_voices import OPENING_SEGMENTS
from books.planning.languages import SAMPLE_LINES
from books.planning.output_names import speech_files
from books.planning.planner import Plan, Planner
from books.planning.segments import PlannedLine, SegmentList
from books.projects.conversion import to_book, to_chapter, to_line
from books.projects.options import with_projects_options
from books.speakers.casting import Casting
from books.spec import BookSpec, SpeechSpec
from books.uploads import Uploads
from models.proofing.retakes import retake_key
from models.text.lexicon import Lexicon
from models.text.script import Chapter, Line
from models.utterance import Manner, Utterance
from store.database import Database
from store.editing.pages import speakers_of
from store.errors import ConflictError
from store.jobs.submissions import NewSegment
from store.projects.editions import get_edition
from store.projects.lines import all_lines
from store.projects.projects import get_project
from store.projects.records import Project, StoredChapter, StoredLine

HIGHEST_PRIORITY = 100


@dataclass(frozen=True)
class OpenProject:
    """Holds all that planning needs of a project, besides the lines to plan."""

    project: Project
    spec: BookSpec
    book: Book
    opening: Sequence[StoredLine]  # A render checks the book's stated language against these.
    # A full cast's voices depend on who speaks in the whole book. These are by chapter position.
    speakers: Mapping[int, Sequence[tuple[str, float | None]]]

    @classmethod
    def read(cls, context: Context, snapshot: Database, owner: str, project_id: str) -> Self:
        project = get_project(snapshot, owner, project_id)
        if project.edition_id is None:
            raise ConflictError(
                "project_unread", "The manuscript has not been read. The project's job says why."
            )
        edition = replace(get_edition(snapshot, project.edition_id), cover_blob=None)
        book = to_book(context, owner, edition)
        spec = with_projects_options(project, {"cover": None})
        lines = (line for line in all_lines(snapshot, project) if line.is_rendered)
        opening = list(islice(lines, SAMPLE_LINES)) if book.language else []
        speakers = speakers_of(snapshot, project) if book.cast and spec.finds_speech else {}
        return cls(project, spec, book, opening, speakers)


@dataclass(frozen=True)
class LinePlan:
    segments: Sequence[NewSegment] = ()
    planned: PlannedLine | None = None  # It has a speech for each of the segments.
    error: str | None = None

    @property
    def voice(self) -> str | None:
        return self.planned.narration.casting.voice.name if self.planned else None


class LinePlanner(Planner):
    """Use it for one call of `plan_lines`."""

    def __init__(self, context: Context, opened: OpenProject, uploads: Uploads) -> None:
        self._opened = opened
        self._planned: list[PlannedLine] = []
        super().__init__(context, opened.project.owner, opened.spec, uploads, self._planned.append)

    def find_casting(self) -> Casting | None:
        if not (self.speakers and self._opened.speakers):
            return None
        line_of = cache(
            lambda name, confidence: Line("", None, name, guess=name, confidence=confidence)
        )
        chapters = [
            Chapter("", list(starmap(line_of, own))) for own in self._opened.speakers.values()
        ]
        return self.speakers.cast(chapters, self._opened.book)

    def plan_lines(
        self, chapter: StoredChapter, lines: Sequence[StoredLine], casting: Casting | None = None
    ) -> list[LinePlan]:
        """Return a plan for each line. Those at either end lack their neighbours."""
        spec, book = self._opened.spec, self._opened.book
        if casting := casting or self.find_casting():
            self._resolver.use_casting(partial(casting.direct, job_speed=spec.speed), ())
        with Manuscript(book) as opening:
            opening.add(Chapter("", ()))
            for line in self._opened.opening:
                opening.add(to_line(line))
            self._adopt_language_and_lexicon(spec, opening)
        # Each line's index stands in for its row, so that its segments and errors lead back to it.
        spoken = [replace(to_line(e), row=at) for at, e in enumerate(lines) if e.is_rendered]
        self._segmenter = self._segment([replace(to_chapter(chapter), lines=spoken)])
        segments = defaultdict(list)
        for new in self._as_reviewed(spec, book, self._segmenter, self._arranged(self._segmenter)):
            segments[new["row"]].append(new)
        planned = {each.line.row: each for each in self._planned}
        errors = {error.row: error.message for error in self.diagnostics.errors}
        return [LinePlan(segments[at], planned.get(at), errors.get(at)) for at in range(len(lines))]

    def plan_audition(self, segment: NewSegment) -> Plan:
        """Return a job for one of the planned segments, to go ahead of its owner's other jobs."""
        spec = SpeechSpec(
            input=f"Audition: {segment['source']}",
            device=self._opened.spec.device,
            proof=False,
            priority=HIGHEST_PRIORITY,
        )
        segmenter = self._segmenter
        alone = self._revised(segmenter.segments, [segment | {"row": None, "pause_after_ms": 0}])
        files = speech_files(segmenter.outlines, spec.delivery, self._context.settings)
        plan = self._plan(segmenter, alone, files, None)
        engines = {segment["engine"]: plan.engines[segment["engine"]]}
        return replace(plan, spec=spec, engines=engines, lexicon=Lexicon(), estimated_seconds=0)

    def _start_of_job(self, segments: SegmentList) -> SegmentList:
        lines = (e for e in all_lines(self._context.db, self._opened.project) if e.is_spoken)
        first = [replace(to_line(line), row=None) for line in islice(lines, OPENING_SEGMENTS)]
        return self._segment([Chapter("", first)]).segments


def plan_or_explain(
    context: Context,
    opened: OpenProject,
    uploads: Uploads,
    chapter: StoredChapter,
    lines: Sequence[StoredLine],
    casting: Casting | None = None,
) -> list[LinePlan]:
    """An error in the options, such as a deleted voice, must not keep the text from being shown."""
    try:
        with LinePlanner(context, opened, uploads) as planner:
            return planner.plan_lines(chapter, lines, casting)
    except InvalidRequestError as error:
        return [LinePlan(error=str(error)) for _ in lines]


def casting_of(context: Context, opened: OpenProject, uploads: Uploads) -> Casting | None:
    """Return None for a book that is not cast automatically, or whose options are in error."""
    if opened.speakers:
        with suppress(InvalidRequestError), LinePlanner(context, opened, uploads) as planner:
            return planner.find_casting()
    return None


def first_take_key(owner: str, segment: NewSegment) -> str:
    """Return the key that says what a segment is, whichever of its retakes is kept."""
    if not segment["retake"]:
        return segment["take_key"]
    utterance = Utterance(segment["text"], Manner(**segment["manner"]))
    return retake_key(owner, segment["engine"], utterance, 0)
