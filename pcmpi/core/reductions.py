"""Reductions for kernels, written so that they vectorise where numba's own do not."""

import numpy as np

from pcmpi.core.arrays import Floats
from pcmpi.core.kernel import kernel

_MAGNITUDE = 0x7FFFFFFFFFFFFFFF


@kernel(inline=True)
def _flip(word: np.int64) -> np.int64:
    """A float's bits to an integer of the same order, and back."""
    return np.int64(word ^ (word >> 63) & _MAGNITUDE)


@kernel(inline=True)
def extremes(values: Floats) -> tuple[float, float]:
    """The lowest value and the highest finite one, of values that are finite or +inf."""
    infinite = np.float64(np.inf).view(np.int64)
    nothing = _flip(np.float64(-np.inf).view(np.int64))
    lowest, highest = infinite, nothing
    for i in range(len(values)):
        order = _flip(np.float64(values[i]).view(np.int64))
        lowest, highest = min(lowest, order), max(highest, order if order < infinite else nothing)
    return np.int64(_flip(lowest)).view(np.float64), np.int64(_flip(highest)).view(np.float64)


@kernel(inline=True)
def lowest_index(values: Floats) -> int:
    """The first place of the lowest value, of values that are finite or +inf."""
    lowest, index = extremes(values)[0], len(values) - 1
    for i in range(len(values)):
        index = min(index, i if values[i] == lowest else len(values))
    return index


@kernel(inline=True)
def count_less(values: Floats, others: Floats) -> int:
    count = 0
    for i in range(len(values)):
        count += values[i] < others[i]
    return count
