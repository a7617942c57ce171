"""The middle of a convolution is `spread`, `multiply` and `collect`.

A signal is rows of channels, and a vector is some of a row. Between these three, a block of the
signal is a plane for each point, with a row for each tile. `is_bfloat16` makes the planes that
`multiply` reads, and its weights, bfloat16.
"""

from collections.abc import Callable, Iterable

from models.compiled import bfloat16, fourier, winograd_kernels
from models.compiled.dsl import Code, Index, Pointer, Vector

GROUP_ROWS = 6  # `multiply` keeps this many rows of a panel's sums in registers.
UNROLLED = 8


def spread(
    code: Code,
    size: int,
    outputs: int,
    is_fourier: bool,
    is_bfloat16: bool,
    interpolation: Pointer,
    signal: Pointer,
    planes: Pointer,
    plane_size: Index,
    spans: Index,
    stride: Index,
) -> None:
    """Dilation is the same as rows that many times wider, `stride` in all.

    A span is a tile of those.
    """
    for span in code.range(spans):
        for vector in code.range(stride // code.lanes):
            source = signal + (span * stride * outputs + vector * code.lanes)
            at = span * stride + vector * code.lanes
            target = planes + (at // 2 if is_bfloat16 else at)
            inputs = [source[stride * row] for row in range(size)]
            points: Iterable[tuple[int, Vector]] = (
                fourier.to_points(inputs)
                if is_fourier
                else enumerate(winograd_kernels.to_points(interpolation, inputs))
            )
            for point, value in points:
                if is_bfloat16:
                    bfloat16.store_rounded(target + plane_size * point, value)
                else:
                    target[plane_size * point] = value


def collect(
    code: Code,
    size: int,
    outputs: int,
    is_fourier: bool,
    powers: Pointer,
    planes: Pointer,
    signal: Pointer,
    plane_size: Index,
    spans: Index,
    stride: Index,
) -> None:
    points = fourier.count_points(size) if is_fourier else size
    for span in code.range(spans):
        for vector in code.range(stride // code.lanes):
            source = planes + (span * stride + vector * code.lanes)
            target = signal + (span * stride * outputs + vector * code.lanes)
            products = [source[plane_size * point] for point in range(points)]
            rows: Iterable[tuple[int, Vector]] = (
                fourier.from_points(products, size)
                if is_fourier
                else enumerate(winograd_kernels.from_points(powers, products, outputs))
            )
            for row, value in rows:
                if row < outputs:
                    target[stride * row] = value


def multiply(
    code: Code,
    panel_vectors: int,
    is_bfloat16: bool,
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
    """Multiply each plane by its own matrix. The weights are [point, panel, depth, a panel's
    columns].

    `depth` counts places, each with one float32 or two bfloat16. The weights come from far away, so
    the next panel is fetched while this one is used.
    """
    columns = panel_vectors * code.lanes
    times_plus = bfloat16.pairs_times_plus if is_bfloat16 else Vector.times_plus
    for point in code.range(points):
        for panel in code.range(width // columns):
            matrix = weights + (point * width + panel * columns) * depth
            for group in code.range(groups):
                first = group * GROUP_ROWS
                source = planes + (point * plane_size + first * depth)
                target = products + (point * plane_size + first * width + panel * columns)
                ahead = matrix + depth * (group * fetch_step + columns)
                sums = [[code.variable() for _ in range(panel_vectors)] for _ in range(GROUP_ROWS)]
                for block in code.range(depth // UNROLLED):
                    for step in (block * UNROLLED + index for index in range(UNROLLED)):
                        (ahead + step * fetch_step).prefetch()
                        _add_products(
                            times_plus, sums, source + step, depth, matrix + step * columns
                        )
                for row, row_sums in enumerate(sums):
                    for index, total in enumerate(row_sums):
                        target[width * row + index * code.lanes] = total[0]


def _add_products(
    times_plus: Callable[[Vector, Vector, Vector], Vector],
    sums: list[list[Pointer]],
    column: Pointer,
    stride: Index,
    weights: Pointer,
) -> None:
    factors = [weights[index * weights.code.lanes] for index in range(len(sums[0]))]
    for row, row_sums in enumerate(sums):
        number = (column + stride * row).repeated()
        for total, factor in zip(row_sums, factors, strict=True):
            total[0] = times_plus(number, factor, total[0])
