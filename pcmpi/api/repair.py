"""Moving infeasible candidates onto the constraints, by quasi-Newton steps.

Random moves almost never stay on a curved equality, but repaired ones do, so the search can travel
along it. Repair evaluates only the constraints, never the objective.
"""

from typing import NamedTuple

import numpy as np

from pcmpi.api.constraints import Constraints
from pcmpi.api.projection import broyden_update, holds, newton_step
from pcmpi.core.arrays import Bools, Floats, Ints
from pcmpi.core.kernel import kernel

AIM, TOLERANCE = 1e-12, 1e-7
"""Relative tolerances of an equality: repair aims for the first, and accepts the second."""
_STEPS = 50
_JACOBIAN_FLOATS = 20_000_000
_CALLS_PER_CANDIDATE = 10
"""Fresh Jacobians are rationed, so that the constraints are evaluated about this often at most."""

# A candidate is moving, waits for a fresh Jacobian, or has ended in one of two ways.
_MOVING, _STALE, _FEASIBLE, _FAILED = range(4)


class Repaired(NamedTuple):
    values: Floats
    """(point, component): the constraints at the repaired points."""
    feasible: Bools
    violation: Floats
    """(point,): the sum of the violations, each in its constraint's own scale."""


class _Region(NamedTuple):
    """The feasible region. ``reach`` is each variable's range, or 0 if repair may not move it."""

    limits: Floats
    box: Floats
    widths: Floats
    reach: Floats
    scales: Floats


class _Candidates(NamedTuple):
    """The points under repair. ``fresh`` marks a Jacobian that no step has updated yet."""

    points: Floats
    values: Floats
    states: Ints
    violation: Floats
    jacobians: Floats
    fresh: Bools
    damping: Floats


class Repair:
    """Each place in the population keeps its last Jacobian, as a first guess for its next."""

    def __init__(self, constraints: Constraints) -> None:
        self.constraints = constraints
        self._jacobians = np.empty((0, 0, 0))
        self._allowance = 0

    def __call__(self, points: Floats, thorough: bool = False) -> Repaired:
        """Repair (n, dimension) in place. ``thorough`` starts from fresh Jacobians, unrationed."""
        values = self.constraints.values(points)
        if not len(self._jacobians):
            self._begin(points, values)
        self._allowance += _CALLS_PER_CANDIDATE * len(points)
        states, violation = np.empty(len(points), np.int64), np.empty(len(points))
        for first in range(0, len(points), len(self._jacobians)):
            part = slice(first, first + len(self._jacobians))
            self._iterate(points[part], values[part], states[part], violation[part], thorough)
        return Repaired(values, states == _FEASIBLE, violation)

    def assess(self, points: Floats) -> Repaired:
        """The same facts about points that must not move."""
        constraints, values = self.constraints, self.constraints.values(points)
        if not len(self._jacobians):
            self._begin(points, values)
        violations = constraints.violations(values)
        feasible = violations[:, ~constraints.equal].sum(axis=1) == 0
        for k in np.flatnonzero(feasible & violations.any(axis=1)):
            feasible[k] = self.confirms(0, points[k], values[k])
        return Repaired(values, feasible, (violations / self._region.scales).sum(axis=1))

    def confirms(self, place: int, x: Floats, values: Floats) -> bool:
        """Whether a point is still feasible when its tolerances come from a fresh Jacobian."""
        if (values == self.constraints.lower)[self.constraints.equal].all():
            return True
        jacobian = self.constraints.jacobians(x[None], values[None])[0]
        self._jacobians[place % len(self._jacobians)] = jacobian
        return holds(x, values, jacobian, self._region.limits, self._region.widths, TOLERANCE)

    def _begin(self, points: Floats, values: Floats) -> None:
        shape = (values.shape[1], points.shape[1])
        places = min(len(points), max(_JACOBIAN_FLOATS // max(shape[0] * shape[1], 1), 1))
        self._jacobians = np.repeat(self.constraints.jacobians(points[:1], values[:1]), places, 0)
        variables = self.constraints.variables
        limits = np.array([self.constraints.lower, self.constraints.upper])
        # A constraint's scale is the typical size of its values' distance from its nearer limit.
        with np.errstate(all="ignore"):
            distances = np.abs(values[:, None] - limits).min(axis=1)
        usable = (column[(column > 0) & (column < np.inf)] for column in distances.T)
        scales = np.array([np.median(column) if len(column) else 1.0 for column in usable])
        box = np.array([variables.bounds.lower, variables.bounds.upper])
        self._region = _Region(
            limits, box, variables.widths, variables.widths * ~variables.whole, scales
        )
        # The first population lies furthest from the constraints, and needs the most Jacobians.
        self._allowance = 5 * points.size

    def _iterate(
        self, points: Floats, values: Floats, states: Ints, violation: Floats, thorough: bool
    ) -> None:
        constraints, jacobians = self.constraints, self._jacobians
        fresh, damping = np.zeros(len(points), bool), np.ones(len(points))
        batch = _Candidates(points, values, states, violation, jacobians, fresh, damping)
        _start(batch, region := self._region)
        if thorough:
            states[:] = _STALE
        for _ in range(_STEPS if region.reach.any() else 0):
            stale = np.flatnonzero(states == _STALE)
            if not thorough:
                spare = max(self._allowance - constraints.evaluations, 0)
                stale = stale[: spare // points.shape[1]]
            if len(stale):
                jacobians[stale] = constraints.jacobians(points[stale], values[stale])
                states[stale], fresh[stale] = _MOVING, True
            rows, moved = _propose(batch, region)
            if not len(rows):
                break
            _accept(batch, region, rows, moved, constraints.values(moved))
        # Steps converge only linearly where a constraint's gradient vanishes, as in h(x)**2 = 0.
        for k in np.flatnonzero(states == _MOVING):
            if holds(points[k], values[k], jacobians[k], region.limits, region.widths, TOLERANCE):
                states[k] = _FEASIBLE


@kernel(inline=True)
def _violation(values: Floats, limits: Floats, scales: Floats) -> float:
    total = 0.0
    for j, value in enumerate(values):
        if not limits[0, j] <= value <= limits[1, j]:
            excess = limits[0, j] - value if value < limits[0, j] else value - limits[1, j]
            total += excess / scales[j] if excess < np.inf else np.inf
    return total


@kernel
def _start(batch: _Candidates, region: _Region) -> None:
    points, values, states, violation, jacobians = batch[:5]
    limits, widths, scales = region.limits, region.widths, region.scales
    for k in range(len(points)):
        violation[k] = _violation(values[k], limits, scales)
        if holds(points[k], values[k], jacobians[k], limits, widths, AIM):
            states[k] = _FEASIBLE
        else:
            states[k] = _MOVING if violation[k] < np.inf else _FAILED


@kernel(allocates=True)
def _propose(batch: _Candidates, region: _Region) -> tuple[Ints, Floats]:
    """The moving candidates, and where their next steps end."""
    points, values, states = batch[:3]
    jacobians, damping = batch.jacobians, batch.damping
    limits, box, reach = region.limits, region.box, region.reach
    rows, moved, count = np.empty(len(points), np.int64), np.empty_like(points), 0
    step = np.empty(points.shape[1])
    for k in range(len(points)):
        if states[k] != _MOVING:
            continue
        x = points[k]
        # Two inequalities that leave no room between them can be met only without overshoot.
        if not newton_step(x, values[k], jacobians[k], limits, box, reach, True, step):
            newton_step(x, values[k], jacobians[k], limits, box, reach, False, step)
        for i in range(len(x)):
            end = x[i] + damping[k] * step[i] if abs(step[i]) < np.inf else x[i]
            moved[count, i] = min(max(end, box[0, i]), box[1, i])
        rows[count] = k
        count += 1
    return rows[:count], moved[:count]


@kernel
def _accept(
    batch: _Candidates, region: _Region, rows: Ints, moved: Floats, new_values: Floats
) -> None:
    """Keep the steps that lower the violation, and decide how each candidate goes on."""
    points, values, states, violation, jacobians, fresh, damping = batch
    limits, _, widths, reach, scales = region
    for row, k in enumerate(rows):
        before, after = violation[k], _violation(new_values[row], limits, scales)
        feasible = holds(moved[row], new_values[row], jacobians[k], limits, widths, AIM)
        if feasible or after < before:
            broyden_update(points[k], values[k], moved[row], new_values[row], reach, jacobians[k])
            for i in range(points.shape[1]):
                points[k, i] = moved[row, i]
            for j in range(values.shape[1]):
                values[k, j] = new_values[row, j]
            violation[k], damping[k] = after, 1.0
            if feasible:
                states[k] = _FEASIBLE
            elif after > 0.5 * before:
                states[k] = _FAILED if fresh[k] and after > 0.95 * before else _STALE
            if states[k] != _FAILED:
                fresh[k] = False
        elif not fresh[k]:
            states[k] = _STALE
        elif damping[k] > 0.05:
            damping[k] *= 0.3
        else:
            states[k] = _FAILED
        if states[k] == _FAILED and holds(
            points[k], values[k], jacobians[k], limits, widths, TOLERANCE
        ):
            states[k] = _FEASIBLE
