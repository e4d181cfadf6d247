"""Names for array types, and the switch between the two layouts of a batch.

Between layers, candidates always have the shape (run, individual, dimension). A kernel whose inner
loop runs over individuals keeps them as (run, dimension, individual) and hands out a transposed
view, so that the next such kernel gets them back without a copy.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Keys = NDArray[np.uint64]


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no SIMD load has to span two lines."""
    room = np.zeros(math.prod(shape) + 7)
    return room[-room.ctypes.data % 64 // 8 :][: len(room) - 7].reshape(shape)


def by_dimension(candidates: Array, dtype: type | None = None) -> Array:
    """Contiguous (run, dimension, individual) from (run, individual, dimension)."""
    return np.ascontiguousarray(candidates.mT, dtype)
