"""Turns a script into the segments and chapters of a job."""

import hashlib
import json
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import IO, Any

from books.gil import yield_gil
from books.planning.casting import VoiceResolver
from books.planning.narration import Narration, Narrator, Speech
from configs.settings import Pauses
from models.catalog.entry import Entry
from models.keys import digest
from models.text.languages import foreign_scripts, looks_english
from models.text.lexicon import Lexicon
from models.text.script import Chapter, Diagnostics, Line, Script
from models.text.segmentation import speaking_length
from models.utterance import Utterance, take_key
from store.cache.references import KEY_SEPARATOR
from store.jobs.books import LeftOut
from store.jobs.drafts import ROWS_PER_PAGE
from store.jobs.submissions import NewChapter, NewSegment

CHARACTERS_PER_SECOND = 17
NAME_CHARACTERS = 50
TELLING_WORDS = 6
IDENTIFYING_CHARACTERS = 200
LINE_KEY_CHARACTERS = 24
# A parked job is found by a hash of these, in this order. Whatever else shapes a segment's sound is
# already in its take key.
_HASHED_OF_A_CHAPTER = ("title", "name", "row", "lead_in_ms", "queue", "tags")
_HASHED_OF_A_SEGMENT = (
    "chapter", "row", "engine", "voice", "source", "text", "manner", "language", "reference_key",
    "take_key", "retake", "line_key", "choice", "first_retake", "pause_after_ms",
)  # fmt: skip
URGENT_SEGMENTS = 20  # A job of no more waits for no other request.


@dataclass(frozen=True)
class PlannedLine:
    chapter: int
    line: Line
    narration: Narration


@dataclass(frozen=True)
class ChapterOutline:
    number: int
    file_stem: str | None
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


class Plan:
    """Segments wait in the `spool` file, so a long book takes no more memory than a short one."""

    def __init__(
        self,
        owner: str,
        resolver: VoiceResolver,
        pauses: Pauses,
        diagnostics: Diagnostics,
        spool: IO[bytes],
        on_line: Callable[[PlannedLine], None] = lambda _line: None,
        lexicon: Lexicon | None = None,
    ) -> None:
        self.chapters: list[NewChapter] = []
        self.binding: NewChapter | None = None  # One file that joins them all.
        self.outlines: list[ChapterOutline] = []  # One for each of `chapters`.
        self.engines: dict[str, Entry[Any]] = {}
        self.reference_keys: dict[str, None] = {}  # In order of first use.
        self.unspoken: list[LeftOut] = []
        self.segment_count = 0
        self.characters = 0
        self.estimated_seconds = 0.0
        self._language: str | None = None
        self._owner = owner
        self._resolver = resolver
        self._narrator = Narrator(resolver, lexicon or Lexicon(), diagnostics)
        self._pauses = pauses
        self._diagnostics = diagnostics
        self._spool = spool
        self._on_line = on_line
        self._hash = hashlib.sha256()

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    def segments(self) -> Iterator[NewSegment]:
        self._spool.seek(0)
        return map(self._read, self._spool)

    def add(self, script: Script) -> None:
        for chapter in script:
            self._add_chapter(chapter)
        self._resolver.finish()

    def revise(self, segments: Iterable[NewSegment], spool: IO[bytes]) -> None:
        """These take the place of its segments, from which they may be read as it goes."""
        seconds = self.estimated_seconds
        self._spool, self.segment_count, self.characters = spool, 0, 0
        for new in segments:
            self._keep(new, new["pause_after_ms"])
        self.estimated_seconds = seconds

    def name_files(self, book_title: str | None, extension: str = "wav") -> None:
        """A book's files are numbered so that they sort. Users' text adds only letters to them."""
        width = max(2, *(len(str(outline.number)) for outline in self.outlines))
        for outline, chapter in zip(self.outlines, self.chapters, strict=True):
            words = file_name_words(chapter["title"] or book_title or "")
            numbered = f"{outline.number:0{width}}-{words}".rstrip("-")
            stem = outline.file_stem or ("speech" if book_title is None else numbered)
            chapter["name"] = f"{stem}.{extension}"
            self._add_to_digest(chapter, _HASHED_OF_A_CHAPTER)

    def _add_chapter(self, chapter: Chapter) -> None:
        seconds_before = self.estimated_seconds
        first_row, lead_in_ms = None, 0
        gap, previous = _Gap(), None
        for line in chapter.lines:
            first_row = first_row or line.row
            for step in self._narrate(line):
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
                previous = self._new_segment(chapter, line, step)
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
        number = chapter.number or len(self.chapters) + 1
        self.outlines.append(ChapterOutline(number, chapter.file_stem, seconds))
        self.chapters.append(
            NewChapter(
                title=chapter.title,
                name="",
                row=first_row,
                lead_in_ms=lead_in_ms,
                queue="",
                tags={},
            )
        )

    def _narrate(self, line: Line) -> list[Speech | float]:
        narration = self._narrator.narrate(line)
        if narration is None:
            return []
        self._on_line(PlannedLine(len(self.chapters), line, narration))
        return narration.steps

    def _new_segment(self, chapter: Chapter, line: Line, speech: Speech) -> NewSegment:
        casting, spoken = speech.casting, speech.phrase.spoken
        engine = casting.entry.name
        self.engines[engine] = casting.entry
        pace = casting.voice.characters_per_second
        seconds = len(spoken) / pace if pace else speaking_length(spoken) / CHARACTERS_PER_SECOND
        self.estimated_seconds += seconds / casting.manner.speed
        return NewSegment(
            chapter=len(self.chapters),
            row=line.row,
            engine=engine,
            voice=casting.voice.name,
            source=speech.phrase.source,
            text=spoken,
            manner=casting.manner.as_json(),
            language=casting.manner.language or casting.voice.language or self._guess(spoken),
            reference_key=casting.voice.fingerprint if casting.is_clone else None,
            take_key=take_key(self._owner, engine, Utterance(spoken, casting.manner)),
            retake=0,
            line_key=_line_key(chapter, line, speech.phrase.source),
            choice=None,
            first_retake=0,
            pause_after_ms=0,
        )

    def _guess(self, spoken: str) -> str | None:
        """Its language. A few words tell nothing, so they are taken to go on as the text before."""
        if looks_english(spoken):
            self._language = "en"
        elif len(spoken.split()) >= TELLING_WORDS or foreign_scripts(spoken, "en"):
            self._language = None
        return self._language

    def _keep(self, new: NewSegment, pause_after_ms: int) -> None:
        new["pause_after_ms"] = pause_after_ms
        self._spool.write(json.dumps(new).encode() + b"\n")
        self._add_to_digest(new, _HASHED_OF_A_SEGMENT, b"\n")
        if new["reference_key"]:
            self.reference_keys |= dict.fromkeys(new["reference_key"].split(KEY_SEPARATOR))
        self.segment_count += 1
        self.characters += len(new["text"])
        self.estimated_seconds += pause_after_ms / 1000
        if self.segment_count > URGENT_SEGMENTS:
            yield_gil()

    def _add_to_digest(
        self, row: Mapping[str, Any], names: Sequence[str], end: bytes = b""
    ) -> None:
        self._hash.update(json.dumps({name: row[name] for name in names}).encode() + end)

    def _read(self, record: bytes) -> NewSegment:
        if self.segment_count > ROWS_PER_PAGE:  # Fewer are read inside a transaction.
            yield_gil()
        new: NewSegment = json.loads(record)
        return new


def _line_key(chapter: Chapter, line: Line, sentence: str) -> str:
    """It holds no row number, so that a reviewer's choice stays with a line that moves."""
    identity = line.id or [chapter.title, line.speaker, line.text[:IDENTIFYING_CHARACTERS]]
    return digest([identity, sentence])[:LINE_KEY_CHARACTERS]


def file_name_words(title: str) -> str:
    runs = groupby(title.lower(), lambda character: unicodedata.category(character)[0] in "LMN")
    return "-".join("".join(run) for is_word, run in runs if is_word)[:NAME_CHARACTERS]
