"""A `Convolution` on the kernels. They check nothing, so every size is checked here."""

import math

import numpy as np

from models.audio.samples import Samples
from models.engines.piper.compiling import kernel
from models.engines.piper.convolution import Convolution
from models.engines.piper.registers import Registers
from models.engines.piper.winograd import tile_for

_FLOAT_BYTES, _LINE_BYTES = 4, 64
# Weights are read once for each block of tiles, so wide layers want long blocks. A narrow layer's
# short block stays in the first-level cache.
_NARROW_CHANNELS, _NARROW_BLOCK_TILES, _BLOCK_TILES = 32, 12, 48


class TunedConvolution:
    def __init__(self, plain: Convolution, registers: Registers) -> None:
        taps, self._channels_in, self._channels_out = plain.weights.shape
        if self._channels_in % registers.lanes:
            raise ValueError(f"{self._channels_in} channels are not whole vectors")
        tile, panel = tile_for(taps), registers.panel
        self._width = width = math.ceil(self._channels_out / panel) * panel
        self._kernel = kernel(registers, taps)
        self._growth = plain.rows_from(0)

        spare = (0, width - self._channels_out)
        padded = np.pad(plain.weights, [(0, 0), (0, 0), spare]) if spare[1] else plain.weights
        panels = padded.reshape(taps, self._channels_in, -1, panel).transpose(2, 0, 1, 3)
        weights = _aligned(width // panel, tile.points, self._channels_in * panel)
        np.matmul(tile.weigh.astype(np.float32), panels.reshape(len(panels), taps, -1), out=weights)
        zeros = np.zeros(max(width, self._channels_in), np.float32)
        slope = np.array([plain.slope], np.float32)
        self._constants = weights, np.pad(plain.bias, spare), slope, zeros
        self._addresses = [each.ctypes.data for each in self._constants]

        is_narrow = self._channels_in <= _NARROW_CHANNELS
        block = _NARROW_BLOCK_TILES if is_narrow else _BLOCK_TILES
        self._sizes = self._channels_in, width, plain.dilation, plain.padding, block
        self._spread_floats = block * tile.points * self._channels_in
        self._scratch_floats = self._spread_floats + block * tile.points * panel

    def __call__(self, signal: Samples, *addends: Samples) -> Samples:
        """The kernel's arguments are in the order of `Arguments`."""
        source = np.ascontiguousarray(signal, np.float32)
        rows = len(source) + self._growth
        if source.shape[1:] != (self._channels_in,) or rows < 1:
            raise ValueError(f"a signal of shape {source.shape} does not fit this convolution")
        addends = tuple(np.ascontiguousarray(each, np.float32) for each in addends)
        absent = [(self._addresses[-1], 0)] * (2 - len(addends))
        first, second = [self._address_and_stride(each, rows) for each in addends] + absent
        target, scratch = _aligned(rows, self._width), _aligned(self._scratch_floats)
        spread = scratch.ctypes.data
        products = spread + self._spread_floats * _FLOAT_BYTES
        signals = source.ctypes.data, len(source), target.ctypes.data, rows, *first, *second
        self._kernel(*signals, spread, products, *self._addresses, *self._sizes)
        return target[:, : self._channels_out]

    def _address_and_stride(self, addend: Samples, rows: int) -> tuple[int, int]:
        if addend.shape not in ((rows, self._width), (self._width,)):
            raise ValueError(f"an addend of shape {addend.shape} does not fit this convolution")
        return addend.ctypes.data, self._width if addend.ndim == 2 else 0


def _aligned(*shape: int) -> Samples:
    """A vector that straddles two cache lines takes twice as long to move."""
    memory = np.empty(math.prod(shape) * _FLOAT_BYTES + _LINE_BYTES, np.uint8)
    return np.ndarray(shape, np.float32, memory, -memory.ctypes.data % _LINE_BYTES)
