"""Language codes, and the scripts that each language is written in."""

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


def family(language: str) -> str:
    """`pt` for `pt-BR` or `pt_PT`."""
    return language.replace("_", "-").partition("-")[0].lower()


def foreign_scripts(text: str, language: str) -> set[str]:
    """Those in the text that a voice of this language does not read."""
    scripts = {_script(letter) for run in _BEYOND_LATIN.findall(text) for letter in run}
    return {
        "Chinese" if script == "CJK" else script.title()
        for script in scripts & _SCRIPTS.keys()
        if family(language) not in _SCRIPTS[script].split()
    }


@lru_cache(maxsize=4096)
def _script(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]
