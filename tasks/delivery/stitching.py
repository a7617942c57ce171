from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import soxr

from models.audio.samples import Pcm, Samples, from_pcm, to_pcm

# Raise it when the same takes would give another file, so that cached chapters are not reused.
STITCHING_VERSION = 1


@dataclass(frozen=True)
class Passage:
    pcm: Pcm
    sample_rate: int
    pause_after_ms: int


class Stitcher:
    """Joins takes and pauses at one rate. A take gives the same samples whole or in pieces."""

    def __init__(self, sample_rate: int) -> None:
        self.sample_rate = sample_rate
        self._resampler: soxr.ResampleStream | None = None

    def speech(self, pcm: Pcm, sample_rate: int) -> Iterator[Pcm]:
        if sample_rate == self.sample_rate:
            yield pcm
            return
        if self._resampler is None:
            self._resampler = soxr.ResampleStream(sample_rate, self.sample_rate, num_channels=1)
        # Through floats: soxr would dither integers, and not the same way twice.
        yield from _if_any(self._resampler.resample_chunk(from_pcm(pcm)))

    def pause(self, milliseconds: int) -> Iterator[Pcm]:
        """Ends the take, even with no silence."""
        if self._resampler is not None:
            yield from _if_any(self._resampler.resample_chunk(np.zeros(0, np.float32), last=True))
            self._resampler = None
        frames = round(milliseconds * self.sample_rate / 1000)
        for start in range(0, frames, self.sample_rate):
            yield np.zeros(min(self.sample_rate, frames - start), dtype=np.int16)


def stitch(lead_in_ms: int, passages: Iterable[Passage], sample_rate: int) -> Iterator[Pcm]:
    stitcher = Stitcher(sample_rate)
    yield from stitcher.pause(lead_in_ms)
    for passage in passages:
        yield from stitcher.speech(passage.pcm, passage.sample_rate)
        yield from stitcher.pause(passage.pause_after_ms)


def _if_any(samples: Samples) -> Iterator[Pcm]:
    if samples.size:
        yield to_pcm(samples)
