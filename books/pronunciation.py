"""Shows how planned lines will sound: their phonemes, close guesses and unknown words.

A word's readings are given by `models.text.heteronyms.readings.readings_of`.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from books.planning.segments import PlannedLine
from models.catalog import ResolvedVoice
from models.errors import ModelUnavailableError
from models.text.espeak import transcribe
from models.text.heteronyms.readings import Reading
from models.text.script import Diagnostics
from models.text.unknown_words import UnknownWords
from rhapsode_schema.responses import GuessedReading, UnknownWord, WordReading


class Phonemes:
    """Turns spoken text into the IPA that its voice is given."""

    def __init__(self, diagnostics: Diagnostics) -> None:
        self._diagnostics = diagnostics
        self._espeak_voices: dict[tuple[Any, ...], str | None] = {}

    def of(self, spoken: str, casting: ResolvedVoice) -> str | None:
        """Return None for an engine that takes text."""
        key = casting.entry.name, casting.voice.name, casting.language
        if key not in self._espeak_voices:
            self._espeak_voices[key] = self._espeak_voice(casting)
        voice = self._espeak_voices[key]
        try:
            return voice and transcribe(spoken, voice)
        except RuntimeError:
            self._diagnostics.warn(f"espeak-ng has no voice {voice}, so phonemes are not shown.")
            return None

    def of_line(self, line: PlannedLine, spoken: Sequence[str]) -> str | None:
        """`spoken` has the text of each of the line's speeches, which a review may have changed."""
        speeches = line.narration.speeches
        parts = [self.of(text, each.casting) for text, each in zip(spoken, speeches, strict=True)]
        return None if None in parts else " ".join(filter(None, parts))

    def _espeak_voice(self, casting: ResolvedVoice) -> str | None:
        entry, name = casting.entry, casting.voice.name
        try:
            return entry.espeak_voice(name, casting.language, exactly=True)
        except ModelUnavailableError as error:
            self._diagnostics.warn(f"The phonemes of {name} may be in another accent. {error}")
            return entry.espeak_voice(name, casting.language)


def guessed_readings(line: PlannedLine) -> Iterator[GuessedReading]:
    """Yield each heteronym of a line, with the reading that was chosen and its other readings."""
    for speech in line.narration.speeches:
        casting = speech.casting
        for guess in speech.phrase.guesses:
            accent = casting.entry.espeak_voice(casting.voice.name, casting.language) or ""
            yield GuessedReading(
                row=line.line.row,
                word=guess.word,
                sentence=speech.phrase.source,
                offset=guess.offset,
                chosen=_shown(guess.reading, accent),
                others=[_shown(each, accent) for each in guess.others],
                probability=round(guess.probability, 2),
                is_close=guess.is_close,
            )


def close_guesses(lines: Iterable[PlannedLine]) -> list[GuessedReading]:
    """List, in reading order, the guesses that a person should check."""
    return [guess for line in lines for guess in guessed_readings(line) if guess.is_close]


def unknown_words(
    lines: Iterable[PlannedLine], phonemes: Phonemes | None = None
) -> list[UnknownWord]:
    """List what the voices would guess at, the commonest first, and with `phonemes`, how."""
    words = UnknownWords()
    first: dict[str, tuple[int | None, ResolvedVoice]] = {}
    for line in lines:
        for speech in line.narration.speeches:
            phrase, casting = speech.phrase, speech.casting
            for word in words.add(phrase.source, phrase.spoken, casting.language):
                first.setdefault(word, (line.line.row, casting))
    return [
        UnknownWord(
            word=each.word,
            count=each.count,
            is_name=each.word[0].isupper(),
            row=first[each.word][0],
            example=each.example,
            guessed_ipa=phonemes and phonemes.of(each.word, first[each.word][1]),
        )
        for each in words.by_frequency()
    ]


def _shown(reading: Reading, accent: str) -> WordReading:
    return WordReading(name=reading.name, ipa=reading.ipa(accent))
