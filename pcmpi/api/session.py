"""One controlled search for a user's minimum, in batches of candidates."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pcmpi.controllers.simple import Human
from pcmpi.core.arrays import Floats
from pcmpi.core.errors import InputError
from pcmpi.core.reductions import extremes
from pcmpi.core.seeds import derive
from pcmpi.core.spaces import Box
from pcmpi.search.setup import Setup
from pcmpi.search.stepper import Search
from pcmpi.study.controllers import ControllerLike, controller_for

EVALUATIONS_PER_VARIABLE = 3000
"""The budget where none is given."""
_COLLAPSE = 1e-13
"""A population whose values agree to this share has nothing left to find."""
_LEAST_RESTART = 50
"""Evaluations per variable, under which a fresh start is not worth making."""


class Variables:
    """The user's bounds, of which some may hold whole numbers, and the box that is searched."""

    def __init__(self, box: Box, integrality: ArrayLike | None) -> None:
        self.bounds = box
        try:
            self.whole = np.broadcast_to(np.asarray(integrality, bool), box.dimension).copy()
        except ValueError as error:
            raise InputError(
                f"integrality needs one flag for each of {box.dimension} variables"
            ) from error
        self._rounds = bool(self.whole.any())
        self._least, self._most = np.ceil(box.lower[self.whole]), np.floor(box.upper[self.whole])
        if (self._least > self._most).any():
            raise InputError("the bounds of an integer variable hold no whole number")
        lower, upper = box.lower.copy(), box.upper.copy()
        # Each whole number gets a cell of the same width.
        lower[self.whole], upper[self.whole] = self._least - 0.5, self._most + 0.5
        self.searched = Box(lower, upper)

    def decoded(self, points: Floats) -> Floats:
        """A copy of (n, dimension), as the objective should see it."""
        copy = np.array(points, order="C")
        if self._rounds:
            copy[:, self.whole] = np.rint(copy[:, self.whole]).clip(self._least, self._most) + 0.0
        return copy

    def checked(self, points: ArrayLike, name: str) -> Floats:
        rows = np.array(points, float, ndmin=2)
        if rows.ndim != 2 or rows.shape[1] != self.bounds.dimension:
            raise InputError(
                f"{name} must have {self.bounds.dimension} variables, as the bounds do"
            )
        if not ((self.bounds.lower <= rows) & (rows <= self.bounds.upper)).all():
            raise InputError(f"{name} lies outside the bounds")
        return rows


def seed_from(rng: Any) -> int:
    """From None, a number, or any of numpy's generators."""
    if isinstance(rng, np.random.RandomState):
        rng = rng.randint(2**31, size=4)
    return int(np.random.default_rng(rng).integers(2**63))


class Session:
    """A search that never overruns its budget.

    With ``restarts``, a population that collapses early is replaced by a fresh one, which plans for
    the evaluations that are left. Without, the session ends there.
    """

    def __init__(
        self,
        setup: Setup,
        variables: Variables,
        controller: ControllerLike,
        seed: int,
        first_points: Floats | None,
        restarts: bool,
    ) -> None:
        self._controller, setup = controller_for(controller, setup)
        self._setup = setup.for_human() if isinstance(self._controller, Human) else setup
        self.variables, self._seed = variables, seed
        self._first_points, self._restarts = first_points, restarts
        self.budget = setup.evaluations or 0
        self.iterations = self._spent = 0
        self._earlier_best: tuple[float, Floats | None] = (np.inf, None)
        self.collapsed = False
        self._begin()

    @property
    def evaluations(self) -> int:
        return self._spent + self.search.evaluations

    @property
    def finished(self) -> bool:
        return self.search.finished or self.collapsed

    def best(self) -> tuple[float, Floats]:
        """The lowest cost so far, and where."""
        cost, position = self._earlier_best
        if position is None or self.search.best[0] < cost:
            return float(self.search.best[0]), self.variables.decoded(self.search.best_position)[0]
        return cost, position.copy()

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
        search, box = self.search, self.variables.searched
        lowest, highest = extremes(search.algorithm.costs[0])
        if not lowest <= highest <= lowest + _COLLAPSE * abs(lowest):
            return
        # Equal values on a plateau are no collapse while the population is still spread out.
        sides = np.ptp(self.variables.decoded(search.algorithm.positions[0]), axis=0)
        if np.median(sides - 1e-4 * (box.upper - box.lower)) > 0:
            return
        least = max(_LEAST_RESTART * box.dimension, 2 * self._setup.population)
        self._must_restart = self._restarts and self.budget - self.evaluations >= least
        self.collapsed = not self._restarts
