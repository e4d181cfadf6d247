"""The memory of L-BFGS (Nocedal, 1980), on the variables that no bound holds."""

import math

import numpy as np

from pcmpi.core.arrays import Floats, Ints
from pcmpi.core.kernel import kernel
from pcmpi.core.triangular import dot

_LONGEST_MEMORY = 120


class Curvature:
    """A ring of steps and of the gradient's changes over them, with each range as the unit.

    Attributes
    ----------
    pairs
        How many it has taken in. Set it to 0 to forget them.
    has_moved
        Set it when the next gradient is at a new point.
    """

    def __init__(self, lower: Floats, upper: Floats, free: Ints) -> None:
        units, room = np.zeros(len(lower)), min(4 * len(free) + 10, _LONGEST_MEMORY)
        units[free] = (upper - lower)[free]
        self._box, self._ring = (lower, upper, units), np.empty((2, room, len(lower)))
        self._by_variable, self._by_pair = np.empty((2, len(lower))), np.empty((2, room))
        self._direction, self._scale = np.empty(len(lower)), 0.0
        self.pairs, self.has_moved = 0, False

    def direction(self, x: Floats, gradient: Floats) -> tuple[Floats, float, float]:
        """The quasi-Newton step, the cost's slope along it, and its length in units."""
        # Slopes are divided by this, so that the scale of the costs never overflows a product.
        scale = self._scale = self._scale or float(np.abs(gradient * self._box[2]).max()) or 1.0
        self.pairs += self.has_moved
        given, known = (x, gradient, scale, *self._box), (self.pairs, self.has_moved, self._ring)
        slope, length = _direction(
            *given, *known, self._by_variable, self._by_pair, self._direction
        )
        self.has_moved = False
        return self._direction, slope * scale, length


@kernel
def _direction(
    x: Floats,
    gradient: Floats,
    scale: float,
    lower: Floats,
    upper: Floats,
    units: Floats,
    pairs: int,
    has_moved: bool,
    ring: Floats,
    by_variable: Floats,
    by_pair: Floats,
    direction: Floats,
) -> tuple[float, float]:
    moving, slopes, room = by_variable[0], by_variable[1], ring.shape[1]
    for d in range(len(x)):
        slope = gradient[d] * units[d] / scale
        # The next pair's place holds where it starts, until it is completed here.
        if has_moved:
            last = (pairs - 1) % room
            ring[0, last, d] = (x[d] - ring[0, last, d]) / units[d] if units[d] else 0.0
            ring[1, last, d] = slope - ring[1, last, d]
        ring[0, pairs % room, d], ring[1, pairs % room, d] = x[d], slope
        is_held = x[d] <= lower[d] if slope > 0.0 else x[d] >= upper[d]
        moving[d], slopes[d], direction[d] = units[d] > 0.0 and not is_held, slope, -slope
    _two_loops(ring, pairs, moving, by_pair, direction)
    for d in range(len(x)):
        leaves = x[d] <= lower[d] if direction[d] < 0.0 else x[d] >= upper[d]
        direction[d] = direction[d] if moving[d] and not leaves else 0.0
    slope, length = dot(slopes, direction, len(x)), math.sqrt(dot(direction, direction, len(x)))
    for d in range(len(x)):
        direction[d] *= units[d]
    return slope, length


@kernel(inline=True)
def _two_loops(ring: Floats, pairs: int, moving: Floats, by_pair: Floats, vector: Floats) -> None:
    """Multiply by the inverse Hessian. A pair that shows no positive curvature is left out."""
    room, shares, curvatures = ring.shape[1], by_pair[0], by_pair[1]
    oldest, flattest = max(pairs - room + 1, 0), 0.0
    for pair in range(pairs - 1, oldest - 1, -1):
        k = pair % room
        s, y = ring[0, k], ring[1, k]
        curvature, size = _masked_dot(s, y, moving), _masked_dot(s, s, moving)
        is_positive = curvature > 1e-10 * math.sqrt(size * _masked_dot(y, y, moving))
        curvatures[k] = curvature if is_positive else np.inf
        shares[k] = _masked_dot(s, vector, moving) / curvatures[k]
        flattest = max(flattest, size / curvatures[k])
        for d in range(len(vector)):
            vector[d] -= shares[k] * y[d]
    # The flattest curvature seen stands for the unknown ones, since BFGS corrects a step that is
    # too long much sooner than one that is too short.
    for d in range(len(vector)):
        vector[d] *= flattest if flattest else 1.0
    for pair in range(oldest, pairs):
        k = pair % room
        share = shares[k] - _masked_dot(ring[1, k], vector, moving) / curvatures[k]
        for d in range(len(vector)):
            vector[d] += share * ring[0, k, d]


@kernel(inline=True, sums=True)
def _masked_dot(one: Floats, other: Floats, mask: Floats) -> float:
    total = 0.0
    for d in range(len(one)):
        total += one[d] * other[d] * mask[d]
    return total
