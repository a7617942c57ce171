from dataclasses import dataclass

import numpy as np

from models.compiled import fourier, winograd

# These are a tile's inputs, by taps. More save multiplications, but cost memory and precision.
WINOGRAD_SIZES = {1: 1, 2: 4, 3: 6, 5: 8, 7: 14, 11: 18}
FOURIER_SIZES = {7: 24, 11: 24}  # In bfloat16, Winograd's would be mostly rounding errors.


@dataclass(frozen=True)
class Tiling:
    taps: int
    is_rounded: bool

    @property
    def is_fourier(self) -> bool:
        return self.is_rounded and self.taps in FOURIER_SIZES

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
