"""The stepper: one algorithm's iterations, with the statistics that states are made from."""

import time

import numpy as np

from pcmpi.core.arrays import Array, Floats, Keys
from pcmpi.core.errors import InputError
from pcmpi.core.kernel import kernel
from pcmpi.core.random import ALGORITHM_STREAM, bits, streams
from pcmpi.core.reductions import extremes, lowest_index
from pcmpi.core.registry import BUILT_IN
from pcmpi.core.spaces import Space
from pcmpi.core.view import View
from pcmpi.search.setup import Setup

HISTORY = 10
# Columns of ``Search.trace``. The two histories start with the latest iteration.
BEST, WORST, REACHED, IMPROVED, IMPROVED_AT, STALLED = range(6)
FAST_SUCCESS, SLOW_SUCCESS, IMPROVEMENT_RATE, SUCCESSES = range(6, 10)
IMPROVEMENTS = SUCCESSES + HISTORY


class Search(View):
    """A batch of runs of one algorithm in one space, driven by ``ask`` and ``tell``.

    The first ``ask`` takes no parameters and gives the first population. After that, an iteration
    is one or more rounds, all with the same parameters.

    Attributes
    ----------
    best_position
        (run, dimension): the best candidate ever told.
    gains
        (run, individual): how far each individual's cost fell in the last iteration.
    round
        The number of the next round within its iteration.
    """

    def __init__(self, setup: Setup, space: Space, seeds: Keys, target: float = -np.inf) -> None:
        self.setup, self.space, self.target = setup, space, target
        description = setup.description
        super().__init__(setup.with_ranges(description.parameters), seeds)
        self._rounds, self._per_individual = description.rounds, description.per_individual
        self._charge, self.textbook = description.charge, dict(description.textbook)
        self.algorithm = setup.build(space, len(seeds))
        self.evaluations, self.round, self._began = 0, 0, time.monotonic()
        self.started = self.finished = False
        self.trace = np.zeros((len(seeds), IMPROVEMENTS + HISTORY))
        self.trace[:, BEST], self.trace[:, WORST] = np.inf, -np.inf
        self.gains = np.zeros((len(seeds), setup.population_in(space)))
        self._keys = streams(seeds, ALGORITHM_STREAM)
        self._is_users = setup.algorithm not in BUILT_IN["algorithm"]

    @property
    def costs(self) -> Floats:  # type: ignore[override]
        return self.algorithm.costs

    @property
    def best(self) -> Floats:
        """(run,): the lowest cost ever told."""
        return self.trace[:, BEST]

    def ask(self, parameters: Floats | None = None) -> Array:
        """Candidates of shape (run, individual, dimension), valid until the next ``ask``."""
        if not self.started:
            self.candidates = self._checked(self.algorithm.initialise(self._keys))
            self.best_position = self.candidates[:, 0].copy()
            return self.candidates
        if parameters is not None and parameters is not self.applied:
            self.applied = self._accepted(parameters)
        candidates = self.algorithm.ask(self.applied, self._keys, self.progress)
        self.candidates = self._checked(candidates) if self._is_users else candidates
        if not self.round:
            self.gains = self.algorithm.costs.copy()
        return self.candidates

    def redraw(self) -> Array | None:
        """Other candidates in place of those of the last ``ask``, if the algorithm can make any."""
        if not self.setup.description.redraws:
            return None
        self._keys = streams(self._keys, ALGORITHM_STREAM)
        return self.ask()

    def tell(self, costs: Floats) -> None:
        """Take over the candidates' costs, a contiguous (run, individual) array."""
        self.evaluations += self._charge * costs.shape[1]
        _record(
            costs,
            self.candidates,
            self.evaluations,
            self.target,
            self.trace,
            self.best_position,
            self._keys,
        )
        self.algorithm.tell(costs)
        if self.started:
            self.round = (self.round + 1) % self._rounds
            if self.round:
                return
            self.iteration += 1
        if (budget := self.setup.evaluations) is None:
            self.progress = self.iteration / self.setup.iterations
            self.finished = self.iteration >= self.setup.iterations
        else:
            self.progress = self.evaluations / budget
            needed = self._rounds * self._charge * self.population
            self.finished = self.evaluations + needed > budget
        if self.setup.seconds:
            share = (time.monotonic() - self._began) / self.setup.seconds
            self.progress, self.finished = (
                min(max(self.progress, share), 1.0),
                self.finished or share >= 1,
            )
        if self.started:
            _close_iteration(self.algorithm.costs, self.progress, self.gains, self.trace)
        else:
            self.trace[:, IMPROVED] = 0
            self.started = True

    def _checked(self, candidates: Array) -> Array:
        """Kernels check no bounds, so the shapes that a user's algorithm gives are checked here."""
        name, runs, dimension = self.setup.algorithm, len(self.seeds), self.space.dimension
        if np.ndim(candidates) != 3 or candidates.shape[::2] != (runs, dimension):
            raise InputError(f"{name} must give candidates of shape ({runs}, n, {dimension})")
        shape = (runs, self.population, dimension)
        if self.algorithm.positions.shape != shape or len(self.costs) != runs:
            raise InputError(
                f"{name} needs positions of shape ({runs}, n, {dimension}), and their costs"
            )
        return self.space.checked(candidates)

    def _accepted(self, values: Floats) -> Floats:
        if self._per_individual or values.shape[2] == 1:
            return values
        if np.ptp(values, axis=2).any():
            raise InputError(
                f"{self.setup.algorithm} takes one value of each parameter for a whole "
                "population, but the controller gave its individuals different ones"
            )
        return values[:, :, :1].copy()


@kernel
def _record(
    costs: Floats,
    candidates: Array,
    evaluations: int,
    target: float,
    trace: Floats,
    best_position: Array,
    keys: Keys,
) -> None:
    for run in range(len(costs)):
        for i in range(costs.shape[1]):
            costs[run, i] = costs[run, i] if abs(costs[run, i]) < np.inf else np.inf
        lowest, highest = extremes(costs[run])
        trace[run, WORST] = max(trace[run, WORST], highest)
        if lowest < trace[run, BEST]:
            if trace[run, BEST] > target:
                trace[run, REACHED] = evaluations
            trace[run, BEST], trace[run, IMPROVED] = lowest, 1.0
            winner = lowest_index(costs[run])
            for d in range(candidates.shape[2]):
                best_position[run, d] = candidates[run, winner, d]
        keys[run] = bits(keys[run], -2)


@kernel
def _close_iteration(costs: Floats, progress: float, gains: Floats, trace: Floats) -> None:
    """Turn ``gains`` from the earlier costs into gains, and update the running statistics."""
    for run in range(len(costs)):
        successes = 0
        for i in range(costs.shape[1]):
            successes += costs[run, i] < gains[run, i]
            gain = gains[run, i] - costs[run, i]
            gains[run, i] = gain if abs(gain) < np.inf else 0.0
        success, improved = successes / costs.shape[1], trace[run, IMPROVED]
        for k in range(HISTORY - 1, 0, -1):
            trace[run, SUCCESSES + k] = trace[run, SUCCESSES + k - 1]
            trace[run, IMPROVEMENTS + k] = trace[run, IMPROVEMENTS + k - 1]
        trace[run, SUCCESSES], trace[run, IMPROVEMENTS] = success, improved
        trace[run, FAST_SUCCESS] += 0.3 * (success - trace[run, FAST_SUCCESS])
        trace[run, SLOW_SUCCESS] += 0.05 * (success - trace[run, SLOW_SUCCESS])
        trace[run, IMPROVEMENT_RATE] += 0.1 * (improved - trace[run, IMPROVEMENT_RATE])
        trace[run, STALLED] = 0.0 if improved else trace[run, STALLED] + 1.0
        if improved:
            trace[run, IMPROVED_AT] = progress
        trace[run, IMPROVED] = 0.0
