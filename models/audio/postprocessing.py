"""Tidies cloned speech. Speech without a reference never comes here."""

from dataclasses import replace

import numpy as np

from models.audio.levels import keep, sounding_spans, speech_rms
from models.audio.samples import Audio

GAP_MS = 500
EDGE_MS = 100
FADE_SECONDS = 0.02
PAD_SECONDS = 0.1
QUIETEST_RMS = 0.01
HIGHEST_PEAK = 0.99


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
