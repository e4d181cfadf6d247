"""scipy's local solvers in coordinates and units that do not depend on the user's."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import optimize

from pcmpi.api.constraints import Constraints
from pcmpi.api.variables import Variables
from pcmpi.core.arrays import Bools, Floats

VectorFunction = Callable[[Floats], Floats]
"""From (n, dimension) to (n, output)."""


class StopError(Exception):
    """Ends a local search: the evaluations are used up, or a function is not finite here."""


class Frame:
    """Offsets of the continuous variables from a starting point, as shares of their ranges."""

    def __init__(self, variables: Variables, start: Floats) -> None:
        self._variables, self._start, self._free = variables, start, variables.continuous
        self._units, box = variables.widths[self._free], variables.bounds
        self.origin = np.zeros(len(self._free))
        ends = ((end - start)[self._free] / self._units for end in (box.lower, box.upper))
        self.bounds = optimize.Bounds(*ends)

    def point(self, offsets: Floats) -> Floats:
        x = self._start.copy()
        x[self._free] += offsets * self._units
        return x.clip(self._variables.bounds.lower, self._variables.bounds.upper)

    def slopes(
        self, function: VectorFunction, x: Floats, values: Floats, central: bool = False
    ) -> Floats:
        """(output, offset)"""
        slopes = self._variables.slopes(function, x[None], values[None], self._free, central)
        return slopes[0][:, self._free] * self._units

    def gradient(self, slopes: Floats) -> Floats:
        """One output's slopes, by the user's variables."""
        gradient = np.zeros(len(self._start))
        gradient[self._free] = slopes / self._units
        return gradient


class _Scaled:
    """A function in a frame, which remembers its last values and slopes.

    ``norms`` holds each output's steepest slope at the origin, by which the solver should divide.
    """

    def __init__(self, function: VectorFunction, frame: Frame, central: bool) -> None:
        self._function, self._frame, self._central = function, frame, central
        self._x = np.empty(0)
        self.first_values = self.values(frame.origin)
        steepest = np.abs(self.slopes(frame.origin)).max(axis=1)
        self.varies = steepest > 0
        self.norms = np.where(self.varies, steepest, np.abs(self.first_values))
        self.norms[self.norms == 0] = 1.0

    def values(self, offsets: Floats) -> Floats:
        x = self._frame.point(offsets)
        if not np.array_equal(x, self._x):
            self._values, self._x = self._function(x[None])[0], x
            self._slopes: Floats | None = None
        return self._values

    def slopes(self, offsets: Floats) -> Floats:
        if not np.isfinite(self.values(offsets)).all():
            raise StopError
        if self._slopes is None:
            self._slopes = self._frame.slopes(self._function, self._x, self._values, self._central)
        return self._slopes

    def against(self, kind: str, rows: Bools, limits: Floats, sign: int) -> dict[str, Any]:
        """SLSQP's constraint on ``sign`` times these rows' excess over their limits."""
        factors = sign / self.norms[rows]
        return {
            "type": kind,
            "fun": lambda offsets: factors * (self.values(offsets)[rows] - limits[rows]),
            "jac": lambda offsets: factors[:, None] * self.slopes(offsets)[rows],
        }


def sqp(
    function: VectorFunction, constraints: Constraints, frame: Frame, central: bool
) -> tuple[Floats, Floats | None]:
    """SLSQP's last iterate, which may be slightly infeasible, and its last gradient."""
    latest, gradient = frame.origin, None

    def value(offsets: Floats) -> float:
        return (objective.values(offsets)[0] - objective.first_values[0]) / objective.norms[0]

    def slopes(offsets: Floats) -> Floats:
        nonlocal latest, gradient
        latest = offsets.copy()
        gradient = frame.gradient(objective.slopes(offsets)[0])
        return objective.slopes(offsets)[0] / objective.norms[0]

    with suppress(StopError):
        objective = _Scaled(function, frame, central)
        limited = _Scaled(constraints.values, frame, central)
        lower, upper, equal = constraints.lower, constraints.upper, constraints.equal
        sides = [
            # An equality of whole variables alone would make SLSQP's system singular.
            ("eq", equal & limited.varies, lower, 1),
            ("ineq", ~equal & (lower > -np.inf), lower, 1),
            ("ineq", ~equal & (upper < np.inf), upper, -1),
        ]
        result = optimize.minimize(
            value,
            frame.origin,
            jac=slopes,
            method="SLSQP",
            bounds=frame.bounds,
            constraints=[limited.against(*side) for side in sides if side[1].any()],
            options={"ftol": 1e-16, "maxiter": 100 + 10 * len(latest)},
        )
        latest = result.x if np.isfinite(result.x).all() else latest
    return frame.point(latest), gradient
