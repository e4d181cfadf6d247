"""Names for array types, and the switch between the two layouts of a batch.

Between layers, candidates always have the shape (run, individual, dimension). A kernel whose inner
loop runs over individuals keeps them as (run, dimension, individual) and hands out a transposed
view, so that the next such kernel gets them back without a copy.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Keys = NDArray[np.uint64]


def by_dimension(candidates: Array, dtype: type | None = None) -> Array:
    """Contiguous (run, dimension, individual) from (run, individual, dimension)."""
    return np.ascontiguousarray(candidates.transpose(0, 2, 1), dtype)


def by_individual(columns: Array) -> Array:
    """A (run, individual, dimension) view of (run, dimension, individual)."""
    return columns.transpose(0, 2, 1)
