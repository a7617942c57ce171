"""Cuts a script into the segments of a job."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from typing import Any

from books.manuscripts.spool import Spool
from books.planning.narration import Narration, Narrator, Speech
from books.planning.reuse import ChapterReuse
from configs.settings import Pauses
from models.catalog.entry import Entry
from models.keys import digest
from models.text.inline_ipa import strip_ipa
from models.text.languages import foreign_scripts, looks_english
from models.text.neighbours import Neighbours, with_neighbours
from models.text.script import Chapter, Diagnostics, Line, Script
from models.text.segmentation import speaking_length
from models.utterance import Utterance, take_key
from store.cache.references import KEY_SEPARATOR
from store.jobs.books import LeftOut
from store.jobs.reuse import CopiedChapter
from store.jobs.submissions import NewChapter, NewSegment

CHARACTERS_PER_SECOND = 17
TELLING_WORDS = 6
IDENTIFYING_CHARACTERS = 200
LINE_KEY_CHARACTERS = 24
SENTENCE_ID_CHARACTERS = 16
# A parked job is found by a hash of these, in this order. Whatever else shapes a segment's sound is
# already in its take key.
_HASHED_OF_A_CHAPTER = ("title", "name", "row", "lead_in_ms", "queue", "tags")
_HASHED_OF_A_SEGMENT = (
    "chapter", "row", "engine", "voice", "source", "text", "manner", "language", "reference_key",
    "take_key", "retake", "line_key", "choice", "first_retake", "pause_after_ms",
)  # fmt: skip


@dataclass(frozen=True)
class PlannedLine:
    chapter: int
    line: Line
    narration: Narration
    line_keys: Sequence[str]  # One for each of its speeches.


@dataclass(frozen=True)
class ChapterOutline:
    number: int
    title: str
    file_stem: str | None
    row: int | None
    lead_in_ms: int
    estimated_seconds: float


@dataclass
class _Gap:
    """The silence that is building up before the next segment."""

    natural_seconds: float = 0
    asked_seconds: float | None = None

    def widen(self, seconds: float) -> None:
        self.natural_seconds = max(self.natural_seconds, seconds)
        if self.asked_seconds is not None:
            self.asked_seconds = max(self.asked_seconds, seconds)

    def ask(self, seconds: float) -> None:
        self.asked_seconds = (self.asked_seconds or 0) + seconds

    def milliseconds(self, *, at_edge: bool) -> int:
        """A pause that was asked for replaces the natural one, which a chapter's edges lack."""
        natural = 0 if at_edge else self.natural_seconds
        return round(1000 * (natural if self.asked_seconds is None else self.asked_seconds))


class SegmentList:
    """A job's segments, in a temporary file so that a long book takes little memory.

    Those of a copied chapter stay in the database, and are read only if the list is iterated.
    """

    def __init__(self, earlier: "SegmentList | None" = None) -> None:
        """`earlier` is the list that this one revises."""
        self.characters = 0
        self.reference_keys: dict[str, None] = {}  # In order of first use.
        self.planned = Spool[NewSegment]()
        self.copied: list[CopiedChapter] = []
        self.reuse: ChapterReuse | None = earlier.reuse if earlier else None
        self._copied_count = 0
        self._hash: Any = earlier._hash.copy() if earlier else hashlib.sha256()

    def __len__(self) -> int:
        return len(self.planned) + self._copied_count

    def __iter__(self) -> Iterator[NewSegment]:
        for part in self.among_copies(self.planned):
            if not isinstance(part, CopiedChapter):
                yield part
            elif self.reuse is not None:
                yield from self.reuse.segments_of(part)

    def among_copies(self, planned: Iterable[NewSegment]) -> Iterator[NewSegment | CopiedChapter]:
        """Yield the planned segments, or what has become of each, with the copies in place."""
        rest, position = iter(planned), 0
        for copied in self.copied:
            yield from islice(rest, copied.first_segment - position)
            yield copied
            position = copied.first_segment + copied.source.segment_count
        yield from rest

    def add_copy(self, copied: CopiedChapter) -> None:
        source = copied.source
        self.copied.append(copied)
        self._copied_count += source.segment_count
        self._hash.update(f"{source.output_key}\n".encode())
        self.reference_keys |= dict.fromkeys(source.summary["reference_keys"])
        self.characters += source.characters

    def append(self, new: NewSegment) -> None:
        self.planned.append(new)
        self._hash.update(_hashed(new, _HASHED_OF_A_SEGMENT) + b"\n")
        if new["reference_key"]:
            self.reference_keys |= dict.fromkeys(new["reference_key"].split(KEY_SEPARATOR))
        self.characters += len(new["text"])

    def digest(self, chapters: Iterable[NewChapter]) -> str:
        """Return a hash that is equal for jobs that would give the same files."""
        whole = self._hash.copy()
        for chapter in chapters:
            whole.update(_hashed(chapter | {"queue": ""}, _HASHED_OF_A_CHAPTER))
        return str(whole.hexdigest())

    def close(self) -> None:
        self.planned.close()


class Segmenter:
    """Cuts a script into segments, with the pauses between them."""

    def __init__(
        self,
        owner: str,
        narrator: Narrator,
        pauses: Pauses,
        diagnostics: Diagnostics,
        on_line: Callable[[PlannedLine], None] | None,
    ) -> None:
        self.segments = SegmentList()
        self.outlines: list[ChapterOutline] = []
        self.engines: dict[str, Entry[Any]] = {}
        self.unspoken: list[LeftOut] = []
        self.estimated_seconds = 0.0
        self._language: str | None = None
        self._owner = owner
        self._narrator = narrator
        self._pauses = pauses
        self._diagnostics = diagnostics
        self._on_line = on_line

    def add(self, script: Script, on_progress: Callable[[], None]) -> None:
        for chapter in script:
            if not self._diagnostics.is_full:
                self._add_chapter(chapter, on_progress)

    def _add_chapter(self, chapter: Chapter, on_progress: Callable[[], None]) -> None:
        seconds_before = self.estimated_seconds
        first_row, lead_in_ms = None, 0
        gap, previous, is_joined = _Gap(), None, False
        lines = takewhile(lambda _: not self._diagnostics.is_full, chapter.lines)
        for line, neighbours in with_neighbours(lines, lambda line: line.text):
            on_progress()
            first_row = first_row or line.row
            steps = self._narrate(chapter, line, neighbours)
            was_joined, is_joined = is_joined, line.boundary == "clause"
            for step in steps:
                if not isinstance(step, Speech):
                    gap.ask(step)
                    continue
                speed = step.casting.manner.speed
                if not step.phrase.spoken:
                    self.unspoken.append(
                        LeftOut(kind="symbols", text=step.phrase.source, row=line.row)
                    )
                    gap.widen(self._pauses.scene / speed if line.pause_seconds is None else 0)
                    continue
                if previous is None:
                    lead_in_ms = gap.milliseconds(at_edge=True)
                else:
                    self._keep(previous, gap.milliseconds(at_edge=False))
                start, end = was_joined and step is steps[0], is_joined and step is steps[-1]
                speech = _as_chosen(_trimmed(step, start=start, end=end), line)
                previous = self._new_segment(chapter, line, speech)
                gap = _Gap(getattr(self._pauses, step.phrase.ends) / speed)
            if line.pause_seconds is not None:
                gap.ask(line.pause_seconds)
        if previous is None:
            self._diagnostics.warn(
                "a chapter with no words begins here, and gets no file.", first_row
            )
            return
        self._keep(previous, gap.milliseconds(at_edge=True))
        self.estimated_seconds += lead_in_ms / 1000
        seconds = self.estimated_seconds - seconds_before
        self._add_outline(chapter, first_row, lead_in_ms, seconds)

    def _add_outline(
        self, chapter: Chapter, first_row: int | None, lead_in_ms: int, seconds: float
    ) -> None:
        following = self.outlines[-1].number + 1 if self.outlines else 1
        number = following if chapter.number is None else chapter.number
        self.outlines.append(
            ChapterOutline(number, chapter.title, chapter.file_stem, first_row, lead_in_ms, seconds)
        )

    def _narrate(
        self, chapter: Chapter, line: Line, neighbours: Neighbours
    ) -> list[Speech | float]:
        narration = self._narrator.narrate(line, neighbours)
        if narration is None:
            return []
        if self._on_line is not None:
            keys = [_line_key(chapter, line, each.phrase.source) for each in narration.speeches]
            self._on_line(PlannedLine(len(self.outlines), line, narration, keys))
        return narration.steps

    def _new_segment(self, chapter: Chapter, line: Line, speech: Speech) -> NewSegment:
        casting, spoken = speech.casting, speech.phrase.spoken
        engine = casting.entry.name
        self.engines[engine] = casting.entry
        pace = casting.voice.characters_per_second
        words = strip_ipa(spoken)
        seconds = len(words) / pace if pace else speaking_length(words) / CHARACTERS_PER_SECOND
        self.estimated_seconds += seconds / casting.manner.speed
        return NewSegment(
            chapter=len(self.outlines),
            row=line.row,
            engine=engine,
            voice=casting.voice.name,
            source=speech.phrase.source,
            text=spoken,
            manner=casting.manner.as_json(),
            language=casting.manner.language or casting.voice.language or self._guess(words),
            reference_key=casting.voice.fingerprint if casting.is_clone else None,
            take_key=take_key(self._owner, engine, Utterance(spoken, casting.manner)),
            retake=0,
            line_key=_line_key(chapter, line, speech.phrase.source),
            choice=None,
            first_retake=0,
            pause_after_ms=0,
        )

    def _guess(self, spoken: str) -> str | None:
        """Guess the text's language.

        A few words tell nothing, so they get that of the text before.
        """
        if looks_english(spoken):
            self._language = "en"
        elif len(spoken.split()) >= TELLING_WORDS or foreign_scripts(spoken, "en"):
            self._language = None
        return self._language

    def _keep(self, new: NewSegment, pause_after_ms: int) -> None:
        new["pause_after_ms"] = pause_after_ms
        self.segments.append(new)
        self.estimated_seconds += pause_after_ms / 1000


def _trimmed(speech: Speech, *, start: bool, end: bool) -> Speech:
    """An engine that invents voices is left alone, since another manner would be another person."""
    casting = speech.casting
    if not (start or end) or casting.entry.invents_voices:
        return speech
    manner = replace(casting.manner, trims_start=start, trims_end=end)
    return replace(speech, casting=replace(casting, manner=manner))


def _as_chosen(speech: Speech, line: Line) -> Speech:
    if not line.takes:
        return speech
    take = line.takes.get(sentence_id(speech.phrase.source), 1)
    manner = replace(speech.casting.manner, take=take)
    return replace(speech, casting=replace(speech.casting, manner=manner))


def sentence_id(source: str) -> str:
    return f"sentence_{digest(source)[:SENTENCE_ID_CHARACTERS]}"


def _hashed(row: Mapping[str, Any], names: Sequence[str]) -> bytes:
    return json.dumps({name: row[name] for name in names}).encode()


def _line_key(chapter: Chapter, line: Line, sentence: str) -> str:
    """It holds no row number, so that a reviewer's choice stays with a line that moves."""
    merged_in = (identity for text, identity in line.identities[1:] if sentence in text)
    identity = next(merged_in, None) or line_identity(chapter.title, line)
    return digest([identity, sentence])[:LINE_KEY_CHARACTERS]


def line_identity(chapter_title: str, line: Line) -> object:
    if line.identities:
        return line.identities[0][1]
    return line.id or [chapter_title, line.speaker, line.text[:IDENTIFYING_CHARACTERS]]
