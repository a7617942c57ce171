"""Quantises and dequantises around an integer product, each in one pass over memory."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float32]
_Function = TypeVar("_Function", bound=Callable[..., Any])

_LARGEST = np.float32(127)
_ALL_BUT_SIGN = np.int32(0x7FFFFFFF)
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)
# erf(z) is 1 - p(z) ** -16 to within 3e-7, for this polynomial (Abramowitz and Stegun, 7.1.28).
_ERF = (0.0000430638, 0.0002765672, 0.0001520143, 0.0092705272, 0.0422820123, 0.0705230784, 1)
_POLYNOMIAL = tuple(map(np.float32, _ERF))
_ROOT_HALF, _ERF_IS_ONE = np.float32(0.5**0.5), np.float32(4)


def _compiled(function: _Function) -> _Function:
    compile_it = partial(njit, function, nogil=True, error_model="numpy")
    try:
        return cast(_Function, compile_it(cache=True))
    except RuntimeError:  # There is no folder that it may write to.
        return cast(_Function, compile_it())


@_compiled
def quantise_rows(x: Floats) -> tuple[NDArray[np.int8], Floats]:
    rows, columns = x.shape
    values, scales = np.empty((rows, columns), np.int8), np.empty(rows, np.float32)
    for row in range(rows):
        # The bits of floats sort as the floats do, and a loop over integers is vectorised.
        peak = np.int32(1 << 23)
        for column in range(columns):
            peak = max(peak, np.int32(np.float32(x[row, column]).view(np.int32) & _ALL_BUT_SIGN))
        scales[row] = np.int32(peak).view(np.float32) / _LARGEST
        inverse = _ONE / scales[row]
        for column in range(columns):
            values[row, column] = np.int32(np.rint(x[row, column] * inverse))
    return values, scales


@_compiled
def _gelu(x: np.float32) -> np.float32:
    z, p = min(abs(x) * _ROOT_HALF, _ERF_IS_ONE), _ZERO
    for coefficient in _POLYNOMIAL:
        p = p * z + coefficient
    for _ in range(4):
        p *= p
    return max(x, _ZERO) - _HALF * abs(x) / p


@_compiled
def dequantise(
    sums: NDArray[np.int32], by_row: Floats, by_column: Floats, bias: Floats, gelu: bool
) -> None:
    """Overwrites each sum with the bits of the float that it stands for."""
    for row in range(sums.shape[0]):
        scale = by_row[row]
        for column in range(sums.shape[1]):
            value = np.float32(sums[row, column]) * scale * by_column[column] + bias[column]
            sums[row, column] = np.float32(_gelu(value) if gelu else value).view(np.int32)
