"""Puts a user's IPA among the phonemes that espeak-ng gives for the rest of a sentence."""

import re
import unicodedata
from collections.abc import Callable

from models.text.inline_ipa import MARK, mark

Phonemise = Callable[[str], list[str]]

# It is spelt in the mark's place, so that the words around it sound as they do before a name.
_STAND_IN = "fomalukip"
_STRESSES = ("ˈ", "ˌ")
_VOWELS = "aeiouyæøœɐɑɒɔɘəɚɛɜɝɞɤɨɪɯɵɶʉʊʌʏᵻ"
_BEFORE_ONSET = re.compile(f"([ˈˌ])([^{_VOWELS}\\s]+)(?=[{_VOWELS}])")
# Dictionaries of English write these sounds one way, and espeak-ng another.
_ENGLISH = {"r": "ɹ", "ɝː?": "ɜː", "e(?![ɪə])": "ɛ", "ɫ": "l"}
# espeak-ng takes the letter in "plan A failed" for the article.
_LETTER_A = re.compile(rf"(?P<mark>{MARK.pattern})|(?<=[a-z] )A(?= [a-z])")


def with_marks(text: str, phonemise: Phonemise, espeak_voice: str) -> list[str]:
    if espeak_voice.startswith("en"):
        text = _LETTER_A.sub(lambda found: found["mark"] or mark("A", "ˈeɪ"), text)
    marked = [_as_espeak_has_it(each["ipa"], espeak_voice) for each in MARK.finditer(text)]
    if not marked:
        return phonemise(text)
    stand_in = [each for each in phonemise(_STAND_IN) if each not in (*_STRESSES, " ")]
    around = _split(phonemise(MARK.sub(f" {_STAND_IN} ", text)), stand_in)
    if len(around) != len(marked) + 1:  # This language changes a word by its neighbours.
        around = [[" ", *phonemise(part), " "] for part in MARK.split(text)[:: MARK.groups + 1]]
    phonemes = around[0]
    for ipa, following in zip(marked, around[1:], strict=True):
        phonemes += [*unicodedata.normalize("NFD", ipa), *following]
    return phonemes


def _as_espeak_has_it(ipa: str, espeak_voice: str) -> str:
    """Voices learnt the stress mark just before its vowel, and not before its syllable."""
    for pattern, sound in _ENGLISH.items() if espeak_voice.startswith("en") else ():
        ipa = re.sub(pattern, sound, ipa)
    return _BEFORE_ONSET.sub(r"\2\1", ipa)


def _split(phonemes: list[str], word: list[str]) -> list[list[str]]:
    """At each place where the word stands, however it is stressed."""
    places = [at for at, phoneme in enumerate(phonemes) if phoneme not in _STRESSES]
    sounds = [phonemes[at] for at in places]
    parts, done = [], 0
    for start in range(len(sounds) if word else 0):
        if sounds[start : start + len(word)] == word:
            parts.append(phonemes[done : places[start]])
            done = places[start + len(word) - 1] + 1
    return [*parts, phonemes[done:]]
