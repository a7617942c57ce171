"""Finds the defects of a take, and chooses the best of several takes."""

from collections.abc import Sequence
from dataclasses import dataclass

from models.asr.transcription import Transcription
from models.proofing.comparison import Change, compare
from models.proofing.defects import NO_SOUND, UNPLAYABLE, Defect
from models.proofing.timing import alignment_defects, word_presence
from models.text.languages import family


@dataclass(frozen=True)
class Verdict:
    defects: Sequence[Defect]
    # These are for a take that was listened to.
    heard: str | None = None
    score: float | None = None
    diff: Sequence[Change] = ()


def check_take(
    text: str,
    language: str | None,
    signal: Sequence[Defect],
    hearing: Transcription | None,
    clip_text: str = "",
) -> Verdict:
    """Find a take's defects. `clip_text` is what the reference of a cloned voice says."""
    if hearing is None:
        return Verdict(signal)
    language = language or hearing.language
    # The limits of timing are known only for English.
    is_timed = hearing.stray_seconds is not None and family(language or "") == "en"
    timed = hearing if is_timed else Transcription(hearing.text)
    found = compare(text, hearing.text, language, clip_text, word_presence(timed))
    defects = found.defects or alignment_defects(timed)
    return Verdict(
        signal if NO_SOUND.intersection(signal) else [*signal, *defects],
        hearing.text,
        found.score,
        found.diff,
    )


def best_take(verdicts: Sequence[Verdict]) -> int:
    """Prefer no defects, then any sound, the highest score, the fewest defects, the earliest."""

    def rank(number: int) -> tuple[bool, bool, bool, float, int]:
        found, score = verdicts[number].defects, verdicts[number].score or 0
        is_unplayable = not UNPLAYABLE.isdisjoint(found)
        return bool(found), is_unplayable, Defect.SILENT in found, -score, len(found)

    return min(range(len(verdicts)), key=rank)
