"""Finds what espeak-ng would spell out or mangle: interjections, stammers and dropped letters.

Engines that take text say these well as they are written, so only Piper and Kokoro get this.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from models.text.english.dictionary import is_word
from models.text.espeak import VOWELS, ipa_of
from models.text.rules import Match, after, before, word_before, word_set, words_in
from models.text.tracked_text import TrackedText

_INTERJECTIONS = {
    "m+-?h+m+": "mhˈʌm",
    "m+-m+": "ˈʌmʔʌm",
    "s+h+|h+s+h+": "ʃʃʃ",
    "mm+": "ˈʌmm",
    "h['’]?m|hmmm+": "hˈʌmm",
    "h+m+(?:p+h+|p*f+)": "hˈʌmf",
    "grr+": "ɡɹˈɜː",
    "brr+": "bɹˈɜː",
    "pst|psss+t+": "psst",
    "pff+t*|pft": "pfft",
    "zzz+": "zzz",
    "sss+": "sss",
    "ts?ch": "tʃ",
    "ahem": "əhˈɛm",
    "pshaw": "pʃˈɔː",
    "a+ww+": "ˈɔː",
    "e+ww+": "ˈiːuː",
    "aaa+h*": "ˈɑː",
    "ooo+h*": "ˈuː",
}
_INTERJECTION = re.compile(
    rf"(?i)\b(?<!['’./@])(?:{'|'.join(f'({each})' for each in _INTERJECTIONS)})\b(?!['’]\w)"
)
_STAMMER = re.compile(r"(?i)\b(?<![\w]['’-])([a-z]{1,3})(?:-\1){0,5}(?=-(\1[a-z'’]*))")
_STRETCHED = re.compile(r"\b[A-Za-z]{0,20}([a-z])\1\1[a-z]{0,40}\b")
_DROPPED = re.compile(r"\b([A-Za-z]{2,}in)['’](?!\w)|(?<![\w.,!?])['’]([a-z]+)\b")
_HYPHENATED = re.compile(r"-(?<![A-Za-z]{4}-)[A-Za-z]")
_LOOSE_APOSTROPHE = re.compile(r"['’](?:(?<=in.)|(?<!\w.)[a-z])")
_NO_STAMMERS = word_set("d-day h-hour s-shaped t-test c-clamp c-class b-boy b-ball t-top")
_PREFIXES = word_set("re co de un in no so pre pro con sub mid non ex a")
# Even after a straight quote, these have lost their h and do not open a quotation.
_WITHOUT_H = word_set("ave ow ere ome ouse ead ard orse ope ad alf appy")
_ONSET = re.compile(f"([^{VOWELS}ˈˌ]*)[ˈˌ]?([{VOWELS}]?[ɪʊː]?)")

Pronounce = Callable[[str, str], str]
"""It takes written text and its IPA, and returns what stands for them in the text."""


def mark_sounds(tracked: TrackedText, espeak_voice: str, pronounce: Pronounce) -> None:
    def interjection(match: Match) -> str | None:
        is_initials = match[0].isupper() and len(match[0]) < 4 and after(match, 1) != "!"
        is_unit = re.search("[0-9] ?$|(?:per|in|square) $", before(match)) and match[0] == "mm"
        if is_initials or is_unit or re.match(r"\.\w", after(match)):
            return None
        return pronounce(match[0], _interjection_ipa(match))

    def stammer(match: Match) -> str | None:
        if not _is_stammer(match):
            return None
        sound = _first_sound(match[1].lower(), ipa_of(match[2].lower(), espeak_voice))
        return pronounce(match[0], " ".join([sound] * (match[0].count("-") + 1)))

    def dropped_letter(match: Match) -> str | None:
        ipa = _without_letter(match, espeak_voice)
        if not ipa or _plain(ipa) == _plain(ipa_of(match[0], espeak_voice)):
            return None
        return pronounce(match[0], ipa)

    if _HYPHENATED.search(tracked.text):
        tracked.rewrite(_STAMMER, stammer)
    if any(map(_is_odd, words_in(tracked.text))):
        tracked.rewrite(_INTERJECTION, interjection)
        tracked.rewrite(_STRETCHED, _unstretched)
    if _LOOSE_APOSTROPHE.search(tracked.text):
        tracked.rewrite(_DROPPED, dropped_letter)


@lru_cache(maxsize=2**15)
def _is_odd(word: str) -> bool:
    """Tell whether a word may be an interjection or stretched. Few are, which saves time."""
    return word in ("h", "m") or bool(_INTERJECTION.fullmatch(word) or _STRETCHED.fullmatch(word))


def noises_in(text: str) -> dict[int, str]:
    """Return rough IPA for each part of an interjection or a stammer, by where it begins."""
    found = [(match, _interjection_ipa(match)) for match in _INTERJECTION.finditer(text)]
    found += [(m, f"{m[1][0].lower()}ə") for m in _STAMMER.finditer(text) if _is_stammer(m)]
    return {
        match.start() + part.start(): ipa
        for match, ipa in found
        for part in re.finditer("[^-]+", match[0])
    }


def _interjection_ipa(match: Match) -> str:
    return list(_INTERJECTIONS.values())[(match.lastindex or 1) - 1]


def _is_stammer(match: Match) -> bool:
    start, word = match[1].lower(), match[2].lower()
    if _INTERJECTION.fullmatch(f"{start}-{word}"):
        return False
    if len(word) > 40 or word == start or re.fullmatch(f"(?:{start})+", word):
        return False
    if "-" in match[0]:
        return True
    is_letter = match[1].isupper() and word_before(match).lower() in ("a", "an", "the")
    is_word_itself = len(start) > 1 and re.search("[aeiouy]", start) and is_word(start)
    return not (
        is_letter or is_word_itself or start in _PREFIXES or f"{start}-{word}" in _NO_STAMMERS
    )


def _first_sound(letters: str, ipa: str) -> str:
    """Return as much of a word's sound as the stammered letters stand for."""
    onset = _ONSET.match(ipa)
    assert onset is not None
    consonants, vowel = onset.groups()
    if not consonants or re.search("[aeiou]", letters):
        return consonants + vowel
    if len(letters) == 1:
        consonants = consonants[: 2 if consonants.startswith(("tʃ", "dʒ")) else 1]
    return f"{consonants}ə"


def _unstretched(match: Match) -> str | None:
    """Return "no" for "nooo", and "good" for "gooood"."""
    word = match[0]
    if re.fullmatch("[ivxlcdm]+|w+", word) or is_word(word):
        return None
    double, single = (re.sub(r"(?i)([a-z])\1\1+", r"\1" * count, word) for count in (2, 1))
    prefers_double = re.search("ooo+[a-z]|eee|lll|fff|sss", word) and not word.endswith("ooo")
    return next(filter(is_word, (double, single) if prefers_double else (single, double)), None)


def _without_letter(match: Match, espeak_voice: str) -> str | None:
    """Return the sound of "hoping" without its g, or of "house" without its h."""
    if len(match[0]) > 40:
        return None
    if match[1]:
        whole = f"{match[1].lower()}g"
        return re.sub("ŋ$", "n", ipa_of(whole, espeak_voice)) if is_word(whole) else None
    is_dropped = match[0][0] == "’" or match[2] in _WITHOUT_H or not is_word(match[2])
    if is_dropped and is_word(f"h{match[2]}") and match[2] != "em":
        return ipa_of(f"h{match[2]}", espeak_voice).removeprefix("h")
    return None


def _plain(ipa: str) -> str:
    return re.sub("[ˈˌʲ]", "", ipa)
