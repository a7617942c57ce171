"""Writes products with `winograd`'s matrices, skipping their zeros and their mirror images.

A matrix is read from memory. As constants, its factors would be hoisted out of the loop and crowd
the vectors out of the registers.
"""

from collections.abc import Iterator, Sequence

from models.compiled.dsl import Pointer, Vector


def to_points(interpolation: Pointer, inputs: Sequence[Vector]) -> Iterator[Vector]:
    points = len(inputs)
    if points == 1:
        yield from inputs
        return
    yield _weighted(interpolation, 2, inputs[::2])
    for point in range(1, points - 1, 2):
        even = _weighted(interpolation + (point * points + 2), 2, inputs[2::2])
        odd = _weighted(interpolation + (point * points + 1), 2, inputs[1:-1:2])
        yield even + odd
        yield even - odd
    yield _weighted(interpolation + ((points - 1) * points + 1), 2, inputs[1::2])


def from_points(powers: Pointer, products: Sequence[Vector], outputs: int) -> Iterator[Vector]:
    if len(products) == 1:
        yield from products
        return
    zero, *paired, infinity = products
    pairs = list(zip(paired[::2], paired[1::2], strict=True))
    even, odd = [a + b for a, b in pairs], [a - b for a, b in pairs]
    for row in range(outputs):
        total = _weighted(powers + (outputs + row), 2 * outputs, odd if row % 2 else even)
        if row in (0, outputs - 1):
            total += infinity if row else zero
        yield total


def _weighted(factors: Pointer, step: int, vectors: Sequence[Vector]) -> Vector:
    total = vectors[0] * factors.repeated()
    for index, vector in enumerate(vectors[1:], 1):
        total = vector.times_plus((factors + index * step).repeated(), total)
    return total
