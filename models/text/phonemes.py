"""Turns text into phonemes. No other module imports piper-tts, which is GPL and holds espeak-ng."""

import re
import threading
import unicodedata
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from huggingface_hub.constants import HF_ASSETS_CACHE
from piper import PhonemeType, PiperConfig, PiperVoice, espeakbridge
from piper.phonemize_espeak import ESPEAK_DATA_DIR

from models.errors import ModelUnavailableError, UnspeakableError
from models.text.inline_ipa import INLINE_IPA, with_ipa

# Digits and symbols can make a short text long, and memory grows with length.
MAX_PHONEMES = 450

# Piper's voices know neither mark, and would run on. One that opens the text needs no pause.
_PAUSE = re.compile(r"(?<=\S) ?[…—](?:(?P<last>[^\w?!]*$)|(?![,.;:!?]) ?)")

# espeak-ng keeps its language in the process, not in an object.
_LOCK = threading.Lock()

Phonemise = Callable[[str], list[str]]

# It is spelt in the mark's place, so that the words around it sound as they do before a name.
_DUMMY_WORD = "fomalukip"
_STRESSES = ("ˈ", "ˌ")
_VOWELS = "aeiouyæøœɐɑɒɔɘəɚɛɜɝɞɤɨɪɯɵɶʉʊʌʏᵻ"
_BEFORE_ONSET = re.compile(f"([ˈˌ])([^{_VOWELS}\\s]+)(?=[{_VOWELS}])")
# Dictionaries of English write these sounds one way, and espeak-ng another.
_ENGLISH = {"r": "ɹ", "ɝː?": "ɜː", "e(?![ɪə])": "ɛ", "ɫ": "l"}
# espeak-ng takes the letter in "plan A failed" for the article.
_LETTER_A = re.compile(rf"(?P<mark>{INLINE_IPA.pattern})|(?<=[a-z] )A(?= [a-z])")


class PiperPhonemiser:
    def __init__(self, voice_config: dict[str, Any]) -> None:
        self.config = PiperConfig.from_dict(voice_config)
        assets = Path(HF_ASSETS_CACHE) / "piper"
        self._voice = PiperVoice(session=None, config=self.config, download_dir=assets)
        try:
            self._phonemes("a")
        except ImportError as error:
            raise ModelUnavailableError(
                f"This voice's language needs the package {error.name}, which is missing. "
                "Install the piper-tts extra for that language."
            ) from error

    def id_runs(self, text: str) -> list[list[int]]:
        """Return the model's inputs: one, several for a long text, or none if it has no sounds."""
        phonemes = self._phonemes(text)
        if not any(character.isalpha() for phoneme in phonemes for character in phoneme):
            return []
        runs = []
        while len(phonemes) > MAX_PHONEMES:
            cut = next((i for i in range(MAX_PHONEMES, 0, -1) if phonemes[i] == " "), MAX_PHONEMES)
            runs.append(phonemes[:cut])
            phonemes = phonemes[cut:]
        return [self._voice.phonemes_to_ids(run) for run in (*runs, phonemes)]

    def _phonemes(self, text: str) -> list[str]:
        if self.config.phoneme_type == PhonemeType.ESPEAK:
            text = _PAUSE.sub(lambda pause: ", " if pause["last"] is None else ".", text)
            return phonemise_with_ipa(text, self._phonemise, self.config.espeak_voice)
        if INLINE_IPA.search(text):
            raise UnspeakableError("This voice takes no IPA. Give the word a respelling.")
        return self._phonemise(text)

    def _phonemise(self, text: str) -> list[str]:
        with _LOCK:
            sentences = self._voice.phonemize(_without_double_brackets(text))
        return [phoneme for sentence in sentences if sentence for phoneme in (" ", *sentence)][1:]


def ipa_clauses(text: str, espeak_voice: str) -> list[tuple[str, str]]:
    """Return each clause in IPA, with its closing punctuation if espeak-ng knows it."""
    with _LOCK:
        _start_espeak()
        espeakbridge.set_voice(espeak_voice)
        clauses = espeakbridge.get_phonemes(_without_double_brackets(text))
    # A foreign word comes between the names of languages, in parentheses.
    return [(re.sub(r"\([^)]*\)", "", ipa).strip(), mark) for ipa, mark, _ in clauses]


@cache
def _start_espeak() -> None:
    espeakbridge.initialize(str(ESPEAK_DATA_DIR))


def _without_double_brackets(text: str) -> str:
    """Break up `[[`, after which espeak-ng would take letters for phonemes."""
    return re.sub(r"\[(?=\[)", "[ ", text)


def phonemise_with_ipa(text: str, phonemise: Phonemise, espeak_voice: str) -> list[str]:
    if espeak_voice.startswith("en"):
        text = _LETTER_A.sub(lambda found: found["mark"] or with_ipa("A", "ˈeɪ"), text)
    marked = [_in_espeak_notation(each["ipa"], espeak_voice) for each in INLINE_IPA.finditer(text)]
    if not marked:
        return phonemise(text)
    dummy = [each for each in phonemise(_DUMMY_WORD) if each not in (*_STRESSES, " ")]
    around = _split(phonemise(INLINE_IPA.sub(f" {_DUMMY_WORD} ", text)), dummy)
    if len(around) != len(marked) + 1:  # This language changes a word by its neighbours.
        around = [
            [" ", *phonemise(part), " "]
            for part in INLINE_IPA.split(text)[:: INLINE_IPA.groups + 1]
        ]
    phonemes = around[0]
    for ipa, following in zip(marked, around[1:], strict=True):
        phonemes += [*unicodedata.normalize("NFD", ipa), *following]
    return phonemes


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
