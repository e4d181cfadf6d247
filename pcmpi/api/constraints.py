"""scipy's constraints, as costs that rank every infeasible point below every feasible one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pcmpi.core.arrays import Floats
from pcmpi.core.errors import InputError

INFEASIBLE = 1e225
"""Costs from here up measure a violation instead of the objective."""
_EQUALITY_TOLERANCE = 1e-6


class Constraints:
    """Any number of Bounds, LinearConstraint and NonlinearConstraint objects."""

    def __init__(self, given: Any, vectorized: bool) -> None:
        self.parts = (
            [given] if hasattr(given, "lb") or isinstance(given, dict) else list(given or ())
        )
        if not all(hasattr(part, "lb") for part in self.parts):
            raise InputError("constraints must be Bounds, LinearConstraint or NonlinearConstraint")
        self._vectorized = vectorized

    def values(self, part: Any, points: Floats) -> Floats:
        """(point, component)"""
        if hasattr(part, "A"):
            return np.asarray(part.A @ points.T).T
        if not hasattr(part, "fun"):
            return points
        if self._vectorized:
            return np.reshape(part.fun(points.T.copy()), (-1, len(points))).T
        return np.array([np.ravel(part.fun(point)) for point in points.copy()], float)

    def violations(self, points: Floats) -> list[Floats]:
        """For each constraint, (point, component): how far outside its limits."""
        found = []
        for part in self.parts:
            values = self.values(part, points)
            with np.errstate(invalid="ignore"):
                excess = np.fmax(np.fmax(part.lb - values, values - part.ub), 0)
            excess[np.isnan(values)] = np.inf
            found.append(
                np.where(excess > _EQUALITY_TOLERANCE * np.equal(part.lb, part.ub), excess, 0)
            )
        return found

    def costs(self, objective: Callable[[Floats], Floats], points: Floats) -> Floats:
        """As in scipy, the objective never sees an infeasible point."""
        violation = np.hstack(self.violations(points)).sum(axis=1)
        costs = INFEASIBLE * 1e40 * violation.clip(1e-40, 1e40)
        if (feasible := violation == 0).any():
            costs[feasible] = objective(points[feasible])
        return costs
