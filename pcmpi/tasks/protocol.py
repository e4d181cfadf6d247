"""The task protocol: all that learners, tuning, validation and tests need of a problem."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, TypeVar

import numpy as np

from pcmpi.controllers.checked import checked
from pcmpi.controllers.neural import Neural
from pcmpi.core.arrays import Floats, Keys, Singles
from pcmpi.core.policy import Architecture
from pcmpi.core.problem import Problem
from pcmpi.core.protocols import Controller, Parameter
from pcmpi.core.view import View
from pcmpi.processes.workers import Workers
from pcmpi.search.setup import Setup
from pcmpi.tasks.outcomes import Batch, Outcome, Recorder, Scores

Result = TypeVar("Result")
Watcher = Callable[[Batch], object]
"""Sees a batch at its start and after every iteration, and ends it early by returning True."""

_RUNS_PER_CALL = 512
"""Keeps one call short, so that workers finish together and its pickle stays small."""


def _uncounted(runs: int) -> None:
    pass


@dataclass(frozen=True)
class Task(ABC):
    """Controlling something on one problem. Without ``workers``, it runs in this process."""

    setup: Setup
    problem: Problem
    workers: Workers | None = None
    count_runs: Callable[[int], None] = _uncounted
    """Hears of all runs that are asked of this task."""

    @property
    @abstractmethod
    def parameters(self) -> tuple[Parameter, ...]:
        """What a controller sets."""

    @property
    def textbook(self) -> Mapping[str, float]:
        """The constants that the literature recommends, by parameter, if there are any."""
        return {}

    @property
    def per_individual(self) -> bool:
        """Whether a controller may give each individual values of its own."""
        return False

    @property
    def evaluations(self) -> int:
        """About how many a run makes."""
        return self.setup.evaluations or self.setup.iterations

    @property
    def batch_size(self) -> int:
        """The most runs that should advance together."""
        return 1

    @abstractmethod
    def suits_problem(self) -> bool:
        """Whether the algorithm suits the problem."""

    @abstractmethod
    def blank_view(self) -> View:
        """A run that has not begun. Raises InputError if the set-up does not fit the problem."""

    @abstractmethod
    def drive(self, controller: Controller, seeds: Keys, watch: Watcher) -> Batch:
        """Make one batch of runs in this process."""

    def architecture(self, state: str, hidden: Sequence[int], interval: int) -> Architecture:
        """The shape of a policy for this task."""
        return Architecture(
            state=state,
            features=tuple(self.blank_view().state(state).names),
            hidden=tuple(hidden),
            parameters=tuple(p.name for p in self.parameters),
            ranges=tuple((p.low, p.high) for p in self.parameters),
            interval=interval,
        )

    def score(self, controllers: Controller, seeds: Keys) -> Scores:
        """Run every member of a stack, or one controller, on every seed."""
        stack = controllers if isinstance(controllers, Controller) else checked(controllers)
        members = np.repeat(np.arange(len(stack)), len(seeds))
        results = self.score_each(stack.pick(members), np.tile(seeds, len(stack)))
        return Scores(*results.reshape(2, len(stack), len(seeds)))

    def score_each(self, stack: Controller, seeds: Keys) -> Floats:
        """Run member i on seed i. Gives (2, run): the best cost, and when it was reached.

        Costs are floored at the problem's target, so a batch stops once all its runs are there.
        """
        self.count_runs(len(seeds))
        return np.hstack(self._shared_out(self.local._scores, stack, seeds))

    def run(
        self,
        controller: Controller,
        seeds: Keys,
        on_progress: Callable[[float], None] = lambda share: None,
    ) -> Outcome:
        """Whole runs of one controller, with their curves."""
        self.count_runs(len(seeds))
        if self.workers:
            return Outcome.joined(self._shared_out(self.local.run, controller, seeds))
        parts: list[Outcome] = []
        batches = self.batches(len(seeds))
        for part in batches:
            recorder = Recorder(
                len(seeds[part]),
                len(self.parameters),
                lambda share: on_progress((len(parts) + share) / len(batches)),
            )
            parts.append(recorder.outcome(self.drive(controller, seeds[part], recorder.watch)))
        return Outcome.joined(parts)

    def observations(self, policy: Neural, seeds: Keys) -> Singles:
        """(sample, feature): what a policy sees at its decisions in these runs."""
        self.count_runs(len(seeds))
        if self.workers:
            return self.workers.map([partial(self.local.observations, policy, seeds)])[0]
        seen = []

        def note(batch: Batch) -> None:
            if batch.view.iteration % policy.architecture.interval == 0:
                seen.append(batch.view.observe(policy.architecture.state).copy())

        for part in self.batches(len(seeds)):
            self.drive(policy, seeds[part], note)
        return np.concatenate(seen)

    @property
    def local(self) -> Self:
        """This task without its workers, as it is sent to them."""
        return replace(self, workers=None, count_runs=_uncounted)

    def batches(self, runs: int) -> list[slice]:
        return _even_slices(runs, -(-runs // self.batch_size))

    def _scores(self, stack: Controller, seeds: Keys) -> Floats:
        results, target = np.empty((2, len(seeds))), self.problem.target

        def is_solved(batch: Batch) -> bool:
            return batch.view.iteration % 8 == 0 and batch.best()[0].max() <= target

        for part in self.batches(len(seeds)):
            controller = stack.pick(np.arange(part.start, part.stop))
            best, reached, _ = self.drive(controller, seeds[part], is_solved).best()
            results[:, part] = np.maximum(best, target), reached
        return results

    def _shared_out(
        self, call: Callable[[Controller, Keys], Result], stack: Controller, seeds: Keys
    ) -> list[Result]:
        if self.workers is None:
            return [call(stack, seeds)]
        count = self.workers.count * -(-len(seeds) // (self.workers.count * _RUNS_PER_CALL))
        calls = [
            partial(call, stack.pick(np.arange(part.start, part.stop)), seeds[part])
            for part in _even_slices(len(seeds), count)
        ]
        return self.workers.map(calls)


def _even_slices(length: int, parts: int) -> list[slice]:
    parts = min(parts, length)
    return [slice(length * k // parts, length * (k + 1) // parts) for k in range(parts)]
