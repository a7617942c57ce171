"""Finds where a signal is silent, and how loud its speech is."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from models.audio.samples import Samples

STEP_SECONDS = 0.01
SILENCE_DBFS = -50
# Steps this far below the loud ones are pauses, whatever the level of the recording.
SPEECH_RANGE_DB = 30
# A few steps far above the rest are a click, which must not pass for the speaker's level.
CLICK_STEPS, CLICK_DB = 20, 12

Span = tuple[int, int]


def amplitude(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def step_levels(samples: Samples, step: int) -> NDArray[np.float64]:
    """Return the RMS of each `step` samples. The last step may be shorter."""
    whole = len(samples) - len(samples) % step
    steps, rest = samples[:whole].reshape(-1, step), samples[whole:]
    power = np.einsum("ij,ij->i", steps, steps).astype(np.float64) / step
    if rest.size:
        power = np.append(power, np.einsum("i,i", rest, rest) / rest.size)
    levels: NDArray[np.float64] = np.sqrt(power)
    return levels


def speech_rms(samples: Samples, sample_rate: int) -> float:
    """Return the RMS of the speech alone, so that silence around it changes nothing."""
    sounding = np.trim_zeros(samples)
    if not sounding.size:
        return 0
    levels = np.sort(step_levels(sounding, round(sample_rate * STEP_SECONDS)))
    loud = levels[-1 - min(CLICK_STEPS, len(levels) // 4)] or levels[-1]
    speech = levels[levels >= loud * amplitude(-SPEECH_RANGE_DB)]
    return float(np.sqrt(np.mean(np.minimum(speech, loud * amplitude(CLICK_DB)) ** 2)))


def true_runs(flags: NDArray[np.bool_]) -> list[Span]:
    padded = np.concatenate([[False], flags, [False]])
    edges = np.flatnonzero(padded[1:] != padded[:-1]).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def sounding_spans(samples: Samples, sample_rate: int, gap_ms: int, edge_ms: int) -> list[Span]:
    """Return the spans that remain once each silence is cut to `gap_ms` on each side, and to
    `edge_ms` at the two ends. The list is empty if all is silent."""
    step, threshold = round(sample_rate * STEP_SECONDS), amplitude(SILENCE_DBFS)
    sounds = []
    for first, last in true_runs(step_levels(samples, step) >= threshold):
        loud = np.flatnonzero(np.abs(samples[first * step : last * step]) >= threshold * 0.999)
        sounds.append((first * step + int(loud[0]), first * step + int(loud[-1]) + 1))
    if not sounds:
        return []
    gap, edge = (round(sample_rate * ms / 1000) for ms in (gap_ms, edge_ms))
    cuts = [max(0, sounds[0][0] - edge)]
    for (_, stop), (start, _) in pairwise(sounds):
        if start - stop > 2 * gap:
            cuts += [stop + gap, start - gap]
    cuts.append(min(len(samples), sounds[-1][1] + edge))
    return list(zip(cuts[::2], cuts[1::2], strict=True))


def join_spans(samples: Samples, spans: list[Span]) -> Samples:
    return np.concatenate([samples[:0], *(samples[start:stop] for start, stop in spans)])
