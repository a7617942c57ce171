"""The machine code of a convolution. `Convolution` is its specification.

Signals are [time, channel]. For a block of tiles at a time, a kernel spreads the inputs to
Winograd's points, multiplies by the weights at each point, and collects the products into outputs.
The activation before and the sums after are done on the way, so a signal is read and written once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

from llvmlite import ir

from models.engines.piper.emitting import Floats, Function, Vector, Whole
from models.engines.piper.registers import Address, Arguments, Registers
from models.engines.piper.winograd import TILE_ROWS, Matrix, Tile, tile_for


def write_kernels(registers: Registers) -> str:
    """LLVM's assembly, with a function `convolve_TAPS` for each number of taps."""
    module = ir.Module()
    multiply = _write_multiply(module, registers)
    kinds = [Floats if kind is Address else Whole for kind in Arguments.__annotations__.values()]
    for taps in TILE_ROWS:
        code = Function(module, f"convolve_{taps}", kinds, registers.lanes)
        _Kernel(code, Arguments(*code.arguments), tile_for(taps), registers).write(multiply)
    return str(module)


def _write_multiply(module: Any, registers: Registers) -> Function:
    """A group of tiles times a panel of weights, at one point. Most of the time is spent here."""
    lanes, tiles, panel = registers.lanes, registers.group, registers.panel
    code = Function(module, "multiply", [Floats, Whole, Whole, Floats, Floats, Floats], lanes)
    spread, vectors, stride, weights, coming, products = code.arguments

    def add_channels(vector: Whole, sums: list[Vector]) -> list[Vector]:
        inputs, rows = spread + vector * stride, weights + vector * (lanes * panel)
        ahead = coming + vector * (lanes * lanes)
        for lane in range(lanes):
            code.prefetch(ahead + lane * lanes)
            row = [code.load(rows + (lane * panel + at)) for at in range(0, panel, lanes)]
            for tile in range(tiles):
                value = code.repeat(inputs + (tile * lanes + lane))
                for index, weight in enumerate(row, start=tile * len(row)):
                    sums[index] += value * weight
        return sums

    for index, total in enumerate(code.accumulate(tiles * panel // lanes, vectors, add_channels)):
        code.store(products + index * lanes, total)
    code.end()
    return code


@dataclass(frozen=True)
class _Kernel:
    code: Function
    given: Arguments[Floats, Whole]
    tile: Tile
    registers: Registers

    def write(self, multiply: Function) -> None:
        code, given, group = self.code, self.given, self.registers.group
        tiles = _covering(given.target_rows, given.dilation * self.tile.rows) * given.dilation
        for block in code.range(_covering(tiles, given.block_tiles)):
            first = block * given.block_tiles
            groups = _covering((tiles - first).at_most(given.block_tiles), group)
            for number in code.range(groups):
                for member in code.range(group):
                    self._spread(self._first_row(first + number * group + member), number, member)
            for channel in code.range(given.channels_out, self.registers.panel):
                self._multiply(multiply, groups, channel)
                for number in code.range(groups):
                    for member in code.range(group):
                        row = self._first_row(first + number * group + member)
                        self._collect(row, number, member, channel)
        code.end()

    def _first_row(self, tile: Whole) -> Whole:
        """A tile's rows are `dilation` apart, so that many tiles interleave."""
        return tile + tile // self.given.dilation * self.given.dilation * (self.tile.rows - 1)

    def _spread(self, first_row: Whole, group: Whole, member: Whole) -> None:
        code, given, points = self.code, self.given, self.tile.points
        lanes, tiles = self.registers.lanes, self.registers.group
        rows = [first_row - given.padding + given.dilation * step for step in range(points)]
        sources = [
            given.zeros.unless(
                row.is_below(given.source_rows), given.source + row * given.channels_in
            )
            for row in rows
        ]
        start = given.spread + group * given.channels_in * (points * tiles) + member * lanes
        slope = code.repeat(given.slope)
        for channel in code.range(given.channels_in, lanes):
            inputs = [code.load(source + channel) for source in sources]
            values = _at_points(self.tile.spread, [each.at_least(each * slope) for each in inputs])
            target = start + channel * (points * tiles)
            for point, value in enumerate(values):
                code.store(target + point * tiles * lanes, value)

    def _multiply(self, multiply: Function, groups: Whole, channel: Whole) -> None:
        code, given, points = self.code, self.given, self.tile.points
        lanes, tiles, panel = self.registers.lanes, self.registers.group, self.registers.panel
        vectors = given.channels_in // lanes
        for point in code.range(points):
            weights = given.weights + (channel * points + point * panel) * given.channels_in
            for group in code.range(groups):
                spread = given.spread + (group * vectors * points + point) * (tiles * lanes)
                products = given.products + (group * points + point) * (tiles * panel)
                # The weights outgrow the cache, so the first groups fetch those of the next point.
                coming = weights + (group.at_most(1) * lanes + panel) * given.channels_in
                stride = code.whole(points * tiles * lanes)
                code.call(multiply, spread, vectors, stride, weights, coming, products)

    def _collect(self, first_row: Whole, group: Whole, member: Whole, channel: Whole) -> None:
        code, given, points = self.code, self.given, self.tile.points
        tiles, panel = self.registers.group, self.registers.panel
        start = given.products + (group * (points * tiles) + member) * panel
        for offset in code.range(panel, self.registers.lanes):
            products = [
                code.load(start + offset + point * tiles * panel) for point in range(points)
            ]
            column = channel + offset
            bias = code.load(given.bias + column)
            for step, value in enumerate(_from_points(self.tile.collect, products)):
                row = first_row + given.dilation * step
                with code.when(row.is_below(given.target_rows)):
                    value += bias + code.load(given.addend + column + row * given.addend_stride)
                    value += code.load(
                        given.other_addend + column + row * given.other_addend_stride
                    )
                    code.store(given.target + column + row * given.channels_out, value)


def _covering(count: Whole, size: Whole | int) -> Whole:
    return (count + size - 1) // size


def _at_points(spread: Matrix, inputs: list[Vector]) -> list[Vector]:
    """Opposite points share their even terms, and their odd terms but for the sign."""
    if len(inputs) == 1:
        return inputs
    values = [_weighted(spread[0], inputs)]
    for row in spread[1:-1:2]:
        even, odd = _weighted(row[::2], inputs[::2]), _weighted(row[1::2], inputs[1::2])
        values += [even + odd, even - odd]
    return [*values, _weighted(spread[-1], inputs)]


def _from_points(collect: Matrix, products: list[Vector]) -> list[Vector]:
    """Even outputs take the sums of opposite points, and odd outputs their differences."""
    if len(products) == 1:
        return products
    pairs = list(zip(products[1:-1:2], products[2:-1:2], strict=True))
    joined = [one + other for one, other in pairs], [one - other for one, other in pairs]
    return [
        _weighted([row[0], *row[1:-1:2], row[-1]], [products[0], *joined[step % 2], products[-1]])
        for step, row in enumerate(collect)
    ]


def _weighted(factors: Sequence[float] | Matrix, vectors: list[Vector]) -> Vector:
    terms = [(float(factor), vector) for factor, vector in zip(factors, vectors, strict=True)]
    plain = [vector for factor, vector in terms if factor == 1]
    return reduce(
        add, plain + [vector * factor for factor, vector in terms if factor not in (0, 1)]
    )
