"""Episodes that are explored in stages, which workers write straight into a replay buffer.

A stage is an equal share of a run's budget, so it suits budgets in iterations and in evaluations.
"""

import numpy as np

from pcmpi.controllers.neural import Neural
from pcmpi.core.arrays import Ints, Keys, Singles
from pcmpi.core.policy import Architecture
from pcmpi.core.view import View
from pcmpi.processes.shared import Layout, SharedArrays
from pcmpi.tasks.outcomes import Batch
from pcmpi.tasks.protocol import Task


def staged_layout(architecture: Architecture, episodes: int, stages: int) -> Layout:
    """A buffer of episodes, with a step for each stage in which the policy made a decision.

    The learner sets ``noise``, which is added to the actions before their tanh. ``costs`` holds the
    best cost so far and the population's median. ``steps`` is 0 in an empty slot.
    """
    features, *_, outputs = architecture.sizes
    return {
        "features": ((episodes, stages, features), np.float32),
        "noise": ((episodes, stages, outputs), np.float32),
        "costs": ((episodes, stages, 2), np.float64),
        "steps": ((episodes,), np.int64),
        "best": ((episodes,), np.float64),
    }


def collect(task: Task, policy: Neural, buffer: SharedArrays, slots: Ints, seeds: Keys) -> None:
    """Play one episode for each seed, into the matching slot."""
    for part in task.batches(len(seeds)):
        explorer = _Explorer(policy, buffer, slots[part])
        best = task.drive(explorer, seeds[part], explorer.watch).best()[0]
        buffer["best"][slots[part]] = np.maximum(best, task.problem.target)
        buffer["steps"][slots[part]] = explorer.steps
        buffer["costs"][slots[part], explorer.steps :] = best[:, None, None]


class _Explorer(Neural):
    def __init__(self, policy: Neural, buffer: SharedArrays, slots: Ints) -> None:
        super().__init__(policy.architecture, policy.weights)
        self._buffer, self._slots = buffer, slots
        self.steps, self._stage = 0, -1

    def watch(self, batch: Batch) -> None:
        self._batch = batch

    def decide(self, features: Singles, search: View) -> Singles:
        buffer, batch = self._buffer, self._batch
        stages = buffer["noise"].shape[1]
        stage = min(int(batch.progress * stages + 1e-9), stages - 1)
        if stage > self._stage:
            step = self._slots, self.steps
            median = np.sort(search.costs)[:, search.population // 2]
            buffer["features"][step] = features
            buffer["costs"][step] = np.column_stack([batch.best()[0], median])
            self._noise = np.tanh(buffer["noise"][step])
            self.steps, self._stage = self.steps + 1, stage
        actions = super().decide(features, search)
        # The addition formula of tanh.
        return (actions + self._noise) / (1 + actions * self._noise)
