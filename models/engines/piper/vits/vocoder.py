"""The vocoder is HiFi-GAN. Each stage takes a window at a time from the one before."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from models.audio.samples import Samples
from models.compiled.serialisation import serialisable
from models.engines.piper.vits.convolution import Layer

# A stage makes this many rows at a time. Fewer would repeat too much context, and more would
# outgrow the cache.
WINDOW_ROWS = 8192

# A unit is layers in a row, whose result is added to their input. A block is units in a row.
Block = list[list[Layer]]


@serialisable
class Stage:
    """Gives the sum of its blocks. The weights that follow make that their mean."""

    rate: int
    upsample: Layer  # Each row that it makes is `rate` rows of the blocks' input.
    blocks: list[Block]
    last: Layer | None
    reach: int  # After upsampling, a row depends on this many rows on each side.

    def stream(self, pieces: Iterable[Samples]) -> Iterator[Samples]:
        rate = self.rate
        context = math.ceil((self.reach + rate // 2) / rate)
        for window, start, stop in windows(pieces, WINDOW_ROWS // rate, context):
            yield self._apply(window)[start * rate : stop * rate]

    def _apply(self, signal: Samples) -> Samples:
        rate, total = self.rate, list[Samples]()
        phases = self.upsample(signal)
        upsampled = phases.reshape(len(phases) * rate, -1)[rate // 2 : -rate // 2]
        for block in self.blocks:
            signal = upsampled
            for unit in block:
                inner = signal
                for layer in unit[:-1]:
                    inner = layer(inner)
                signal = unit[-1](inner, signal, *(total if unit is block[-1] else []))
            total = [signal]
        return self.last(signal) if self.last else signal


@serialisable
class Vocoder:
    first: Layer
    speakers: Samples
    stages: list[Stage]

    def stream(self, frames: Samples, speaker: int) -> Iterator[Samples]:
        pieces: Iterable[Samples] = [self.first(frames, self.speakers[speaker])]
        for stage in self.stages:
            pieces = stage.stream(pieces)
        return (np.tanh(piece[:, 0]) for piece in pieces)


def windows(
    pieces: Iterable[Samples], rows: int, context: int
) -> Iterator[tuple[Samples, int, int]]:
    """Yield each run of `rows` with up to `context` rows on each side, and where the run lies."""
    held, start = None, 0
    for piece in pieces:
        held = piece if held is None else np.concatenate([held, piece])
        while len(held) > (stop := start + rows) + context:
            yield held[: stop + context], start, stop
            start = min(stop, context)
            held = held[stop - start :]
    if held is not None:
        yield held, start, len(held)
