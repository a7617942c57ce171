"""Convolves a block of rows at a time, so that the steps meet in the cache."""

import ctypes
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from models.compiled import fourier, winograd
from models.compiled.memory import NUMBER_BYTES, address_of
from models.engines.kokoro.tuned import products
from models.engines.kokoro.tuned.memory import LINE, Pool, allocate
from models.engines.kokoro.tuned.processor import Processor
from models.engines.kokoro.tuned.products import GROUP_ROWS

Step = Callable[[int, int, int], None]
"""Moves rows between a signal and a block. It is given the block's address, the distance in bytes
from the start of the signal, and the number of rows."""

BLOCK_TILES = 120  # The weights are read anew for each block.


# These are a tile's inputs, by taps. More save multiplications, but cost memory and precision.
WINOGRAD_SIZES = {1: 1, 2: 4, 3: 6, 5: 8, 7: 14, 11: 18}
FOURIER_SIZES = {7: 24, 11: 24}  # In bfloat16, Winograd's would be mostly rounding errors.


@dataclass(frozen=True)
class Tiling:
    taps: int
    is_bfloat16: bool

    @property
    def is_fourier(self) -> bool:
        return self.is_bfloat16 and self.taps in FOURIER_SIZES

    @property
    def size(self) -> int:
        return (FOURIER_SIZES if self.is_fourier else WINOGRAD_SIZES)[self.taps]

    @property
    def outputs(self) -> int:
        return self.size - self.taps + 1

    @property
    def points(self) -> int:
        return fourier.count_points(self.size) if self.is_fourier else self.size

    def of_taps(self) -> np.ndarray:
        """Return the [point, tap] matrix that transforms the weights."""
        return (fourier.of_taps if self.is_fourier else winograd.powers)(self.size, self.taps)


class Convolution:
    def __init__(
        self,
        processor: Processor,
        pool: Pool,
        weight: Tensor,
        dilation: int,
        padding: int,
        is_bfloat16: bool,
    ) -> None:
        """`weight` is [out, tap, in]. Both widths are rounded up to what the kernels take.

        `is_bfloat16` multiplies in bfloat16.
        """
        width, taps, depth = weight.shape
        self.processor, self.dilation, self.padding = processor, dilation, padding
        self.width, self.depth = _round_up(width, processor.panel_columns), _round_up(depth, LINE)
        self.reach = dilation * (taps - 1)
        self._pool = pool
        self.tiling = tiling = Tiling(taps, is_bfloat16)
        self._weights = self._transformed(weight)
        self._points, self._outputs = tiling.points, tiling.outputs
        self._is_direct = taps == 1 and not is_bfloat16
        tile = (tiling.size, tiling.outputs, tiling.is_fourier)
        self._spread = processor.kernel(products.spread, *tile, is_bfloat16)
        self._multiply = processor.kernel(products.multiply, processor.panel_vectors, is_bfloat16)
        self._collect = processor.kernel(products.collect, *tile)
        self._matrices = winograd.interpolation(tiling.size), winograd.powers(*tile[:2])
        self._interpolation, self._powers = map(address_of, self._matrices)

    def output_for(self, x: Tensor) -> Tensor:
        return self._pool.allocate(len(x), x.shape[1] + 2 * self.padding - self.reach, self.width)

    def run(self, items: int, length: int, enter: Step, leave: Step) -> None:
        """The items of a batch are laid end to end with their padding, to share the weights."""
        period, span_rows = length + 2 * self.padding, self._outputs * self.dilation
        spans = _divide_up(items * period - self.reach, span_rows)
        blocks = max(1, round(spans * self.dilation / BLOCK_TILES))
        block_tiles = _round_up(_divide_up(spans, blocks) * self.dilation, GROUP_ROWS)
        block_spans = block_tiles // self.dilation
        widest = max(self.depth, self.width)
        # The number of cache lines is odd, or all the planes would compete for the same places.
        plane_size = (block_tiles + self.dilation) * widest | LINE
        signal_size = ((block_spans + 1) * span_rows + self.reach) * widest
        signal = self._pool.scratch(signal_size + (self._points + 1) * plane_size).data_ptr()
        planes = signal + signal_size * NUMBER_BYTES
        in_bytes, out_bytes = self.depth * NUMBER_BYTES, self.width * NUMBER_BYTES

        for first_span in range(0, spans, block_spans):
            first, count = first_span * span_rows, min(block_spans, spans - first_span)
            groups = _divide_up(count * self.dilation, GROUP_ROWS)
            rows = _divide_up(groups * GROUP_ROWS, self.dilation) * span_rows + self.reach
            filled = 0
            for at, row, size in _overlaps(first - self.padding, rows, items, period, length):
                if filled < at:
                    ctypes.memset(signal + filled * in_bytes, 0, (at - filled) * in_bytes)
                enter(signal + at * in_bytes, row * in_bytes, size)
                filled = at + size
            if filled < rows:
                ctypes.memset(signal + filled * in_bytes, 0, (rows - filled) * in_bytes)
            result = self._convolve_block(signal, planes, plane_size, groups, count)
            made = _overlaps(first, count * span_rows, items, period, period - self.reach)
            for at, row, size in made:
                leave(result + at * out_bytes, row * out_bytes, size)

    def _convolve_block(
        self, signal: int, planes: int, plane_size: int, groups: int, spans: int
    ) -> int:
        """Returns where the result is. Each product takes the place of the plane before."""
        dilation, source = self.dilation, signal
        if not self._is_direct:
            source = planes + plane_size * NUMBER_BYTES
            shape = _divide_up(groups * GROUP_ROWS, dilation), dilation * self.depth
            self._spread(self._interpolation, signal, source, plane_size, *shape)
        fetch_step = min(LINE, _divide_up(self.processor.panel_columns, groups))
        sizes = (self._points, groups, self._weights.shape[2], self.width, fetch_step)
        self._multiply(source, self._weights.data_ptr(), planes, plane_size, *sizes)
        if self._points == 1:
            return planes
        self._collect(self._powers, planes, signal, plane_size, spans, dilation * self.width)
        return signal

    def _transformed(self, weight: Tensor) -> Tensor:
        """Transform the weights, and order them as `multiply` reads them."""
        columns, of_taps = self.processor.panel_columns, torch.from_numpy(self.tiling.of_taps())
        per_place, kind = (2, torch.bfloat16) if self.tiling.is_bfloat16 else (1, torch.float32)
        panels = allocate(len(of_taps), self.width // columns, self.depth // per_place, columns)
        for index, part in enumerate(torch.split(weight, columns)):
            missing = (0, self.depth - part.shape[2], 0, 0, 0, columns - len(part))
            by_tap = torch.unflatten(functional.pad(part, missing), 2, (-1, per_place))
            panel = panels[:, index].view(kind)
            panel.copy_((of_taps @ by_tap.permute(1, 2, 0, 3).flatten(1)).view_as(panel))
        return panels


def _overlaps(
    first: int, rows: int, items: int, period: int, length: int
) -> Iterator[tuple[int, int, int]]:
    """Yield where each item overlaps this range: the offset, the batch's row, and the row count.

    An item of `length` rows starts every `period`.
    """
    for item in range(items):
        start, stop = max(first, item * period), min(first + rows, item * period + length)
        if start < stop:
            yield start - first, start - item * (period - length), stop - start


def _divide_up(number: int, divisor: int) -> int:
    return -(-number // divisor)


def _round_up(number: int, multiple: int) -> int:
    return _divide_up(number, multiple) * multiple
