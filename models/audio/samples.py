from dataclasses import dataclass

import numpy as np
import soxr
from numpy.typing import NDArray

Samples = NDArray[np.float32]
Pcm = NDArray[np.int16]

PCM_FULL_SCALE = 32767


@dataclass(frozen=True)
class Word:
    text: str
    start_seconds: float
    end_seconds: float


@dataclass(frozen=True)
class Audio:
    """Holds mono samples from -1 to 1, with the times of their words if those are known."""

    samples: Samples
    sample_rate: int
    words: tuple[Word, ...] = ()


def to_pcm(samples: Samples) -> Pcm:
    """Convert to 16 bits. Empty or non-finite samples raise, rather than pass for silence."""
    if samples.ndim != 1 or not samples.size:
        raise ValueError("the engine returned no mono audio")
    if not np.isfinite(samples).all():
        raise ValueError("the engine returned samples that are not numbers")
    scaled = np.clip(samples, -1, 1)
    scaled *= PCM_FULL_SCALE
    pcm: Pcm = np.rint(scaled, out=scaled).astype(np.int16)
    return pcm


def from_pcm(pcm: Pcm) -> Samples:
    samples: Samples = np.divide(pcm, np.float32(PCM_FULL_SCALE), dtype=np.float32)
    return samples


def resample(pcm: Pcm, from_rate: int, to_rate: int) -> Pcm:
    if from_rate == to_rate:
        return pcm
    # This uses floats because soxr dithers integers, and not the same way twice.
    return to_pcm(soxr.resample(from_pcm(pcm), from_rate, to_rate))
