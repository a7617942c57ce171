"""Applies lists of rewriting rules, and lets a rule look at the words around its match."""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache

from models.text.tracked_text import PRIVATE_USE, Replacer, TrackedText

Match = re.Match[str]

CAPITAL = f"[A-ZÀ-ÖØ-Þ{PRIVATE_USE}]"  # A word from the lexicon is taken for a name.
NAME = rf"{CAPITAL}[\w'’-]{{0,30}}"
OPENERS, CLOSERS = "\"'“‘(\\[", "\"'”’)\\]"

_LETTERS = re.compile("[a-z]+")
_ONLY_LETTERS = bytes(byte if b"a"[0] <= byte <= b"z"[0] else b" "[0] for byte in range(256))
_WORD_BEFORE = re.compile(rf"([\w'’{PRIVATE_USE}]+)[ -]$")
_WORD_AFTER = re.compile(rf"[ -]([\w'’{PRIVATE_USE}]+)")
_AFTER_STOP = re.compile(rf"(?<![0-9 ](?:ft|lb|hr))[.!?][{CLOSERS}]* [{OPENERS}]*$")


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def table(entries: str) -> dict[str, str]:
    """Parse entries with commas between them. Each is a one-word key and then its value."""
    return dict(entry.strip().split(" ", 1) for entry in entries.split(","))


def any_of(words: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, sorted(words, key=lambda word: (-len(word), word))))})"


class Rules:
    """Rules run in the order in which they were added, and only on text that matches `clue`."""

    def __init__(self, clue: str = "") -> None:
        self._clue = re.compile(clue)
        self._rules: list[tuple[str, Replacer, frozenset[str]]] = []

    def add(self, *patterns: str, words: Iterable[str] = ()) -> Callable[[Replacer], Replacer]:
        """Register a rule. To save time, text with none of the `words` is not searched."""
        needed = frozenset(_LETTERS.findall(word.lower())[0] for word in words)

        def register(reading: Replacer) -> Replacer:
            for pattern in patterns:
                self._rules.append((pattern, lambda match: _fit(match, reading(match)), needed))
            return reading

        return register

    def apply(self, tracked: TrackedText) -> None:
        if not self._clue.search(tracked.text):
            return
        text = tracked.text
        for pattern, reading, needed in self._rules:
            if not needed or not needed.isdisjoint(words_in(text)):
                tracked.rewrite(_compiled(pattern), reading)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """Compile at first use. A short job needs few of the rules, and compiling all is slow."""
    return re.compile(pattern)


@lru_cache(maxsize=8)
def words_in(text: str) -> frozenset[str]:
    """Return the runs of ASCII letters, in lower case. Several rules ask this of each text."""
    return frozenset(
        text.lower().encode(errors="replace").translate(_ONLY_LETTERS).decode().split()
    )


def before(match: Match, characters: int = 40) -> str:
    return match.string[max(0, match.start() - characters) : match.start()]


def after(match: Match, characters: int = 40) -> str:
    return match.string[match.end() : match.end() + characters]


def word_before(match: Match) -> str:
    found = _WORD_BEFORE.search(before(match))
    return found[1] if found else ""


def word_after(match: Match) -> str:
    found = _WORD_AFTER.match(after(match))
    return found[1] if found else ""


def starts_sentence(match: Match) -> bool:
    return not before(match).strip(OPENERS) or bool(_AFTER_STOP.search(before(match, 8)))


def _fit(match: Match, words: str | None) -> str | None:
    """Add spaces where the match touched letters, and a capital after a sentence's end."""
    if not words or words == match[0]:
        return words
    if not match[0][0].islower() and _AFTER_STOP.search(before(match, 8)):
        words = words[0].upper() + words[1:]
    lead = " " * (before(match, 1).isalnum() and words[0].isalnum())
    return lead + words + " " * (after(match, 1).isalnum() and words[-1].isalnum())
