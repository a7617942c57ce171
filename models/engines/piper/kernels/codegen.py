"""Generates the machine code of a convolution. `Convolution` is its specification.

Signals are [time, channel]. For a block of tiles at a time, a kernel spreads the inputs to
Winograd's points, multiplies by the weights at each point, and collects the products into outputs.
The activation before and the sums after are done on the way, so a signal is read and written once.
"""

from functools import reduce
from operator import add

from models.compiled.dsl import Code, Index, Pointer
from models.compiled.winograd_kernels import from_points, to_points

# `multiply` takes a group of tiles and a panel of output channels, whose sums fill the registers.
PANEL_VECTORS = 2
GROUP_TILES = {16: 12, 8: 6}  # The keys are lanes.
# The weights are read once for each block of tiles, which must itself stay in the cache.
BLOCK_TILES = 48
# `convolve_to_one` keeps this many sums for each row on every target, so that all round alike.
PARTIAL_SUMS = 16
GROUP_ROWS = 6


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
    # The processor cannot foresee dilated rows, so each block prefetches the rows of the next.
    block_rows = BLOCK_TILES * outputs

    def first_row(tile: Index) -> Index:
        """A tile's rows are `dilation` apart, so that many tiles interleave."""
        return tile + tile // dilation * dilation * (outputs - 1)

    def spread_tile(first: Index, start: Pointer) -> None:
        rows = [first - padding + dilation * step for step in range(points)]
        lines = _lines(source, source_rows, channels_in, rows, zeros)
        leak = slope.repeated()
        for vector in code.range(vectors):
            inputs = [line[vector * lanes] for line in lines]
            for line in lines[-outputs:]:
                (line + (channels_in * block_rows + vector * lanes)).prefetch()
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
                    later = row + block_rows
                    (target + (column + later * channels_out)).prefetch()
                    (other_addend + (column + later * other_addend_stride)).prefetch()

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


def convolve_to_one(
    code: Code,
    taps: int,
    source: Pointer,
    source_rows: Index,
    target: Pointer,
    weights: Pointer,  # [tap, channel in].
    slope: Pointer,
    zeros: Pointer,
    groups: Index,
    channels_in: Index,  # This is a multiple of `PARTIAL_SUMS`.
    padding: Index,
) -> None:
    """Make `GROUP_ROWS` rows of a single channel at a time, by direct convolution."""
    lanes, leak = code.lanes, slope.repeated()
    for group in code.range(groups):
        first = group * GROUP_ROWS
        rows = [first - padding + step for step in range(GROUP_ROWS + taps - 1)]
        lines = _lines(source, source_rows, channels_in, rows, zeros)
        sums = [[code.variable() for _ in range(GROUP_ROWS)] for _ in range(PARTIAL_SUMS // lanes)]
        for step in code.range(channels_in // PARTIAL_SUMS):
            for part, row_sums in enumerate(sums):
                channel = step * PARTIAL_SUMS + part * lanes
                for row, line in enumerate(lines):
                    value = line[channel]
                    active = value.at_least(value * leak)
                    for output, total in enumerate(row_sums):
                        if 0 <= (tap := row - output) < taps:
                            weight = weights[channels_in * tap + channel]
                            total[0] = active.times_plus(weight, total[0])
        for output, parts in enumerate(zip(*sums, strict=True)):
            (target + (first + output)).store_sum(reduce(add, (part[0] for part in parts)))


def _lines(
    signal: Pointer, length: Index, width: Index, rows: list[Index], zeros: Pointer
) -> list[Pointer]:
    """Point to each of these rows, or to zeros for those outside the signal."""
    return [row.is_below(length).choose(signal + row * width, zeros) for row in rows]


def _covering(count: Index, size: Index | int) -> Index:
    return (count + size - 1) // size
