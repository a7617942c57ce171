"""Turns a line into phrases, each with the voice that says it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from models.catalog import MAX_SPEED, MIN_SPEED, Casting
from models.text.errors import MarkupError
from models.text.lexicon import Lexicon
from models.text.pipeline import Phrase, Reader
from models.text.script import Findings, Line
from models.text.ssml import Passage, Setting, read_passages
from service.planning.casting import Director
from service.planning.extent import SpokenExtent

_ENDS_SENTENCE = re.compile(r"[.!?…。！？।؟]\W*$")


@dataclass(frozen=True)
class Speech:
    phrase: Phrase
    casting: Casting


@dataclass(frozen=True)
class Narration:
    casting: Casting  # The line's own, which SSML may change for a part of it.
    steps: list[Speech | float]  # A number is a pause, in seconds.

    @property
    def speeches(self) -> list[Speech]:
        return [step for step in self.steps if isinstance(step, Speech) and step.phrase.spoken]


class Narrator:
    def __init__(self, director: Director, lexicon: Lexicon, findings: Findings) -> None:
        self._director = director
        self._lexicon = lexicon
        self._findings = findings
        self._extent = SpokenExtent()

    def narrate(self, line: Line) -> Narration | None:
        """None if the row is at fault, which is then among the findings."""
        casting = self._director.cast(line)
        if casting is None:
            return None
        self._extent.write(line)
        try:
            steps = list(self._steps(line, casting))
        except MarkupError as error:
            self._findings.fault(line.row, "text", str(error))
            return None
        self._extent.pause(line.pause_seconds or 0, line.row)
        return Narration(casting, steps)

    def _steps(self, line: Line, own: Casting) -> Iterator[Speech | float]:
        warn = partial(self._findings.warn, row=line.row)
        passages = read_passages(line.text, own.entry.tags, warn)
        last = next((passage for passage in reversed(passages) if not passage.is_blank), None)
        for passage in passages:
            if not passage.is_blank and (casting := self._recast(line, own, passage.setting)):
                entry = casting.entry
                reader = Reader(
                    casting.manner.language or casting.voice.language,
                    entry.max_characters,
                    self._lexicon,
                    entry.takes_phonemes,
                    entry.tags,
                    entry.settings.normalise,
                    warn,
                )
                phrases = []
                for phrase in reader.phrases(*passage.parts):
                    self._extent.say(phrase, line.row)
                    phrases.append(phrase)
                if phrases and passage is not last:
                    phrases[-1] = _within_line(phrases[-1], passage)
                for phrase in phrases:
                    if not phrase.spoken:
                        warn("only symbols, read as a pause.")
                    yield Speech(phrase, casting)
            if passage.pause_seconds is not None:
                self._extent.pause(passage.pause_seconds, line.row)
                yield passage.pause_seconds

    def _recast(self, line: Line, own: Casting, setting: Setting) -> Casting | None:
        if setting == Setting():
            return own
        speed = round(own.manner.speed * setting.rate, 4)
        if not MIN_SPEED <= speed <= MAX_SPEED:
            raise MarkupError(
                f"<prosody> makes the speed {speed:g}. Keep it from {MIN_SPEED:g} to {MAX_SPEED:g}."
            )
        line = replace(line, speed=speed)
        if setting.voice:
            line = replace(
                line, voice=setting.voice, model=None, language=None, ref_audio=None, ref_text=None
            )
        casting = self._director.cast(line)
        if casting is None or setting.language is None:
            return casting
        if casting.voice.language is None:
            return self._director.cast(replace(line, language=setting.language))
        if not casting.voice.speaks(setting.language):
            self._findings.warn(
                f"voice {casting.voice.name} does not speak {setting.language[:20]!r}, and reads "
                "that text as its own language. Put it in a <voice> that does.",
                line.row,
            )
        return casting


def _within_line(phrase: Phrase, passage: Passage) -> Phrase:
    ends = passage.ends or ("sentence" if _ENDS_SENTENCE.search(phrase.spoken) else "clause")
    return replace(phrase, ends=ends)
