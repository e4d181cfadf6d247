"""``minimize`` with one population algorithm and a final polish, as in scipy."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from pcmpi.api.budget import Budget, first_points, polish_reserve
from pcmpi.api.constraints import Constraints, constraint_list
from pcmpi.api.judge import ConstrainedJudge, Judge
from pcmpi.api.polish import Polish, left_to_polish
from pcmpi.api.repair import Repair
from pcmpi.api.run import CONVERGED, SPENT, STOPPED, Run
from pcmpi.api.starting import start_search
from pcmpi.api.variables import Variables
from pcmpi.core.arrays import Floats
from pcmpi.search.setup import OnConvergence
from pcmpi.store.controllers import ControllerLike

_CONTRACTED = 1e-3
"""A population has converged if half of its variables span at most this share of their range."""


class Generations(Run):
    def __init__(
        self,
        variables: Variables,
        judge: Judge,
        controller: ControllerLike,
        seed: int,
        first: Floats | None,
        polish: bool | Callable[..., Any],
        *,
        budget: Budget,
        tolerance: tuple[float, float] | None,
        init: Any,
        constraints: Any,
        vectorized: bool,
    ) -> None:
        self._budget, self.tolerance = budget, tolerance
        self._polish, self._constraints = polish, constraints
        setup, parts = (
            replace(budget.setup, on_convergence=self._rule()),
            constraint_list(constraints),
        )
        first = first_points(variables, setup.population_in(variables.searched), init, first, seed)
        # Repaired points scatter within the constraints' tolerances, and so do their values.
        self._search = start_search(setup, variables, controller, seed, first, coarse=bool(parts))
        if parts:
            sample = variables.decoded(self._search.ask()[0])[0]
            repair = Repair(Constraints(parts, variables, vectorized, sample))
            judge = ConstrainedJudge(judge.objective, repair)
        super().__init__(variables, judge)

    def pace(self, left: int) -> None:
        budget, search = self._budget, self._search
        if budget.evaluations and budget.generations == np.inf:
            self._budget = replace(budget, evaluations=self.judge.objective.count + left)
            reserve = polish_reserve(self.variables, search.evaluations + left) * bool(self._polish)
            search.replan(search.evaluations + max(left - reserve, 0))

    def _rule(self) -> OnConvergence:
        if self.tolerance or self._budget.generations < np.inf:
            return "stop"
        return "restart" if self._budget.evaluations else "confirm"

    def _iterate(self) -> bool:
        if self.iterations and self.tolerance and self._convergence() >= 1:
            return False
        search, variables, most = self._search, self.variables, self._budget.generations
        repairs = isinstance(self.judge, ConstrainedJudge)
        while not search.finished and (self.iterations < most or not search.view.started):
            candidates = search.ask()[0]
            points = variables.decoded(candidates)
            costs = self.judge.costs(points)
            if repairs:
                candidates[:, variables.continuous] = points[:, variables.continuous]
            search.tell(costs[None])
            if search.iterations > self.iterations:
                return True
        return False

    def _finish(self, stopped: bool) -> OptimizeResult:
        judge, variables = self.judge, self.variables
        if stopped or (self.iterations and self._has_converged()):
            message = STOPPED if stopped else CONVERGED
        elif self.iterations >= self._budget.generations:
            message = "Maximum number of iterations has been exceeded."
        else:
            message = SPENT
        local = Polish(
            judge,
            variables,
            left_to_polish(self._budget.evaluations, variables, judge.objective.count),
        )
        if self._polish and len(variables.continuous) and judge.best.cost < np.inf:
            if callable(self._polish):
                local.run_users(self._polish, self._constraints)
            else:
                local.run()
        message = SPENT if message == CONVERGED and local.unfinished else message
        result = self.result(message == CONVERGED, message)
        if local.jac is not None:
            result.jac = local.jac
        return result

    def _population(self) -> tuple[Floats, Floats]:
        algorithm = self._search.view.algorithm
        return algorithm.positions[0], algorithm.costs[0]

    def _has_converged(self) -> bool:
        if self._search.converged or self._convergence() >= 1:
            return True
        # scipy's relative tolerance is never met on the way to a minimum of 0.
        return not self.tolerance and self.variables.extent(self._population()[0]) <= _CONTRACTED
