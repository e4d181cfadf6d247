"""The task of controlling a metaheuristic, and the choice between the kinds of task."""

from collections.abc import Mapping

import numpy as np

from pcmpi.core.arrays import Keys
from pcmpi.core.problem import Problem
from pcmpi.core.protocols import Controller, Parameter
from pcmpi.core.registry import resolve
from pcmpi.core.spaces import Bits, Tours
from pcmpi.processes.workers import Workers
from pcmpi.search.controlled import ControlledSearch
from pcmpi.search.setup import Setup
from pcmpi.search.stepper import Search
from pcmpi.tasks.protocol import Task, Watcher

_BATCH_BYTES = 256_000
"""The size of a batch's population array. Algorithms hold about three, which should fit in L2."""
_LARGEST_BATCH = 64


def task_for(setup: Setup, problem: Problem, workers: Workers | None = None) -> Task:
    """A set-up's algorithm names either a metaheuristic or another kind of task."""
    named = resolve("algorithm", setup.algorithm)
    is_task = isinstance(named, type) and issubclass(named, Task)
    return (named if is_task else SearchTask)(setup, problem, workers)


class SearchTask(Task):
    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.setup.with_ranges(self.setup.description.parameters)

    @property
    def textbook(self) -> Mapping[str, float]:
        return self.setup.description.textbook

    @property
    def per_individual(self) -> bool:
        return self.setup.description.per_individual

    @property
    def evaluations(self) -> int:
        setup, population = self.setup, self.setup.population_in(self.problem.space)
        return setup.evaluations or setup.evaluations_for(setup.iterations, population)

    @property
    def batch_size(self) -> int:
        if self.setup.on_convergence != "continue" or self.setup.seconds:
            return 1
        space = self.problem.space
        # An ant colony's work for one run grows with the square of the cities.
        size = space.dimension if isinstance(space, Tours) else 2 if isinstance(space, Bits) else 8
        fitting = _BATCH_BYTES // max(self.setup.population_in(space) * space.dimension * size, 1)
        return min(max(fitting, 1), _LARGEST_BATCH)

    def suits_problem(self) -> bool:
        return isinstance(self.problem.space, self.setup.description.space_type)

    def blank_view(self) -> Search:
        return Search(self.setup, self.problem.space, np.zeros(1, np.uint64))

    def drive(self, controller: Controller, seeds: Keys, watch: Watcher) -> ControlledSearch:
        space, costs_of = self.problem.space, self.problem.costs
        search = ControlledSearch(self.setup, space, controller, seeds, self.problem.target)
        search.step(costs_of)
        while not (watch(search) or search.finished):
            search.step(costs_of)
        return search
