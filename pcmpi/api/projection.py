"""The arithmetic of a Newton step onto the constraints, and when a constraint counts as met."""

import numpy as np

from pcmpi.core.arrays import Floats
from pcmpi.core.kernel import kernel

_ROUNDING = 4 * np.finfo(float).eps
_OVERSHOOT = 0.1
"""A step aims inside an inequality by this share of its violation, which covers some curvature."""
_DEPENDENT = 1e-7
"""The sine of the angle under which a constraint's normal lies in the span of the earlier ones."""


@kernel(inline=True)
def _sensitivity(slopes: Floats, x: Floats, widths: Floats, share: float) -> float:
    """How far a constraint moves if each variable moves by a share of its size, or is rounded."""
    total = 0.0
    for i in range(len(x)):
        size = min(max(abs(x[i]), 1e-8 * widths[i]), widths[i])
        total += abs(slopes[i]) * (share * size + _ROUNDING * abs(x[i]))
    return total


@kernel
def holds(
    x: Floats, values: Floats, jacobian: Floats, limits: Floats, widths: Floats, share: float
) -> bool:
    """Whether the inequalities hold exactly, and the equalities within their sensitivity."""
    for j in range(len(values)):
        low, high = limits[0, j], limits[1, j]
        if low == high:
            tolerance = _sensitivity(jacobian[j], x, widths, share) + _ROUNDING * abs(low)
            if not abs(values[j] - low) <= tolerance:
                return False
        elif not low <= values[j] <= high:
            return False
    return True


@kernel(allocates=True)
def newton_step(
    x: Floats,
    values: Floats,
    jacobian: Floats,
    limits: Floats,
    box: Floats,
    reach: Floats,
    overshoot: bool,
    step: Floats,
) -> bool:
    """Write a short step that meets the linearised constraints and the bounds.

    Lengths are measured in units of ``reach``, which is 0 for a variable that may not move. The
    equalities are met first, and then the most violated of the rest, each by a move at right angles
    to those before it. Gives False if one could not be met in this way.
    """
    count, dimension = jacobian.shape
    normals, norms = np.zeros((count, dimension)), np.zeros(count)
    for j in range(count):
        norms[j] = _normalise(jacobian[j], reach, normals[j])
    basis, direction = np.empty((dimension, dimension)), np.empty(dimension)
    taken = np.zeros(count + dimension, np.bool_)
    rank, consistent = 0, True
    for i in range(dimension):
        step[i] = 0.0
    while True:
        worst, urgency, distance = -1, 0.0, 0.0
        for j in range(count):
            if norms[j] > 0 and not taken[j]:
                change, low, high = _dot(normals[j], step), limits[0, j], limits[1, j]
                gap = min(max(change, (low - values[j]) / norms[j]), (high - values[j]) / norms[j])
                gap -= change
                priority = np.inf if low == high else abs(gap)
                if priority > urgency:
                    worst, urgency, distance = j, priority, gap
        for i in range(dimension):
            if reach[i] > 0 and not taken[count + i]:
                least, most = (box[0, i] - x[i]) / reach[i], (box[1, i] - x[i]) / reach[i]
                gap = min(max(step[i], least), most) - step[i]
                if abs(gap) > urgency:
                    worst, urgency, distance = count + i, abs(gap), gap
        if worst < 0:
            break
        taken[worst] = True
        for i in range(dimension):
            direction[i] = normals[worst, i] if worst < count else 1.0 * (i == worst - count)
        if worst < count and overshoot:
            rounding = _sensitivity(jacobian[worst], x, reach, 0.0) + _ROUNDING * abs(values[worst])
            room = (limits[1, worst] - limits[0, worst]) / 2
            margin = min(_OVERSHOOT * abs(distance) * norms[worst] + rounding, room)
            distance += np.copysign(margin / norms[worst], distance)
        for k in range(rank):
            along = _dot(basis[k], direction)
            for i in range(dimension):
                direction[i] -= along * basis[k, i]
        length = np.sqrt(_dot(direction, direction))
        if length < _DEPENDENT or rank == dimension:
            consistent = False
            continue
        for i in range(dimension):
            basis[rank, i] = direction[i] / length
            step[i] += distance / length * basis[rank, i]
        rank += 1
    for i in range(dimension):
        step[i] *= reach[i]
    return consistent


@kernel(inline=True)
def broyden_update(
    x: Floats, values: Floats, moved: Floats, new_values: Floats, reach: Floats, jacobian: Floats
) -> None:
    """The least change of the Jacobian that explains the step (Broyden, 1965)."""
    length = 0.0
    for i in range(len(x)):
        length += ((moved[i] - x[i]) / reach[i]) ** 2 if reach[i] > 0 else 0.0
    # Over a shorter step, the change in the values is mostly rounding error.
    if length < 1e-20:
        return
    for j in range(len(values)):
        surprise = new_values[j] - values[j]
        for i in range(len(x)):
            surprise -= jacobian[j, i] * (moved[i] - x[i])
        for i in range(len(x)):
            if reach[i] > 0 and abs(surprise) < np.inf:
                jacobian[j, i] += surprise / reach[i] * ((moved[i] - x[i]) / reach[i]) / length


@kernel(inline=True)
def _normalise(slopes: Floats, reach: Floats, normal: Floats) -> float:
    """Write the unit normal and give its former length, without squaring a huge or tiny number."""
    largest = 0.0
    for i in range(len(slopes)):
        largest = max(largest, abs(slopes[i] * reach[i]))
    if not 0 < largest < np.inf:
        return 0.0
    for i in range(len(slopes)):
        normal[i] = slopes[i] * reach[i] / largest
    length = np.sqrt(_dot(normal, normal))
    for i in range(len(slopes)):
        normal[i] /= length
    return largest * length


@kernel(sums=True)
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for i in range(len(one)):
        total += one[i] * other[i]
    return total
