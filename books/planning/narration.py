"""Turns a line into phrases, each with the voice that says it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

from books.book_pronunciations import with_marked_words
from books.planning.casting import VoiceResolver
from books.planning.languages import check_language
from books.planning.size_limits import SpokenExtent
from models.catalog import ResolvedVoice
from models.catalog.entry import Entry
from models.errors import MarkupError
from models.text.lexicon import Lexicon
from models.text.neighbours import Neighbours
from models.text.pipeline import Phrase, TextPipeline
from models.text.script import Diagnostics, Line
from models.text.ssml import Span, VoiceSettings, parse_ssml
from rhapsode_schema.options import MAX_SPEED, MIN_SPEED

LISTED_GUESSES = 20

_ENDS_SENTENCE = re.compile(r"[.!?…。！？।؟]\W*$")


@dataclass(frozen=True)
class Speech:
    phrase: Phrase
    casting: ResolvedVoice


@dataclass(frozen=True)
class Narration:
    casting: ResolvedVoice  # The line's own, which SSML may change for a part of it.
    steps: list[Speech | float]  # A number is a pause, in seconds.

    @property
    def speeches(self) -> list[Speech]:
        return [step for step in self.steps if isinstance(step, Speech) and step.phrase.spoken]


class Narrator:
    def __init__(
        self,
        resolver: VoiceResolver,
        lexicon: Lexicon,
        users_lexicon: Lexicon,
        diagnostics: Diagnostics,
    ) -> None:
        self._resolver = resolver
        self._pipelines = lru_cache(maxsize=256)(partial(pipeline_for, lexicon=lexicon))
        self._users_lexicon = users_lexicon
        self._diagnostics = diagnostics
        self._extent = SpokenExtent()
        self._close_guesses = 0
        self._listed_guesses: list[str] = []

    def narrate(self, line: Line, neighbours: Neighbours) -> Narration | None:
        """Return None after adding the row's error to the diagnostics, if it has one."""
        casting = self._resolver.cast(line)
        if casting is None:
            return None
        self._extent.write(line)
        try:
            steps = list(self._steps(line, casting, neighbours))
        except MarkupError as error:
            self._diagnostics.error(line.row, "text", str(error))
            return None
        self._extent.pause(line.pause_seconds or 0, line.row)
        return Narration(casting, steps)

    def finish(self) -> None:
        if self._close_guesses:
            more = self._close_guesses - len(self._listed_guesses)
            self._diagnostics.warn(
                f"Check these close guesses between a word's readings: "
                f"{', '.join(self._listed_guesses)}{f' and {more:,} more' * bool(more)}. A dry run "
                "lists the other readings. Type one as in [read](/ɹɛd/)."
            )

    def _note_close_guesses(self, phrase: Phrase, row: int | None) -> None:
        for guess in phrase.guesses:
            self._close_guesses += guess.is_close
            if guess.is_close and self._close_guesses <= LISTED_GUESSES:
                place = f" in row {row}" * (row is not None)
                self._listed_guesses.append(f"{guess.word!r} ({guess.reading.name}){place}")

    def _steps(
        self, line: Line, own: ResolvedVoice, neighbours: Neighbours
    ) -> Iterator[Speech | float]:
        warn = partial(self._diagnostics.warn, row=line.row)
        spans = parse_ssml(line.text, own.entry.tags, warn)
        last = next((span for span in reversed(spans) if not span.is_blank), None)
        for span in spans:
            if not span.is_blank and (casting := self._recast(line, own, span.settings)):
                language = casting.manner.language or casting.voice.language
                pipeline = self._pipelines(casting.entry, casting.voice.name, language)
                pipeline = replace(pipeline, warn=warn)
                phrases = []
                users = self._users_lexicon
                parts = with_marked_words(span.parts, line.marked_words, users, language)
                for phrase in pipeline.phrases(*parts, neighbours=neighbours):
                    self._extent.say(phrase, line.row)
                    self._note_close_guesses(phrase, line.row)
                    phrases.append(phrase)
                text = " ".join(part for part in span.parts if isinstance(part, str))
                check_language(text, casting, line.row, self._diagnostics)
                if phrases and span is not last:
                    phrases[-1] = _within_line(phrases[-1], span)
                elif phrases and line.boundary:
                    phrases[-1] = replace(phrases[-1], ends=line.boundary)
                for phrase in phrases:
                    if not phrase.spoken:
                        warn("only symbols, read as a pause.")
                    yield Speech(phrase, casting)
            if span.pause_seconds is not None:
                self._extent.pause(span.pause_seconds, line.row)
                yield span.pause_seconds

    def _recast(
        self, line: Line, own: ResolvedVoice, settings: VoiceSettings
    ) -> ResolvedVoice | None:
        if settings == VoiceSettings():
            return own
        speed = round(own.manner.speed * settings.rate, 4)
        if not MIN_SPEED <= speed <= MAX_SPEED:
            raise MarkupError(
                f"<prosody> makes the speed {speed:g}. Keep it from {MIN_SPEED:g} to {MAX_SPEED:g}."
            )
        line = replace(line, speed=speed)
        if settings.voice:
            line = replace(
                line, voice=settings.voice, model=None, language=None, ref_audio=None, ref_text=None
            )
        casting = self._resolver.cast(line)
        if casting is None or settings.language is None:
            return casting
        if casting.voice.language is None:
            return self._resolver.cast(replace(line, language=settings.language))
        if not casting.voice.speaks(settings.language):
            self._diagnostics.warn(
                f"voice {casting.voice.name} does not speak {settings.language[:20]!r}, and reads "
                "that text as its own language. Put it in a <voice> that does.",
                line.row,
            )
        return casting


def pipeline_for(
    entry: Entry[Any], voice: str, language: str | None, lexicon: Lexicon
) -> TextPipeline:
    return TextPipeline(
        language,
        entry.max_characters,
        lexicon,
        takes_phonemes=entry.takes_phonemes,
        tags=entry.tags,
        normalises=entry.settings.normalise,
        espeak_voice=entry.espeak_voice(voice, language),
    )


def _within_line(phrase: Phrase, span: Span) -> Phrase:
    ends = span.ends or ("sentence" if _ENDS_SENTENCE.search(phrase.spoken) else "clause")
    return replace(phrase, ends=ends)
