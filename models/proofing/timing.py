"""Finds, in the alignment of the true text, the flaws that a transcript smooths over."""

from itertools import pairwise

from models.asr.transcription import AlignedWord, Transcription
from models.proofing.defects import Defect
from models.proofing.words import spoken_words
from models.text.english.dictionary import is_word

MAX_STRAY_SECONDS = 0.2
MAX_SURPLUS_SECONDS = 0.4  # This is the stray speech plus the slowest word's overrun.
PAUSE_SECONDS = 0.08
# These are shares of the time that a word's sounds would take at the take's pace.
LEAST_LAST_SHARE = 0.45  # A last word is usually drawn out.
AMPLE_SHARE, SCANT_SHARE = 0.55, 0.2
SKIPPED_SHARE = 0.75
LIKELY, UNLIKELY = -2.3, -9  # These are the logarithms of one in ten, and one in 8,000.
READILY_SKIPPED = -0.3


def alignment_defects(result: Transcription) -> list[Defect]:
    shares = _duration_ratios(result)
    if shares and shares[-1] < LEAST_LAST_SHARE:
        return [Defect.END_LOST]
    if not all(shares) or any(map(_is_skipped, result.words, shares)):
        return [Defect.WORDS_MISSING]
    stray = result.stray_seconds or 0
    if stray > MAX_STRAY_SECONDS or stray + _longest_overrun(result, shares) > MAX_SURPLUS_SECONDS:
        return [Defect.WORDS_REPEATED]
    return []


def word_presence(result: Transcription) -> list[bool | None]:
    """Return for each word whether it was said, or None where that is unclear."""

    def presence(log_probability: float, share: float, is_name: bool) -> bool | None:
        if share < SCANT_SHARE or (log_probability < UNLIKELY and not is_name):
            return False
        return (share >= AMPLE_SHARE and log_probability > LIKELY) or None

    return [
        presence(
            word.log_probability, share, is_name=word.text[0].isupper() or not is_word(word.text)
        )
        for word, share in zip(result.words, _duration_ratios(result), strict=True)
    ]


def _is_skipped(word: AlignedWord, share: float) -> bool:
    """The odds are even, and tell nothing, if the next word is the same: "had had"."""
    odds = word.skip_log_odds
    return share < SKIPPED_SHARE and odds > READILY_SKIPPED and odds != 0


def _longest_overrun(result: Transcription, shares: list[float]) -> float:
    """A word before a pause is drawn out anyway, and does not count."""
    overruns = (
        word.sounding_seconds * (1 - 1 / share)
        for (word, following), share in zip(pairwise(result.words), shares, strict=False)
        if following.start_seconds - word.end_seconds < PAUSE_SECONDS
    )
    return max(overruns, default=0)


def _duration_ratios(result: Transcription) -> list[float]:
    words = result.words
    lengths = [
        1 + sum(len(each.sounds) for each in spoken_words(word.text, "en")) for word in words
    ]
    pace = sum(word.sounding_seconds for word in words) / max(1, sum(lengths))
    return [w.sounding_seconds / (pace * length) for w, length in zip(words, lengths, strict=True)]
