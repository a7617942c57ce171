"""Adds inline IPA to the heteronyms and emphasised words that espeak-ng would say otherwise.

It runs after the text is cut, and leaves every other phrase as it is, so those keep their takes.
"""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from models.text.emphasis import MOST_STRESSED_WORDS
from models.text.heteronyms.guesses import Guess, espeak_reading, guess
from models.text.heteronyms.readings import all_readings, readings_of
from models.text.inline_ipa import INLINE_IPA, with_emphasis, with_ipa, with_possessive
from models.text.neighbours import Neighbours
from models.text.rules import words_in
from models.text.tracked_text import EMPHASIS_END, EMPHASIS_START, Overrides, TrackedText

_ITALICS = re.compile(
    r"(?<![\w*])(?:_([^\W_][^_]{0,60})_|\*(?:\*\*)?([^\W_][^*]{0,60})\*(?!\*?\w))"
    r"|<(?:i|em)>([^<>]{1,60})</"
    rf"|{EMPHASIS_START}([^{EMPHASIS_END}]{{1,60}})"
)
_WORD = re.compile(r"(?<!\w['’])\b([^\W\d_]{1,40})(['’][^\W\d_]{1,3})?\b")


class Marker:
    """Marks the phrases of one paragraph, whose rewriting is finished."""

    def __init__(
        self,
        tracked: TrackedText,
        overrides: Overrides,
        neighbours: Neighbours,
        espeak_voice: str,
    ) -> None:
        self._tracked, self._overrides, self._neighbours = tracked, overrides, neighbours
        self._voice = espeak_voice
        text, source = tracked.text, tracked.source
        words = words_in(text) & all_readings().keys()
        lower = text.replace("İ", "i").lower()
        found = (_WORD.match(text, start) for word in words for start in _places(word, lower))
        self._heteronyms = {each.start(): each for each in found if each and _is_heteronym(each)}
        has_italics = any(mark in source for mark in ("_", "*", "<", EMPHASIS_START))
        spans = [m.span(m.lastindex or 0) for m in _ITALICS.finditer(source if has_italics else "")]
        emphasised = {
            word.start(): word
            for start, end in spans
            if len(source[start:end].split()) <= MOST_STRESSED_WORDS
            for word in _WORD.finditer(text, tracked.place_of(start), tracked.place_of(end))
            if not text[word.end() : word.end() + 1].isalpha()
        }
        settled = [range(*mark.span()) for mark in INLINE_IPA.finditer(text)]
        self._words = deque(
            word
            for start, word in sorted((emphasised | self._heteronyms).items())
            if not any(start in span for span in settled)
        )

    def mark(self, start: int, end: int, source_start: int) -> tuple[str, tuple[Guess, ...]]:
        """Return the next part of the text with its marks, and its guesses.

        Their offsets count from `source_start`.
        """
        text = self._tracked.text
        spoken, done, guesses = "", start, []
        while self._words and self._words[0].start() < end:
            match = self._words.popleft()
            origin = self._tracked.origin(*match.span(1))
            if origin is None or match.start() < done or match.end() > end:
                continue
            word, before = match[1], spoken + text[done : match.start()]
            marked: str | None = with_emphasis(match[0])
            if match.start() in self._heteronyms:
                chosen = self._guess(origin, len(word))
                offset = len(self._written(source_start, origin).lstrip())
                guesses.append(replace(chosen, offset=offset))
                after = text[match.end() : end]
                if espeak_reading(before, word, after, self._voice) == chosen.reading:
                    continue
                marked = with_ipa(word, chosen.reading.ipa(self._voice))
                marked = with_possessive(marked) if match[2] else marked
            spoken, done = f"{before}{marked}", match.end()
        return spoken + text[done:end], tuple(guesses)

    def _guess(self, origin: int, length: int) -> Guess:
        before = self._written(0, origin)
        paragraph = before + self._written(origin, None)
        return guess(paragraph, len(before), len(before) + length, self._neighbours)

    def _written(self, start: int, end: int | None) -> str:
        return self._overrides.written(self._tracked.source[start:end])


def _places(word: str, text: str) -> Iterator[int]:
    start = -1
    while (start := text.find(word, start + 1)) >= 0:
        yield start


def _is_heteronym(word: re.Match[str]) -> bool:
    return bool(readings_of(word[1])) and (word[2] or "")[1:].lower() in ("", "s")
