"""Reductions for kernels, written so that they vectorise where numba's own do not."""

import numpy as np

from pcmpi.core.arrays import Floats
from pcmpi.core.kernel import kernel
from pcmpi.core.scalars import recast


@kernel(inline=True)
def extremes(values: Floats) -> tuple[float, float]:
    """The lowest value and the highest finite one, of values that are finite or +inf."""
    lowest, highest = recast(np.inf), recast(-np.inf)
    for i in range(len(values)):
        order = recast(values[i])
        lowest = min(lowest, order)
        highest = max(highest, order if order < recast(np.inf) else recast(-np.inf))
    return recast(lowest), recast(highest)


@kernel(inline=True)
def lowest_index(values: Floats) -> int:
    """The first place of the lowest value, of values that are finite or +inf."""
    lowest, index = extremes(values)[0], len(values) - 1
    for i in range(len(values)):
        index = min(index, i if values[i] == lowest else len(values))
    return index
