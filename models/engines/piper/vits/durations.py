"""Predicts each phoneme's frames, by passing noise through splines that the text shapes."""

import numpy as np

from models.audio.samples import Samples
from models.compiled.serialisation import serialisable
from models.engines.piper.vits.convolution import Layer
from models.engines.piper.vits.encoder import Norm, exponentiate

# A spline leaves alone what lies beyond this bound. No bin or slope is less than the least.
_BOUND, _LEAST = 5, 1e-3
# erf(x / sqrt(2)) is tanh(x * this polynomial of x squared), to within 2e-7. Highest power first.
_ERF_POLYNOMIAL = (
    1.75627916e-09,
    -1.32266336e-07,
    3.96477381e-06,
    -5.53063200e-05,
    -3.25947375e-05,
    3.63330844e-02,
    7.97884941e-01,
)


@serialisable
class Separable:
    taps: Samples  # [3, channel]: each channel is filtered alone.
    bias: Samples
    dilation: int
    first_norm: Norm
    mix: Layer
    second_norm: Norm

    def __call__(self, signal: Samples) -> Samples:
        before, middle, after = self.taps
        filtered = signal * middle + self.bias
        filtered[self.dilation :] += signal[: -self.dilation] * before
        filtered[: -self.dilation] += signal[self.dilation :] * after
        return signal + gelu(self.second_norm(self.mix(gelu(self.first_norm(filtered)))))


@serialisable
class SplineFlow:
    """Shapes a spline for each phoneme from one channel of noise, and maps the other through it."""

    weights: Samples
    bias: Samples
    layers: list[Separable]
    last: Layer

    def __call__(self, text: Samples, given: Samples, mapped: Samples) -> Samples:
        signal = given[:, None] * self.weights + self.bias + text
        for layer in self.layers:
            signal = layer(signal)
        shape = self.last(signal)
        bins = (shape.shape[1] + 1) // 3
        widths, heights, slopes = np.hsplit(shape, [bins, 2 * bins])
        scale = len(self.bias) ** -0.5
        return _invert_spline(_knots(widths * scale), _knots(heights * scale), slopes, mapped)


@serialisable
class Durations:
    first: Layer
    speakers: Samples
    layers: list[Separable]
    last: Layer
    flows: list[SplineFlow]
    shift: float
    scale: float

    def __call__(self, encoded: Samples, speaker: int, noise: Samples) -> Samples:
        """Return the logarithms of the durations. The noise is [2, phoneme]."""
        text = self.first(encoded, self.speakers[speaker])
        for layer in self.layers:
            text = layer(text)
        text = self.last(text)
        other, given = noise
        for flow in self.flows:
            other, given = given, flow(text, given, other)
        logarithms: Samples = (given - self.shift) * self.scale
        return logarithms


def gelu(signal: Samples) -> Samples:
    squares = np.square(signal)
    result: Samples = squares * np.float32(_ERF_POLYNOMIAL[0])
    for coefficient in _ERF_POLYNOMIAL[1:-1]:
        result += coefficient
        result *= squares
    result += _ERF_POLYNOMIAL[-1]
    result *= signal
    np.tanh(result, out=result)
    result += 1
    result *= signal
    result *= 0.5
    return result


def _knots(scores: Samples) -> Samples:
    """Place knots between the bounds, at distances that follow the scores' softmax."""
    count, bins = scores.shape
    totals = exponentiate(scores)
    shares = _LEAST + (1 - _LEAST * bins) * scores / totals
    knots = np.zeros((count, bins + 1), np.float32)
    knots[:, 1:-1], knots[:, -1] = shares[:, :-1].cumsum(axis=1), 1
    bounded: Samples = (2 * knots - 1) * _BOUND
    return bounded


def _invert_spline(xs: Samples, ys: Samples, inner_slopes: Samples, given: Samples) -> Samples:
    """Find where a rational quadratic spline (Durkan and others, 2019) has the given height."""
    slopes = np.ones_like(xs)
    slopes[:, 1:-1] = _LEAST + np.logaddexp(inner_slopes, 0)
    y = given.clip(-_BOUND, _BOUND)
    rows, bins = np.arange(len(y)), (y[:, None] >= ys[:, 1:-1]).sum(axis=1)
    (x0, x1), (y0, y1), (s0, s1) = (each[rows, [bins, bins + 1]] for each in (xs, ys, slopes))
    chord = (y1 - y0) / (x1 - x0)
    bow = (y - y0) * (s0 + s1 - 2 * chord)
    a, b, c = bow + (y1 - y0) * (chord - s0), (y1 - y0) * s0 - bow, chord * (y - y0)
    along = 2 * c / (b + np.sqrt(np.maximum(b * b + 4 * a * c, 0)))
    return np.where(y == given, x0 + along * (x1 - x0), given)
