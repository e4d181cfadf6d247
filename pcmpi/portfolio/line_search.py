"""A line search by parabolas, for gradients that cost far more than a value."""

import math

import numpy as np

from pcmpi.algorithms.common import clip
from pcmpi.core.arrays import Floats
from pcmpi.core.kernel import kernel

MOST_TRIALS = 12
_MOST_GROWTH, _MOST_SHRINKAGE = 10.0, 1e-3
_ROUNDING = 4e-16
_ENOUGH = 0.4
"""It ends when a trial promises less than this share of an iteration's gain for each evaluation."""


@kernel
def advance(
    x: Floats,
    direction: Floats,
    slope: float,
    lower: Floats,
    upper: Floats,
    trials: Floats,
    count: int,
    point: Floats,
) -> int:
    """Write the next point and give -1, or else write the best one and give its row of ``trials``.

    ``trials`` has rows of step and cost. The first ``count`` are known, starting with step 0, and
    the last of them may be out of order. With only step 0 known, the next row has the first step.
    """
    best, step, goes_on = 0, trials[1, 0], True
    if count > 1:
        _sort_last(trials, count)
        for k in range(count):
            best = k if trials[k, 1] < trials[best, 1] else best
        step, promise = _onwards(trials, count, best, slope) if best else _back(trials, slope)
        usual = _ENOUGH * (trials[0, 1] - trials[best, 1]) / len(x)
        goes_on = count <= MOST_TRIALS and promise > max(usual, _ROUNDING * abs(trials[0, 1]))
    if goes_on and _place(x, direction, step, lower, upper, point):
        trials[count, 0] = step
        return -1
    _place(x, direction, trials[best, 0], lower, upper, point)
    return best


@kernel(inline=True)
def _sort_last(trials: Floats, count: int) -> None:
    for k in range(count - 1, 1, -1):
        if trials[k, 0] < trials[k - 1, 0]:
            for j in range(2):
                trials[k, j], trials[k - 1, j] = trials[k - 1, j], trials[k, j]


@kernel(inline=True)
def _place(
    x: Floats, direction: Floats, step: float, lower: Floats, upper: Floats, point: Floats
) -> bool:
    """Gives whether the step is long enough to change x."""
    moved = False
    for d in range(len(x)):
        point[0, 0, d] = clip(x[d] + step * direction[d], lower[d], upper[d])
        moved |= point[0, 0, d] != x[d]
    return moved


@kernel(inline=True)
def _back(trials: Floats, slope: float) -> tuple[float, float]:
    """Where no step has gained yet: a shorter one, and its expected gain."""
    nearest = trials[1, 0]
    rise = trials[1, 1] - trials[0, 1] - slope * nearest
    share = -slope * nearest / (2 * rise) if 0 < rise < np.inf else 0.1
    step = max(share, _MOST_SHRINKAGE) * nearest
    return step, -slope * step / 2


@kernel(inline=True)
def _onwards(trials: Floats, count: int, best: int, slope: float) -> tuple[float, float]:
    """The vertex of a parabola around the best step, and its expected gain."""
    here, cost, before = trials[best, 0], trials[best, 1], trials[best - 1, 0]
    after = trials[best + 1, 0] if best + 1 < count else np.inf
    secant = (cost - trials[best - 1, 1]) / (here - before)
    # A third condition fixes the curvature. The nearest one is the most reliable.
    third = best + 1 if best + 1 < count and trials[best + 1, 1] < np.inf else best - 2
    if third < 0 or (best == 1 and after > 3 * here):
        curvature = (secant - slope) / here
    else:
        other_secant = (trials[third, 1] - cost) / (trials[third, 0] - here)
        curvature = (other_secant - secant) / (trials[third, 0] - before)
    slope_here = secant + curvature * (here - before)
    vertex = here - slope_here / (2 * curvature) if curvature > 0 else np.inf
    step = clip(vertex, (here + 9 * before) / 10, here * min(_MOST_GROWTH, math.sqrt(after / here)))
    return step, (here - step) * (slope_here + max(curvature, 0.0) * (step - here))
