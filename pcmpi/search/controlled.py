"""The control loop: a search under a controller, restarted when its population has converged.

Training, validation, tuning, tests, ``minimize``, ``Optimizer`` and Gymnasium all run this loop.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np

from pcmpi.core.arrays import Array, Floats, Keys
from pcmpi.core.protocols import Controller
from pcmpi.core.seeds import derive
from pcmpi.core.spaces import Box, Space
from pcmpi.search.setup import Setup
from pcmpi.search.stepper import REACHED, Search

_PRECISION, _COARSE_PRECISION = 1e-13, 1e-9
"""A population has converged when its costs agree to this share, and its extent is small."""
_CONVERGED_EXTENT = 1e-4
_CHECK_INTERVAL = 8
_SAME_MINIMUM = 1e-6
"""Two populations whose costs agree to this share have found the same minimum."""
_LEAST_RESTART = 50
"""With fewer evaluations per variable left than this, a restart is not worth making."""


class ControlledSearch:
    """A batch of controlled runs, driven by ``ask`` and ``tell`` or by ``step``.

    A restart gets a fresh population and the budget that is left. Runs converge at different
    times, so a batch holds a single run unless the set-up's ``on_convergence`` is ``continue``.

    Parameters
    ----------
    first_points
        They replace the first candidates of the first population.
    extent
        Measures a population, in place of the box's own ``extent``.
    coarse
        Whether costs are too rough to agree to the last digits. ``confirm`` implies it.

    Attributes
    ----------
    view
        The search since the last restart, which is all that the controller sees.
    converged
        Whether any population so far has converged.
    """

    def __init__(
        self,
        setup: Setup,
        space: Space,
        controller: Controller,
        seeds: Keys,
        target: float = -np.inf,
        first_points: Floats | None = None,
        extent: Callable[[Floats], float] | None = None,
        coarse: bool = False,
    ) -> None:
        options = {**setup.options, **controller.options_for(setup.description)}
        self._setup, self._controller = replace(setup, options=options), controller
        self._space, self._seeds, self._target = space, seeds, target
        self._first_points, self._extent = first_points, extent
        self._checks_convergence = setup.on_convergence != "continue"
        is_coarse = coarse or setup.on_convergence == "confirm"
        self._precision = _COARSE_PRECISION if is_coarse else _PRECISION
        self.iterations, self.progress = 0, 0.0
        self.finished = self.converged = False
        self._spent = 0
        self._earlier: tuple[Floats, Floats, Array] | None = None
        self._begin()

    @property
    def evaluations(self) -> int:
        return self._spent + self.view.evaluations

    def best(self) -> tuple[Floats, Floats, Array]:
        """By run: the lowest cost, the evaluations that it took, and its candidate."""
        search, reached = self.view, self.view.trace[:, REACHED]
        if self._earlier is None:
            return search.best, reached, search.best_position
        if not search.best[0] < self._earlier[0][0]:
            return self._earlier
        was_solved = self._earlier[0][0] <= self._target
        reached = self._earlier[1] if was_solved else self._spent + reached
        return search.best, reached, search.best_position

    def ask(self) -> Array:
        """Candidates of shape (run, individual, dimension), valid until the next ``ask``."""
        if self._must_restart:
            self._earlier, self._spent = self.best(), self.evaluations
            self._begin()
        search = self.view
        if search.started:
            return search.ask(None if search.round else self._controller.act(search))
        candidates = search.ask()
        if self._first_points is not None and not self._spent:
            candidates[:, : len(self._first_points)] = self._first_points[: candidates.shape[1]]
        return candidates

    def redraw(self) -> Array | None:
        """Other candidates in place of those of the last ``ask``, if the algorithm can make any."""
        return self.view.redraw()

    @property
    def draws(self) -> Floats | None:
        """The algorithm's, for the first run."""
        view = self.view
        if not (view.setup.description.redraws and view.started):
            return None
        return view.algorithm.draws[0, :, : view.population]

    def replan(self, budget: int) -> None:
        """Pace the rest of the run to another budget of evaluations."""
        self._setup = replace(self._setup, evaluations=budget)
        self.view.setup = replace(self.view.setup, evaluations=max(budget - self._spent, 1))

    def tell(self, costs: Floats) -> None:
        search = self.view
        search.tell(costs)
        if search.round:
            return
        self.finished = search.finished
        self.progress = self.evaluations / self.budget if self._spent else search.progress
        if not search.iteration:
            self._controller.start(search)
            return
        self._controller.feedback(search.applied, search.gains)
        self.iterations += 1
        if self._checks_convergence and not (search.iteration % _CHECK_INTERVAL or self.finished):
            self._check_convergence()

    def step(self, costs_of: Callable[[Array], Floats]) -> None:
        """Evaluate a first population, or run one whole iteration."""
        self.tell(costs_of(self.ask()))
        while self.view.round:
            self.tell(costs_of(self.ask()))

    @property
    def budget(self) -> int:
        return cast(int, self._setup.evaluations)

    def _begin(self) -> None:
        setup, seeds = self._setup, self._seeds
        if self._checks_convergence:
            setup = replace(setup, evaluations=self.budget - self._spent)
            seeds = np.array([derive(seeds.item(), self._spent)], np.uint64)
        self.view = Search(setup, self._space, seeds, self._target)
        self._must_restart = False

    def _check_convergence(self) -> None:
        lowest, highest = self.view.costs.min(), self.view.costs.max()
        if not highest <= lowest + self._precision * abs(lowest) < np.inf:
            return
        # On a plateau the costs are equal while the population is still spread out.
        extent = self._extent or cast(Box, self._space).extent
        if extent(self.view.algorithm.positions[0]) > _CONVERGED_EXTENT:
            return
        earlier_best = self._earlier[0][0] if self._earlier else np.inf
        confirmed = abs(lowest - earlier_best) <= _SAME_MINIMUM * abs(lowest)
        rule = self._setup.on_convergence
        self.converged, self.finished = True, rule == "stop" or (rule == "confirm" and confirmed)
        left = self.budget - self.evaluations
        population = replace(self._setup, evaluations=left).population_in(self._space)
        least = max(_LEAST_RESTART * self._space.dimension, 2 * population)
        self._must_restart = not self.finished and left >= least
