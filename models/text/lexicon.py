"""Finds the words for which a user has given a pronunciation."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from models.text.languages import family

# Scripts that put no spaces between words have no edges to look for.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_IN_WORD = rf"(?:[^\W_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0981-\u0dff])"
_IS_IN_WORD = re.compile(_IN_WORD)
_STARTS = re.compile(rf"{_IN_WORD}+|\S")


@dataclass(frozen=True)
class Pronunciation:
    word: str
    respelling: str | None = None
    ipa: str | None = None
    language: str | None = None  # None is every language.


class Lexicon:
    """The longest entry wins. One in lower case matches any case, and one with capitals matches
    itself and its form in capitals: `Polish` leaves `polish` alone."""

    def __init__(self, entries: Iterable[Pronunciation] = ()) -> None:
        self._entries: dict[str, list[Pronunciation]] = {}
        for entry in entries:
            self._entries.setdefault(_folded(entry.word), []).append(entry)
        self._families = {_family(entry) for alike in self._entries.values() for entry in alike}

    def __bool__(self) -> bool:
        return bool(self._entries)

    def __iter__(self) -> Iterator[Pronunciation]:
        return (entry for alike in self._entries.values() for entry in alike)

    def overridden_by(self, later: "Lexicon") -> "Lexicon":
        """Return both lexicons' entries, without those of this one that the later one covers."""

        def is_covered(entry: Pronunciation) -> bool:
            return any(
                (other.word == entry.word or other.word.islower())
                and _family(other) in (None, _family(entry))
                for other in later._entries.get(_folded(entry.word), ())
            )

        return Lexicon([*later, *(entry for entry in self if not is_covered(entry))])

    def serves(self, language: str | None) -> bool:
        return language is None or not self._families.isdisjoint((None, family(language)))

    def find(self, text: str, language: str | None = None) -> list[tuple[int, int, Pronunciation]]:
        """Return the start, end and entry of each match for this language."""
        if not self:
            return []
        found, done, folded = [], 0, _folded(text)
        for candidate in _STARTS.finditer(folded):
            start = candidate.start()
            for length in self._lengths.get(candidate[0], ()) if start >= done else ():
                end = start + length
                alike = self._entries.get(folded[start:end]) if end <= len(text) else None
                if alike and language is not None:
                    wanted = (family(language), None)
                    alike = [entry for own in wanted for entry in alike if _family(entry) == own]
                if alike and _is_edge(text, end) and (entry := _choose(alike, text[start:end])):
                    found.append((start, end, entry))
                    done = end
                    break
        return found

    @cached_property
    def _lengths(self) -> dict[str, list[int]]:
        """Index entries' lengths by their first word, so that a large lexicon costs no time."""
        lengths: dict[str, set[int]] = {}
        for word in self._entries:
            lengths.setdefault(_STARTS.findall(word)[0], set()).add(len(word))
        return {first: sorted(each, reverse=True) for first, each in lengths.items()}


def _family(entry: Pronunciation) -> str | None:
    return family(entry.language) if entry.language else None


def _folded(text: str) -> str:
    """Fold the case without changing the length."""
    return text.replace("İ", "i").lower().replace("’", "'").replace("ς", "σ")


def _is_edge(text: str, at: int) -> bool:
    return not (_IS_IN_WORD.match(text, at - 1) and _IS_IN_WORD.match(text, at))


def _choose(alike: list[Pronunciation], written: str) -> Pronunciation | None:
    exact = [e for e in alike if e.word.replace("’", "'") == written.replace("’", "'")]
    loose = [e for e in alike if e.word.islower() or written.isupper()]
    return next(iter(exact + loose), None)
