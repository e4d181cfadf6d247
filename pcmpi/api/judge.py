"""From candidates to the costs that a search minimises, with or without constraints."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pcmpi.api.calling import CountedFunction
from pcmpi.api.constraints import Constraints
from pcmpi.api.repair import Repair, Repaired
from pcmpi.api.variables import Variables
from pcmpi.core.arrays import Floats

# Under constraints, costs follow Deb's rules (2000): any feasible point beats any infeasible one,
# and those compare by their violation. To make room for them among the floats, values above the
# knee are compressed logarithmically, which keeps their order.
_KNEE, _INFEASIBLE = 1e200, 1e225
_SAMPLE = 16


@dataclass(frozen=True)
class Best:
    """The best point so far. ``fun`` is infinite unless it is feasible."""

    x: Floats
    fun: float = np.inf
    cost: float = np.inf
    feasible: bool = True
    constraint_values: Floats = field(default_factory=lambda: np.empty(0))
    residuals: Floats | None = None


class Judge:
    """Without constraints, a point's cost is the objective's value."""

    def __init__(self, objective: CountedFunction) -> None:
        self.objective = objective
        self.best = Best(np.empty(0))

    def costs(self, points: Floats) -> Floats:
        return self.rate(points, self.objective(points), None)

    def admit(self, points: Floats) -> Repaired | None:
        """Prepare points for their evaluation. Without constraints there is nothing to do."""
        return None

    def assess(self, points: Floats) -> Repaired | None:
        """As ``admit``, for points that have been evaluated and must stay where they are."""
        return None

    def salvage(self) -> None:
        """Take note of the values that a batch had given when it was cut short."""
        (points, returned), objective = self.objective.unfinished or ((), ()), self.objective
        objective.unfinished = None
        for point, value in zip(points, returned, strict=False):
            self.rate(point[None], objective.accept([value], 1), self.assess(point[None]))

    def rate(self, points: Floats, values: Floats, admitted: Any) -> Floats:
        """The costs for these values, which it may overwrite."""
        if not self.best.cost <= values.item(values.argmin()) or not self.best.x.size:
            values[~np.isfinite(values)] = np.inf
            k = int(values.argmin())
            if values[k] < self.best.cost or not self.best.x.size:
                value, residuals = float(values[k]), self.objective.residuals_of(k)
                self.best = Best(points[k].copy(), value, value, residuals=residuals)
        return values

    def values_of(self, costs: Floats) -> Floats:
        """The objective's values that these costs stand for."""
        return costs.copy()


class ConstrainedJudge(Judge):
    """Repairs points in place. As in scipy's search, the objective sees only feasible ones."""

    def __init__(self, objective: CountedFunction, repair: Repair) -> None:
        super().__init__(objective)
        self.repair = repair

    def costs(self, points: Floats, thorough: bool = False) -> Floats:
        admitted = self.repair(points, thorough)
        values = np.full(len(points), np.inf)
        if admitted.feasible.any():
            values[admitted.feasible] = self.objective(points[admitted.feasible])
        return self.rate(points, values, admitted)

    def admit(self, points: Floats) -> Repaired:
        return self.repair(points)

    def assess(self, points: Floats) -> Repaired:
        return self.repair.assess(points)

    def rate(self, points: Floats, values: Floats, admitted: Repaired) -> Floats:
        constraint_values, feasible, violation = admitted
        values[~(np.isfinite(values) & feasible)] = np.inf
        penalties = _INFEASIBLE * 1e40 * violation.clip(1e-40, 1e40)
        compressed = np.minimum(values, _KNEE) + _KNEE * np.log(np.maximum(values, _KNEE) / _KNEE)
        costs = np.where(feasible, compressed, penalties)
        evaluated = feasible.copy()
        while costs[k := int(costs.argmin())] < self.best.cost or not self.best.x.size:
            if feasible[k] and not self.repair.confirms(k, points[k], constraint_values[k]):
                feasible[k], costs[k], values[k] = False, penalties[k], np.inf
                continue
            facts = (float(values[k]), float(costs[k]), bool(feasible[k]))
            residuals = self.objective.residuals_of(evaluated[:k].sum()) if feasible[k] else None
            self.best = Best(points[k].copy(), *facts, constraint_values[k], residuals)
        return costs

    def values_of(self, costs: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.where(costs > _KNEE, _KNEE * np.exp(costs.clip(_KNEE) / _KNEE - 1), costs)


def constrained(judge: Judge, parts: list[Any], variables: Variables, vectorized: bool) -> Judge:
    """A judge of the same objective under these constraints, for points that come one by one."""
    if not parts:
        return judge
    box = variables.bounds
    # Repair learns each constraint's scale from its first batch.
    shares = np.random.default_rng(0).random((_SAMPLE, box.dimension))
    sample = variables.decoded(box.lower + shares * variables.widths)
    repair = Repair(Constraints(parts, variables, vectorized, sample[0]))
    repair(sample)
    return ConstrainedJudge(judge.objective, repair)
