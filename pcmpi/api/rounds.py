"""``minimize`` with the portfolio: one run within a budget, or else longer and longer ones."""

import numpy as np
from scipy.optimize import OptimizeResult

from pcmpi.api.judge import Judge
from pcmpi.api.polish import Polish, left_to_polish, local_kind
from pcmpi.api.run import CONVERGED, SPENT, STOPPED, Run
from pcmpi.api.variables import Variables
from pcmpi.core.arrays import Floats
from pcmpi.core.seeds import derive
from pcmpi.portfolio.choices import CMA, DE, PARAMETERS, RESTART
from pcmpi.portfolio.descent import LocalSearch
from pcmpi.portfolio.search import Portfolio
from pcmpi.portfolio.starts import Starts
from pcmpi.search.setup import Setup
from pcmpi.store.controllers import ControllerLike, controller_for

_ROUNDS = (1000, 2000, 4000, 8000, 16_000)
"""The evaluations of each round for each variable, where no budget is given."""
_SAME_COST, _SAME_PLACE = 1e-7, 1e-5
"""As shares of the best cost, and of each range."""
_WITNESSES = 3


class Rounds(Run):
    """Rounds go on until one finds the best point again, or two in a row gain nothing.

    A round starts afresh, unless the last one was still on its way. The answer has also settled
    once several independent searches have ended there, a population among them, and none elsewhere.
    """

    def __init__(
        self,
        variables: Variables,
        judge: Judge,
        controller: ControllerLike,
        seed: int,
        first: Floats | None,
        polish: bool,
        *,
        limit: int | None,
    ) -> None:
        super().__init__(variables, judge)
        self._controller, setup = controller_for(controller, Setup("portfolio"), PARAMETERS)
        self._parameters, self._seed, self._limit = setup.with_ranges(PARAMETERS), seed, limit
        self._free = variables.continuous if polish else variables.continuous[:0]
        count = int((variables.searched.lower < variables.searched.upper).sum()) or 1
        self._budgets = [limit] if limit else [count * each for each in _ROUNDS]
        self._settled, self._idle_rounds = False, 0
        self._descent: LocalSearch | None = None
        self._begin_round(first)

    def pace(self, left: int) -> None:
        self._search.replan(self._search.evaluations + left)

    def _begin_round(self, first: Floats | None) -> None:
        budget, self._before = self._budgets.pop(0), self.judge.best
        starts = Starts(self.variables.searched, budget, self._free, local_kind(self.judge))
        seed = derive(self._seed, budget)
        self._search = Portfolio(starts, self._parameters, self._controller, seed, first)

    def _iterate(self) -> bool:
        while not self._settled:
            if (search := self._search).finished:
                self._settled = self._has_settled()
                if self._settled or not self._budgets:
                    break
                self._begin_round(None if search.converged else self.judge.best.x[None])
                continue
            iterations, ended = search.part_iterations, len(search.ended)
            search.tell(self.judge.costs(self.variables.decoded(search.ask()[0]))[None])
            if len(search.ended) > ended:
                if search.descent and self._is_best(search.descent.x, search.descent.cost):
                    self._descent = search.descent
                self._settled = not self._limit and self._is_unanimous()
            if search.part_iterations > iterations:
                return True
        return False

    def _has_settled(self) -> bool:
        search, before = self._search, self._before
        has_gained = not (before.x.size and self._is_best(before.x, before.cost))
        self._idle_rounds = 0 if has_gained else self._idle_rounds + 1
        return self._idle_rounds >= (1 if self._is_best(search.x, search.cost) else 2)

    def _is_unanimous(self) -> bool:
        search, witnesses = self._search, []
        for end in search.ended:
            if end.arm in (RESTART, CMA, DE):
                if not self._is_best(end.x, end.cost):
                    return False
                witnesses.append(end.arm)
        # On a plateau, all searches agree without having found anything.
        has_gained = not self._is_best(search.sample.points[-1], search.sample.costs.max())
        return len(witnesses) >= _WITNESSES and set(witnesses) != {RESTART} and has_gained

    def _is_best(self, x: Floats, cost: float) -> bool:
        """Costs that tend to 0 never agree relatively, so the place counts too."""
        best = self.judge.best
        is_near = (np.abs(x - best.x) <= _SAME_PLACE * self.variables.sizes(best.x)).all()
        return bool(is_near or cost <= best.cost + _SAME_COST * abs(best.cost))

    def _finish(self, stopped: bool) -> OptimizeResult:
        # Towards a cost of 0, other searches go on gaining digits where a descent has ended.
        ended_here = (d := self._descent) and d.converged and self._is_best(d.x, d.cost)
        converged = self._settled or (self._limit and (self._search.converged or ended_here))
        message = STOPPED if stopped else CONVERGED if converged else SPENT
        if stopped and len(self._free) and self.judge.best.cost < np.inf:
            left = left_to_polish(self._limit, self.variables, self.judge.objective.count)
            Polish(self.judge, self.variables, left).run()
        result = self.result(message == CONVERGED, message)
        if (descent := self._descent) and self._is_best(descent.x, descent.cost):
            result.jac = descent.gradient
        return result

    def _population(self) -> tuple[Floats, Floats]:
        return self._search.population_so_far()
