"""Puts users' text and language names into one form, before they are compared or hashed."""

import re
import unicodedata

# Terminal colours, controls, soft hyphens, zero-width spaces, word joiners and byte order marks.
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]{0,30}m|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u00ad\u200b\u2060\ufeff]"
)
# Normalising sorts each run of accents, in time that grows with the square of its length.
_RUN_OF_MARKS = re.compile(r"([^\w\s]{100})")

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


def clean(text: str) -> str:
    """Return one line with single spaces and no invisible characters, which must not key a take."""
    text = " ".join(_INVISIBLE.sub("", text).split())
    if len(text) < 1000 or text.isascii():
        return unicodedata.normalize("NFC", text)
    return "".join(unicodedata.normalize("NFC", part) for part in _RUN_OF_MARKS.split(text))


def as_code(language: str) -> str:
    """Return the code of a language's name, such as `de` for `German`, or else the argument."""
    return _CODES.get(language.lower(), language)


def language_name(code: str) -> str:
    """Return a language's English name, such as `German` for `de-AT`, or else its code."""
    wanted = re.split("[-_]", code.lower())[0]
    return next((name.title() for name, each in _CODES.items() if each == wanted), code)


def names_of_language(code: str) -> list[str]:
    """Return every name that `as_code` knows for a language, in lower case and English first."""
    return [name for name, each in _CODES.items() if each == code]
