"""Compares what was to be said with what was heard, by how the two sound.

A transcriber mishears: it writes words that sound like the true ones. An engine that goes wrong
leaves sounds out, adds some, or says quite different ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from models.proofing.flaws import Flaw
from models.proofing.words import Word, words_of

# All in sounds, of which a word has about four.
MISSING_SOUNDS = 3
ADDED_SOUNDS = 4
WRONG_SOUNDS, WRONG_SHARE = 7, 0.6
# How nearly added sounds must occur in a text, out of 100, to have come from there.
ECHO_LIKENESS = 85
FITTING_SCORE = 0.75


class Change(NamedTuple):
    kind: Literal["same", "misheard", "wrong"]
    expected: str
    heard: str


@dataclass(frozen=True)
class Comparison:
    flaws: list[Flaw]
    score: float  # From 0 to 1: the share of sounds that agree.
    diff: list[Change]


def compare(text: str, heard: str, language: str | None, clip_text: str = "") -> Comparison:
    """`clip_text` is what the reference of a cloned voice says."""
    meant, said = words_of(text, language), words_of(heard, language)
    sources = {
        Flaw.WORDS_REPEATED: _sounds(meant),
        Flaw.REFERENCE_LEAKED: _sounds(words_of(clip_text, language)),
    }
    matcher = SequenceMatcher(None, [w.sounds for w in meant], [w.sounds for w in said], False)
    flaws: dict[Flaw, None] = {}
    diff = []
    for tag, start, stop, first, last in matcher.get_opcodes():
        ours, theirs = meant[start:stop], said[first:last]
        flaw = (
            None
            if tag == "equal"
            else _flaw_of(ours, theirs, sources, stop == len(meant), len(ours) == len(meant))
        )
        if flaw:
            flaws[flaw] = None
        is_same = _sounds(ours) == _sounds(theirs)
        kind: Literal["same", "misheard", "wrong"] = (
            "wrong" if flaw else "same" if is_same else "misheard"
        )
        diff.append(Change(kind, _text(ours), _text(theirs)))
    score = Levenshtein.normalized_similarity(_sounds(meant), _sounds(said))
    return Comparison(list(flaws), round(score, 3), diff)


def transcript_fits(transcript: str, heard: str, language: str | None) -> bool:
    return compare(transcript, heard, language).score >= FITTING_SCORE


def _flaw_of(
    meant: Sequence[Word],
    said: Sequence[Word],
    sources: dict[Flaw, str],
    is_last: bool,
    is_all: bool,
) -> Flaw | None:
    ours, theirs = _sounds(meant), _sounds(said)
    lost = len(ours) - len(theirs)
    if not said or (len(said) < len(meant) and lost >= MISSING_SOUNDS):
        return Flaw.END_LOST if is_last else Flaw.WORDS_MISSING
    if len(said) > len(meant) and -lost >= ADDED_SOUNDS:
        echoes = (
            flaw
            for flaw, text in sources.items()
            if fuzz.partial_ratio(theirs, text) >= ECHO_LIKENESS
        )
        return next(echoes, Flaw.WORDS_ADDED)
    distance = Levenshtein.distance(ours, theirs)
    if distance >= max(WRONG_SOUNDS, WRONG_SHARE * max(len(ours), len(theirs))):
        return Flaw.WORDS_WRONG
    return None


def _sounds(words: Sequence[Word]) -> str:
    return "".join(word.sounds for word in words)


def _text(words: Sequence[Word]) -> str:
    return " ".join(word.text for word in words)
