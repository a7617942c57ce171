"""Tracks pitch after Boersma (1993), by the cheapest path through peaks of autocorrelation."""

import numpy as np

from models.audio.samples import Samples
from models.catalog.kokoro import SAMPLE_RATE
from models.engines.kokoro.constants import CURVE_SAMPLES

LOWEST_HERTZ, HIGHEST_HERTZ = 60.0, 650.0
PERIODS_IN_WINDOW = 3
CANDIDATES = 6
VOICING_THRESHOLD = 0.35
SILENCE_THRESHOLD = 0.03
OCTAVE_COST, JUMP_COST, VOICING_COST = 0.02, 0.4, 0.2
PASSBAND_HERTZ = 2000  # Above it there is more breath than pitch.


def track_pitch(samples: Samples) -> np.ndarray:
    """Return hertz at each point of the decoder's curves, or zero where there is no voice."""
    rough = _track(samples, LOWEST_HERTZ, HIGHEST_HERTZ)
    if not rough.any():
        return rough
    # Knowing the speaker's range rules out most octave errors, and allows a shorter window.
    low, high = np.quantile(rough[rough > 0], [0.25, 0.75])
    return _track(samples, max(0.65 * low, LOWEST_HERTZ), min(1.9 * high, HIGHEST_HERTZ))


def _track(samples: Samples, lowest: float, highest: float) -> np.ndarray:
    size = round(PERIODS_IN_WINDOW * SAMPLE_RATE / lowest)
    padded = np.pad(samples.astype(np.float64), size)
    frames = np.lib.stride_tricks.sliding_window_view(padded, size)
    frames = frames[(size + CURVE_SAMPLES) // 2 :: CURVE_SAMPLES][: len(samples) // CURVE_SAMPLES]
    window = np.hanning(size)
    frames = (frames - frames.mean(1, keepdims=True)) * window
    lags = np.arange(int(SAMPLE_RATE / highest) - 1, int(SAMPLE_RATE / lowest) + 2)
    likeness = _autocorrelation(frames)[:, lags] / _autocorrelation(window[None])[:, lags]

    before, here, after = likeness[:, :-2], likeness[:, 1:-1], likeness[:, 2:]
    is_peak = (here > before) & (here >= after)
    nudge = 0.5 * (after - before) / np.where(is_peak, 2 * here - before - after, np.inf)
    hertz = SAMPLE_RATE / (lags[1:-1] + nudge)
    merit = np.where(is_peak, np.minimum(here, 1) + OCTAVE_COST * np.log2(hertz / lowest), -np.inf)
    best = np.argsort(-merit, axis=1, kind="stable")[:, :CANDIDATES]

    peaks = np.abs(frames).max(1)
    loudness = peaks / max(np.quantile(peaks, 0.98), 1e-9)
    unvoiced = VOICING_THRESHOLD + np.maximum(0, 2 - loudness / SILENCE_THRESHOLD)
    return _cheapest_path(
        np.column_stack([np.zeros(len(frames)), np.take_along_axis(hertz, best, 1)]),
        np.column_stack([unvoiced, np.take_along_axis(merit, best, 1)]),
    )


def _autocorrelation(frames: np.ndarray) -> np.ndarray:
    size = 1 << (2 * frames.shape[1]).bit_length()
    passband = 1 / (1 + (np.fft.rfftfreq(size, 1 / SAMPLE_RATE) / PASSBAND_HERTZ) ** 4)
    products = np.fft.irfft(np.abs(np.fft.rfft(frames, size)) ** 2 * passband)
    normalised: np.ndarray = products / np.maximum(products[:, :1], 1e-12)
    return normalised


def _cheapest_path(hertz: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """Each frame's first candidate is that it is unvoiced."""
    octaves = np.log2(np.maximum(hertz, 1))
    total, came_from = merit[0], []
    for frame in range(1, len(hertz)):
        cost = JUMP_COST * np.abs(octaves[frame - 1][:, None] - octaves[frame])
        cost[0, 1:] = cost[1:, 0] = VOICING_COST
        options = total[:, None] - cost
        came_from.append(options.argmax(0))
        total = options.max(0) + merit[frame]
    path = [total.argmax()]
    for choices in reversed(came_from):
        path.append(choices[path[-1]])
    chosen: np.ndarray = hertz[np.arange(len(hertz)), path[::-1]]
    return chosen
