"""Turns text into the phoneme symbols that Kokoro was trained on, and finds each word in them."""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from pathlib import Path

from rapidfuzz.distance import Levenshtein

from models.catalog.kokoro_packs import nearest_language
from models.errors import UnspeakableError
from models.text.espeak import ipa_clauses, phonemise_with_ipa
from models.text.inline_ipa import split_words, strip_ipa
from models.text.languages import espeak_voice_for

MAX_SYMBOLS = 510
KEPT_WORDS = 20_000  # A long novel has about this many, with their punctuation.
MARKS = ",;:.!?—…"
STRESSES = "ˈˌ"

# Each is a pattern in espeak-ng's IPA and Kokoro's symbol for it, applied in order.
_EVERYWHERE = {"aɪ": "I", "aʊ": "W", "eɪ": "A", "oʊ": "O", "əʊ": "Q", "ɔɪ": "Y"}
_EVERYWHERE |= {"dʒ": "ʤ", "tʃ": "ʧ"}
_ENGLISH = _EVERYWHERE | {
    "ʔˌ?n\u0329": "tᵊn",
    "(.)\u0329": r"ᵊ\1",
    r"(?<=[^\sˈˌ])əl(?=[zd]?\b)": "ᵊl",
    "ʲ(?=[oOə])": "j",
    "[ʲ\u0303]": "",
    "ɚɹ?": "əɹ",
    "r": "ɹ",
    "[xç]": "k",
    "ɬ": "l",
    r"\Bɐ|ɐ\B": "ə",  # Only the article keeps it.
    "o": "ɔ",
    "ɾ": "T",
    "ʔ": "t",
    r"(?<!\S)I": "ˌI",  # With no stress, the model swallows "I".
}
_RESPELLINGS = {
    "en-US": _ENGLISH | {"ɜːɹ?": "ɜɹ", "ɪə": "iə", "ː": "", "e": "A"},
    "en-GB": _ENGLISH | {"eə": "ɛː", "iə": "ɪə", "e": "A"},
    "it": _EVERYWHERE | {"ts": "ʦ", "dz": "ʣ", "ss": "S"},
}
# espeak-ng ends a sentence at these full stops, and drops or changes the marks below.
_TITLE_STOP = re.compile(r"\b(Mrs?|Ms|Dr|St|Prof|Sra?)\.(?= +\w)")
_OWN_MARKS = {"—": "—", "--": "—", "…": "…", "...": "…", "।": "."}
_OWN_MARK = re.compile(f"({'|'.join(map(re.escape, _OWN_MARKS))})")


class Phonemiser:
    def __init__(self, vocabulary: Mapping[str, int]) -> None:
        self._vocabulary = vocabulary
        self._phonemise_word = lru_cache(KEPT_WORDS)(self.phonemise)

    @classmethod
    def from_file(cls, tokenizer: Path) -> "Phonemiser":
        return cls(json.loads(tokenizer.read_bytes())["model"]["vocab"])

    def phonemise(self, text: str, language: str) -> str:
        """Return the text's symbols, or nothing if it has no sounds."""
        voice = espeak_voice_for(language)
        ipa = "".join(phonemise_with_ipa(text, lambda plain: list(_ipa(plain, voice)), voice))
        for pattern, symbol in _RESPELLINGS.get(language, _EVERYWHERE).items():
            ipa = re.sub(pattern, symbol, ipa)
        known = "".join(
            part
            for symbol in ipa
            for part in (symbol if symbol in self._vocabulary else _decomposed(symbol))
            if part in self._vocabulary
        )
        return " ".join(known.split()) if any(map(is_sound, known)) else ""

    def phonemise_or_refuse(self, text: str, language: str) -> str:
        if symbols := self.phonemise(text, language):
            return symbols
        raise UnspeakableError(
            "The voice has no sounds for this text. "
            "Spell it out, or choose a voice of its language."
        )

    def ids(self, symbols: str) -> list[int]:
        """Return the symbols' ids, with a silence before and after."""
        return [0, *(self._vocabulary[symbol] for symbol in symbols), 0]

    def word_spans(self, text: str, symbols: str, language: str) -> list[tuple[str, int, int]]:
        """Return each word with the range of its symbols, which is empty for a mute word.

        espeak-ng joins some words and makes several of others, and does not say which. So the words
        are spelt one by one, and that spelling is matched with the sentence's.
        """
        words = split_words(text)
        apart = [f"{self._phonemise_word(word, language)} " for word in words]
        edits = Levenshtein.opcodes("".join(apart), symbols).as_list()
        places = [
            start + (end - start) * step // (own_end - own_start)
            for _, own_start, own_end, start, end in edits
            for step in range(own_end - own_start)
        ]
        cuts = [0, *(places[at] for at in accumulate(map(len, apart[:-1]))), len(symbols)]
        spans = []
        for word, (start, end) in zip(words, pairwise(cuts), strict=True):
            while start < end and symbols[end - 1] in f" {MARKS}":
                end -= 1
            while start < end and symbols[start] in f" {MARKS}":
                start += 1
            spans.append((strip_ipa(word), start, end))
        return spans


def choose_language(asked: str | None, own: str) -> str:
    if asked is None or asked.lower() == own[:2]:  # Plain `en` keeps a British voice British.
        return own
    language = nearest_language(asked)
    if language is None:
        raise UnspeakableError(f"Kokoro does not speak {asked!r}. Choose another model.")
    return language


def _ipa(text: str, espeak_voice: str) -> str:
    ipa = ""
    for piece in _OWN_MARK.split(_TITLE_STOP.sub(r"\1", text)):
        if piece in _OWN_MARKS:
            ipa = f"{ipa.rstrip()}{_OWN_MARKS[piece]} "
        elif piece.strip():
            clauses = ipa_clauses(piece, espeak_voice)
            for number, (sounds, mark) in enumerate(clauses, 1):
                if sounds:
                    ipa += f"{sounds}{mark or (',' if number < len(clauses) else '')} "
    return ipa


def is_sound(symbol: str) -> bool:
    return symbol.isalpha() and symbol not in STRESSES


def split_chunks(symbols: str, speed: float = 1) -> Sequence[str]:
    """Cut the symbols into chunks that the model can take, at a pause if there is one."""
    if len(symbols) <= MAX_SYMBOLS * min(speed, 1):  # Memory grows with the length of the sound.
        return [symbols]
    middle = len(symbols) // 2

    def cost(cut: int) -> int:
        is_gap, is_pause = symbols[cut - 1] == " ", symbols[cut - 2] in MARKS
        return abs(cut - middle) + (0 if is_gap and is_pause else middle if is_gap else 2 * middle)

    cut = min(range(middle // 2, middle + middle // 2), key=cost)
    return [*split_chunks(symbols[:cut], speed), *split_chunks(symbols[cut:], speed)]


def _decomposed(symbol: str) -> str:
    return unicodedata.normalize("NFD", symbol)
