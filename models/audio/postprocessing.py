"""Tidies cloned speech. Speech without a reference never comes here."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from models.audio.levels import amplitude, keep, sounding_spans, speech_rms
from models.audio.samples import Audio, Pcm, from_pcm, to_pcm

GAP_MS = 500
EDGE_MS = 100
FADE_SECONDS = 0.02
PAD_SECONDS = 0.1
QUIETEST_RMS = 0.01
HIGHEST_PEAK = 0.99

# One gain serves all of a voice's takes, so that a shout stays louder than a whisper.
MEASURED_TAKES = 16
MOST_GAIN_DB = 24
JOIN_FADE_SECONDS = 0.005


def finish_clone(audio: Audio, reference_rms: float) -> Audio:
    """Shrink long pauses, trim and fade the edges, match the reference's volume, then pad."""
    rate = audio.sample_rate
    if not np.isfinite(audio.samples).all():
        raise ValueError("the engine returned samples that are not numbers")
    spans = sounding_spans(audio.samples, rate, GAP_MS, EDGE_MS)
    if not spans:
        raise ValueError("the engine returned silence")
    samples = keep(audio.samples, spans)
    fade = np.linspace(0, 1, min(round(FADE_SECONDS * rate), len(samples) // 2), dtype=np.float32)
    samples[: len(fade)] *= fade
    samples[len(samples) - len(fade) :] *= fade[::-1]
    gain = max(reference_rms, QUIETEST_RMS) / speech_rms(samples, rate)
    samples *= min(gain, HIGHEST_PEAK / float(np.abs(samples).max()))

    def moved(seconds: float) -> float:
        kept = sum(min(max(seconds * rate - start, 0), stop - start) for start, stop in spans)
        return PAD_SECONDS + kept / rate

    words = tuple(
        replace(word, start_seconds=moved(word.start_seconds), end_seconds=moved(word.end_seconds))
        for word in audio.words
    )
    return Audio(np.pad(samples, round(PAD_SECONDS * rate)), rate, words)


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
    frames = min(round(JOIN_FADE_SECONDS * sample_rate), len(samples) // 2)
    fade = np.linspace(0, 1, frames, dtype=np.float32)
    samples[:frames] *= fade
    samples[len(samples) - frames :] *= fade[::-1]
    return to_pcm(samples)
