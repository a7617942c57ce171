"""Reuses memory for the kernels. A page fresh from the system costs more than the work done in
it."""

import math
import weakref

import numpy as np
import torch
from torch import Tensor

from models.compiled.memory import LINE_BYTES, NUMBER_BYTES, aligned

LINE = LINE_BYTES // NUMBER_BYTES  # A cache line holds this many numbers.
SMALLEST_KEPT = 2**16  # The C library reuses fewer numbers than this by itself.


def allocate(*shape: int) -> Tensor:
    """Unlike torch, numpy asks for huge pages."""
    return torch.from_numpy(aligned(*shape))


class Pool:
    """Takes each tensor's memory back when its last view is gone, and hands it out again."""

    def __init__(self) -> None:
        self._free: list[np.ndarray] = []
        self._scratch = torch.empty(0)

    def scratch(self, size: int) -> Tensor:
        """Return the same memory every time, so that it stays in the cache. Do not share it."""
        if len(self._scratch) < size:
            self._scratch = allocate(2 * size)
        return self._scratch

    def allocate(self, *shape: int) -> Tensor:
        size = math.prod(shape)
        if size < SMALLEST_KEPT:
            return torch.empty(shape)
        memory = self._take(size)
        lent = memory[:size].reshape(shape)
        weakref.finalize(lent, self._free.append, memory)
        return torch.from_numpy(lent)

    def _take(self, size: int) -> np.ndarray:
        """The latest to come back is likeliest to be in the cache."""
        for index in reversed(range(len(self._free))):
            if len(self._free[index]) >= size:
                return self._free.pop(index)
        self._free.clear()  # It then never holds more pieces than were once in use together.
        return aligned(2 * size)  # Room for a longer sentence is free until it is touched.
