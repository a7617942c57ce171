"""A convolution that works on a block of rows at a time, so that its steps meet in the cache."""

import ctypes
from collections.abc import Callable, Iterator
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from models.engines.kokoro.tuned import kernels, winograd
from models.engines.kokoro.tuned.jit import Kernel
from models.engines.kokoro.tuned.kernels import GROUP_ROWS
from models.engines.kokoro.tuned.memory import LINE, NUMBER_BYTES, Pool, allocate
from models.engines.kokoro.tuned.processor import Processor

Step = Callable[[int, int, int], None]
"""Moves rows between a signal and a block. It is given the block's address, the distance in bytes
from the start of the signal, and the number of rows."""

# By taps. More points save multiplications, but cost memory and precision.
POINTS = {1: 1, 2: 4, 3: 6, 5: 8, 7: 14, 11: 18}
BLOCK_TILES = 60
CACHE_BYTES = 2**19  # Larger weights are read anew for each block, so their blocks are larger.


class Convolution:
    def __init__(
        self, processor: Processor, pool: Pool, weight: Tensor, dilation: int, padding: int
    ) -> None:
        """`weight` is [out, tap, in]. Both widths are rounded up to what the kernels take."""
        width, taps, depth = weight.shape
        self.processor, self.dilation, self.padding = processor, dilation, padding
        self.width, self.depth = _round_up(width, processor.panel_columns), _round_up(depth, LINE)
        self.reach = dilation * (taps - 1)
        self._pool = pool
        self._points = POINTS[taps]
        self._outputs = self._points - taps + 1
        self._multiply = processor.kernel(kernels.multiply, processor.panel_vectors)
        self._weights = self._transformed(weight)

    def output_for(self, x: Tensor) -> Tensor:
        return self._pool.allocate(len(x), x.shape[1] + 2 * self.padding - self.reach, self.width)

    def run(self, items: int, length: int, enter: Step, leave: Step) -> None:
        """The items of a batch are laid end to end with their padding, to share the weights."""
        period, span_rows = length + 2 * self.padding, self._outputs * self.dilation
        spans = _divide_up(items * period - self.reach, span_rows)
        tiles = BLOCK_TILES * (2 if self._weights.nbytes > CACHE_BYTES else 1)
        blocks = max(1, round(spans * self.dilation / tiles))
        block_tiles = _round_up(_divide_up(spans, blocks) * self.dilation, GROUP_ROWS)
        block_spans = block_tiles // self.dilation
        widest = max(self.depth, self.width)
        # A line more, or all the planes would want the same places in the cache.
        plane_size = (block_tiles + self.dilation) * widest + LINE
        signal_size = ((block_spans + 1) * span_rows + self.reach) * widest
        signal = self._pool.scratch(signal_size + (self._points + 1) * plane_size).data_ptr()
        products = signal + signal_size * NUMBER_BYTES
        result = products if self._points == 1 else signal
        in_bytes, out_bytes = self.depth * NUMBER_BYTES, self.width * NUMBER_BYTES

        for first_span in range(0, spans, block_spans):
            first, count = first_span * span_rows, min(block_spans, spans - first_span)
            groups = _divide_up(count * self.dilation, GROUP_ROWS)
            rows = _divide_up(groups * GROUP_ROWS, self.dilation) * span_rows + self.reach
            filled = 0
            for at, row, size in _overlaps(first - self.padding, rows, items, period, length):
                ctypes.memset(signal + filled * in_bytes, 0, (at - filled) * in_bytes)
                enter(signal + at * in_bytes, row * in_bytes, size)
                filled = at + size
            ctypes.memset(signal + filled * in_bytes, 0, (rows - filled) * in_bytes)
            self._convolve_block(signal, products, plane_size, groups, count)
            made = _overlaps(first, count * span_rows, items, period, period - self.reach)
            for at, row, size in made:
                leave(result + at * out_bytes, row * out_bytes, size)

    def _convolve_block(
        self, signal: int, products: int, plane_size: int, groups: int, spans: int
    ) -> None:
        """The result takes the signal's place, and each product that of the plane before."""
        points, dilation = self._points, self.dilation
        fetch_step = min(LINE, _divide_up(self.processor.panel_columns, groups))
        sizes = (plane_size, points, groups, self.depth, self.width, fetch_step)
        if points == 1:
            self._multiply(signal, self._weights, products, *sizes)
            return
        (spread, interpolation), (collect, powers) = self._transforms
        planes = products + plane_size * NUMBER_BYTES
        spread_spans = _divide_up(groups * GROUP_ROWS, dilation)
        spread(interpolation, signal, planes, plane_size, spread_spans, dilation * self.depth)
        self._multiply(planes, self._weights, products, *sizes)
        collect(powers, products, signal, plane_size, spans, dilation * self.width)

    @cached_property
    def _transforms(self) -> list[tuple[Kernel, Tensor]]:
        tile = (self._points, self._outputs)
        return [
            (self.processor.kernel(kernels.spread, *tile), winograd.interpolation(self._points)),
            (self.processor.kernel(kernels.collect, *tile), winograd.powers(*tile)),
        ]

    def _transformed(self, weight: Tensor) -> Tensor:
        """In the order in which `multiply` reads them."""
        columns, taps = self.processor.panel_columns, weight.shape[1]
        powers = winograd.powers(self._points, taps)[: self._points]
        panels = allocate(self._points, self.width // columns, self.depth * columns)
        for index, part in enumerate(weight.split(columns)):
            missing = (0, columns - len(part), 0, self.depth - part.shape[2])
            by_tap = functional.pad(part.permute(1, 2, 0), missing).reshape(taps, -1)
            torch.mm(powers, by_tap, out=panels[:, index])
        return panels


def _overlaps(
    first: int, rows: int, items: int, period: int, length: int
) -> Iterator[tuple[int, int, int]]:
    """An item of `length` rows starts every `period`. For each that reaches into this range:
    where in the range, which row of the whole batch that is, and for how many rows."""
    for item in range(items):
        start, stop = max(first, item * period), min(first + rows, item * period + length)
        if start < stop:
            yield start - first, start - item * (period - length), stop - start


def _divide_up(number: int, divisor: int) -> int:
    return -(-number // divisor)


def _round_up(number: int, multiple: int) -> int:
    return _divide_up(number, multiple) * multiple
