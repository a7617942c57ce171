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
_NAMES = (
    "albanian sq, arabic ar, basque eu, bengali bn, bulgarian bg, cantonese yue, catalan ca, "
    "chinese zh, croatian hr, czech cs, danish da, dutch nl, english en, estonian et, farsi fa, "
    "finnish fi, french fr, georgian ka, german de, greek el, hebrew he, hindi hi, hungarian hu, "
    "icelandic is, indonesian id, italian it, japanese ja, kazakh kk, korean ko, kurdish ku, "
    "latvian lv, lithuanian lt, luxembourgish lb, malay ms, malayalam ml, mandarin zh, nepali ne, "
    "norwegian no, persian fa, polish pl, portuguese pt, romanian ro, russian ru, serbian sr, "
    "slovak sk, slovenian sl, spanish es, swahili sw, swedish sv, tamil ta, telugu te, thai th, "
    "turkish tr, ukrainian uk, urdu ur, vietnamese vi, welsh cy, "
    "deutsch de, español es, français fr, italiano it, nederlands nl, polski pl, português pt"
)
_CODES = dict(entry.split() for entry in _NAMES.split(", "))
_BEYOND_LATIN = re.compile(r"[^\W\d_\x00-\u036f]+")


def as_code(language: str) -> str:
    """`de` for `German`. Anything else stays as it is."""
    return _CODES.get(language.lower(), language)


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
