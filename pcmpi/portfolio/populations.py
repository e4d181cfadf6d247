"""The population algorithms as parts of the portfolio. Each runs on the one control loop."""

import math
from dataclasses import replace
from typing import Any, cast

import numpy as np

from pcmpi.algorithms.cma import CovarianceMatrixAdaptation
from pcmpi.core.arrays import Floats
from pcmpi.core.protocols import Controller
from pcmpi.core.spaces import Box
from pcmpi.core.view import View
from pcmpi.portfolio.part import Part, Steps
from pcmpi.portfolio.surrogate import Surrogate
from pcmpi.search.controlled import ControlledSearch
from pcmpi.search.setup import Setup
from pcmpi.store.controllers import controller_for

_CHECK_INTERVAL = 4
_FLAT = 1e-13
"""CMA-ES has converged when its costs agree to this share, or its steps are this small."""
_ENDLESS = 2**62


class Population(Part):
    """``followed_at`` is its best cost when a descent last started from its best point."""

    def __init__(self, setup: Setup, box: Box, controller: Controller, key: int) -> None:
        super().__init__(box.lower)
        self.search = ControlledSearch(setup, box, controller, np.array([key], np.uint64))
        self._checked_cost = self.followed_at = np.inf

    def _estimate_potential(self, costs: Floats) -> None:
        """The last gains, or else the distance from the best cost to the median."""
        ordered = np.sort(costs[0])
        spread = ordered.item(len(ordered) // 2) - ordered.item(0)
        earlier = self.potential if self.potential < np.inf else 0.0
        gain = self._checked_cost - self.cost if self._checked_cost < np.inf else 0.0
        self.potential = max(spread if spread >= 0 else np.inf, gain + 0.6 * earlier)
        self._checked_cost = self.cost


class Evolution(Population):
    """A DE whose population shrinks over ``evaluations``: L-SRTDE, or the trained ``pbest``.

    Attributes
    ----------
    newcomer
        A point to try in place of one of the next candidates.
    """

    def __init__(self, box: Box, evaluations: int, size: float, is_long: bool, key: int) -> None:
        setup = Setup("lsrtde" if is_long else "pbest")
        parameters = setup.description.parameters
        controller, setup = controller_for("human" if is_long else "pretrained", setup, parameters)
        usual = setup.description.usual_population(box.dimension, evaluations)
        population = max(round(size * usual), 6)
        budget = max(evaluations, 2 * population)
        setup = replace(setup, population=population, evaluations=budget, on_convergence="stop")
        super().__init__(setup, box, controller, key)
        self.newcomer: Floats | None = None

    def hurry(self, evaluations: int) -> None:
        """Pace the rest of the run to at most this many evaluations."""
        if (budget := self.search.evaluations + evaluations) < self.search.budget:
            self.search.replan(budget)

    def redraw(self) -> Floats | None:
        return self.search.redraw()

    @property
    def draws(self) -> Floats | None:
        return self.search.draws

    def steps(self) -> Steps:
        search = self.search
        while not search.finished:
            candidates = search.ask()
            if self.newcomer is not None:
                candidates[0, 0], self.newcomer = self.newcomer, None
            search.tell((yield candidates))
            self.iterations += 1
            if self.iterations % _CHECK_INTERVAL == 0:
                self._estimate_potential(search.view.costs)
        self.converged = search.converged


class _Steering(Controller):
    """CMA-ES's published values, until the portfolio changes them."""

    def __init__(self) -> None:
        self.values = np.array([[[p.human[0]]] for p in CovarianceMatrixAdaptation.parameters])

    def act(self, search: View) -> Floats:
        return self.values


class Adaptation(Population):
    """CMA-ES, until it converges or stagnates."""

    def __init__(self, box: Box, population: int, key: int, modelled: bool, **start: Any) -> None:
        setup = Setup("cma", start, population=population, evaluations=_ENDLESS)
        self._steering = _Steering()
        super().__init__(setup, box, self._steering, key)
        self._patience = 20 + math.ceil(60 * box.dimension / population)
        self._cma = cast(CovarianceMatrixAdaptation, self.search.view.algorithm)
        self.surrogate = Surrogate(box, self._cma, key) if modelled else None

    def steer(self, drift: float, covariance_rate: float) -> None:
        self._steering.values[1:3, 0, 0] = drift, covariance_rate

    @property
    def step_size(self) -> float:
        """About the longest standard deviation, as a share of the range."""
        return self._cma.sigmas.item() * float(np.abs(self._cma.factors).max())

    def steps(self) -> Steps:
        search, surrogate, lowest_level, improved_at = self.search, self.surrogate, np.inf, 0
        while self.iterations - improved_at < self._patience:
            candidates = search.ask()
            if surrogate:
                surrogate.improve(search.view.applied)
            costs = yield candidates
            search.tell(costs)
            if surrogate:
                surrogate.learn(costs)
            self.iterations += 1
            if self.iterations % _CHECK_INTERVAL:
                continue
            self._estimate_potential(costs)
            # A lucky early point would make the best cost look stagnant, so the sum counts.
            if (level := sum(costs[0].tolist())) < lowest_level:
                lowest_level, improved_at = level, self.iterations
            if self.potential <= _FLAT * abs(self.cost) < np.inf or self.step_size < _FLAT:
                self.converged = True
                return
