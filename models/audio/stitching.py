from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import soxr

from models.audio.formats import Margins
from models.audio.levels import STEP_SECONDS, amplitude, step_levels, true_runs
from models.audio.samples import Pcm, Samples, from_pcm, to_pcm

# Raise it when the same takes would give another file, so that cached chapters are not reused.
STITCHING_VERSION = 3
SOUNDING_RANGE_DB = 33  # A step this far below the take's loudest is silent.
SHORTEST_PAUSE_STEPS = 10


class TakePosition(NamedTuple):
    """Says where a take's sound lies in its file, in frames."""

    start: int
    end: int
    take_start: int  # The times of a take's words count from here.
    pauses: Sequence[int]  # It alternates the start and the end of each pause.


@dataclass(frozen=True)
class PlacedTake:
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
        # This uses floats because soxr dithers integers, and not the same way twice.
        yield from _pcm_unless_empty(self._resampler.resample_chunk(from_pcm(pcm)))

    def pause(self, milliseconds: int) -> Iterator[Pcm]:
        """End the current take, and yield the silence after it."""
        if self._resampler is not None:
            yield from _pcm_unless_empty(
                self._resampler.resample_chunk(np.zeros(0, np.float32), last=True)
            )
            self._resampler = None
        yield from self.silence(round(milliseconds * self.sample_rate / 1000))

    def silence(self, frames: int) -> Iterator[Pcm]:
        for start in range(0, frames, self.sample_rate):
            yield np.zeros(min(self.sample_rate, frames - start), dtype=np.int16)


class Timeline:
    """Stitches a chapter, and records where each take falls. All timings come from here."""

    def __init__(self, sample_rate: int, margins: Margins) -> None:
        self.frames = 0
        self.spans: list[TakePosition] = []
        self._stitcher = Stitcher(sample_rate)
        self._margins = margins

    def stitch(self, lead_in_ms: int, takes: Iterable[PlacedTake]) -> Iterator[Pcm]:
        for block in self._blocks(lead_in_ms, takes):
            self.frames += len(block)
            yield block

    def _blocks(self, lead_in_ms: int, takes: Iterable[PlacedTake]) -> Iterator[Pcm]:
        stitcher, margins, rate = self._stitcher, self._margins, self._stitcher.sample_rate
        for take in takes:
            first, *inner, last = _sound_edges(take)
            if not self.spans:
                yield from stitcher.pause(max(lead_in_ms, margins.start_ms - round(first * 1000)))
            at = self.frames
            start, end, *pauses = (at + int(edge * rate) for edge in (first, last, *inner))
            self.spans.append(TakePosition(start, end, at, pauses))
            yield from stitcher.speech(take.pcm, take.sample_rate)
            yield from stitcher.pause(take.pause_after_ms)
        end = max(self.frames, self.spans[-1].end + margins.end_ms * rate // 1000)
        yield from stitcher.silence(end + -end % margins.whole_frames - self.frames)


def _sound_edges(take: PlacedTake) -> list[float]:
    """Return the seconds at which the sound starts, each pause starts and ends, and it stops."""
    step = round(take.sample_rate * STEP_SECONDS)
    levels = step_levels(from_pcm(take.pcm), step)
    sounds = true_runs(levels >= levels.max() * amplitude(-SOUNDING_RANGE_DB))
    edges = [sounds[0][0]]
    for (_, stop), (start, _) in pairwise(sounds):
        if start - stop >= SHORTEST_PAUSE_STEPS:
            edges += [stop, start]
    edges.append(sounds[-1][1])
    return [min(edge * step, len(take.pcm)) / take.sample_rate for edge in edges]


def _pcm_unless_empty(samples: Samples) -> Iterator[Pcm]:
    if samples.size:
        yield to_pcm(samples)
