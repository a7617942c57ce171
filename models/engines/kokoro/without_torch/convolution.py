"""Runs one layer of the generator: normalisation, the Snake activation, and a convolution.

These layers are nine tenths of the model's arithmetic. As Winograd convolutions they need a quarter
of the multiplications, and are made of matrix products, which ONNX Runtime has for every processor.
Signals are [time, channel], and are worked on a block at a time, so that they stay in the cache.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from onnx.parser import parse_model

from models.audio.samples import Samples
from models.compiled import winograd
from models.engines.onnx_sessions import Session

BLOCK_TILES = 120  # The weights are read anew for each block.
TILE_SIZES = {3: 6, 7: 14, 11: 18}  # These are a tile's inputs, by the number of taps.

_GRAPH = """
<ir_version: 9, opset_import: ["" : 20]>
layer (
    float[rows, C] x, float[C] scale, float[C] shift, float[C] alpha, float[C] inverse_alpha,
    int64[4] padding, int64[P, tiles] tile_rows, float[P, P] to_points, float[P, C, C] weights,
    float[O, P] from_points, int64[3] by_span
) => (float[?, ?, ?] y) <int64[2] by_point = {0, -1}> {
    scaled = Mul(x, scale)
    normalised = Add(scaled, shift)
    angles = Mul(normalised, alpha)
    sines = Sin(angles)
    squares = Mul(sines, sines)
    bumps = Mul(squares, inverse_alpha)
    activated = Add(normalised, bumps)
    padded = Pad(activated, padding)

    tiles = Gather(padded, tile_rows)
    tiles_shape = Shape(tiles)
    flat_tiles = Reshape(tiles, by_point)
    flat_points = MatMul(to_points, flat_tiles)
    points = Reshape(flat_points, tiles_shape)
    products = MatMul(points, weights)
    flat_products = Reshape(products, by_point)
    flat_outputs = MatMul(from_points, flat_products)
    outputs = Reshape(flat_outputs, by_span)
    y = Transpose <perm = [1, 0, 2]> (outputs)
}
"""


class SnakeConvolution:
    def __init__(self, weight: Samples, bias: Samples, alpha: Samples, dilation: int) -> None:
        """`weight` is [out, in, tap]. The output is as long as the input."""
        taps, size = weight.shape[2], TILE_SIZES[weight.shape[2]]
        outputs = size - taps + 1
        self._bias, self._size, self._dilation = bias, size, dilation
        self._margin = dilation * (taps - 1) // 2
        # A span is the rows that `dilation` interleaved tiles make.
        self._span_rows = outputs * dilation
        self._constants: dict[str, np.ndarray] = {
            "alpha": alpha,
            "inverse_alpha": 1 / alpha,
            "to_points": winograd.interpolation(size),
            "weights": np.einsum("pt,oit->pio", winograd.powers(size, taps), weight, order="C"),
            "from_points": np.ascontiguousarray(winograd.powers(size, outputs).T),
            "by_span": np.array([outputs, -1, dilation * len(bias)], np.int64),
        }

    def blocks(self, x: Samples, scale: Samples, shift: Samples) -> Iterator[tuple[slice, Samples]]:
        """Yield each block of the output, with the rows that it belongs in."""
        feed = self._constants | {"scale": scale, "shift": shift}
        block_rows = BLOCK_TILES // self._dilation * self._span_rows
        for start in range(0, len(x), block_rows):
            count = min(block_rows, len(x) - start)
            spans = -(-count // self._span_rows)
            first, stop = start - self._margin, start + spans * self._span_rows + self._margin
            block: dict[str, np.ndarray] = {
                "x": x[max(first, 0) : stop],
                "padding": np.array([max(-first, 0), 0, max(stop - len(x), 0), 0], np.int64),
                "tile_rows": self._tile_rows(spans),
            }
            y = _session().run(feed | block).reshape(-1, x.shape[1])[:count]
            y += self._bias
            yield slice(start, start + count), y

    def _tile_rows(self, spans: int) -> np.ndarray:
        """Return the row of the padded block that each point of each tile reads."""
        firsts = np.add.outer(np.arange(spans) * self._span_rows, np.arange(self._dilation))
        return np.asarray(np.add.outer(np.arange(self._size) * self._dilation, firsts.ravel()))


@cache
def _session() -> Session:
    return Session(parse_model(_GRAPH).SerializeToString())
