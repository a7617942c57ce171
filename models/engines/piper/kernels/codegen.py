"""Generates the machine code of a convolution. `Convolution` is its specification.

Signals are [time, channel]. For a block of tiles at a time, a kernel spreads the inputs to
Winograd's points, multiplies by the weights at each point, and collects the products into outputs.
The activation before and the sums after are done on the way, so a signal is read and written once.
"""

from models.compiled.dsl import Code, Index, Pointer
from models.compiled.winograd_kernels import from_points, to_points

# `multiply` takes a group of tiles and a panel of output channels, whose sums fill the registers.
PANEL_VECTORS = 2
GROUP_TILES = {16: 12, 8: 6}  # The keys are lanes.
# The weights are read once for each block of tiles, which must itself stay in the cache.
BLOCK_TILES = 48


def multiply(
    code: Code,
    spread: Pointer,
    vectors: Index,
    stride: Index,
    weights: Pointer,
    coming: Pointer,
    products: Pointer,
) -> None:
    """Multiply a group of tiles by a panel of weights, at one point. This takes most of the
    time."""
    lanes, panel = code.lanes, PANEL_VECTORS * code.lanes
    sums = [[code.variable() for _ in range(PANEL_VECTORS)] for _ in range(GROUP_TILES[lanes])]
    for vector in code.range(vectors):
        inputs, rows = spread + vector * stride, weights + vector * (lanes * panel)
        ahead = coming + vector * (lanes * lanes)
        for lane in range(lanes):
            (ahead + lane * lanes).prefetch()
            row = [rows[lane * panel + at] for at in range(0, panel, lanes)]
            for tile, tile_sums in enumerate(sums):
                value = (inputs + (tile * lanes + lane)).repeated()
                for total, weight in zip(tile_sums, row, strict=True):
                    total[0] = value.times_plus(weight, total[0])
    for index, total in enumerate(total for tile_sums in sums for total in tile_sums):
        products[index * lanes] = total[0]


def convolve(
    code: Code,
    points: int,
    outputs: int,
    source: Pointer,
    source_rows: Index,
    target: Pointer,
    target_rows: Index,
    addend: Pointer,  # Each is shaped like the target, or else is one row with a stride of 0.
    addend_stride: Index,
    other_addend: Pointer,
    other_addend_stride: Index,
    spread: Pointer,  # Scratch: [group, vector of channels, point, tile, lane].
    products: Pointer,  # Scratch: [group, point, tile, channel of the panel].
    multiplier: Pointer,
    interpolation: Pointer,
    powers: Pointer,
    weights: Pointer,  # [panel, point, channel in, channel of the panel].
    bias: Pointer,
    slope: Pointer,
    zeros: Pointer,  # This is a row of zeros, as wide as either signal.
    channels_in: Index,  # This is a whole number of vectors.
    channels_out: Index,  # This is a whole number of panels.
    dilation: Index,
    padding: Index,
) -> None:
    lanes, tiles, panel = code.lanes, GROUP_TILES[code.lanes], PANEL_VECTORS * code.lanes
    vectors = channels_in // lanes

    def first_row(tile: Index) -> Index:
        """A tile's rows are `dilation` apart, so that many tiles interleave."""
        return tile + tile // dilation * dilation * (outputs - 1)

    def spread_tile(first: Index, start: Pointer) -> None:
        rows = [first - padding + dilation * step for step in range(points)]
        lines = [
            row.is_below(source_rows).choose(source + row * channels_in, zeros) for row in rows
        ]
        leak = slope.repeated()
        for vector in code.range(vectors):
            inputs = [line[vector * lanes] for line in lines]
            active = [each.at_least(each * leak) for each in inputs]
            place = start + vector * (lanes * points * tiles)
            for point, value in enumerate(to_points(interpolation, active)):
                place[point * tiles * lanes] = value

    def multiply_block(groups: Index, channel: Index) -> None:
        for point in code.range(points):
            matrix = weights + (channel * points + point * panel) * channels_in
            for group in code.range(groups):
                inputs = spread + (group * vectors * points + point) * (tiles * lanes)
                sums = products + (group * points + point) * (tiles * panel)
                # The weights outgrow the cache, so the first groups fetch those of the next point.
                coming = matrix + (group.at_most(1) * lanes + panel) * channels_in
                multiplier.run(inputs, vectors, points * tiles * lanes, matrix, coming, sums)

    def collect_tile(first: Index, start: Pointer, channel: Index) -> None:
        for vector in code.range(PANEL_VECTORS):
            place, column = start + vector * lanes, channel + vector * lanes
            sums, offset = [place[point * tiles * panel] for point in range(points)], bias[column]
            for step, value in enumerate(list(from_points(powers, sums, outputs))):
                row = first + dilation * step
                with code.when(row.is_below(target_rows)):
                    value += offset + addend[column + row * addend_stride]
                    value += other_addend[column + row * other_addend_stride]
                    target[column + row * channels_out] = value

    all_tiles = _covering(target_rows, dilation * outputs) * dilation
    for block in code.range(_covering(all_tiles, BLOCK_TILES)):
        first_tile = block * BLOCK_TILES
        groups = _covering((all_tiles - first_tile).at_most(BLOCK_TILES), tiles)
        for group in code.range(groups):
            for member in code.range(tiles):
                start = spread + (group * channels_in * (points * tiles) + member * lanes)
                spread_tile(first_row(first_tile + group * tiles + member), start)
        for number in code.range(channels_out // panel):
            multiply_block(groups, number * panel)
            for group in code.range(groups):
                for member in code.range(tiles):
                    start = products + (group * (points * tiles) + member) * panel
                    row = first_row(first_tile + group * tiles + member)
                    collect_tile(row, start, number * panel)


def _covering(count: Index, size: Index | int) -> Index:
    return (count + size - 1) // size
