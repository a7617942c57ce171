"""Turns a text into the words that a listener would hear, each with its sounds."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from models.text import english, typography
from models.text.english.dictionary import is_word
from models.text.english.sounds import noises_in
from models.text.espeak import ipa_clauses
from models.text.heteronyms.guesses import espeak_reading
from models.text.heteronyms.readings import Reading, reading_with_ipa, readings_of
from models.text.inline_ipa import EMPHASIS, INLINE_IPA
from models.text.languages import family
from models.text.multilingual import normaliser_for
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
    is_noise: bool  # A transcriber may write an interjection or a stammer any way, or not at all.
    misreadings: frozenset[str]  # If its reading was chosen, the sounds of the others.


def spoken_words(text: str, language: str | None) -> list[Word]:
    """Normalise a text or a transcript alike, so that "Mr. 7" equals "mister seven"."""
    code = family(language or "")
    marks = list(INLINE_IPA.finditer(text))
    tracked = TrackedText(text)
    ends = (span for m in marks for span in ((m.start(), m.start(1)), (m.end(1), m.end())))
    tracked.replace((*span, "") for span in ends)
    if code == "en":
        typography.normalise_punctuation(tracked)
        english.normalise(tracked, language or "en")
    elif normaliser := normaliser_for(language or ""):
        normaliser.normalise(tracked)
    noises = noises_in(tracked.text) if code == "en" else {}
    written = set(_WORD.findall(text)) if re.search(r"\d", text) else None
    words = []
    for place, match in enumerate(_WORD.finditer(tracked.text)):
        word, origin = match[0], tracked.origin(*match.span())
        mark = next(
            (m for m in marks if origin in range(*m.span(1)) and m["ipa"] != EMPHASIS), None
        )
        reading = _reading(match, mark) if code == "en" else None
        ipa = reading.american if reading else noises.get(match.start())
        others = [each.american for each in readings_of(word) if reading and mark]
        words.append(
            Word(
                word,
                _plain(ipa) if ipa else _sounds(word.lower(), code),
                is_name=bool(mark and not reading) or _is_name(word, place, code),
                is_figure=written is not None and (word not in written or word[0].isdigit()),
                is_noise=match.start() in noises,
                misreadings=frozenset(map(_plain, others)) - {_plain(ipa or "")},
            )
        )
    return words


def _reading(word: re.Match[str], mark: re.Match[str] | None) -> Reading | None:
    """Return the reading that a heteronym was given, by planning or else by espeak-ng."""
    if not readings_of(word[0]):
        return None
    if mark:
        return reading_with_ipa(word[0], mark["ipa"])
    return espeak_reading(word.string[: word.start()], word[0], word.string[word.end() :], "en-us")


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
    return _plain(ipa) or word


def _plain(ipa: str) -> str:
    plain = _NOT_A_SOUND.sub("", unicodedata.normalize("NFKD", ipa)).translate(_ALIKE)
    return re.sub(r"(.)\1", r"\1", plain)
