"""Finds the words that a voice would have to guess at."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from models.text.english.dictionary import is_word
from models.text.inline_ipa import INLINE_IPA
from models.text.languages import family

EXAMPLE_CHARACTERS = 60  # An example has up to this much on each side of its word.

_WORD = re.compile(r"[^\W\d_]{3,}(?!\w|['’]t\b)")
_IN_MID_SENTENCE = re.compile(r"(?<=[\w,] )[^\W\d_]{3,}")
# A word is no guess if the dictionary has it without one of these endings.
_ENDING = re.compile("(?:e?s|e?d|e?st|eth|ings?|e?rs?|ly|ness|less|ful|ments?|ish|ab?le|ably)$")
_PREFIX = re.compile("^(?:un|re|dis|mis|over|under|out|fore)(?=....)")
_BRITISH = {"our": "or", "is(?=e|ing|ation)": "iz", r"re(?=s?$)": "er", "ll": "l", "ence": "ense"}


@dataclass(frozen=True)
class CountedWord:
    word: str
    count: int
    example: str


class UnknownWords:
    """Counts the words that neither the dictionary nor a lexicon has.

    Only English has a dictionary. In other languages it finds the names, by their capitals.
    """

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._seen: set[str] = set()

    def add(self, written: str, spoken: str, language: str = "en") -> list[str]:
        """Count a sentence's words, and return the unknown ones."""
        words = _WORD.findall(written)
        self._seen.update(words)
        if family(language) == "en":
            found = [word for word in words if _is_unknown(word)]
        elif family(language) == "de":  # Every noun has a capital.
            found = []
        else:
            found = [word for word in _IN_MID_SENTENCE.findall(written) if word.istitle()]
            found = [word for word in words if word in found or word in self._counts]
        unchanged = set(_WORD.findall(INLINE_IPA.sub("", spoken))) if found else set()
        found = [word for word in found if word in unchanged]
        self._counts.update(found)
        for word in found:
            if word not in self._examples:
                self._examples[word] = _example(written, word)
        return found

    def by_frequency(self) -> list[CountedWord]:
        """List the words, the commonest first. One that is also in lower case is listed so."""
        counts: Counter[str] = Counter()
        for word, count in self._counts.items():
            if word.lower() in self._counts:
                counts[word.lower()] += count
            elif word.lower() not in self._seen:
                counts[word] += count
        return [
            CountedWord(word, count, self._examples[word]) for word, count in counts.most_common()
        ]


@lru_cache(maxsize=2**15)
def _is_unknown(word: str) -> bool:
    if is_word(word) or is_word(word.removesuffix("s")) or word.isupper():
        return False
    return word[0].isupper() or not _is_derived(word)


def _is_derived(word: str) -> bool:
    """Tell whether a word is a regular form or a British spelling of one in the dictionary."""
    forms = {word, *(re.sub(british, american, word) for british, american in _BRITISH.items())}
    forms |= {_PREFIX.sub("", form) for form in forms}
    stems = {stem for form in forms if len(stem := _ENDING.sub("", form)) > 2 and stem != form}
    forms |= {
        form
        for stem in stems
        for form in (stem, f"{stem}e", re.sub("i$", "y", stem), re.sub(r"(.)\1$", r"\1", stem))
    }
    return any(map(is_word, forms))


def _example(sentence: str, word: str) -> str:
    found = re.search(rf"(?<![^\W_]){word}(?![^\W_])", sentence)
    start, end = found.span() if found else (0, 0)
    before, after = sentence[:start], sentence[end:]
    if len(before) > EXAMPLE_CHARACTERS:
        before = "…" + before[-EXAMPLE_CHARACTERS:].partition(" ")[2]
    if len(after) > EXAMPLE_CHARACTERS:
        after = after[:EXAMPLE_CHARACTERS].rpartition(" ")[0] + "…"
    return before + sentence[start:end] + after
