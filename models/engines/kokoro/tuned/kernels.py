"""The inner loops. A signal is rows of `width` channels, and a vector is some of a row.

A convolution takes a block of rows through five of them: enter, `spread`, `multiply`, `collect`
and leave. Between the middle three, the block is a plane for each point, with a row for each tile.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from models.engines.kokoro.tuned.jit import Code, Index, Pointer, Vector

FETCH_AHEAD = 1024  # Numbers. The processor does not look past the end of a page by itself.
GROUP_ROWS = 6  # `multiply` keeps this many rows of a panel's sums in registers.
UNROLLED = 8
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
    matrix: Pointer,
    signal: Pointer,
    planes: Pointer,
    plane_size: Index,
    spans: Index,
    stride: Index,
) -> None:
    """Multiplies each tile by `winograd.interpolation`, skipping its zeros and its mirror images.

    Dilation is the same as rows that many times wider, `stride` in all. A span is a tile of those.
    """
    for span in code.range(spans):
        for channel in _channels(code, stride):
            source = signal + (span * stride * outputs + channel)
            target = planes + (span * stride + channel)
            inputs = [source[stride * row] for row in range(points)]
            target[0] = _weighted(matrix, 2, inputs[::2])
            for point in range(1, points - 1, 2):
                even = _weighted(matrix + (point * points + 2), 2, inputs[2::2])
                odd = _weighted(matrix + (point * points + 1), 2, inputs[1:-1:2])
                target[plane_size * point] = even + odd
                target[plane_size * (point + 1)] = even - odd
            last = matrix + ((points - 1) * points + 1)
            target[plane_size * (points - 1)] = _weighted(last, 2, inputs[1::2])


def collect(
    code: Code,
    points: int,
    outputs: int,
    matrix: Pointer,
    planes: Pointer,
    signal: Pointer,
    plane_size: Index,
    spans: Index,
    stride: Index,
) -> None:
    """Multiplies each tile by the transpose of `winograd.powers`, likewise."""
    for span in code.range(spans):
        for channel in _channels(code, stride):
            source = planes + (span * stride + channel)
            target = signal + (span * stride * outputs + channel)
            zero, *paired, infinity = (source[plane_size * point] for point in range(points))
            pairs = list(zip(paired[::2], paired[1::2], strict=True))
            even, odd = [a + b for a, b in pairs], [a - b for a, b in pairs]
            for row in range(outputs):
                total = _weighted(matrix + (outputs + row), 2 * outputs, odd if row % 2 else even)
                if row in (0, outputs - 1):
                    total += infinity if row else zero
                target[stride * row] = total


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
                for turn in code.range(depth // UNROLLED):
                    for step in (turn * UNROLLED + index for index in range(UNROLLED)):
                        (ahead + step * fetch_step).prefetch()
                        _add_products(code, sums, source + step, depth, matrix + step * columns)
                for row, row_sums in enumerate(sums):
                    for index, total in enumerate(row_sums):
                        target[width * row + index * code.lanes] = total[0]


def _add_products(
    code: Code, sums: list[list[Pointer]], column: Pointer, stride: Index, weights: Pointer
) -> None:
    factors = [weights[index * code.lanes] for index in range(len(sums[0]))]
    for row, row_sums in enumerate(sums):
        number = (column + stride * row).repeated()
        for total, factor in zip(row_sums, factors, strict=True):
            total[0] = number.times_plus(factor, total[0])


def snake(
    code: Code, source: Pointer, target: Pointer, curve: Pointer, rows: Index, width: Index
) -> None:
    """`curve` has four rows: a scale, a shift, alpha / pi and 1 / alpha."""
    for at, channel in _cells(code, rows, width):
        scale, shift, rate, height = (curve[width * row + channel] for row in range(4))
        (source + at + FETCH_AHEAD).prefetch()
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
        (source + at + FETCH_AHEAD).prefetch()
        (target + at + FETCH_AHEAD).prefetch()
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
    """Values and their squares, in two rows. A variance is a small difference between these."""
    sums.add_to_doubles(channel, x)
    sums.add_to_doubles(width + channel, x * x)


def _channels(code: Code, width: Index) -> Iterator[Index]:
    return (vector * code.lanes for vector in code.range(width // code.lanes))


def _cells(code: Code, rows: Index, width: Index) -> Iterator[tuple[Index, Index]]:
    for row in code.range(rows):
        for channel in _channels(code, width):
            yield row * width + channel, channel


def _weighted(factors: Pointer, step: int, vectors: Sequence[Vector]) -> Vector:
    """As constants, the factors would be hoisted out of the loop and crowd the vectors out."""
    total = vectors[0] * factors.repeated()
    for index, vector in enumerate(vectors[1:], 1):
        total = vector.times_plus((factors + index * step).repeated(), total)
    return total


def _polynomial(coefficients: np.ndarray, x: Vector) -> Vector:
    total = x.code.vector(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total.times_plus(x, coefficient)
    return total


def _fraction(x: Vector) -> Vector:
    return x - x.rounded()
