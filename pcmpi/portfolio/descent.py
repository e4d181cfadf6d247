"""Quasi-Newton descent within bounds, with finite differences that are evaluated as batches."""

import numpy as np

from pcmpi.algorithms.common import clip
from pcmpi.core.arrays import Floats, Ints
from pcmpi.core.kernel import kernel
from pcmpi.core.spaces import Box
from pcmpi.portfolio import line_search
from pcmpi.portfolio.curvature import Curvature
from pcmpi.portfolio.part import Part, Steps

FORWARD_STEP, CENTRAL_STEP = 2e-8, 5e-6
"""As shares of a variable's size, these balance truncation against rounding."""
_BLOCK_FLOATS = 1_000_000
"""Finite differences are evaluated in batches of at most this many numbers."""
FIRST_STEP = 0.3
"""The length of a step along the gradient, with each range as the unit."""
_SETTLED = 1e-7
"""Steps this short count as converged, since the way to a cost of 0 never stalls."""
STALLED = 1e-13
"""An iteration has stalled if it lowers the cost by less than this share."""


class LocalSearch(Part):
    """A search that follows slopes from a point, along the ``free`` variables.

    Attributes
    ----------
    gradient
        At the start of the last iteration: of the cost, or of each residual.
    stride
        A running geometric mean of its steps, with each range as the unit.
    """

    def __init__(self, box: Box, free: Ints, x: Floats, cost: float) -> None:
        super().__init__(x, cost)
        self._free, self._lower, self._upper = free, box.lower, box.upper
        size = max(_BLOCK_FLOATS // (2 * len(x)), 1)
        self.blocks = [free[first : first + size] for first in range(0, len(free), size)]
        self.gradient, self.stride = np.zeros(len(x)), FIRST_STEP

    def differences(self, x: Floats, along: Ints, central: bool) -> tuple[Floats, Floats]:
        """Points beside x, and their offsets of shape (side, variable)."""
        offsets = np.empty((1 + central, len(along)))
        points = np.empty((1, offsets.size, len(x)))
        _stencil(x, along, self._lower, self._upper, offsets, points)
        return points, offsets

    def note_gain(self, gain: float) -> None:
        # Quasi-Newton methods often crawl for some iterations while they learn the curvature.
        fading = 1 - 1 / (2 + len(self._free) / 4)
        self.potential = gain + (fading * self.potential if self.iterations else 0.0)
        self.iterations += 1


class Descent(LocalSearch):
    """L-BFGS with a long memory, on the variables that no bound holds.

    When it stalls, it turns from forward to central differences, and then forgets its curvature.
    """

    def steps(self) -> Steps:
        x, cost, lower, upper = self.x, self.cost, self._lower, self._upper
        memory = Curvature(lower, upper, self._free)
        trials, central = np.zeros((line_search.MOST_TRIALS + 2, 2)), False
        while cost < np.inf:
            for along in self.blocks:
                points, offsets = self.differences(x, along, central)
                _slopes((yield points), cost, offsets, along, self.gradient)
            before, (direction, slope, length) = cost, memory.direction(x, self.gradient)
            if slope < 0 < length < np.inf:
                trials[0, 1] = cost
                trials[1, 0] = min(1.0, 1 / length) if memory.pairs else FIRST_STEP / length
                point, count = np.empty((1, 1, len(x))), 1
                line = (x, direction, slope, lower, upper, trials)
                while (best := line_search.advance(*line, count, point)) < 0:
                    trials[count, 1], count = (yield point).item(), count + 1
                x, (step, cost) = point[0, 0], trials[best].tolist()
                self.stride = (self.stride * max(step * length, 1e-9)) ** 0.5
                self.converged = self.stride < _SETTLED
            self.note_gain(before - cost)
            if before - cost > STALLED * abs(before):
                memory.has_moved = True
            elif not central:
                central = True
            elif memory.pairs:
                memory.pairs = 0
            else:
                self.converged = True
                return


@kernel
def _stencil(
    x: Floats, along: Ints, lower: Floats, upper: Floats, offsets: Floats, points: Floats
) -> None:
    """At a bound, both points of a central difference lie on the inner side."""
    sides, count = offsets.shape
    for k in range(count):
        d = along[k]
        width = upper[d] - lower[d]
        size = clip(abs(x[d]), 1e-3 * width, width)
        step = max((CENTRAL_STEP if sides == 2 else FORWARD_STEP) * size, 1e-14 * abs(x[d]))
        step = step if x[d] + step <= upper[d] else -step
        other = -step if lower[d] <= x[d] - step <= upper[d] else 2.0 * step
        for side in range(sides):
            point = points[0, side * count + k]
            for j in range(len(x)):
                point[j] = x[j]
            point[d] = clip(x[d] + (other if side else step), lower[d], upper[d])
            offsets[side, k] = point[d] - x[d]


@kernel
def _slopes(costs: Floats, cost: float, offsets: Floats, along: Ints, gradient: Floats) -> None:
    """A slope that cannot be measured is 0."""
    for k in range(len(along)):
        slope = (costs[0, k] - cost) / offsets[0, k]
        if len(offsets) == 2:
            other = (costs[0, len(along) + k] - cost) / offsets[1, k]
            both = slope + (slope - other) * (offsets[0, k] / (offsets[1, k] - offsets[0, k]))
            slope = both if abs(both) < np.inf else 0.0
        gradient[along[k]] = slope if abs(slope) < np.inf else 0.0
