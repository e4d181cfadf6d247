"""Jumps of one variable at a time, which solve problems whose variables hardly interact."""

import numpy as np

from pcmpi.core.arrays import Floats, Ints
from pcmpi.core.kernel import kernel
from pcmpi.core.random import Key, uniform_pair
from pcmpi.core.spaces import Box
from pcmpi.portfolio.part import Part, Steps

_FEWEST, _MOST = 8, 32
"""Jumps in a batch."""
_DECADES = 2.0
"""A jump's length is log-uniform, from the variable's range down by this many powers of ten."""


class Sweep(Part):
    """Tries a batch of jumps from its best point, and then all that succeeded together.

    It has no end, and its best point may be replaced between batches.

    Attributes
    ----------
    additivity
        Near 1 if successful jumps add up, and near -1 if they spoil each other.
    """

    def __init__(self, box: Box, x: Floats, cost: float, key: int) -> None:
        super().__init__(x, cost)
        self._box, self._key, self.additivity = box, np.uint64(key), 0.0

    def steps(self) -> Steps:
        lower, upper = self._box.lower, self._box.upper
        free = np.flatnonzero(lower < upper)
        moved = np.empty(min(max(len(free), _FEWEST), _MOST), np.int64)
        points = np.empty((1, len(moved), len(lower)))
        while len(free):
            x, cost, first = self.x, self.cost, self.iterations * len(moved)
            _jump(x, free, lower, upper, self._key, first, moved, points)
            costs = yield points
            self.iterations += 1
            if self.cost < cost < np.inf:
                together = x[None, None].copy()
                count, gain = _combine(points, costs, cost, moved, together)
                if count > 1:
                    share = (cost - (yield together).item()) / gain
                    self.additivity += 0.3 * (max(1 - 4 * abs(1 - share), -1) - self.additivity)


@kernel
def _jump(
    x: Floats,
    free: Ints,
    lower: Floats,
    upper: Floats,
    key: Key,
    first: int,
    moved: Ints,
    points: Floats,
) -> None:
    for k in range(len(moved)):
        d = moved[k] = free[(first + k) % len(free)]
        u, v = uniform_pair(key, first + k)
        length = 10.0 ** (-_DECADES * u)
        share = (x[d] - lower[d]) / (upper[d] - lower[d]) + (length if v < 0.5 else -length)
        for j in range(len(x)):
            points[0, k, j] = x[j]
        # A jump that leaves the box comes back in at the other side.
        points[0, k, d] = min(lower[d] + share % 1.0 * (upper[d] - lower[d]), upper[d])


@kernel
def _combine(
    points: Floats, costs: Floats, cost: float, moved: Ints, together: Floats
) -> tuple[int, float]:
    """Apply each variable's best jump. Gives how many there were, and the sum of their gains."""
    count, gain = 0, 0.0
    for k in range(len(moved)):
        is_best = costs[0, k] < cost
        for other in range(len(moved)):
            is_best &= moved[other] != moved[k] or costs[0, other] >= costs[0, k]
        if is_best:
            together[0, 0, moved[k]] = points[0, k, moved[k]]
            count, gain = count + 1, gain + cost - costs[0, k]
    return count, gain
