"""Gives each row of a batch the noise of its source signal, which depends only on its own seed."""

from collections.abc import Sequence
from concurrent.futures import Executor
from itertools import groupby
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from models.engines.kokoro.voices import draw_noise
from models.transfers import upload

TABLE_SAMPLES = 2**22  # This is nearly three minutes.

# Each row has a generator and a number of frames. Neighbours may share a generator.
Wanted = Sequence[tuple[np.random.Generator, int]]


class Noise(Protocol):
    def draw(self, wanted: Wanted, shape: tuple[int, int]) -> Tensor:
        """Do the host's part, and return what must be uploaded."""

    def expand(self, drawn: Tensor, samples: int) -> Tensor:
        """Do the device's part, and return the noise as [row, sample]."""


class HostNoise:
    """Draws the very noise that a CPU worker would, at a quarter of the host's time for a take."""

    def __init__(self, threads: Executor) -> None:
        self._threads = threads

    def draw(self, wanted: Wanted, shape: tuple[int, int]) -> Tensor:
        noise = np.full(shape, np.nan, np.float32)  # The layers must never read the padding.
        noise[len(wanted) :] = 0  # A spare row is computed like any other.

        def draw_in_order(rows: list[int]) -> None:
            for row in rows:
                drawn = draw_noise(*wanted[row])
                noise[row, : len(drawn)] = drawn

        by_generator = groupby(range(len(wanted)), lambda row: wanted[row][0])
        list(self._threads.map(draw_in_order, [list(rows) for _, rows in by_generator]))
        return torch.from_numpy(noise)

    def expand(self, drawn: Tensor, samples: int) -> Tensor:
        return drawn


class TableNoise:
    """Reads noise from a table on the device. The host draws only where each row starts."""

    def __init__(self, device: torch.device) -> None:
        table = np.random.default_rng(0).standard_normal(TABLE_SAMPLES, np.float32)
        self._table = upload(torch.from_numpy(table), device)

    def draw(self, wanted: Wanted, shape: tuple[int, int]) -> Tensor:
        starts = [int(generator.integers(TABLE_SAMPLES)) for generator, _ in wanted]
        return torch.tensor(starts + [0] * (shape[0] - len(starts)))

    def expand(self, drawn: Tensor, samples: int) -> Tensor:
        places = drawn[:, None] + torch.arange(samples, device=drawn.device)
        return self._table[places % TABLE_SAMPLES]
