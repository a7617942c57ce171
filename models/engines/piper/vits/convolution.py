"""Convolves over [time, channel] in plain NumPy. It specifies what the kernels do."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from models.audio.samples import Samples


class Layer(Protocol):
    def __call__(self, signal: Samples, *addends: Samples) -> Samples:
        """Up to two addends are added to the result. Each has its shape, or that of one row."""


@dataclass(frozen=True, eq=False)
class Convolution:
    weights: Samples  # [tap, channel in, channel out]
    bias: Samples
    dilation: int = 1
    padding: int = 0  # Each end gets this many rows of zeros.
    slope: float = 1  # A leaky ReLU of this slope comes first.

    def rows_from(self, rows: int) -> int:
        return rows + 2 * self.padding - self.dilation * (len(self.weights) - 1)

    def __call__(self, signal: Samples, *addends: Samples) -> Samples:
        rows = self.rows_from(len(signal))
        active = np.maximum(signal, signal * self.slope)
        padded = np.pad(active, [(self.padding, self.padding), (0, 0)])
        taps = (padded[n * self.dilation :][:rows] @ tap for n, tap in enumerate(self.weights))
        return sum([*taps, *addends], self.bias)

    def with_inputs_times(self, factor: float) -> "Convolution":
        return replace(self, weights=self.weights * factor)

    def with_outputs_times(self, factors: Samples | float) -> "Convolution":
        return replace(self, weights=self.weights * factors, bias=self.bias * factors)

    def with_outputs(self, which: slice) -> "Convolution":
        return replace(self, weights=self.weights[..., which], bias=self.bias[which])


MakeLayer = Callable[[Convolution], Layer]
