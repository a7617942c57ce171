"""Winograd's convolution: a tile of `rows` outputs from `rows + taps - 1` multiplications.

Inputs and weights are each turned into values at a few points, the values are multiplied, and the
products are turned into outputs. The points are zero, pairs of opposites, and infinity.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]

# Points near 1 keep rounding small. A tile takes as many pairs as it needs, from the first.
_PAIRS = (1, 1 / 2, 2, 3 / 4, 4 / 3, 1 / 4)
# By the number of taps. Longer tiles multiply less, but round worse and have larger weights.
TILE_ROWS = {1: 1, 2: 5, 3: 6, 5: 6, 7: 6, 11: 4}


@dataclass(frozen=True)
class Tile:
    """outputs = `collect @ ((weigh @ weights) * (spread @ inputs))`"""

    spread: Matrix
    weigh: Matrix
    collect: Matrix

    @property
    def rows(self) -> int:
        return len(self.collect)

    @property
    def points(self) -> int:
        return len(self.spread)


@cache
def tile_for(taps: int) -> Tile:
    if taps == 1:
        return Tile(*[np.ones((1, 1))] * 3)
    rows = TILE_ROWS[taps]
    count = rows + taps - 1
    finite = np.array([0, *(sign * size for size in _PAIRS[: count // 2 - 1] for sign in (1, -1))])

    def powers(number: int) -> Matrix:
        return np.vstack([np.vander(finite, number, increasing=True), np.eye(number)[-1]])

    spread = np.linalg.inv(powers(count)).T
    spread[np.abs(spread) < 1e-9] = 0
    # A coefficient of 1 costs nothing, and the weights are transformed only once.
    scale = np.array([row[np.flatnonzero(row)[-1]] for row in spread])
    scale[2:-1:2] = scale[1:-1:2]
    spread = np.round(spread / scale[:, None], 9)
    return Tile(spread, powers(taps) * scale[:, None], powers(rows).T)
