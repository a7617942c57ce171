import ctypes
import math

import numpy as np

from models.audio.samples import Samples

NUMBER_BYTES = 4
LINE_BYTES = 64  # A vector that straddles two lines of the cache takes twice as long to move.


def aligned(*shape: int) -> Samples:
    """Return a new array that starts on a cache line."""
    memory = np.empty(math.prod(shape) * NUMBER_BYTES + LINE_BYTES, np.uint8)
    return np.ndarray(shape, np.float32, memory, -address_of(memory) % LINE_BYTES)


def address_of(array: np.ndarray) -> int:
    if array.flags.carray and array.size:  # This takes a quarter of the time of NumPy's way.
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
    return array.ctypes.data
