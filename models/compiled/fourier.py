"""Convolves by a small Fourier transform. Unlike Winograd's, it magnifies no rounding errors.

A tile of `size` inputs, a multiple of four, gives `size - taps + 1` outputs. The lowest and the
highest frequency take one multiplication each, and every other takes three.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from models.audio.samples import Samples
from models.compiled.dsl import Vector


def count_points(size: int) -> int:
    return 3 * size // 2 - 1


def of_taps(size: int, taps: int) -> Samples:
    """Return the [point, tap] matrix that turns weights into a factor for each point."""
    angles = 2 * np.pi / size * np.outer(np.arange(size // 2 + 1), np.arange(taps))
    cosines, sines = np.cos(angles), np.sin(angles)
    triples = np.stack([cosines, sines - cosines, -sines - cosines], 1)[1:-1].reshape(-1, taps)
    return np.asarray(np.vstack([cosines[[0, -1]], 2 * triples]) / size, np.float32)


def to_points(inputs: Sequence[Vector]) -> Iterator[tuple[int, Vector]]:
    """Yield numbered points, in the order that needs the fewest registers."""
    half = len(inputs) // 2
    mirrored = [(inputs[n], inputs[-n]) for n in range(1, half)]
    sums = {0: inputs[0], half: inputs[half]} | {n: a + b for n, (a, b) in enumerate(mirrored, 1)}
    differences = {n: a - b for n, (a, b) in enumerate(mirrored, 1)}
    for frequency, cosine, sine in _waves(sums, differences, half):
        if sine is None:
            yield frequency // half, cosine
        else:
            yield from enumerate((cosine + sine, sine, cosine), 3 * frequency - 1)


def from_points(products: Sequence[Vector], size: int) -> Iterator[tuple[int, Vector]]:
    """Yield numbered outputs. Those past the last output have wrapped round, and are of no use."""
    half = size // 2
    real, imaginary = {0: products[0], half: products[1]}, {}
    for frequency in range(1, half):
        shared, *own = products[3 * frequency - 1 : 3 * frequency + 2]
        real[frequency], imaginary[frequency] = (shared + each for each in own)
    for row, cosine, sine in _waves(real, imaginary, half):
        if sine is None:
            yield row, cosine
        else:
            yield from ((row, cosine + sine), (size - row, cosine - sine))


def _waves(
    by_cosine: dict[int, Vector], by_sine: dict[int, Vector], half: int
) -> Iterator[tuple[int, Vector, Vector | None]]:
    """For each k up to `half`, yield the sums weighted by cos and sin of pi k n / half.

    Those for k and for half - k differ only in the signs of every other term.
    """

    def weighted(wave: np.ufunc, vectors: dict[int, Vector], k: int, parity: int) -> Vector:
        factors = {n: round(wave(np.pi * k * n / half), 12) for n in vectors if n % 2 == parity}
        first, *others = (n for n, factor in factors.items() if factor)
        total: Vector = vectors[first] * factors[first]
        for n in others:
            total = vectors[n].times_plus(factors[n], total)
        return total

    for k in range(half // 2):
        even, odd = (weighted(np.cos, by_cosine, k, parity) for parity in (0, 1))
        if k == 0:
            yield from ((0, even + odd, None), (half, even - odd, None))
        else:
            even_sine, odd_sine = (weighted(np.sin, by_sine, k, parity) for parity in (0, 1))
            yield k, even + odd, odd_sine + even_sine
            yield half - k, even - odd, odd_sine - even_sine
    k = half // 2
    yield k, weighted(np.cos, by_cosine, k, 0), weighted(np.sin, by_sine, k, 1)
