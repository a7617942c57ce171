from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from models.audio.samples import Pcm, resample

# Raise it when the same takes would give another file, so that cached chapters are not reused.
STITCHING_VERSION = 1


@dataclass(frozen=True)
class Passage:
    pcm: Pcm
    sample_rate: int
    pause_after_ms: int


def stitch(lead_in_ms: int, passages: Iterable[Passage], sample_rate: int) -> Iterator[Pcm]:
    yield from _silence(lead_in_ms, sample_rate)
    for passage in passages:
        yield resample(passage.pcm, passage.sample_rate, sample_rate)
        yield from _silence(passage.pause_after_ms, sample_rate)


def _silence(milliseconds: int, sample_rate: int) -> Iterator[Pcm]:
    frames = round(milliseconds * sample_rate / 1000)
    for start in range(0, frames, sample_rate):
        yield np.zeros(min(sample_rate, frames - start), dtype=np.int16)
