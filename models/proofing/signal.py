"""These checks of the samples cost next to nothing, so they are made on every take."""

import re
from dataclasses import dataclass

import numpy as np

from models.audio.levels import SILENCE_DBFS, STEP_SECONDS, amplitude, step_levels
from models.audio.samples import Audio
from models.proofing.defects import Defect
from models.text.inline_ipa import strip_ipa
from models.text.segmentation import speaking_length

FULL_SCALE = 0.999
MAX_CLIPPED_SHARE = 0.01
# A take may begin and end with this much besides its words, and a single word may be drawn out.
SPARE_SECONDS = 3
# What an engine makes of these cannot be told from their length: it may say "$" or "7" in full.
_UNSPELT = re.compile(r"[^\w\s.,;:!?'\"‘’“”-]|\d")
UNSPELT_CHARACTERS = 10


@dataclass(frozen=True)
class Pace:
    """Speech is believable within these letters a second. A narrator says about twelve."""

    slowest: float
    fastest: float


def check_signal(audio: Audio, text: str, speed: float, pace: Pace) -> list[Defect]:
    samples, rate = audio.samples, audio.sample_rate
    if samples.ndim != 1 or not samples.size:
        raise ValueError("the engine returned no mono audio")
    if not np.isfinite(samples).all():
        return [Defect.NOT_NUMBERS]
    if step_levels(samples, round(rate * STEP_SECONDS)).max() < amplitude(SILENCE_DBFS):
        return [Defect.SILENT]
    text, seconds = strip_ipa(text), len(samples) / rate * speed
    fewest = speaking_length("".join(filter(str.isalpha, text)))
    clipped = np.count_nonzero(samples >= FULL_SCALE) + np.count_nonzero(samples <= -FULL_SCALE)
    found = {
        Defect.CLIPPED: clipped / len(samples) > MAX_CLIPPED_SHARE,
        Defect.TOO_SHORT: seconds < fewest / pace.fastest,
        Defect.TOO_LONG: seconds > longest_seconds(text, pace.slowest),
    }
    return [defect for defect, is_found in found.items() if is_found]


def longest_seconds(text: str, letters_per_second: float) -> float:
    """Return how long a take of this text can be at that pace."""
    letters = speaking_length(text) + UNSPELT_CHARACTERS * len(_UNSPELT.findall(text))
    return letters / letters_per_second + SPARE_SECONDS
