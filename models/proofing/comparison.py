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

from models.proofing.defects import Flaw
from models.proofing.words import Word, words_of

# All in sounds, of which a word has about four.
MISSING_SOUNDS = 3
ADDED_SOUNDS = 4
END_SOUNDS, END_SHARE = 3, 0.6
NAME_SOUNDS = 2  # More are allowed where there is a name.
WRONG_SOUNDS, WRONG_SHARE = 7, 0.6
# How nearly added sounds must occur in a text, out of 100, to have come from there.
ECHO_LIKENESS = 85
SMALL_DISPUTE_WORDS = 3
LEAST_SCORE = 0.45
FITTING_SCORE = 0.75

Kind = Literal["same", "misheard", "wrong"]


class Change(NamedTuple):
    kind: Kind
    expected: str
    heard: str


@dataclass(frozen=True)
class Comparison:
    flaws: list[Flaw]
    score: float  # From 0 to 1: the share of sounds that agree.
    diff: list[Change]


def compare(
    text: str,
    heard: str,
    language: str | None,
    clip_text: str = "",
    presence: Sequence[bool | None] = (),
) -> Comparison:
    """`clip_text` is what the reference of a cloned voice says. `presence` is other evidence of
    whether each word of the text was said, which settles small disputes."""
    meant, said = words_of(text, language), words_of(heard, language)
    score = Levenshtein.normalized_similarity(_sounds(meant), _sounds(said))
    matcher = SequenceMatcher(None, [w.sounds for w in meant], [w.sounds for w in said], False)
    known = presence if len(presence) == len(meant) else [None] * len(meant)
    flaws: dict[Flaw, None] = {}
    diff = []
    for _, start, stop, first, last in matcher.get_opcodes():
        ours, theirs = meant[start:stop], said[first:last]
        flaw = _flaw_of(ours, theirs, is_last=stop == len(meant), is_hopeless=score < LEAST_SCORE)
        if flaw == Flaw.WORDS_ADDED:
            flaw = _origin(theirs, meant, words_of(clip_text, language))
        elif 0 < len(ours) <= SMALL_DISPUTE_WORDS and all(known[start:stop]):
            flaw = None
        elif (
            len(theirs) < len(ours)
            and _sounds(ours) != _sounds(theirs)
            and False in known[start:stop]
        ):
            flaw = flaw or Flaw.WORDS_MISSING
        if flaw:
            flaws[flaw] = None
        kind: Kind = "same" if _sounds(ours) == _sounds(theirs) else "misheard"
        diff.append(Change("wrong" if flaw else kind, _text(ours), _text(theirs)))
    return Comparison(list(flaws), round(score, 3), diff)


def transcript_fits(transcript: str, heard: str, language: str | None) -> bool:
    return compare(transcript, heard, language).score >= FITTING_SCORE


def _flaw_of(
    meant: Sequence[Word], said: Sequence[Word], *, is_last: bool, is_hopeless: bool
) -> Flaw | None:
    ours, theirs = _sounds(meant), _sounds(said)
    if ours == theirs or (meant and any(word.is_figure for word in said) and not is_hopeless):
        return None
    has_name = any(word.is_name for word in meant)
    lost, leeway = len(ours) - len(theirs), NAME_SOUNDS * has_name
    if not said or (len(said) < len(meant) and lost >= MISSING_SOUNDS + leeway):
        return Flaw.END_LOST if is_last else Flaw.WORDS_MISSING
    if len(said) > len(meant) and -lost >= ADDED_SOUNDS + leeway:
        return Flaw.WORDS_ADDED
    distance = Levenshtein.distance(ours, theirs)
    if is_last and meant and not has_name and distance >= max(END_SOUNDS, END_SHARE * len(ours)):
        return Flaw.END_LOST if lost >= 0 else Flaw.WORDS_WRONG
    longest = max(len(ours), len(theirs))
    if is_hopeless or distance >= max(WRONG_SOUNDS + leeway, WRONG_SHARE * longest):
        return Flaw.WORDS_WRONG
    return None


def _origin(added: Sequence[Word], meant: Sequence[Word], clip: Sequence[Word]) -> Flaw:
    for flaw, source in ((Flaw.WORDS_REPEATED, meant), (Flaw.REFERENCE_LEAKED, clip)):
        sounds = _sounds(source)
        if sounds and fuzz.partial_ratio(_sounds(added), sounds) >= ECHO_LIKENESS:
            return flaw
    return Flaw.WORDS_ADDED


def _sounds(words: Sequence[Word]) -> str:
    return "".join(word.sounds for word in words)


def _text(words: Sequence[Word]) -> str:
    return " ".join(word.text for word in words)
