"""One controlled search for a user's minimum, in batches of candidates."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from pcmpi.api.variables import Variables
from pcmpi.controllers.simple import Human
from pcmpi.core.arrays import Floats
from pcmpi.core.errors import InputError
from pcmpi.core.reductions import extremes
from pcmpi.core.seeds import derive
from pcmpi.search.setup import Setup
from pcmpi.search.stepper import Search
from pcmpi.store.controllers import ControllerLike, controller_for

Restarts = Literal["never", "until confirmed", "always"]

PRECISION = 1e-13
"""A population whose values agree to this share has nothing left to find."""
_SAME_MINIMUM = 1e-6
"""Two populations whose values agree to this share have found the same minimum."""
_LEAST_RESTART = 50
"""Evaluations per variable, under which a fresh start is not worth making."""


def seed_from(rng: Any) -> int:
    """From a number or any of numpy's generators. None draws from numpy's global state."""
    if rng is None or rng is np.random or isinstance(rng, np.random.RandomState):
        rng = (rng or np.random).randint(2**31, size=4)
    try:
        return int(np.random.default_rng(rng).integers(2**63))
    except (TypeError, ValueError) as error:
        raise InputError(f"rng must be a seed of at least 0 or a generator, not {rng!r}") from error


class Session:
    """A search that never overruns its budget.

    A population that collapses early may be replaced by a fresh one, which plans for the
    evaluations that are left. ``restarts`` says when: ``"until confirmed"`` ends the session once a
    second population has collapsed on the best value.
    """

    def __init__(
        self,
        setup: Setup,
        variables: Variables,
        controller: ControllerLike,
        seed: int,
        first_points: Floats | None,
        restarts: Restarts,
        precision: float = PRECISION,
    ) -> None:
        self._controller, setup = controller_for(controller, setup)
        self._setup = setup.for_human() if isinstance(self._controller, Human) else setup
        self.variables, self._seed = variables, seed
        self._first_points, self._restarts, self._precision = first_points, restarts, precision
        self.budget = setup.evaluations or 0
        self.iterations = self._spent = 0
        self._earlier_best: tuple[float, Floats | None] = (np.inf, None)
        self._settled = self.collapsed = False
        """Whether any population so far has collapsed."""
        self._begin()

    @property
    def evaluations(self) -> int:
        return self._spent + self.search.evaluations

    @property
    def finished(self) -> bool:
        return self.search.finished or self._settled

    def best(self) -> tuple[float, Floats]:
        """The lowest cost so far, and where."""
        cost, position = self._earlier_best
        if position is None or self.search.best[0] < cost:
            return float(self.search.best[0]), self.variables.decoded(self.search.best_position)[0]
        return cost, position.copy()

    def spans_at_most(self, share: float) -> bool:
        """Whether the population lies within this share of the range, in half of the variables."""
        sides = np.ptp(self.variables.decoded(self.search.algorithm.positions[0]), axis=0)
        widths = self.variables.widths
        return not widths.any() or np.median(sides[widths > 0] / widths[widths > 0]) <= share

    def ask(self) -> Floats:
        """The search's own (n, dimension) candidates, before ``variables.decoded``."""
        if self._must_restart:
            self._earlier_best, self._spent = self.best(), self.evaluations
            self._begin()
        search = self.search
        if search.started:
            return search.ask(self._controller.act(search) if search.between_iterations else None)[
                0
            ]
        candidates = search.ask()[0]
        if self._first_points is not None and not self._spent:
            candidates[: len(self._first_points)] = self._first_points
        return candidates

    def tell(self, costs: Floats) -> None:
        search, was_started = self.search, self.search.started
        search.tell(costs[None])
        if not was_started:
            self._controller.start(search)
        elif search.between_iterations:
            self._controller.feedback(search.applied, search.gains)
            self.iterations += 1
            if search.iteration % 8 == 0 and not search.finished:
                self._check_collapse()

    def _begin(self) -> None:
        setup = replace(self._setup, evaluations=self.budget - self._spent)
        seeds = np.array([derive(self._seed, self._spent)], np.uint64)
        self.search = Search(setup, self.variables.searched, seeds)
        self._must_restart = False

    def _check_collapse(self) -> None:
        search, box = self.search, self.variables.bounds
        lowest, highest = extremes(search.algorithm.costs[0])
        if not lowest <= highest <= lowest + self._precision * abs(lowest):
            return
        # Equal values on a plateau are no collapse while the population is still spread out.
        if not self.spans_at_most(1e-4):
            return
        least = max(_LEAST_RESTART * box.dimension, 2 * self._setup.population)
        confirmed = abs(lowest - self._earlier_best[0]) <= _SAME_MINIMUM * abs(lowest)
        self._settled = self._restarts == "never" or (self._restarts != "always" and confirmed)
        self._must_restart = not self._settled and self.budget - self.evaluations >= least
        self.collapsed = True
