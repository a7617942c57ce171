"""VITS from its latent frames to samples: the flow, then the vocoder, on any kind of `Layer`.

The makers' graph also multiplies by masks, which are all ones for a single text.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from models.audio.samples import Samples
from models.engines.piper.convolution import Convolution, Layer
from models.engines.piper.layout import Coupling, Layout, Stage

# Each stage of the vocoder makes this many rows at a time, so that they stay in the cache.
WINDOW_ROWS = 2048

MakeLayer = Callable[[Convolution], Layer]


class Decoder:
    def __init__(self, layout: Layout, make: MakeLayer) -> None:
        self._couplings = [_Coupling(each, make) for each in layout.couplings]
        self._first = make(layout.first)
        # A stage ends with the mean of its blocks. The dividing is left to the weights that follow.
        shares = [1, *(1 / len(stage.blocks) for stage in layout.stages)]
        self._stages = [
            _Stage(stage, share, make) for stage, share in zip(layout.stages, shares, strict=False)
        ]
        self._stages[-1].end_with(_scaled(layout.last, shares[-1]), make)

    def decode(self, latent: Samples, speaker: Sequence[Samples]) -> Iterator[Samples]:
        """`speaker` is empty, or has a bias for each gate of the flow and one for the vocoder."""
        biases = iter([[bias] for bias in speaker])
        for coupling in self._couplings:
            latent = coupling(latent, biases)
        pieces: Iterable[Samples] = [self._first(latent, *next(biases, []))]
        for stage in self._stages:
            pieces = stage.stream(pieces)
        return (np.tanh(piece[:, 0]) for piece in pieces)


class _Coupling:
    def __init__(self, coupling: Coupling, make: MakeLayer) -> None:
        self._first, self._last = make(coupling.first), make(coupling.last)
        self._width = width = len(coupling.first.bias)
        # sigmoid(x) is (tanh(x / 2) + 1) / 2, so one tanh serves both halves of a gate.
        self._halving = np.repeat(np.array([1, 0.5], np.float32), width)
        self._gates = [make(_louder(gate, self._halving)) for gate in coupling.gates]
        mixes = [_scaled(mix, 0.5) for mix in coupling.mixes]
        self._skips = [make(_outputs(mix, slice(-width, None))) for mix in mixes]
        self._residuals = [make(_outputs(mix, slice(width))) for mix in mixes[:-1]]

    def __call__(self, latent: Samples, biases: Iterator[list[Samples]]) -> Samples:
        latent = latent[:, ::-1].copy()
        given, shifted = np.split(latent, 2, axis=1)
        hidden, total = self._first(given), list[Samples]()
        for number, (gate, skip) in enumerate(zip(self._gates, self._skips, strict=True)):
            both = gate(hidden, *(bias * self._halving for bias in next(biases, [])))
            np.tanh(both, out=both)
            gated = both[:, self._width :] + 1
            gated *= both[:, : self._width]
            total = [skip(gated, *total)]
            if number < len(self._residuals):
                hidden = self._residuals[number](gated, hidden)
        shifted -= self._last(*total)
        return latent


class _Stage:
    def __init__(self, stage: Stage, share: float, make: MakeLayer) -> None:
        self._rate = stage.rate
        self._upsample = make(_scaled(stage.upsample, share))
        self._blocks = [[list(map(make, unit)) for unit in block] for block in stage.blocks]
        self._last: Layer | None = None
        self._reach = max(
            sum(each.padding for unit in block for each in unit) for block in stage.blocks
        )

    def end_with(self, last: Convolution, make: MakeLayer) -> None:
        self._last = make(last)
        self._reach += last.padding

    def stream(self, pieces: Iterable[Samples]) -> Iterator[Samples]:
        rate = self._rate
        context = math.ceil((self._reach + rate // 2) / rate)
        for window, start, stop in windows(pieces, WINDOW_ROWS // rate, context):
            yield self._apply(window)[start * rate : stop * rate]

    def _apply(self, signal: Samples) -> Samples:
        rate, total = self._rate, list[Samples]()
        phases = self._upsample(signal)
        upsampled = phases.reshape(len(phases) * rate, -1)[rate // 2 : -rate // 2]
        for block in self._blocks:
            signal = upsampled
            for unit in block:
                inner = signal
                for layer in unit[:-1]:
                    inner = layer(inner)
                signal = unit[-1](inner, signal, *(total if unit is block[-1] else []))
            total = [signal]
        return self._last(signal) if self._last else signal


def windows(
    pieces: Iterable[Samples], rows: int, context: int
) -> Iterator[tuple[Samples, int, int]]:
    """Each run of `rows` with up to `context` rows on each side, and where the run lies in that."""
    held, start = None, 0
    for piece in pieces:
        held = piece if held is None else np.concatenate([held, piece])
        while len(held) > (stop := start + rows) + context:
            yield held[: stop + context], start, stop
            start = min(stop, context)
            held = held[stop - start :]
    if held is not None:
        yield held, start, len(held)


def _scaled(convolution: Convolution, factor: float) -> Convolution:
    """As if its input were multiplied."""
    return replace(convolution, weights=convolution.weights * factor)


def _louder(convolution: Convolution, factors: Samples) -> Convolution:
    weights, bias = convolution.weights * factors, convolution.bias * factors
    return replace(convolution, weights=weights, bias=bias)


def _outputs(convolution: Convolution, which: slice) -> Convolution:
    weights, bias = convolution.weights[..., which], convolution.bias[which]
    return replace(convolution, weights=weights, bias=bias)
