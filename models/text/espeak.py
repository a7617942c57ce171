"""Turns text into IPA with espeak-ng, which is GPL and comes inside piper-tts."""

import re
import sys
import threading
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType

from models.text.heteronyms.readings import reading_with_ipa
from models.text.inline_ipa import EMPHASIS, INLINE_IPA, with_ipa

# espeak-ng keeps its language in the process, not in an object.
_LOCK = threading.Lock()
_last_voice: list[str] = []

Phonemise = Callable[[str], list[str]]

# It is spelt in the mark's place, so that the words around it sound as they do before a name.
DUMMY_WORD = "fomalukip"
_STRESSES = ("ˈ", "ˌ")
VOWELS = "aeiouyæøœɐɑɒɔɘəɚɛɜɝɞɤɨɪɯɵɶʉʊʌʏᵻ"
_BEFORE_ONSET = re.compile(f"([ˈˌ])([^{VOWELS}\\s]+)(?=[{VOWELS}])")
# Dictionaries of English write these sounds one way, and espeak-ng another.
_ENGLISH = {"r": "ɹ", "ɝː?": "ɜː", "e(?![ɪə])": "ɛ", "ɫ": "l"}
# The dummy word begins with a consonant, and "the" and "to" sound otherwise before a vowel.
_BEFORE_VOWEL = {"ðə ": [*"ðɪ "], "tə ": [*"tʊ "]}
# espeak-ng takes the letter in "plan A failed" for the article.
_LETTER_A = re.compile(rf"(?P<mark>{INLINE_IPA.pattern})|(?<=[a-z] )A(?= [a-z])")


def ipa_clauses(text: str, espeak_voice: str) -> list[tuple[str, str]]:
    """Return each clause in IPA, with its closing punctuation if espeak-ng knows it."""
    with _LOCK:
        if _last_voice != [espeak_voice] or not text.isascii():
            _last_voice.clear()
            _bridge().set_voice(espeak_voice)
        # Setting a voice takes longer than a clause does, but other letters may have changed it.
        _last_voice[:] = [espeak_voice] * (text.isascii() and espeak_voice.startswith("en"))
        clauses = _bridge().get_phonemes(without_double_brackets(text))
    # A foreign word comes between the names of languages, in parentheses.
    return [(re.sub(r"\([^)]*\)", "", ipa).strip(), mark) for ipa, mark, _ in clauses]


@contextmanager
def espeak_in_use() -> Iterator[None]:
    """Keep espeak-ng for code that drives it by itself, as piper-tts does."""
    with _LOCK:
        _last_voice.clear()
        yield


@cache
def _bridge() -> ModuleType:
    """Load espeak-ng alone. Importing `piper` would load ONNX Runtime, which planning must not.

    It must start only once. A second start frees the phoneme table that it goes on using.
    """
    name, package = "piper.espeakbridge", find_spec("piper")
    if name in sys.modules:  # piper-tts has started it.
        return sys.modules[name]
    if package is None or package.origin is None:
        raise ModuleNotFoundError("piper-tts is not installed.", name="piper")
    folder = Path(package.origin).parent
    extension = PathFinder.find_spec(name, [str(folder)])
    if extension is None or extension.loader is None:
        raise ModuleNotFoundError("piper-tts was built without espeak-ng.", name=name)
    bridge = sys.modules[name] = module_from_spec(extension)
    extension.loader.exec_module(bridge)
    bridge.initialize(str(folder / "espeak-ng-data"))
    vars(bridge)["initialize"] = lambda _folder: None  # piper-tts would start it again.
    return bridge


def ipa_of(text: str, espeak_voice: str) -> str:
    """Return the IPA of plain text, with spaces between its words and no punctuation."""
    return " ".join(ipa for ipa, _ in ipa_clauses(text, espeak_voice) if ipa)


def transcribe(text: str, espeak_voice: str) -> str:
    """Return the IPA that an engine gets for a text, which may hold inline IPA."""
    phonemes = phonemise_with_ipa(text, lambda plain: [*ipa_of(plain, espeak_voice)], espeak_voice)
    # espeak-ng ends some weak French words with a hyphen, which is no sound.
    return unicodedata.normalize("NFC", " ".join("".join(phonemes).replace("-", "").split()))


def without_double_brackets(text: str) -> str:
    """Break up `[[`, after which espeak-ng would take letters for phonemes."""
    return re.sub(r"\[(?=\[)", "[ ", text)


def phonemise_with_ipa(text: str, phonemise: Phonemise, espeak_voice: str) -> list[str]:
    """Put a text's inline IPA among the phonemes that `phonemise` gives for the rest of it."""
    if espeak_voice.startswith("en"):
        text = _LETTER_A.sub(lambda found: found["mark"] or with_ipa("A", "ˈeɪ"), text)
    marked = list(INLINE_IPA.finditer(text))
    if not marked:
        return phonemise(text)
    dummy = [each for each in phonemise(DUMMY_WORD) if each not in (*_STRESSES, " ")]
    around = _split(phonemise(INLINE_IPA.sub(f" {DUMMY_WORD} ", text)), dummy)
    if len(around) != len(marked) + 1:  # This language changes a word by its neighbours.
        around = [
            [" ", *phonemise(part), " "]
            for part in INLINE_IPA.split(text)[:: INLINE_IPA.groups + 1]
        ]
    phonemes = around[0]
    for mark, following in zip(marked, around[1:], strict=True):
        ipa = _own_ipa(mark["word"], mark["ipa"], espeak_voice)
        if ipa is None:
            ipa = _in_espeak_notation(mark["ipa"], espeak_voice)
        elif ipa.lstrip("ˈˌ")[:1] in VOWELS:
            phonemes[-3:] = _BEFORE_VOWEL.get("".join(phonemes[-3:]), phonemes[-3:])
        phonemes += [*unicodedata.normalize("NFD", ipa), *following]
    return phonemes


def _own_ipa(word: str, ipa: str, espeak_voice: str) -> str | None:
    """Return the sounds of a word that planning marked, in this voice's own accent.

    Planning knows a voice's region, but some of Piper's American voices learnt British phonemes.
    """
    if ipa == EMPHASIS:
        return _emphasised(ipa_of(word, espeak_voice))
    reading = reading_with_ipa(word, ipa) if espeak_voice.startswith("en") else None
    return reading.ipa(espeak_voice) if reading else None


def _emphasised(ipa: str) -> str:
    """Give a word two marks of primary stress, which both engines say longer than one."""
    place = "ˈ" if "ˈ" in ipa else "ˌ" if "ˌ" in ipa else f"(?=[{VOWELS}])"
    return re.sub(place, "ˈˈ", ipa, count=1)


def _in_espeak_notation(ipa: str, espeak_voice: str) -> str:
    """Use espeak-ng's symbols, and put each stress mark before its vowel, as the voices learnt."""
    for pattern, sound in _ENGLISH.items() if espeak_voice.startswith("en") else ():
        ipa = re.sub(pattern, sound, ipa)
    return _BEFORE_ONSET.sub(r"\2\1", ipa)


def _split(phonemes: list[str], word: list[str]) -> list[list[str]]:
    """Split the phonemes at each occurrence of the word, however it is stressed."""
    places = [at for at, phoneme in enumerate(phonemes) if phoneme not in _STRESSES]
    sounds = [phonemes[at] for at in places]
    parts, done = [], 0
    for start in range(len(sounds) if word else 0):
        if sounds[start : start + len(word)] == word:
            parts.append(phonemes[done : places[start]])
            done = places[start + len(word) - 1] + 1
    return [*parts, phonemes[done:]]
