"""Turns a text into the words that a listener would hear, each with its sounds."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from models.text import english, typography
from models.text.english.dictionary import is_word
from models.text.inline_ipa import INLINE_IPA, strip_ipa
from models.text.languages import family
from models.text.phonemes import ipa_clauses
from models.text.tracked_text import TrackedText

# Scripts that have no spaces count a word for each letter.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_LETTER = (
    rf"(?:[^\W_{_UNSPACED}]|[\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0dff])"
)
_WORD = re.compile(rf"[{_UNSPACED}]|{_LETTER}+(?:(?:['’]|(?<=\d)[.,](?=\d)){_LETTER}+)*")
# espeak-ng reads no kanji, and says "Chinese letter" for each.
_ESPEAK_VOICES = {"en": "en-us", "zh": "cmn", "no": "nb", "ja": None}
_NOT_A_SOUND = re.compile(r"[\W\dˈˌːʰʲ]")
# Sounds that accents and quick speech run together.
_ALIKE = str.maketrans("ɐʌᵻᵊɨɪɚɜɝɔɒɑʊɾʔɹʁʀɫ", "əəəəəərrrooouttrrrl")


@dataclass(frozen=True)
class Word:
    text: str
    sounds: str
    is_name: bool  # Or any word that a transcriber may spell in a way of its own.
    is_figure: bool  # It was written in digits, which can be read out in several ways.


def spoken_words(text: str, language: str | None) -> list[Word]:
    """Normalise a text or a transcript alike, so that "Mr. 7" equals "mister seven"."""
    code = family(language or "")
    named = {word for mark in INLINE_IPA.finditer(text) for word in _WORD.findall(mark["word"])}
    tracked = TrackedText(strip_ipa(text))
    if code == "en":
        typography.normalise_punctuation(tracked)
        english.normalise(tracked, language or "en")
    written = set(_WORD.findall(text)) if re.search(r"\d", text) else None
    return [
        Word(
            word,
            _sounds(word.lower(), code),
            word in named or _is_name(word, place, code),
            written is not None and (word not in written or word[0].isdigit()),
        )
        for place, word in enumerate(_WORD.findall(tracked.text))
    ]


def _is_name(word: str, place: int, code: str) -> bool:
    if code != "en":
        return place > 0 and word.istitle() and code != "de"
    return not is_word(word) or (place > 0 and word[0].isupper() and not re.match(r"I\b", word))


@lru_cache(maxsize=2**15)
def _sounds(word: str, code: str) -> str:
    """Return the word's sounds, or its letters in a language that espeak-ng does not have."""
    voice, ipa = _ESPEAK_VOICES.get(code, code), ""
    if voice:
        try:
            ipa = "".join(clause for clause, _ in ipa_clauses(word.replace("’", "'"), voice))
        except RuntimeError:
            ipa = ""
    plain = _NOT_A_SOUND.sub("", unicodedata.normalize("NFKD", ipa)).translate(_ALIKE)
    return re.sub(r"(.)\1", r"\1", plain) or word
