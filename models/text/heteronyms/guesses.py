"""Guesses a heteronym's reading, and finds the one that espeak-ng would give it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from models.text.espeak import DUMMY_WORD, VOWELS, ipa_of
from models.text.heteronyms.readings import Reading, readings_of
from models.text.inline_ipa import INLINE_IPA
from models.text.neighbours import Neighbours

SURE = 0.8  # A guess that is less likely than this is listed for a person to check.
# espeak-ng chooses by a few words within the clause, so it need not be given more.
WORDS_BEFORE, WORDS_AFTER = 6, 2

_CLAUSE_END = re.compile(r"[,.;:!?…—()]")
_SAFE_WORD = re.compile(r"[A-Za-zÀ-ÿ'’]{1,30}")
_ALIKE = str.maketrans("ɾʔᵻ", "ttɪ", "ˌʲ")


@dataclass(frozen=True)
class Guess:
    word: str  # As the author wrote it.
    offset: int  # Where it begins in the text that it was found in.
    reading: Reading
    probability: float

    @property
    def others(self) -> list[Reading]:
        return [each for each in readings_of(self.word) if each != self.reading]

    @property
    def is_close(self) -> bool:
        return self.probability < SURE


def guess(paragraph: str, start: int, end: int, neighbours: Neighbours) -> Guess:
    from models.text.heteronyms.classifier import shipped_classifier  # NumPy is slow to import.

    word = paragraph[start:end]
    probabilities = shipped_classifier().probabilities(paragraph, start, end, neighbours)
    best = max(probabilities)
    return Guess(word, start, readings_of(word)[probabilities.index(best)], best)


def espeak_reading(before: str, word: str, after: str, espeak_voice: str) -> Reading | None:
    """Return the reading that espeak-ng gives a word between two texts, or None for another."""
    earlier = _clause_words(before[-200:])[-1][-WORDS_BEFORE:]
    later = _clause_words(re.sub("^['’][sS]", "", after[:100]))[0][:WORDS_AFTER]
    sounds = ipa_of(" ".join([*earlier, word, *later]), espeak_voice).split()
    return reading_of_sounds(
        word, sounds, espeak_voice, lambda: len(ipa_of(" ".join(earlier), espeak_voice).split())
    )


def reading_of_sounds(
    word: str, sounds: list[str], espeak_voice: str, find_place: Callable[[], int]
) -> Reading | None:
    """Find one of a word's readings among the IPA of several words.

    `find_place` gives the word's index there. It is called only if several readings are found, as
    in "she read the red book".
    """
    readings = {_plain(each.ipa(espeak_voice)): each for each in readings_of(word)[::-1]}
    found = {at: readings[ipa] for at, ipa in enumerate(map(_plain, sounds)) if ipa in readings}
    place = find_place() if len(set(found.values())) > 1 else 0
    return found[min(found, key=lambda at: abs(at - place))] if found else None


def _clause_words(text: str) -> list[list[str]]:
    """Return the words of each clause as an engine gives them to espeak-ng."""
    clauses = _CLAUSE_END.split(INLINE_IPA.sub(f" {DUMMY_WORD} ", text))
    return [_SAFE_WORD.findall(clause.replace("’", "'")) for clause in (clauses[0], clauses[-1])]


@lru_cache(maxsize=8192)
def _plain(ipa: str) -> str:
    """Drop what the neighbouring words change: a linking r, a flap and a short word's stress."""
    ipa = ipa.translate(_ALIKE).removesuffix("ɹ")
    return ipa if len(re.findall(f"[{VOWELS}]+", ipa)) > 1 else ipa.replace("ˈ", "")
