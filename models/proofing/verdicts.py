"""Says what is wrong with a take, and which of several is best."""

from collections.abc import Sequence
from dataclasses import dataclass

from models.asr.hearing import Hearing
from models.proofing.comparison import Change, compare
from models.proofing.defects import NO_SOUND, Flaw
from models.proofing.timing import flaws_of_timing, presence_of
from models.text.languages import family


@dataclass(frozen=True)
class Verdict:
    flaws: Sequence[Flaw]
    # These are for a take that was listened to.
    heard: str | None = None
    score: float | None = None
    diff: Sequence[Change] = ()


def judge(
    text: str,
    language: str | None,
    signal: Sequence[Flaw],
    hearing: Hearing | None,
    clip_text: str = "",
) -> Verdict:
    """`clip_text` is what the reference of a cloned voice says."""
    if hearing is None:
        return Verdict(signal)
    language = language or hearing.language
    # The limits of timing are known only for English.
    is_timed = hearing.stray_seconds is not None and family(language or "") == "en"
    timed = hearing if is_timed else Hearing(hearing.text)
    found = compare(text, hearing.text, language, clip_text, presence_of(timed))
    flaws = found.flaws or flaws_of_timing(timed)
    return Verdict(
        signal if NO_SOUND.intersection(signal) else [*signal, *flaws],
        hearing.text,
        found.score,
        found.diff,
    )


def best_of(verdicts: Sequence[Verdict]) -> int:
    """A flawless one, else one with sound, then the highest score, then the fewest flaws. Among
    equals, the earliest."""

    def rank(number: int) -> tuple[bool, bool, bool, float, int]:
        flaws, score = verdicts[number].flaws, verdicts[number].score or 0
        return bool(flaws), Flaw.NOT_NUMBERS in flaws, Flaw.SILENT in flaws, -score, len(flaws)

    return min(range(len(verdicts)), key=rank)
