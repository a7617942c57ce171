"""The inner loops. A signal is rows of `width` channels, and a vector is some of a row.

A convolution takes a block of rows through five of them: enter, `spread`, `multiply`, `collect`
and leave. Between the middle three, the block is a plane for each point, with a row for each tile.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from models.engines.kokoro.tuned import winograd
from models.engines.kokoro.tuned.jit import Code, Index, Pointer, Vector

GROUP_ROWS = 6  # `multiply` keeps this many rows of a panel's sums in registers.
# Of sin(pi t) ** 2 / t ** 2 in powers of t ** 2, within half a turn. Good to float32's rounding.
_SQUARED_SINE = (
    np.polynomial.Chebyshev.interpolate(
        lambda square: (np.pi * np.sinc(np.sqrt(square))) ** 2, 5, domain=(0, 0.25)
    )
    .convert(kind=np.polynomial.Polynomial)
    .coef
)


def spread(
    code: Code,
    points: int,
    outputs: int,
    signal: Pointer,
    planes: Pointer,
    plane_size: Index,
    spans: Index,
    dilation: Index,
    width: Index,
) -> None:
    """A span is `dilation` tiles, interleaved. So it is one tile of rows that many times wider."""
    matrix, stride = winograd.interpolation(points), dilation * width
    for span in code.range(spans):
        for channel in _channels(code, stride):
            source = signal + (span * stride * outputs + channel)
            target = planes + (span * stride + channel)
            inputs = [source[stride * row] for row in range(points)]
            target[0] = _weighted(matrix[0, ::2], inputs[::2])
            for point in range(1, points - 1, 2):
                even = _weighted(matrix[point, 2::2], inputs[2::2])
                odd = _weighted(matrix[point, 1:-1:2], inputs[1:-1:2])
                target[plane_size * point] = even + odd
                target[plane_size * (point + 1)] = even - odd
            target[plane_size * (points - 1)] = _weighted(matrix[-1, 1::2], inputs[1::2])


def collect(
    code: Code,
    points: int,
    outputs: int,
    planes: Pointer,
    signal: Pointer,
    plane_size: Index,
    spans: Index,
    dilation: Index,
    width: Index,
) -> None:
    matrix, stride = winograd.powers(points, outputs)[1:-1:2], dilation * width
    for span in code.range(spans):
        for channel in _channels(code, stride):
            source = planes + (span * stride + channel)
            target = signal + (span * stride * outputs + channel)
            zero, *paired, infinity = (source[plane_size * point] for point in range(points))
            pairs = list(zip(paired[::2], paired[1::2], strict=True))
            even, odd = [a + b for a, b in pairs], [a - b for a, b in pairs]
            rows = [_weighted(matrix[:, row], odd if row % 2 else even) for row in range(outputs)]
            rows[0] += zero
            rows[-1] += infinity
            for row, vector in enumerate(rows):
                target[stride * row] = vector


def multiply(
    code: Code,
    panel_vectors: int,
    planes: Pointer,
    weights: Pointer,
    products: Pointer,
    plane_size: Index,
    points: Index,
    groups: Index,
    depth: Index,
    width: Index,
    fetch_step: Index,
) -> None:
    """Each plane times its own matrix. The weights are [point, panel, depth, a panel's columns].

    They come from far away, so the next panel is fetched while this one is used.
    """
    columns = panel_vectors * code.lanes
    for point in code.range(points):
        for panel in code.range(width // columns):
            matrix = weights + (point * width + panel * columns) * depth
            for group in code.range(groups):
                first = group * GROUP_ROWS
                source = planes + (point * plane_size + first * depth)
                target = products + (point * plane_size + first * width + panel * columns)
                ahead = matrix + depth * (group * fetch_step + columns)
                sums = [[code.variable() for _ in range(panel_vectors)] for _ in range(GROUP_ROWS)]
                for step in code.range(depth):
                    (ahead + step * fetch_step).prefetch()
                    line = matrix + step * columns
                    factors = [line[index * code.lanes] for index in range(panel_vectors)]
                    for row, row_sums in enumerate(sums):
                        number = (source + depth * row + step).repeated()
                        for total, factor in zip(row_sums, factors, strict=True):
                            total[0] = number.times_plus(factor, total[0])
                for row, row_sums in enumerate(sums):
                    for index, total in enumerate(row_sums):
                        target[width * row + index * code.lanes] = total[0]


def snake(
    code: Code, source: Pointer, target: Pointer, curve: Pointer, rows: Index, width: Index
) -> None:
    """`curve` has four rows: a scale, a shift, alpha / pi and 1 / alpha."""
    for at, channel in _cells(code, rows, width):
        scale, shift, rate, height = (curve[width * row + channel] for row in range(4))
        x = source[at].times_plus(scale, shift)
        turn = _fraction(x * rate)
        square = turn * turn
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
    sine_series = _SQUARED_SINE * np.arange(1, len(_SQUARED_SINE) + 1) * 2 / np.pi
    for at, channel in _cells(code, rows, width):
        scale, shift, rate, height = (curve[width * row + channel] for row in range(4))
        raw, gradient = source[at], gradients[at]
        x = raw.times_plus(scale, shift)
        turn = _fraction(x * rate)
        square = turn * turn
        bump = _polynomial(_SQUARED_SINE, square) * square * height
        slope = _polynomial(sine_series, square) * turn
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
    """Adds each channel's values and their squares to the two rows of `sums`, for the next norm."""
    for at, channel in _cells(code, rows, width):
        x = source[at] + bias[channel]
        if has_residual:
            x += residual[at]
        target[at] = x
        sums[channel] += x
        sums[width + channel] = x.times_plus(x, sums[width + channel])


def _channels(code: Code, width: Index) -> Iterator[Index]:
    return (vector * code.lanes for vector in code.range(width // code.lanes))


def _cells(code: Code, rows: Index, width: Index) -> Iterator[tuple[Index, Index]]:
    for row in code.range(rows):
        for channel in _channels(code, width):
            yield row * width + channel, channel


def _weighted(factors: np.ndarray, vectors: Sequence[Vector]) -> Vector:
    total = vectors[0] * factors[0]
    for factor, vector in zip(factors[1:], vectors[1:], strict=True):
        total = vector.times_plus(factor, total)
    return total


def _polynomial(coefficients: np.ndarray, x: Vector) -> Vector:
    total = x.code.vector(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total.times_plus(x, coefficient)
    return total


def _fraction(x: Vector) -> Vector:
    return x - x.rounded()
