"""Finds the names that a voice would have to guess at."""

import re
from collections import Counter

from models.text.english.dictionary import is_word
from models.text.inline_ipa import INLINE_IPA

_WORD = re.compile(r"[^\W\d_]{3,}(?!\w|['’]t\b)")


class UnknownNames:
    """Counts English words that always have a capital, and that no dictionary or lexicon has."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._seen: set[str] = set()

    def add(self, written: str, spoken: str) -> None:
        words = _WORD.findall(written)
        self._seen.update(words)
        if names := [word for word in words if word[0].isupper() and _is_unknown(word)]:
            unchanged = set(_WORD.findall(INLINE_IPA.sub("", spoken)))
            self._counts.update(name for name in names if name in unchanged)

    def most_frequent(self, count: int) -> list[tuple[str, int]]:
        names = self._counts.most_common()
        return [(name, uses) for name, uses in names if name.lower() not in self._seen][:count]


def _is_unknown(word: str) -> bool:
    return not (is_word(word) or is_word(word.removesuffix("s")) or word.isupper())
