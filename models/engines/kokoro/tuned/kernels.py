"""Rows enter and leave a convolution through these kernels. A row has `width` channels."""

from collections.abc import Iterator

import numpy as np

from models.compiled.dsl import Code, Index, Pointer, Vector

FETCH_AHEAD = 1024  # This counts numbers. The processor does not prefetch across pages.
# These expand sin(pi t) ** 2 / t ** 2 in powers of t ** 2, for |t| <= 1/2, to float32's precision.
_SQUARED_SINE = (
    np.polynomial.Chebyshev.interpolate(
        lambda square: (np.pi * np.sinc(np.sqrt(square))) ** 2, 5, domain=(0, 0.25)
    )
    .convert(kind=np.polynomial.Polynomial)
    .coef
)


def snake(
    code: Code, source: Pointer, target: Pointer, curve: Pointer, rows: Index, width: Index
) -> None:
    """`curve` has four rows: a scale, a shift, alpha / pi and 1 / alpha."""
    for at, channel in _cells(code, rows, width):
        scale, shift, rate, height = (curve[width * row + channel] for row in range(4))
        (source + at + FETCH_AHEAD).prefetch()
        x = source[at].times_plus(scale, shift)
        cycles = _fraction(x * rate)
        square = cycles * cycles
        target[at] = (_polynomial(_SQUARED_SINE, square) * square).times_plus(height, x)


def snake_backward(
    code: Code,
    gradients: Pointer,
    source: Pointer,
    target: Pointer,
    curve: Pointer,
    sums: Pointer,
    rows: Index,
    width: Index,
) -> None:
    """Adds to the three rows of `sums` the gradients of the scale, the shift and alpha."""
    sine_series = np.multiply(_SQUARED_SINE, np.arange(1, len(_SQUARED_SINE) + 1)) * 2 / np.pi
    for at, channel in _cells(code, rows, width):
        scale, shift, rate, height = (curve[width * row + channel] for row in range(4))
        (source + at + FETCH_AHEAD).prefetch()
        (target + at + FETCH_AHEAD).prefetch()
        raw, gradient = source[at], gradients[at]
        x = raw.times_plus(scale, shift)
        cycles = _fraction(x * rate)
        square = cycles * cycles
        bump = _polynomial(_SQUARED_SINE, square) * square * height
        slope = _polynomial(sine_series, square) * cycles
        by_x = gradient.times_plus(slope, gradient)
        target[at] = by_x * scale
        for row, term in enumerate([by_x * raw, by_x, gradient * height * (x * slope - bump)]):
            sums[width * row + channel] += term


def finish(
    code: Code,
    has_residual: bool,
    source: Pointer,
    residual: Pointer,
    target: Pointer,
    bias: Pointer,
    sums: Pointer,
    rows: Index,
    width: Index,
) -> None:
    for at, channel in _cells(code, rows, width):
        x = source[at] + bias[channel]
        (target + at + FETCH_AHEAD).prefetch()
        if has_residual:
            (residual + at + FETCH_AHEAD).prefetch()
            x += residual[at]
        target[at] = x
        _tally(x, sums, channel, width)


def measure(code: Code, source: Pointer, sums: Pointer, rows: Index, width: Index) -> None:
    for at, channel in _cells(code, rows, width):
        (source + at + FETCH_AHEAD).prefetch()
        _tally(source[at], sums, channel, width)


def _tally(x: Vector, sums: Pointer, channel: Index, width: Index) -> None:
    """Add the values and their squares to two rows of sums."""
    sums.add_to_doubles(channel, x)
    sums.add_to_doubles(width + channel, x * x)


def _cells(code: Code, rows: Index, width: Index) -> Iterator[tuple[Index, Index]]:
    for row in code.range(rows):
        for vector in code.range(width // code.lanes):
            channel = vector * code.lanes
            yield row * width + channel, channel


def _polynomial(coefficients: np.ndarray, x: Vector) -> Vector:
    total = x.code.vector(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total.times_plus(x, coefficient)
    return total


def _fraction(x: Vector) -> Vector:
    return x - x.rounded()
