"""Guesses the encoding of a file that is not Unicode."""

import re
from typing import IO

import chardet

SAMPLE_BYTES = 1 << 16

# What Windows, and Excel on a Mac, save plain text in.
_CODE_PAGES = (
    *(f"cp{number}" for number in (*range(1250, 1258), 874, 932, 949, 950)), "gbk", "mac_roman",
)  # fmt: skip
_WORD_OUTSIDE_ASCII = re.compile(r"[A-Za-z]{0,12}[^\0-\x7f][^\s,;|\"]{0,12}")


def guess_code_page(file: IO[bytes]) -> tuple[str, str] | None:
    """With the first word that depends on the guess. None for damaged UTF-8 too, whose sound
    characters would all be garbled."""
    file.seek(0)
    sample = bytearray()
    while len(sample) < SAMPLE_BYTES and (line := file.readline(SAMPLE_BYTES)):
        sample += b"" if line.isascii() else line
    as_utf8 = re.sub(r"[\0-\x7f]+", "", sample.decode(errors="replace"))
    if 2 * as_utf8.count("\ufffd") <= len(as_utf8):
        return None
    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_CODE_PAGES)
    scores = {name: each["confidence"] for each in guesses if (name := each["encoding"])}
    encoding = min(scores, key=lambda name: _doubt(sample, name, scores[name]), default=None)
    if encoding is None:
        return None
    word = _WORD_OUTSIDE_ASCII.search(sample.decode(encoding, errors="ignore"))
    return (encoding, word[0]) if word else None


def _doubt(sample: bytearray, encoding: str, confidence: float) -> float:
    """The library's statistics say little about a few accents, which are most often Western."""
    text = sample.decode(encoding, errors="replace")
    odd = sum(map(_is_odd, text, text[1:], text[2:]))
    outside_ascii = sum(not character.isascii() for character in text)
    return odd / max(1, outside_ascii) - confidence - 0.05 * (encoding == "Windows-1252")


def _is_odd(a: str, b: str, c: str) -> bool:
    """Whether a word is unlikely to hold `b` between these two."""
    if b.isascii():
        return False
    if not b.isalpha():
        return a.isalpha() and c.isalpha() and b < "\u0300" and b not in "\xa0\xad´·"
    is_latin = b < "\u0250"
    beside_latin = any(each.isascii() and each.isalpha() for each in (a, c))
    is_crowded = all("\x80" < each < "\u0250" for each in (a, b, c))
    return (a.islower() and b.isupper()) or is_crowded or (beside_latin and not is_latin)
