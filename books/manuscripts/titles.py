"""Compares headers and titles as their writers mean them, however they are typed."""

import re
import unicodedata

from models.text.cleaning import CLOSERS, STOPS, clean

_UNSPACED = re.compile("[\u3040-\u9fff]+")
_SENTENCE_END = re.compile(rf"[{STOPS}:][{CLOSERS}_*]*$")


def key(label: str) -> str:
    """Without the differences that typing brings."""
    return "_".join(re.findall(r"[^\W_]+", plain(clean(label[:200]))))


def plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).casefold()


def is_same_title(one: str, other: str) -> bool:
    return plain(one).rstrip(".") == plain(other).rstrip(".")


def ends_sentence(text: str) -> bool:
    return _SENTENCE_END.search(text[-12:]) is not None


def reads_as_sentence(text: str) -> bool:
    """And not as a title, even one with a full stop."""
    words = text.split()
    is_closed = text.rstrip("\"'’”»*_").endswith(".") or text.endswith(tuple('"’”»'))
    return (
        is_closed and ends_sentence(text) and 2 * sum(w[0].islower() for w in words) >= len(words)
    )


def count_words(text: str) -> int:
    """Chinese and Japanese have no spaces, and about two characters to a word."""
    unspaced = 0 if text.isascii() else sum(len(run[0]) for run in _UNSPACED.finditer(text))
    return len(text.split()) + unspaced // 2
