"""Turns a line into phrases, each with the voice that says it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any

from books.book_pronunciations import with_marked_words
from books.planning.casting import VOICE_FIELDS, VoiceResolver
from books.planning.languages import check_language
from books.planning.size_limits import SpokenExtent
from books.speakers.schema import is_doubtful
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

_voice_settings = attrgetter(*VOICE_FIELDS)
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


@dataclass
class NarrationLog:
    """Holds what narrating some lines depended on, and what it found besides its phrases."""

    # Each key is a line's `VOICE_FIELDS`, and then whether its speaker is doubtful.
    voices: dict[tuple[Any, ...], ResolvedVoice] = field(default_factory=dict)
    close_guesses: int = 0
    listed_guesses: list[str] = field(default_factory=list)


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
        self._whole = NarrationLog()
        self.log: NarrationLog | None = None  # It is filled in for as long as it is set.

    def narrate(self, line: Line, neighbours: Neighbours) -> Narration | None:
        """Return None after adding the row's error to the diagnostics, if it has one."""
        casting = self._cast(line)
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

    def find_voice(self, settings: Sequence[Any]) -> ResolvedVoice | None:
        """Return the voice that a key of a log's `voices` leads to now."""
        *values, has_doubt = settings
        line = Line("", **dict(zip(VOICE_FIELDS, values, strict=True)))
        doubted = replace(line, guess=line.speaker, confidence=0)
        return self._resolver.find(doubted if has_doubt else line)

    def count_as_narrated(
        self, sentences: int, close_guesses: int, listed_guesses: Sequence[str]
    ) -> None:
        self._extent.count_sentences(sentences)
        self._whole.close_guesses += close_guesses
        self._whole.listed_guesses = [*self._whole.listed_guesses, *listed_guesses][:LISTED_GUESSES]

    def finish(self) -> None:
        if self._whole.close_guesses:
            listed = self._whole.listed_guesses
            more = self._whole.close_guesses - len(listed)
            self._diagnostics.warn(
                f"Check these close guesses between a word's readings: "
                f"{', '.join(listed)}{f' and {more:,} more' * bool(more)}. The editor and "
                "a dry run list the other readings. Type one as in [read](/ɹɛd/)."
            )

    def _cast(self, line: Line) -> ResolvedVoice | None:
        voice = self._resolver.cast(line)
        if voice is not None and self.log is not None:
            self.log.voices[*_voice_settings(line), is_doubtful(line)] = voice
        return voice

    def _note_close_guesses(self, phrase: Phrase, row: int | None) -> None:
        for guess in phrase.guesses:
            for log in filter(None, (self._whole, self.log)) if guess.is_close else ():
                log.close_guesses += 1
                if log.close_guesses <= LISTED_GUESSES:
                    place = f" in row {row}" * (row is not None)
                    log.listed_guesses.append(f"{guess.word!r} ({guess.reading.name}){place}")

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
        casting = self._cast(line)
        if casting is None or settings.language is None:
            return casting
        if casting.voice.language is None:
            return self._cast(replace(line, language=settings.language))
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
