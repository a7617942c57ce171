"""Winograd's convolution needs fewer multiplications for each output than it has taps.

A convolution is a product of polynomials, and that is one multiplication at each of enough points.
For a tile of `points` inputs, which gives `points - taps + 1` outputs:

outputs = powers(len(outputs)).T @ ((powers(taps) @ weights) * (interpolation() @ inputs))

The points are zero, then pairs of opposite sign, then infinity. One point alone is a plain product.
"""

import numpy as np

from models.audio.samples import Samples

SPACING = 0.8  # This spacing of the points magnifies rounding errors least.


def powers(points: int, count: int) -> Samples:
    """Return a [point, power] matrix."""
    return _powers(points, count).astype(np.float32, order="C")


def interpolation(points: int) -> Samples:
    """Return a [point, input] matrix."""
    return np.linalg.inv(_powers(points, points)).T.astype(np.float32, order="C")


def _powers(points: int, count: int) -> np.ndarray:
    """A point is the tangent of its angle, and its row is scaled to stay small."""
    angles = np.arctan(np.tan(np.pi / points * np.arange(1, points // 2)) ** SPACING)
    paired = np.column_stack([angles, -angles]).reshape(-1, 1)
    exponents = np.arange(count)
    table = np.sin(paired) ** exponents * np.cos(paired) ** exponents[::-1]
    return np.vstack([exponents == 0, table, exponents == count - 1])[:points]
