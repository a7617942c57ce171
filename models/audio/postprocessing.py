"""Adjusts finished takes: trims cloned speech, and evens out the voices of a chapter."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from models.audio.levels import amplitude, join_spans, sounding_spans, speech_rms
from models.audio.samples import Audio, Pcm, Samples, Word, from_pcm, to_pcm

GAP_MS = 500
EDGE_MS = 100
FADE_SECONDS = 0.02
PAD_SECONDS = 0.1
MIN_RMS = 0.01
MAX_PEAK = 0.99

# One gain serves all of a voice's takes, so that a shout stays louder than a whisper.
MEASURED_TAKES = 16
MAX_GAIN_DB = 24
JOIN_FADE_SECONDS = 0.005
JOIN_EDGE_MS = 80  # This much silence stays where a sentence goes on in another voice.


def finish_clone(audio: Audio, reference_rms: float) -> Audio:
    """Shrink long pauses, trim and fade the edges, match the reference's volume, then pad."""
    rate = audio.sample_rate
    if not np.isfinite(audio.samples).all():
        raise ValueError("the engine returned samples that are not numbers")
    spans = sounding_spans(audio.samples, rate, GAP_MS, EDGE_MS)
    if not spans:
        raise ValueError("the engine returned silence")
    samples = join_spans(audio.samples, spans)
    _fade_ends(samples, round(FADE_SECONDS * rate))
    gain = max(reference_rms, MIN_RMS) / speech_rms(samples, rate)
    samples *= min(gain, MAX_PEAK / float(np.abs(samples).max()))

    def new_time(seconds: float) -> float:
        kept = sum(min(max(seconds * rate - start, 0), stop - start) for start, stop in spans)
        return PAD_SECONDS + kept / rate

    words = _retimed(audio.words, new_time)
    return Audio(np.pad(samples, round(PAD_SECONDS * rate)), rate, words)


def trim_edges(audio: Audio, *, start: bool, end: bool) -> Audio:
    """Cut the silence that an engine puts around a sentence, which is too long inside one."""
    rate = audio.sample_rate
    spans = sounding_spans(audio.samples, rate, GAP_MS, JOIN_EDGE_MS) if start or end else []
    if not spans:
        return audio
    first, last = spans[0][0] if start else 0, spans[-1][1] if end else len(audio.samples)
    samples = audio.samples[first:last].copy()
    _fade_ends(samples, round(JOIN_FADE_SECONDS * rate))

    def new_time(seconds: float) -> float:
        return min(max(seconds - first / rate, 0), len(samples) / rate)

    return Audio(samples, rate, _retimed(audio.words, new_time))


def _retimed(words: Iterable[Word], new_time: Callable[[float], float]) -> tuple[Word, ...]:
    return tuple(
        replace(
            word, start_seconds=new_time(word.start_seconds), end_seconds=new_time(word.end_seconds)
        )
        for word in words
    )


def speech_level(takes: Iterable[tuple[Pcm, int]]) -> float:
    """Return the RMS of the speech in takes, each given with its rate, weighted by length."""
    energy = seconds = 0.0
    for pcm, rate in takes:
        energy += speech_rms(from_pcm(pcm), rate) ** 2 * len(pcm) / rate
        seconds += len(pcm) / rate
    return float(np.sqrt(energy / seconds))


def gain_to_match(level: float, lead_level: float) -> float:
    return min(lead_level / level, amplitude(MAX_GAIN_DB)) if level and lead_level else 1


def apply_gain(pcm: Pcm, sample_rate: int, gain: float) -> Pcm:
    """Apply as much gain as the peak allows, and fade both ends so that no join clicks."""
    samples = from_pcm(pcm)
    if peak := float(np.abs(samples).max()):
        samples *= min(gain, max(1, MAX_PEAK / peak))
    _fade_ends(samples, round(JOIN_FADE_SECONDS * sample_rate))
    return to_pcm(samples)


def _fade_ends(samples: Samples, frames: int) -> None:
    fade = np.linspace(0, 1, min(frames, len(samples) // 2), dtype=np.float32)
    samples[: len(fade)] *= fade
    samples[len(samples) - len(fade) :] *= fade[::-1]
