"""A last, local search from the best point, within a fixed number of evaluations."""

import warnings
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy import optimize

from pcmpi.api.constraints import INFEASIBLE, Constraints
from pcmpi.api.session import Variables
from pcmpi.core.arrays import Floats


class _SpentError(Exception):
    """The evaluations are used up, or the objective is not finite here."""


def polish(
    objective: Callable[[Floats], Floats],
    constraints: Constraints,
    variables: Variables,
    start: tuple[float, Floats],
    evaluations: int,
) -> tuple[float, Floats]:
    """L-BFGS-B, or SLSQP under constraints. Gives the best feasible point that it meets."""
    box, (first_cost, origin) = variables.bounds, start
    free = ~variables.whole & (box.lower < box.upper)
    lower, width = box.lower[free], (box.upper - box.lower)[free]
    best, left = start, evaluations
    # The solver sees a unit box and values without a scale, so neither of them changes its path.
    scale = abs(first_cost) if 0 < abs(first_cost) < INFEASIBLE else 0.0

    def points(unit: Floats) -> Floats:
        point = origin.copy()
        point[free] = lower + unit * width
        return point.clip(box.lower, box.upper)[None]

    def value(unit: Floats) -> float:
        nonlocal best, left, scale
        if left < 1 or not np.isfinite(unit).all():
            raise _SpentError
        left -= 1
        cost = float(objective(points(unit))[0])
        if not np.isfinite(cost):
            raise _SpentError
        if cost < best[0] and not any(map(np.any, constraints.violations(points(unit)))):
            best = (cost, points(unit)[0])
        scale = scale or abs(cost)
        return cost / scale if scale else 0.0

    limits = [
        optimize.NonlinearConstraint(
            lambda unit, part=part: constraints.values(part, points(unit))[0], part.lb, part.ub
        )
        for part in constraints.parts
    ]
    if free.any():
        with suppress(_SpentError), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="scipy")
            optimize.minimize(
                value,
                (origin[free] - lower) / width,
                method="SLSQP" if limits else "L-BFGS-B",
                bounds=optimize.Bounds(0, 1),
                constraints=limits,
                tol=1e-13,
            )
    return best
