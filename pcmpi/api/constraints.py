"""scipy's constraint objects, as one vector function between two vectors of limits."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pcmpi.api.variables import Variables
from pcmpi.core.arrays import Floats
from pcmpi.core.errors import InputError
from pcmpi.problems.objectives import as_numbers

_DEMAND = "a constraint must give the same number of real values at every point"


def constraint_list(given: Any) -> list[Any]:
    """From None, one constraint, or any number of them."""
    several = isinstance(given, Iterable) and not isinstance(given, dict)
    parts = list(given) if several else [] if given is None else [given]
    if not all(hasattr(part, "lb") for part in parts):
        raise InputError("constraints must be Bounds, LinearConstraint or NonlinearConstraint")
    return parts


class Constraints:
    """Bounds, LinearConstraint and NonlinearConstraint objects, with their components in a row.

    ``sample`` is any point, at which the number of components is found.
    """

    def __init__(
        self, parts: list[Any], variables: Variables, vectorized: bool, sample: Floats
    ) -> None:
        self.parts, self.variables, self._vectorized = parts, variables, vectorized
        self.evaluations = 0
        self._counts, limits = [], []
        for number, part in enumerate(parts):
            if hasattr(part, "A") and part.A.shape[1] != len(sample):
                raise InputError(
                    f"constraint {number} has {part.A.shape[1]} columns for {len(sample)} variables"
                )
            self._counts.append(self._values_of(part, sample[None]).size)
            limits.append(_limits(part, self._counts[-1], number))
        self.lower, self.upper = np.hstack(limits)
        self.equal = self.lower == self.upper

    def values(self, points: Floats) -> Floats:
        """(point, component)"""
        self.evaluations += len(points)
        blocks = []
        for part, count in zip(self.parts, self._counts, strict=True):
            block = self._values_of(part, points)
            if block.size != count * len(points):
                raise InputError(f"{_DEMAND}, but gave {block.size} for {len(points)} points")
            blocks.append(block.reshape(len(points), count))
        return np.concatenate(blocks, axis=1)

    def jacobians(self, points: Floats, values: Floats, central: bool = False) -> Floats:
        """(point, component, variable)"""
        along = np.flatnonzero(self.variables.widths)
        return self.variables.slopes(self.values, points, values, along, central)

    def violations(self, values: Floats) -> Floats:
        """How far each value lies outside its limits. NaN lies infinitely far outside."""
        with np.errstate(invalid="ignore", over="ignore"):
            excess = np.fmax(np.fmax(self.lower - values, values - self.upper), 0)
        return np.where(np.isnan(values), np.inf, excess)

    def by_part(self, row: Floats) -> list[Floats]:
        return np.split(row, np.cumsum(self._counts)[:-1])

    def _values_of(self, part: Any, points: Floats) -> Floats:
        if hasattr(part, "A"):
            # One product for all points would round differently from the user's own A @ x.
            return np.array([part.A @ point for point in points])
        if not hasattr(part, "fun"):
            return points
        if not self._vectorized:
            return as_numbers([part.fun(point) for point in points.copy()], _DEMAND)
        block = as_numbers(part.fun(points.T.copy()), _DEMAND)
        if block.size % len(points):
            raise InputError("a vectorized constraint must give shape (components, points)")
        return block.reshape(-1, len(points)).T


def _limits(part: Any, count: int, number: int) -> Floats:
    try:
        limits = np.array([np.broadcast_to(np.ravel(end), count) for end in (part.lb, part.ub)])
        limits = limits.astype(float)
    except ValueError as error:
        raise InputError(f"constraint {number} has {count} values, but other limits") from error
    if not (limits[0] <= limits[1]).all():
        raise InputError(f"the limits of constraint {number} are reversed or not numbers")
    return limits
