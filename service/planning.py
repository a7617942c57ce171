"""Turns a script into the segments and chapters of a job."""

import hashlib
import json
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from itertools import chain, groupby
from typing import IO, Any

from configs.settings import Pauses
from models.catalog import Casting
from models.catalog.entry import Entry
from models.text.cleaning import has_words
from models.text.script import Chapter, Findings, Line, Script
from models.text.segmenting import Piece, segment
from models.utterance import Utterance, take_key
from service.casting import Director
from store.submissions import NewChapter, NewSegment
from tasks.queues import assembly_queue

CHARACTERS_PER_SECOND = 17
NAME_CHARACTERS = 50


@dataclass(frozen=True)
class PlannedLine:
    chapter: int
    line: Line
    spoken: str
    voice: str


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
        director: Director,
        pauses: Pauses,
        findings: Findings,
        spool: IO[bytes],
        on_line: Callable[[PlannedLine], None] = lambda _line: None,
    ) -> None:
        self.chapters: list[NewChapter] = []
        self.engines: dict[str, Entry[Any]] = {}
        self.reference_keys: dict[str, None] = {}  # In order of first use.
        self.segment_count = 0
        self.characters = 0
        self.estimated_seconds = 0.0
        self._owner = owner
        self._director = director
        self._pauses = pauses
        self._findings = findings
        self._spool = spool
        self._on_line = on_line
        self._hash = hashlib.sha256()

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    def segments(self) -> Iterator[NewSegment]:
        self._spool.seek(0)
        return (json.loads(record) for record in self._spool)

    def add(self, script: Script, *, speak_titles: bool) -> None:
        for chapter in script:
            self._add_chapter(_with_title(chapter) if speak_titles else chapter)
        self._director.finish()

    def name_files(self, book_title: str | None, extension: str = "wav") -> None:
        """A book's files are numbered so that they sort. Users' text adds only letters to them."""
        width = max(2, len(str(len(self.chapters))))
        for number, chapter in enumerate(self.chapters, start=1):
            words = _file_name_words(chapter["title"] or book_title or "")
            stem = "speech" if book_title is None else f"{number:0{width}}-{words}".rstrip("-")
            chapter["name"] = f"{stem}.{extension}"
            self._hash.update(json.dumps(chapter).encode())

    def _add_chapter(self, chapter: Chapter) -> None:
        seconds_before = self.estimated_seconds
        first_row, lead_in_ms = None, 0
        gap, previous = _Gap(), None
        for line in chapter.lines:
            first_row = first_row or line.row
            for piece, casting in self._speak(line):
                speed = casting.manner.speed
                if not has_words(piece.text):
                    rest = self._pauses.scene if piece.ends == "paragraph" else 0
                    gap.widen(rest / speed if line.pause_seconds is None else 0)
                    continue
                if previous is None:
                    lead_in_ms = gap.milliseconds(at_edge=True)
                else:
                    self._keep(previous, gap.milliseconds(at_edge=False))
                previous = self._new_segment(line, piece, casting)
                gap = _Gap(getattr(self._pauses, piece.ends) / speed)
            if line.pause_seconds is not None:
                gap.ask(line.pause_seconds)
        if previous is None:
            self._findings.warn("a chapter with no words begins here, and gets no file.", first_row)
            return
        self._keep(previous, gap.milliseconds(at_edge=True))
        self.estimated_seconds += lead_in_ms / 1000
        queue = assembly_queue(self.estimated_seconds - seconds_before)
        self.chapters.append(
            NewChapter(
                title=chapter.title, name="", row=first_row, lead_in_ms=lead_in_ms, queue=queue
            )
        )

    def _speak(self, line: Line) -> Iterator[tuple[Piece, Casting]]:
        casting = self._director.cast(line)
        if casting is None:
            return
        pieces = list(segment(line.text, casting.language, casting.entry.max_characters))
        spoken = " ".join(piece.text for piece in pieces if has_words(piece.text))
        if pieces and not spoken:
            self._findings.warn("only symbols, read as a pause.", line.row)
        self._on_line(PlannedLine(len(self.chapters), line, spoken, casting.voice.name))
        for piece in pieces:
            yield piece, casting

    def _new_segment(self, line: Line, piece: Piece, casting: Casting) -> NewSegment:
        engine = casting.entry.name
        self.engines[engine] = casting.entry
        pace = casting.voice.characters_per_second or CHARACTERS_PER_SECOND
        self.estimated_seconds += len(piece.text) / pace / casting.manner.speed
        return NewSegment(
            chapter=len(self.chapters),
            row=line.row,
            engine=engine,
            voice=casting.voice.name,
            source=piece.text,
            text=piece.text,
            manner=asdict(casting.manner),
            reference_key=casting.voice.fingerprint if casting.is_clone else None,
            take_key=take_key(self._owner, engine, Utterance(piece.text, casting.manner)),
            pause_after_ms=0,
        )

    def _keep(self, new: NewSegment, pause_after_ms: int) -> None:
        record = json.dumps(new | {"pause_after_ms": pause_after_ms}).encode() + b"\n"
        self._spool.write(record)
        self._hash.update(record)
        if new["reference_key"]:
            self.reference_keys[new["reference_key"]] = None
        self.segment_count += 1
        self.characters += len(new["text"])
        self.estimated_seconds += pause_after_ms / 1000


def _with_title(chapter: Chapter) -> Chapter:
    lines = iter(chapter.lines)
    first = next(lines)
    return Chapter(chapter.title, chain([Line(chapter.title, first.row), first], lines))


def _file_name_words(title: str) -> str:
    runs = groupby(title.lower(), lambda character: unicodedata.category(character)[0] in "LMN")
    return "-".join("".join(run) for is_word, run in runs if is_word)[:NAME_CHARACTERS]
