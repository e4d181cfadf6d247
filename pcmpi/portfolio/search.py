"""One run of the portfolio. An iteration is a slice of the budget, which goes to one arm."""

import math
from collections.abc import Callable, Generator
from dataclasses import replace
from typing import cast

import numpy as np

from pcmpi.algorithms.pbest import FINAL_POPULATION
from pcmpi.core.arrays import Array, Floats
from pcmpi.core.errors import InputError
from pcmpi.core.protocols import Controller, Parameter, State
from pcmpi.core.registry import BUILT_IN
from pcmpi.core.view import View
from pcmpi.portfolio.arms import Arm, Ending, next_arm
from pcmpi.portfolio.choices import ARMS, CMA, DE, FOLLOW, POLISH, REFINE, RESTART, SWEEP, Choices
from pcmpi.portfolio.descent import LocalSearch
from pcmpi.portfolio.part import Part, Steps
from pcmpi.portfolio.populations import Adaptation, Evolution, Population
from pcmpi.portfolio.starts import Sample, Starts, key_from
from pcmpi.portfolio.sweep import Sweep

_SLICES = 40
_PLATEAU_SAMPLE = 12
_DE_BUDGET = 400
"""DE needs long runs, so its weight grows with the evaluations a variable over this many."""
_NEGLIGIBLE = 1e-10
"""A gain below this share of the cost is rounding."""
_STATES = ("portfolio", "context", "progress")


class Portfolio(View):
    """A batch of one run, driven by ``ask`` and ``tell`` or by ``step``, to its budget's end.

    Attributes
    ----------
    x, cost
        The best point so far.
    leader
        The arm that found it.
    improved_at
        The evaluations that were spent at its last gain that was more than rounding.
    part_iterations
        The iterations of all its searches together.
    ended
        Every search that has ended.
    descent
        The last one that ended at what was then the best cost.
    converged
        Whether a search has converged on the best point.
    """

    def __init__(
        self,
        starts: Starts,
        parameters: tuple[Parameter, ...],
        controller: Controller,
        seed: int,
        first_points: Floats | None = None,
        target: float = -np.inf,
    ) -> None:
        super().__init__(parameters, np.array([seed], np.uint64))
        self.starts, self._controller, self._target = starts, controller, target
        # Each arm has its own stream, so that policies that differ in one arm agree in the others.
        self.arms = [Arm((seed, number)) for number in range(len(ARMS))]
        points = starts.scattered(min(starts.box.dimension + 2, 12), self.arms[POLISH].rng)
        points[0] = starts.middle
        self.sample = Sample(points if first_points is None else np.vstack([first_points, points]))
        self.x, self.cost, self.costs = self.sample.x, np.inf, np.full((1, 1), np.inf)
        self.evaluations = self.part_iterations = self.improved_at = self._reached = 0
        self.leader, self.finished, self.converged = POLISH, False, False
        self.ended: list[Ending] = []
        self.descent: LocalSearch | None = None
        self._polished, self._usual_gain = np.inf, 0.0
        self._has_free_variables = bool((starts.box.lower < starts.box.upper).any())
        self._steps = self._run()
        self._candidates: Floats | None = None

    @property
    def view(self) -> View:
        return self

    def state(self, name: str) -> State:
        if name in BUILT_IN["state"] and name not in _STATES:
            raise InputError(f'the portfolio has no {name} state; set state = "portfolio"')
        return super().state(name)

    def best(self) -> tuple[Floats, Floats, Array]:
        return np.array([self.cost]), np.array([self._reached], float), self.x[None]

    def population_so_far(self) -> tuple[Floats, Floats]:
        """The best few points and costs of the DE or, before it has begun, of the first sample."""
        points, costs, part = self.sample.points, self.sample.costs, self.arms[DE].part
        if isinstance(part, Evolution) and part.iterations:
            algorithm = part.search.view.algorithm
            points, costs = algorithm.positions[0], algorithm.costs[0]
        # As at the end of a DE that shrinks. As ``init``, so few are topped up with new points.
        kept = np.argsort(costs, kind="stable")[:FINAL_POPULATION]
        return points[kept], costs[kept]

    def ask(self) -> Floats:
        """Candidates of shape (1, n, dimension), valid until ``tell``."""
        while self._candidates is None:
            self._candidates = next(self._steps)
        return self._candidates

    def tell(self, costs: Floats) -> None:
        self._candidates = self._steps.send(costs)
        self.finished = self._candidates is None and self.evaluations >= self.starts.budget

    def replan(self, budget: int) -> None:
        """Pace the rest of the run to another budget."""
        self.starts = replace(self.starts, budget=budget)
        self.finished = self.evaluations >= budget

    def step(self, costs_of: Callable[[Array], Floats]) -> None:
        """Evaluate the first sample, or one whole slice."""
        self.ask()
        while (candidates := self._candidates) is not None:
            self.tell(costs_of(candidates))

    def _run(self) -> Generator[Floats | None, Floats, None]:
        """Pauses with None before each decision."""
        yield from self._advance(POLISH, self.sample, 1, np.inf)
        # On a plateau no method can do better than random points.
        while self.sample.costs.max() == self.cost and self.evaluations < self.starts.budget:
            self.sample = Sample(self.starts.scattered(_PLATEAU_SAMPLE, self.arms[POLISH].rng))
            yield from self._advance(POLISH, self.sample, self.evaluations + 1, np.inf)
        self._controller.start(self)
        while True:
            self._note_progress()
            yield None
            before, cost, length = self.evaluations, self.cost, self._slice_length
            weights, choices = self._decide()
            number, shares = next_arm(self.arms, weights, choices, self.cost, length)
            yield from self._slice(number, choices, before + length)
            self._account(number, shares, self.evaluations - before)
            self._note_gain(number, cost - self.cost)
            self.iteration += 1

    @property
    def _slice_length(self) -> int:
        budget = self.starts.budget
        return max(budget // _SLICES, min(self.starts.box.dimension, budget // 10) + 1)

    def _note_progress(self) -> None:
        self.costs[0, 0], self.progress = self.cost, self.evaluations / self.starts.budget

    def _decide(self) -> tuple[list[float], Choices]:
        """The arms' weights, and the controller's other choices."""
        self.applied = self._controller.act(self)
        values = self.applied.ravel().tolist()
        weights = [values[k] if self._has_work(k) else -np.inf for k in range(len(ARMS))]
        weights[DE] += min(math.log(self.starts.budget / (_DE_BUDGET * len(self.x))), 3.0)
        return weights, Choices(*values[len(ARMS) :])

    def _has_work(self, number: int) -> bool:
        if number > RESTART:
            return number != SWEEP or self._has_free_variables
        # A descent needs a few gradients to be of any use.
        if not 0 < 3 * len(self.starts.free) < self.starts.budget:
            return False
        if number == POLISH:
            return self._is_below(self.cost, self._polished)
        return number == RESTART or bool(self.arms[FOLLOW].part or self._population_to_follow())

    def _population_to_follow(self) -> Population | None:
        """One whose best point lags, but might lead once a descent has improved it."""
        parts = [part for k in (CMA, DE) if isinstance(part := self.arms[k].part, Population)]
        fresh = [part for part in parts if self.cost < part.cost < part.followed_at]
        return min(fresh, key=lambda part: part.cost, default=None)

    def _slice(self, number: int, choices: Choices, stop: int) -> Steps:
        arm, patience = self.arms[number], 10**choices.patience
        self._hand_over(number, choices)
        while self.evaluations < min(stop, self.starts.budget) and (
            arm.part or self._has_work(number)
        ):
            part = self._current(number, choices)
            if not (yield from self._advance(number, part, stop, patience)):
                return
            self._conclude(number, part)

    def _current(self, number: int, choices: Choices) -> Part:
        """An arm's search, which is begun if need be."""
        arm = self.arms[number]
        part = arm.part = arm.part or self._begin(number, choices)
        if isinstance(part, Adaptation):
            part.steer(choices.step_drift / (len(self.x) + 10), choices.covariance_rate)
        return part

    def _hand_over(self, number: int, choices: Choices) -> None:
        """Let an arm's search know what the others have found since its last slice."""
        arm = self.arms[number]
        if number == POLISH:
            leader = self.arms[self.leader]
            if isinstance(leader.part, LocalSearch) and leader.part.cost == self.cost:
                part, leader.part = leader.part, None
                arm.part = part
            elif arm.part and self._is_below(self.cost, arm.part.cost):
                arm.part = None
        elif isinstance(arm.part, Sweep):
            arm.part.x, arm.part.cost = self.x, self.cost
        elif isinstance(arm.part, Evolution):
            arm.part.hurry(round(0.9 * (self.starts.budget - self.evaluations)))
            if choices.handover > 0 and self.cost < arm.part.cost:
                arm.part.newcomer = self.x

    def _begin(self, number: int, choices: Choices) -> Part:
        starts, rng = self.starts, self.arms[number].rng
        left = starts.budget - self.evaluations
        if number == POLISH:
            return starts.descent(self.x, self.cost)
        if number == FOLLOW:
            population = cast(Population, self._population_to_follow())
            population.followed_at = population.cost
            return starts.descent(population.x, population.cost)
        if number == RESTART:
            return starts.restart(self.x, choices, rng)
        if number == SWEEP:
            return Sweep(starts.box, self.x, self.cost, key_from(rng))
        if number == REFINE:
            return starts.refinement(self.x, choices, rng)
        if number == CMA:
            return starts.cma(self.x, left, choices, rng)
        return starts.de(left, choices, rng)

    def _conclude(self, number: int, part: Part) -> None:
        """A restart's sample is followed by its descent. Any other search is over."""
        if isinstance(part, Sample):
            self.arms[number].part = self.starts.descent(part.x, part.cost)
            return
        self.arms[number].part = None
        self.ended.append(Ending(number, part.x, part.cost, part.iterations))
        if not self._is_below(self.cost, part.cost):
            self.converged |= part.converged
            if isinstance(part, LocalSearch):
                self._polished, self.descent = self.cost, part

    def _advance(
        self, number: int, part: Part, stop: int, patience: float
    ) -> Generator[Floats, Floats, bool]:
        """Run a search until ``stop`` evaluations. Gives whether it has ended, or has no hope."""
        while self.evaluations < stop and (left := self.starts.budget - self.evaluations) > 0:
            iterations = part.iterations
            if (candidates := part.ask()) is None:
                return True
            if candidates.shape[1] > left:
                candidates = candidates[:, :left]
            part.tell((yield candidates))
            self.evaluations += candidates.shape[1]
            self.part_iterations += part.iterations - iterations
            if self._is_hopeless(number, part, patience):
                return True
        return False

    def _is_hopeless(self, number: int, part: Part, patience: float) -> bool:
        """Take over a search's best point if it leads, or else see whether it can catch up."""
        if part.cost < self.cost:
            self._improve(number, part)
            return False
        return part.cost - self.cost > patience * part.potential

    def _improve(self, number: int, part: Part) -> None:
        if self._is_below(part.cost, self.cost):
            self.leader, self.improved_at, self.converged = number, self.evaluations, part.converged
        self._reached = self.evaluations if self.cost > self._target else self._reached
        self.x, self.cost = part.x, part.cost

    def _account(self, number: int, shares: list[float], spent: int) -> None:
        for arm, share in zip(self.arms, shares, strict=True):
            arm.credit += share * spent
        arm = self.arms[number]
        arm.credit, arm.spent = arm.credit - spent, arm.spent + spent

    def _note_gain(self, number: int, gain: float) -> None:
        arm, merit = self.arms[number], 0.0
        if _NEGLIGIBLE * abs(self.cost) < gain < np.inf:
            # Gains shrink by orders of magnitude in a run, so each is set against the last few.
            usual = self._usual_gain or gain
            merit, self._usual_gain = min(10 * (gain / usual), 1.0), usual * (gain / usual) ** 0.5
        arm.merit += 0.5 * (merit - arm.merit)

    @staticmethod
    def _is_below(cost: float, other: float) -> bool:
        return cost < other - _NEGLIGIBLE * abs(cost)
