"""Compares titles and headers however they are typed, and tells them from sentences."""

import re
import unicodedata

from models.text.cleaning import CLOSERS, STOPS
from rhapsode_schema.text import clean

_UNSPACED = re.compile("[\u3040-\u9fff]+")
_SENTENCE_END = re.compile(rf"[{STOPS}:][{CLOSERS}_*]*$")


def match_key(label: str) -> str:
    """Return the label's words alone, without case, spacing or punctuation."""
    return "_".join(re.findall(r"[^\W_]+", fold_case(clean(label[:200]))))


def fold_case(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).casefold()


def is_same_title(one: str, other: str) -> bool:
    return fold_case(one).rstrip(".") == fold_case(other).rstrip(".")


def ends_sentence(text: str) -> bool:
    return _SENTENCE_END.search(text[-12:]) is not None


def reads_as_sentence(text: str) -> bool:
    """Tell a sentence from a title, even from a title with a full stop."""
    words = text.split()
    is_closed = text.rstrip("\"'’”»*_").endswith(".") or text.endswith(tuple('"’”»'))
    return (
        is_closed and ends_sentence(text) and 2 * sum(w[0].islower() for w in words) >= len(words)
    )


def count_words(text: str) -> int:
    """Count words, taking two characters as a word in Chinese and Japanese."""
    unspaced = 0 if text.isascii() else sum(len(run[0]) for run in _UNSPACED.finditer(text))
    return len(text.split()) + unspaced // 2
