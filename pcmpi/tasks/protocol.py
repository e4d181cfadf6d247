"""What learners, tuners and validation see of a problem: something to score controllers on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from pcmpi.controllers.neural import Neural
from pcmpi.core.arrays import Floats, Ints, Keys, Singles
from pcmpi.core.policy import Architecture
from pcmpi.core.problem import Problem
from pcmpi.core.protocols import Controller, Stack
from pcmpi.processes.workers import Workers
from pcmpi.search.setup import Setup
from pcmpi.search.stepper import Search
from pcmpi.tasks import episodes, replay

_RUNS_PER_CALL = 512
"""Keeps one call short, so that workers finish together and its pickle stays small."""


class Scores(NamedTuple):
    """Of shape (member, seed): the lowest cost, and the evaluations it took to get there."""

    best: Floats
    reached: Floats


class Task(Protocol):
    """All that a learner without a replay buffer needs."""

    def architecture(self, state: str, hidden: Sequence[int], interval: int) -> Architecture:
        """The shape of a policy for this task."""

    def human_actions(self) -> Floats:
        """Sensible actions in [-1, 1] for the start and the end of a run, (2, output)."""

    def score(self, controllers: Stack | Controller, seeds: Keys) -> Scores:
        """Run every member of a stack, or one controller, on every seed."""

    def observations(self, policy: Neural, seeds: Keys) -> Singles:
        """(sample, feature): what a policy sees in these runs."""


@dataclass(frozen=True)
class ControlTask:
    """Controlling one algorithm on one problem, with the work shared among ``workers``."""

    setup: Setup
    problem: Problem
    workers: Workers

    def architecture(self, state: str, hidden: Sequence[int], interval: int) -> Architecture:
        search = Search(self.setup, self.problem.space, np.zeros(1, np.uint64))
        return Architecture(
            state=state,
            features=tuple(search.state(state).names),
            hidden=tuple(hidden),
            parameters=tuple(p.name for p in search.parameters),
            ranges=tuple((p.low, p.high) for p in search.parameters),
            interval=interval,
        )

    def human_actions(self) -> Floats:
        """The human schedule, or the middle of a range that leaves it out."""
        actions = np.zeros((2, len(self.setup.parameters)))
        for column, p in enumerate(self.setup.parameters):
            if p.low <= min(p.human) <= max(p.human) <= p.high and p.low < p.high:
                actions[:, column] = np.interp(p.human, (p.low, p.high), (-1, 1))
        return actions

    def score(self, controllers: Stack | Controller, seeds: Keys) -> Scores:
        scorer = partial(episodes.score, self.setup, self.problem)
        return score_in_parallel(self.workers, scorer, controllers, seeds)

    def observations(self, policy: Neural, seeds: Keys) -> Singles:
        call = partial(episodes.observations, self.setup, self.problem, policy, seeds)
        return self.workers.map([call])[0]

    def collect(
        self, collection: replay.Collection, slots: Ints, seeds: Keys
    ) -> Callable[[], None]:
        """A call for a worker, which plays the shared actor and fills these slots."""
        return partial(replay.collect, self.setup, self.problem, collection, slots, seeds)

    def run(self, controller: Controller, seeds: Keys) -> episodes.Outcome:
        calls = [
            partial(episodes.run, self.setup, self.problem, controller, seeds[part])
            for part in episodes.even_slices(len(seeds), self.workers.count)
        ]
        return episodes.Outcome.joined(self.workers.map(calls))


def score_in_parallel(
    workers: Workers,
    scorer: Callable[[Stack | Controller, Ints, Keys], Floats],
    controllers: Stack | Controller,
    seeds: Keys,
) -> Scores:
    """Share out the (member, seed) pairs, sending each worker only the members that it runs."""
    count = len(controllers) if isinstance(controllers, Stack) else 1
    members, run_seeds = np.repeat(np.arange(count), len(seeds)), np.tile(seeds, count)
    rounds = -(-len(members) // (workers.count * _RUNS_PER_CALL))
    calls = []
    for part in episodes.even_slices(len(members), workers.count * rounds):
        first, last = members[part][[0, -1]]
        needed = controllers[first : last + 1] if isinstance(controllers, Stack) else controllers
        calls.append(partial(scorer, needed, members[part] - first, run_seeds[part]))
    return Scores(*np.hstack(workers.map(calls)).reshape(2, count, len(seeds)))
