"""Compares what was to be said with what was heard, by how the two sound.

A transcriber mishears: it writes words that sound like the true ones. An engine that goes wrong
leaves sounds out, adds some, or says quite different ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from models.proofing.defects import Defect
from models.proofing.words import Word, spoken_words
from models.text.heteronyms.readings import readings_of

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
    defects: list[Defect]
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
    meant, said = spoken_words(text, language), spoken_words(heard, language)
    said = _with_expected_readings(said, meant)
    score = Levenshtein.normalized_similarity(_sounds(meant), _sounds(said))
    matcher = SequenceMatcher(None, [w.sounds for w in meant], [w.sounds for w in said], False)
    known = presence if len(presence) == len(meant) else [None] * len(meant)
    defects: dict[Defect, None] = {}
    diff = []
    for _, start, stop, first, last in matcher.get_opcodes():
        ours, theirs = meant[start:stop], said[first:last]
        defect = _classify(ours, theirs, is_last=stop == len(meant), is_garble=score < LEAST_SCORE)
        if defect == Defect.WORDS_ADDED:
            defect = _origin(theirs, meant, spoken_words(clip_text, language))
        elif 0 < len(ours) <= SMALL_DISPUTE_WORDS and all(known[start:stop]):
            defect = None
        elif (
            len(theirs) < len(ours)
            and _sounds(ours) != _sounds(theirs)
            and False in known[start:stop]
        ):
            defect = defect or Defect.WORDS_MISSING
        if ours and all(word.is_noise for word in ours):
            defect = None
        elif len(ours) == 1 and _sounds(theirs) in ours[0].misreadings:
            defect = Defect.WORDS_WRONG
        if defect:
            defects[defect] = None
        kind: Kind = "same" if _sounds(ours) == _sounds(theirs) else "misheard"
        diff.append(Change("wrong" if defect else kind, _text(ours), _text(theirs)))
    return Comparison(list(defects), round(score, 3), diff)


def transcript_fits(transcript: str, heard: str, language: str | None) -> bool:
    return compare(transcript, heard, language).score >= FITTING_SCORE


def _with_expected_readings(said: list[Word], meant: Sequence[Word]) -> list[Word]:
    """A transcript's "read" can be either reading, so it is taken for the one that was meant."""
    if any(readings_of(word.text) for word in meant):
        ours, theirs = ([word.text.lower() for word in words] for words in (meant, said))
        matcher = SequenceMatcher(None, ours, theirs, autojunk=False)
        for first, second, size in matcher.get_matching_blocks():
            for step in range(size):
                said[second + step] = replace(
                    said[second + step], sounds=meant[first + step].sounds
                )
    return said


def _classify(
    meant: Sequence[Word], said: Sequence[Word], *, is_last: bool, is_garble: bool
) -> Defect | None:
    ours, theirs = _sounds(meant), _sounds(said)
    if ours == theirs or (meant and any(word.is_figure for word in said) and not is_garble):
        return None
    has_name = any(word.is_name or word.is_noise for word in meant)
    lost, leeway = len(ours) - len(theirs), NAME_SOUNDS * has_name
    if not said or (len(said) < len(meant) and lost >= MISSING_SOUNDS + leeway):
        return Defect.END_LOST if is_last else Defect.WORDS_MISSING
    if len(said) > len(meant) and -lost >= ADDED_SOUNDS + leeway:
        return Defect.WORDS_ADDED
    distance = Levenshtein.distance(ours, theirs)
    if is_last and meant and not has_name and distance >= max(END_SOUNDS, END_SHARE * len(ours)):
        return Defect.END_LOST if lost >= 0 else Defect.WORDS_WRONG
    longest = max(len(ours), len(theirs))
    if is_garble or distance >= max(WRONG_SOUNDS + leeway, WRONG_SHARE * longest):
        return Defect.WORDS_WRONG
    return None


def _origin(added: Sequence[Word], meant: Sequence[Word], clip: Sequence[Word]) -> Defect:
    for defect, source in ((Defect.WORDS_REPEATED, meant), (Defect.REFERENCE_LEAKED, clip)):
        sounds = _sounds(source)
        if sounds and fuzz.partial_ratio(_sounds(added), sounds) >= ECHO_LIKENESS:
            return defect
    return Defect.WORDS_ADDED


def _sounds(words: Sequence[Word]) -> str:
    return "".join(word.sounds for word in words)


def _text(words: Sequence[Word]) -> str:
    return " ".join(word.text for word in words)
