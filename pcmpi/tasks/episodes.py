"""Running a controller on a problem, in batches that fit the processor's cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from pcmpi.controllers.neural import Neural
from pcmpi.controllers.simple import Human
from pcmpi.core.arrays import Array, Floats, Ints, Keys, Singles
from pcmpi.core.problem import Problem
from pcmpi.core.protocols import Controller, Stack
from pcmpi.core.spaces import Bits, Environment, Space, Tours
from pcmpi.search.setup import Setup
from pcmpi.search.stepper import Search

CURVE_POINTS = 31
"""Curves and schedules are sampled at this many evenly spaced shares of the budget."""
_BATCH_BYTES = 256_000
"""One population array of a whole batch. Algorithms hold about three, and L2 should hold them."""
_LARGEST_BATCH = 64


@dataclass(frozen=True)
class Outcome:
    """The results of some runs, as costs. Every array starts with the run axis.

    Attributes
    ----------
    reached
        Evaluations spent when ``best``, or else the problem's optimum, was reached.
    curve
        (run, point): the best cost so far.
    schedule
        (run, point, parameter): the population's mean parameter values.
    """

    best: Floats
    reached: Floats
    evaluations: Ints
    solution: Array
    curve: Floats
    schedule: Floats

    @classmethod
    def joined(cls, parts: Sequence["Outcome"]) -> "Outcome":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


def batches(setup: Setup, space: Space, runs: int) -> list[slice]:
    """Runs split into batches of nearly equal size."""
    if isinstance(space, Environment):
        return even_slices(runs, runs)
    # An ant colony's work for one run grows with the square of the cities.
    size = space.dimension if isinstance(space, Tours) else 2 if isinstance(space, Bits) else 8
    fitting = _BATCH_BYTES // (setup.population_in(space) * space.dimension * size)
    return even_slices(runs, -(-runs // min(max(fitting, 1), _LARGEST_BATCH)))


def even_slices(length: int, parts: int) -> list[slice]:
    parts = min(parts, length)
    return [slice(length * k // parts, length * (k + 1) // parts) for k in range(parts)]


def drive(
    setup: Setup,
    problem: Problem,
    controller: Controller,
    seeds: Keys,
    watch: Callable[[Search], object],
) -> Search:
    """Run one batch. ``watch`` sees it after every step, and ends it by returning True."""
    if isinstance(controller, Human):
        setup = setup.for_human()
    search = Search(setup, problem.space, seeds, problem.target)
    search.step(problem.costs)
    controller.start(search)
    while not (watch(search) or search.finished):
        search.step(problem.costs, controller.act(search))
        controller.feedback(search.applied, search.gains)
    return search


def run(
    setup: Setup,
    problem: Problem,
    controller: Controller,
    seeds: Keys,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Outcome:
    """Whole runs, with their curves."""
    parts = []
    for batch in batches(setup, problem.space, len(seeds)):
        size = batch.stop - batch.start
        recorder = _Recorder(setup, size, batch.start, len(seeds), on_progress)
        search = drive(setup, problem, controller, seeds[batch], recorder)
        spent = np.full(size, search.evaluations)
        tracks = (recorder.curve, recorder.schedule)
        parts.append(Outcome(search.best, search.reached, spent, search.best_position, *tracks))
    return Outcome.joined(parts)


def score(
    setup: Setup, problem: Problem, controllers: Stack | Controller, members: Ints, seeds: Keys
) -> Floats:
    """(2, run): the best cost, floored at the problem's target, and when it was reached.

    Run i is of member ``members[i]``. Nothing changes once a run is at the target, so a batch stops
    when all its runs are.
    """
    results = np.empty((2, len(seeds)))

    def solved(search: Search) -> bool:
        return search.iteration % 8 == 0 and search.best.max() <= problem.target

    for batch in batches(setup, problem.space, len(seeds)):
        steering = (
            controllers.pick(members[batch]) if isinstance(controllers, Stack) else controllers
        )
        search = drive(setup, problem, steering, seeds[batch], solved)
        results[:, batch] = np.maximum(search.best, problem.target), search.reached
    return results


def observations(setup: Setup, problem: Problem, policy: Neural, seeds: Keys) -> Singles:
    """(sample, feature): what a policy saw at its decisions."""
    seen = []

    def note(search: Search) -> None:
        if search.iteration % policy.architecture.interval == 0:
            seen.append(search.observe(policy.architecture.state).copy())

    for batch in batches(setup, problem.space, len(seeds)):
        drive(setup, problem, policy, seeds[batch], note)
    return np.concatenate(seen)


class _Recorder:
    def __init__(
        self, setup: Setup, runs: int, done: int, total: int, on_progress: Callable[[float], None]
    ) -> None:
        self.curve = np.empty((runs, CURVE_POINTS))
        self.schedule = np.zeros((runs, CURVE_POINTS, len(setup.parameters)))
        self._report = lambda progress: on_progress((done + runs * progress) / total)
        self._point = 0

    def __call__(self, search: Search) -> None:
        if search.iteration == 1:
            self.schedule[:, : self._point] = search.applied.mean(axis=2).T[:, None]
        due = (
            CURVE_POINTS
            if search.finished
            else int(search.progress * (CURVE_POINTS - 1) + 1e-9) + 1
        )
        if due > self._point:
            self.curve[:, self._point : due] = search.best[:, None]
            self.schedule[:, self._point : due] = search.applied.mean(axis=2).T[:, None]
            self._point = due
            self._report(search.progress)
