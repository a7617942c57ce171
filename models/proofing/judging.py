"""Says what is wrong with a take, and which of several is best."""

from collections.abc import Sequence
from dataclasses import dataclass

from models.proofing.comparing import Change, compare
from models.proofing.flaws import NO_SOUND, Flaw


@dataclass(frozen=True)
class Verdict:
    flaws: Sequence[Flaw]
    # These are for a take that was listened to.
    heard: str | None = None
    score: float | None = None
    diff: Sequence[Change] = ()


def judge(
    text: str, language: str | None, signal: Sequence[Flaw], heard: str | None, clip_text: str = ""
) -> Verdict:
    """`clip_text` is what the reference of a cloned voice says."""
    if heard is None:
        return Verdict(signal)
    found = compare(text, heard, language, clip_text)
    flaws = signal if NO_SOUND.intersection(signal) else [*signal, *found.flaws]
    return Verdict(flaws, heard, found.score, found.diff)


def best_of(verdicts: Sequence[Verdict]) -> int:
    """A flawless one, else one with sound, then the highest score, then the fewest flaws. Among
    equals, the earliest."""

    def rank(number: int) -> tuple[bool, bool, bool, float, int]:
        flaws, score = verdicts[number].flaws, verdicts[number].score or 0
        return bool(flaws), Flaw.NOT_NUMBERS in flaws, Flaw.SILENT in flaws, -score, len(flaws)

    return min(range(len(verdicts)), key=rank)
