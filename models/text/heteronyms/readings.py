"""Lists the English words that have several readings, from `readings.tsv`.

The IPA is in espeak-ng's notation, and is espeak-ng's own wherever it has the reading right.
"""

import csv
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

_PLURAL_TAGS = {"noun": "plural", "verb": "verb-s"}


@dataclass(frozen=True)
class Reading:
    lemma: str  # A word and its plural share their weights under this name.
    name: str  # Such as `noun`, `past` or `metal`.
    tags: tuple[str, ...]  # The parts of speech that it can be.
    american: str
    british: str
    cues: frozenset[str]  # Nearby words that suggest it.

    def ipa(self, espeak_voice: str) -> str:
        if espeak_voice.startswith("en-us"):
            return self.american
        is_received = espeak_voice == "en-gb-x-rp"
        return re.sub("a(?![ɪʊ])", "æ", self.british) if is_received else self.british


def readings_of(word: str) -> tuple[Reading, ...]:
    """Return a heteronym's readings, or none for any other word."""
    return all_readings().get(word.lower(), ())


def reading_with_ipa(word: str, ipa: str) -> Reading | None:
    """Return the word's reading that has exactly this IPA, in either accent."""
    return next((each for each in readings_of(word) if ipa in (each.american, each.british)), None)


@cache
def all_readings() -> dict[str, tuple[Reading, ...]]:
    words: dict[str, tuple[Reading, ...]] = {}
    with Path(__file__).with_suffix(".tsv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t", restval=""):
            word, plural = row["word"], row["plural"]
            tags, cues = tuple(row["tags"].split()), frozenset(row["cues"].split())
            reading = Reading(word, row["reading"], tags, row["american"], row["british"], cues)
            words[word] = (*words.get(word, ()), reading)
            if plural:
                words[plural] = (*words.get(plural, ()), _plural(reading))
    return words


def _plural(reading: Reading) -> Reading:
    last = reading.british[-1]
    ending = "ɪz" if last in "szʃʒ" else "s" if last in "ptkfθ" else "z"
    return replace(
        reading,
        tags=tuple(_PLURAL_TAGS[tag] for tag in reading.tags if tag in _PLURAL_TAGS),
        american=reading.american + ending.replace("ɪ", "ᵻ"),
        british=reading.british + ending,
    )
