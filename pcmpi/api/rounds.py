"""``minimize`` with the portfolio: one run within a budget, or else longer and longer ones."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from pcmpi.algorithms.pbest import FINAL_POPULATION
from pcmpi.api.judge import Judge
from pcmpi.api.polish import Polish, left_to_polish, local_kind
from pcmpi.api.run import CONVERGED, SPENT, STOPPED, Run
from pcmpi.api.variables import Variables
from pcmpi.core.arrays import Floats
from pcmpi.core.seeds import derive
from pcmpi.portfolio.choices import CMA, DE, PARAMETERS, RESTART
from pcmpi.portfolio.descent import LocalSearch
from pcmpi.portfolio.part import Part
from pcmpi.portfolio.populations import Evolution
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
    """Each round starts from the best point so far, and the last is one that did not improve on it.

    The answer has also settled once several independent searches have ended there, a population
    among them, and none elsewhere.
    """

    def __init__(
        self,
        variables: Variables,
        judge: Judge,
        controller: ControllerLike,
        seed: int,
        x0: ArrayLike | None,
        polish: bool,
        *,
        limit: int | None,
    ) -> None:
        super().__init__(variables, judge)
        self._controller, setup = controller_for(controller, Setup("portfolio"), PARAMETERS)
        self._parameters, self._seed, self._limit = setup.with_ranges(PARAMETERS), seed, limit
        self._first = None if x0 is None else variables.checked(np.ravel(x0), "x0")
        self._free = variables.continuous if polish else variables.continuous[:0]
        self._settled = False
        self._descent: LocalSearch | None = None

    def _iterations(self) -> Iterator[None]:
        box, first = self.variables.searched, self._first
        free = int((box.lower < box.upper).sum()) or 1
        for budget in [self._limit] if self._limit else [free * each for each in _ROUNDS]:
            starts, before = (
                Starts(box, budget, self._free, local_kind(self.judge)),
                self.judge.best,
            )
            seed = derive(self._seed, budget)
            self._search = Portfolio(starts, self._parameters, self._controller, seed, first)
            yield from self._round()
            if before.x.size and self._is_best(before.x, before.cost):
                self._settled = True
            if self._settled:
                return
            first = self.judge.best.x[None]

    def _round(self) -> Iterator[None]:
        search, decoded, costs_of = self._search, self.variables.decoded, self.judge.costs
        iterations = ended = 0
        while not (search.finished or self._settled):
            search.tell(costs_of(decoded(search.ask()[0]))[None])
            if len(search.ended) > ended:
                for _, part in search.ended[ended:]:
                    if isinstance(part, LocalSearch) and part.cost == search.cost:
                        self._descent = part
                ended, self._settled = len(search.ended), not self._limit and self._is_unanimous()
            if search.iterations > iterations:
                iterations = search.iterations
                yield

    def _is_unanimous(self) -> bool:
        search, witnesses = self._search, []
        for arm, part in reversed(search.ended):
            if arm in (RESTART, CMA, DE):
                if not self._is_best(part.x, part.cost):
                    return False
                witnesses.append(arm)
        # On a plateau, all searches agree without having found anything.
        has_gained = not self._is_best(search.sample.x, float(np.median(search.sample.costs)))
        return len(witnesses) >= _WITNESSES and max(witnesses) > RESTART and has_gained

    def _is_best(self, x: Floats, cost: float) -> bool:
        """Costs that tend to 0 never agree relatively, so the place counts too."""
        best = self.judge.best
        is_near = (np.abs(x - best.x) <= _SAME_PLACE * self.variables.sizes(best.x)).all()
        return bool(is_near or cost <= best.cost + _SAME_COST * abs(best.cost))

    def _finish(self, stopped: bool) -> OptimizeResult:
        converged = self._settled or (self._limit and self._search.converged)
        message = STOPPED if stopped else CONVERGED if converged else SPENT
        if stopped and len(self._free) and self.judge.best.cost < np.inf:
            left = left_to_polish(self._limit, self.variables, self.judge.objective.count)
            Polish(self.judge, self.variables, left).run()
        result = self.result(message == CONVERGED, message)
        # As at the end of a DE that shrinks. As ``init``, so few are topped up with new points.
        kept = np.argsort(result.population_energies, kind="stable")[:FINAL_POPULATION]
        result.population, result.population_energies = (
            result.population[kept],
            result.population_energies[kept],
        )
        if self._descent and self._is_best(self._descent.x, self._descent.cost):
            result.jac = self._descent.gradient
        return result

    def _population(self) -> tuple[Floats, Floats]:
        """The DE's, or before it has begun, the first sample."""
        part: Part | None = self._search.arms[DE].part
        if isinstance(part, Evolution) and part.iterations:
            algorithm = part.search.view.algorithm
            return algorithm.positions[0], algorithm.costs[0]
        sample = self._search.sample
        return sample.points[: len(sample.costs)], sample.costs
