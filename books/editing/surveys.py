"""Plans each chapter of a project once, and keeps what the overview, checks and cast need of it."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, NamedTuple, Self

from books.context import Context
from books.editing.planning import (
    LinePlan,
    OpenProject,
    casting_of,
    first_take_key,
    plan_or_explain,
)
from books.editing.text import plain_text
from books.planning.casting import speaker_identity
from books.projects.conversion import to_line
from books.speakers.casting import Casting
from books.speakers.schema import UNKNOWN, is_doubtful
from books.stored_lexicons import stored_lexicon_names
from books.uploads import Uploads
from models.keys import digest
from models.text.unknown_words import UnknownWords
from rhapsode_schema.details import BOOK_DETAILS
from store.cache.voices import list_voices
from store.editing.surveys import load_surveys, save_survey
from store.projects.lexicons import lexicon_versions
from store.projects.lines import LineFilter, all_lines, list_chapters
from store.projects.records import StoredChapter, StoredLine
from store.proofing.choices import choices_for

# One request surveys chapters for this much CPU time, and leaves the rest to the next.
SECONDS_PER_REQUEST = 1.0
EXCERPT_CHARACTERS = 160
SAMPLE_CHARACTERS = 120  # A line of about this length suits an audition.

_SETTINGS_OF_SOUND = {"engines", "default_model"}
_OPTIONS_OF_FILES = {
    *BOOK_DETAILS, "format", "master", "subtitles", "credits", "sample", "chapters", "in_project",
}  # fmt: skip


class SurveyedLine(NamedTuple):
    id: str
    position: int
    row: int | None
    version: int
    take_keys: list[str]  # It has that of each sentence's first take.


class Finding(NamedTuple):
    kind: str
    line: int  # This is an index into the survey's lines.
    text: str
    message: str = ""
    sentence: int | None = None
    word: str | None = None
    times: int = 1
    speaker: str | None = None


class Part(NamedTuple):
    speaker: str | None
    voices: dict[str, int]
    lines: int
    own_voice_lines: int
    sample_line: str
    sample_text: str
    is_typical: bool  # Some of its lines have the speaker's own voice.


class Survey(NamedTuple):
    lines: list[SurveyedLine]
    findings: list[Finding]
    parts: list[Part]

    @classmethod
    def from_json(cls, content: Any) -> Self:
        kinds: tuple[Any, ...] = (SurveyedLine, Finding, Part)
        return cls(
            *([kind(*row) for row in rows] for kind, rows in zip(kinds, content, strict=True))
        )


@dataclass(frozen=True)
class SurveyedBook:
    opened: OpenProject
    chapters: Sequence[StoredChapter]
    surveys: dict[str, Survey]  # They are keyed by chapter id, and some may be out of date.
    outdated: set[str]  # These chapters have an old survey, or none.


def survey_book(
    context: Context, owner: str, uploads: Uploads, project_id: str, first: str | None = None
) -> SurveyedBook:
    """Bring the surveys up to date as far as time allows, beginning with the chapter `first`."""
    with context.db.snapshot() as db:
        opened = OpenProject.read(context, db, owner, project_id)
        chapters, stored = list_chapters(db, opened.project), load_surveys(db, project_id)
    casting = casting_of(context, opened, uploads)
    shared = _shared_key(context, opened, casting)
    # Setting one speaker revises the guesses around it, which changes no version.
    keys = {c.id: digest([shared, c.version, opened.speakers.get(c.position)]) for c in chapters}
    surveys = {name: Survey.from_json(stored[name][1]) for name in keys.keys() & stored.keys()}
    outdated = {name for name, key in keys.items() if name not in stored or stored[name][0] != key}
    waiting = [chapter for chapter in chapters if chapter.id in outdated]
    deadline = time.thread_time() + SECONDS_PER_REQUEST
    for chapter in sorted(waiting, key=lambda each: each.id != first):
        # Lines that are edited meanwhile are stored under the old key, which nobody asks for again.
        found = all_lines(context.db, opened.project, LineFilter(chapter.position))
        lines = [line for line in found if not line.is_removed]
        plans = plan_or_explain(context, opened, uploads, chapter, lines, casting)
        surveys[chapter.id] = survey = _survey(owner, lines, plans)
        save_survey(context.db, opened.project, chapter.id, keys[chapter.id], survey)
        outdated.remove(chapter.id)
        if time.thread_time() >= deadline:
            break
    return SurveyedBook(opened, chapters, surveys, outdated)


def excerpt_of(text: str, around: int = 0) -> str:
    start = max(0, around - EXCERPT_CHARACTERS // 4)
    start = text.rfind(" ", 0, start) + 1 if start else 0
    part = text[start : start + EXCERPT_CHARACTERS]
    return "…" * bool(start) + part + "…" * (start + len(part) < len(text))


def sample_rank(text: str) -> int:
    return abs(len(text) - SAMPLE_CHARACTERS)


def _shared_key(context: Context, opened: OpenProject, casting: Casting | None) -> str:
    """Hash all that the plans of a book's chapters depend on, besides their own lines."""
    project, spec, db = opened.project, opened.spec, context.db
    kept = choices_for(db, project.owner, spec.book_name)
    corrections = [
        (*key, each.corrected_text)
        for key in sorted(kept)
        for each in kept[key]
        if each.corrected_text
    ]
    lexicons = lexicon_versions(db, project.owner, stored_lexicon_names(spec.stored_lexicon))
    return digest(
        [
            version("rhapsode"),
            context.settings.model_dump(mode="json", include=_SETTINGS_OF_SOUND),
            project.edition_id,
            spec.model_dump(mode="json", exclude_defaults=True, exclude=_OPTIONS_OF_FILES),
            lexicons,
            corrections,
            [(voice.name, voice.reference.key) for voice in list_voices(db, project.owner)],
            casting and {name: each.voice for name, each in casting.characters.items()},
        ]
    )


def _survey(owner: str, lines: Sequence[StoredLine], plans: Sequence[LinePlan]) -> Survey:
    surveyed = [
        SurveyedLine(
            line.id,
            line.position,
            line.row,
            line.version,
            [first_take_key(owner, segment) for segment in plan.segments],
        )
        for line, plan in zip(lines, plans, strict=True)
    ]
    findings = [*_doubts(lines, plans), *_unknown_names(plans)]
    return Survey(surveyed, findings, _parts(lines, plans))


def _doubts(lines: Sequence[StoredLine], plans: Sequence[LinePlan]) -> Iterator[Finding]:
    errors = set()
    for index, (line, plan) in enumerate(zip(lines, plans, strict=True)):
        text = excerpt_of(plain_text(line.text))
        if plan.error and plan.error not in errors:
            errors.add(plan.error)
            yield Finding("failed", index, text, plan.error)
        if plan.planned is None:
            continue
        own = to_line(line)
        # Where speech is only told from narration, every line of it has an unknown speaker.
        if is_doubtful(own) and own.speaker != UNKNOWN:
            message = (
                f"The speaker is probably {own.speaker} ({own.confidence:.0%} likely). "
                "The line has the neutral voice until you confirm or change that."
            )
            yield Finding("speaker", index, text, message, speaker=own.speaker)
        for number, speech in enumerate(plan.planned.narration.speeches, 1):
            for guess in (guess for guess in speech.phrase.guesses if guess.is_close):
                others = " or ".join(reading.name for reading in guess.others)
                message = f"“{guess.word}” is read as {guess.reading.name}, but could be {others}."
                around = excerpt_of(speech.phrase.source, guess.offset)
                yield Finding("reading", index, around, message, number, guess.word)


def _unknown_names(plans: Sequence[LinePlan]) -> Iterator[Finding]:
    words = UnknownWords()
    firsts: dict[str, tuple[int, int]] = {}
    for index, plan in enumerate(plans):
        for number, speech in enumerate(plan.planned.narration.speeches if plan.planned else (), 1):
            phrase = speech.phrase
            for word in words.add(phrase.source, phrase.spoken, speech.casting.language):
                firsts.setdefault(word, (index, number))
    for each in words.by_frequency():
        if each.word[0].isupper():
            index, number = firsts[each.word]
            yield Finding("name", index, each.example, "", number, each.word, each.count)


def _parts(lines: Sequence[StoredLine], plans: Sequence[LinePlan]) -> list[Part]:
    by_speaker = defaultdict(list)
    for line, plan in zip(lines, plans, strict=True):
        if line.is_spoken:
            by_speaker[speaker_identity(line.values.get("speaker", ""))].append((line, plan))
    parts = []
    for own in by_speaker.values():
        # A doubtful line has the neutral voice, and a line may have a voice of its own.
        typical = [
            (line, plan)
            for line, plan in own
            if not (is_doubtful(to_line(line)) or "voice" in line.values)
        ]
        voices = Counter(plan.voice for _, plan in typical or own if plan.voice)
        sample = min((line for line, _ in typical or own), key=lambda line: sample_rank(line.text))
        speaker = own[0][0].values.get("speaker")
        text = excerpt_of(plain_text(sample.text))
        named = sum("voice" in line.values for line, _ in own)
        parts.append(Part(speaker, dict(voices), len(own), named, sample.id, text, bool(typical)))
    return parts
