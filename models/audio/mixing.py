"""Evens out the voices of one chapter. The voice that says most sets the level."""

from collections.abc import Iterable

import numpy as np

from models.audio.levels import amplitude, speech_rms
from models.audio.postprocessing import HIGHEST_PEAK
from models.audio.samples import Pcm, from_pcm, to_pcm

# One gain serves all of a voice's takes, so that a shout stays louder than a whisper.
MEASURED_TAKES = 16
MOST_GAIN_DB = 24
FADE_SECONDS = 0.005


def level_of(takes: Iterable[tuple[Pcm, int]]) -> float:
    """The RMS of the speech in takes, each given with its rate. Longer ones count for more."""
    energy = seconds = 0.0
    for pcm, rate in takes:
        energy += speech_rms(from_pcm(pcm), rate) ** 2 * len(pcm) / rate
        seconds += len(pcm) / rate
    return float(np.sqrt(energy / seconds))


def gain_to_match(level: float, lead_level: float) -> float:
    return min(lead_level / level, amplitude(MOST_GAIN_DB)) if level and lead_level else 1


def fit_in(pcm: Pcm, sample_rate: int, gain: float) -> Pcm:
    """As near the gain as its peak allows, and faded at both ends so that no join clicks."""
    samples = from_pcm(pcm)
    if peak := float(np.abs(samples).max()):
        samples *= min(gain, max(1, HIGHEST_PEAK / peak))
    frames = min(round(FADE_SECONDS * sample_rate), len(samples) // 2)
    fade = np.linspace(0, 1, frames, dtype=np.float32)
    samples[:frames] *= fade
    samples[len(samples) - frames :] *= fade[::-1]
    return to_pcm(samples)
