"""Reads language codes and names, and tells which language or script a text is in."""

import re
import unicodedata
from functools import lru_cache

# By the first word of a letter's Unicode name. Every voice makes something of Latin letters.
_SCRIPTS = {
    "ARABIC": "ar fa ur ps ku ckb sd ug",
    "ARMENIAN": "hy",
    "BENGALI": "bn as",
    "CJK": "zh cmn yue ja ko",
    "CYRILLIC": "ru uk bg sr mk be kk ky mn tg tt ba cv uz",
    "DEVANAGARI": "hi ne mr sa mai",
    "ETHIOPIC": "am ti",
    "GEORGIAN": "ka",
    "GREEK": "el grc",
    "GUJARATI": "gu",
    "GURMUKHI": "pa",
    "HANGUL": "ko",
    "HEBREW": "he yi",
    "HIRAGANA": "ja",
    "KANNADA": "kn",
    "KATAKANA": "ja",
    "KHMER": "km",
    "LAO": "lo",
    "MALAYALAM": "ml",
    "MYANMAR": "my",
    "ORIYA": "or",
    "SINHALA": "si",
    "TAMIL": "ta",
    "TELUGU": "te",
    "THAI": "th",
    "TIBETAN": "bo dz",
}
_BEYOND_LATIN = re.compile(r"[^\W\d_\x00-\u036f]+")
_LETTER_KINDS = ("Lu", "Ll", "Lo")

# Common words that few other languages have. A dictionary would not do: it has their words too.
_ENGLISH = (
    "the and that with you this have from they were which would there their what said she his it "
    "of are not but when been our your chapter mr mrs now then them him into about could should "
    "who how why where here after before only just very some any each than does did went came "
    "one two three years people because its these those through between please costs paid"
)
_OTHER = (
    "der das und ist nicht ein eine ich sie le la les et est une des du que el los las y es una "
    "por con del il di che non um uma não het een en van ik je niet och att og ikke nie się na ve"
)
_EVIDENCE = dict.fromkeys(_ENGLISH.split(), 1) | dict.fromkeys(_OTHER.split(), -1)


def family(language: str) -> str:
    """Drop the region, so that `pt-BR` and `pt_PT` both give `pt`."""
    return language.replace("_", "-").partition("-")[0].lower()


def espeak_voice_for(language: str) -> str:
    """Return espeak-ng's name for a language. Its plain `en` is British."""
    code = language.replace("_", "-").lower()
    if family(code) == "en":
        return "en-us" if code in ("en", "en-us", "en-ca") else "en"
    return "pt-br" if code == "pt-br" else family(code)


def foreign_scripts(text: str, language: str) -> set[str]:
    """Return the scripts in the text that a voice of this language cannot read."""
    scripts = {_script(letter) for run in _BEYOND_LATIN.findall(text) for letter in run}
    return {
        "Chinese" if script == "CJK" else script.title()
        for script in scripts & _SCRIPTS.keys()
        if family(language) not in _SCRIPTS[script].split()
    }


def rare_scripts(text: str) -> set[str]:
    """Return the scripts in the text that belong to none of the listed languages, such as Runic."""
    # Normalising turns styled and full-width letters into plain ones.
    runs = _BEYOND_LATIN.findall(unicodedata.normalize("NFKC", text))
    letters = {each for run in runs for each in run if unicodedata.category(each) in _LETTER_KINDS}
    return {each.title() for each in set(map(_script, letters)) - {"", "LATIN", *_SCRIPTS}}


@lru_cache(maxsize=4096)
def _script(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]


def looks_english(text: str) -> bool:
    words = re.findall(r"[^\W\d_]+", text.lower())
    foreign_letters = sum(len(word) for word in words if not word.isascii())
    return sum(_EVIDENCE.get(word, 0) for word in words) > 0 and 4 * foreign_letters < len(text)
