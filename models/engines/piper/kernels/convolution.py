"""Runs a `Convolution` on the kernels. They check nothing, so every size is checked here."""

import math
import threading
from collections.abc import Callable
from functools import cache, cached_property

import numpy as np

from models.audio.samples import Samples
from models.compiled import winograd
from models.compiled.jit import kernel
from models.compiled.memory import NUMBER_BYTES, address_of, aligned
from models.compiled.serialisation import serialisable
from models.compiled.targets import TARGETS, Target
from models.engines.piper.kernels.codegen import (
    BLOCK_TILES,
    GROUP_ROWS,
    PANEL_VECTORS,
    PARTIAL_SUMS,
    convolve,
    convolve_to_one,
    multiply,
)
from models.engines.piper.vits.convolution import Convolution, Layer

# The keys are taps. More points multiply less, but round worse and have more weights. A wide layer
# has few rows to work on, and its time goes in fetching those weights.
POINTS = {1: 1, 2: 6, 3: 8, 5: 10, 7: 12, 11: 14}
_WIDE_POINTS = POINTS | {2: 4, 3: 6, 5: 8}
_WIDE_CHANNEL_PAIRS = 256 * 256
_thread = threading.local()


def tune(plain: Convolution, target: Target) -> Layer:
    """Raises `ValueError` for a shape that no kernel takes."""
    taps, channels_in, channels_out = plain.weights.shape
    if taps not in POINTS or channels_in % target.lanes:
        raise ValueError(f"no kernel takes {taps} taps of {channels_in} channels")
    slope = np.array([plain.slope], np.float32)
    if channels_out == plain.dilation == 1 and channels_in % PARTIAL_SUMS == 0:
        by_tap = np.ascontiguousarray(plain.weights[..., 0], np.float32)
        return OneChannelConvolution(target.name, by_tap, plain.bias, slope, plain.padding)
    points = (_WIDE_POINTS if channels_in * channels_out > _WIDE_CHANNEL_PAIRS else POINTS)[taps]
    panel = PANEL_VECTORS * target.lanes
    spare = (0, -channels_out % panel)
    padded = np.pad(plain.weights, [(0, 0), (0, 0), spare])
    panels = padded.reshape(taps, channels_in, -1, panel).transpose(2, 0, 1, 3)
    weights = winograd.powers(points, taps) @ panels.reshape(len(panels), taps, -1)
    return TunedConvolution(
        target.name,
        weights.astype(np.float32, copy=False).reshape(len(panels), points, channels_in, panel),
        np.pad(plain.bias, spare).astype(np.float32),
        slope,
        taps,
        channels_out,
        plain.dilation,
        plain.padding,
    )


@serialisable
class TunedConvolution:
    target: str
    weights: Samples
    bias: Samples
    slope: Samples
    taps: int
    channels_out: int
    dilation: int
    padding: int

    def __call__(self, signal: Samples, *addends: Samples) -> Samples:
        _, points, channels_in, panel = self.weights.shape
        rows = len(signal) + 2 * self.padding - self.dilation * (self.taps - 1)
        source = _checked(signal, channels_in, rows)
        addends = tuple(np.ascontiguousarray(each, np.float32) for each in addends)
        run, constants = self._kernel
        absent = [(constants[-1], 0)] * (2 - len(addends))
        first, second = [self._address_and_stride(each, rows) for each in addends] + absent
        result = aligned(rows, len(self.bias))
        spread = _scratch(BLOCK_TILES * points * (channels_in + panel))
        products = spread + BLOCK_TILES * points * channels_in * NUMBER_BYTES
        run(
            *(address_of(source), len(source), address_of(result), rows, *first, *second),
            *(spread, products, *constants),
            *(channels_in, len(self.bias), self.dilation, self.padding),
        )
        return result[:, : self.channels_out]

    @cached_property
    def _zeros(self) -> Samples:
        return np.zeros(max(len(self.bias), self.weights.shape[2]), np.float32)

    @cached_property
    def _kernel(self) -> tuple[Callable[..., None], list[int]]:
        """Return the kernel, with the addresses that never change."""
        target, points = TARGETS[self.target], self.weights.shape[1]
        tile = (points, points - self.taps + 1)
        arrays = (*_matrices(*tile), self.weights, self.bias, self.slope, self._zeros)
        addresses = [kernel(multiply, target).address, *map(address_of, arrays)]
        return kernel(convolve, target, *tile).call, addresses

    def _address_and_stride(self, addend: Samples, rows: int) -> tuple[int, int]:
        width = len(self.bias)
        if addend.shape not in ((rows, width), (width,)):
            raise ValueError(f"an addend of shape {addend.shape} does not fit this convolution")
        return address_of(addend), width if addend.ndim == 2 else 0


@serialisable
class OneChannelConvolution:
    """The vocoder ends with this. `TunedConvolution` would make a whole panel of channels."""

    target: str
    weights: Samples  # [tap, channel in]
    bias: Samples
    slope: Samples
    padding: int

    def __call__(self, signal: Samples, *addends: Samples) -> Samples:
        taps, channels_in = self.weights.shape
        rows = len(signal) + 2 * self.padding - (taps - 1)
        source, groups = _checked(signal, channels_in, rows), math.ceil(rows / GROUP_ROWS)
        result, zeros = aligned(groups * GROUP_ROWS, 1), np.zeros(channels_in, np.float32)
        kernel(convolve_to_one, TARGETS[self.target], taps).call(
            *(address_of(source), len(source)),
            *map(address_of, (result, self.weights, self.slope, zeros)),
            *(groups, channels_in, self.padding),
        )
        return sum(addends, result[:rows] + self.bias)


def _checked(signal: Samples, channels: int, rows_out: int) -> Samples:
    if signal.shape[1:] != (channels,) or rows_out < 1:
        raise ValueError(f"a signal of shape {signal.shape} does not fit this convolution")
    return np.ascontiguousarray(signal, np.float32)


@cache  # Caching also keeps their addresses valid.
def _matrices(points: int, outputs: int) -> tuple[Samples, Samples]:
    return winograd.interpolation(points), winograd.powers(points, outputs)


def _scratch(numbers: int) -> int:
    """Return the address of this thread's working memory, which holds at least so many numbers."""
    if not hasattr(_thread, "scratch") or len(_thread.scratch) < numbers:
        _thread.scratch = aligned(numbers)
        _thread.address = address_of(_thread.scratch)
    address: int = _thread.address
    return address
