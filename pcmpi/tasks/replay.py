"""The replay buffer, and the episodes that workers write straight into it."""

from dataclasses import dataclass

import numpy as np

from pcmpi.controllers.neural import Neural
from pcmpi.core.arrays import Ints, Keys, Singles
from pcmpi.core.kernel import kernel
from pcmpi.core.policy import Architecture
from pcmpi.core.random import EXPLORATION_STREAM, normal, streams, uniform
from pcmpi.core.view import View
from pcmpi.processes.shared import Layout, SharedArrays
from pcmpi.tasks.outcomes import Batch
from pcmpi.tasks.protocol import Task


def replay_layout(
    architecture: Architecture, episodes: int, decisions: int, tasks: int, actors: int
) -> Layout:
    """A buffer of whole episodes, beside the actors that workers read.

    A row of ``steps`` is a critic's input: the features, the action taken and, where there are
    several tasks, a one-hot mark of which. ``task`` counts from 1, and 0 marks an empty slot.
    """
    width = len(architecture.features) + len(architecture.parameters) + (tasks if tasks > 1 else 0)
    return {
        "actors": ((actors, architecture.weight_count), np.float32),
        "steps": ((episodes, decisions + 1, width), np.float32),
        "leaders": ((episodes, decisions + 1), np.float64),
        "best": ((episodes,), np.float64),
        "reached": ((episodes,), np.float64),
        "task": ((episodes,), np.int64),
    }


@dataclass(frozen=True)
class Exploration:
    """Gaussian noise on actions, as shares of each range. ``at_random`` ignores the actor."""

    per_decision: float
    per_episode: float
    at_random: bool = False


@dataclass(frozen=True)
class Collection:
    """Where some episodes go, and which of the shared actors plays them."""

    buffer: SharedArrays
    architecture: Architecture
    exploration: Exploration
    actor: int = 0


def collect(task: Task, collection: Collection, slots: Ints, seeds: Keys) -> None:
    """Play one episode for each seed, into the matching slot."""
    for part in task.batches(len(seeds)):
        explorer = _Explorer(collection, slots[part])
        batch = task.drive(explorer, seeds[part], explorer.note_leaders)
        explorer.write(batch.view.observe(collection.architecture.state), -1)
        best, reached, _ = batch.best()
        collection.buffer["best"][slots[part]] = np.maximum(best, task.problem.target)
        collection.buffer["reached"][slots[part]] = reached


class _Explorer(Neural):
    def __init__(self, collection: Collection, slots: Ints) -> None:
        super().__init__(collection.architecture, collection.buffer["actors"][collection.actor])
        self._buffer, self._noise, self._slots = collection.buffer, collection.exploration, slots

    def start(self, search: View) -> None:
        super().start(search)
        self._keys = streams(search.seeds, EXPLORATION_STREAM)

    def decide(self, features: Singles, search: View) -> Singles:
        decision, noise = search.iteration // self.architecture.interval, self._noise
        actions = super().decide(features, search)
        _perturb(
            actions, self._keys, decision, noise.per_decision, noise.per_episode, noise.at_random
        )
        self.write(np.hstack([features, actions]), decision)
        return actions

    def write(self, rows: Singles, decision: int) -> None:
        self._buffer["steps"][self._slots, decision, : rows.shape[1]] = rows

    def note_leaders(self, batch: Batch) -> None:
        decision, within = divmod(batch.view.iteration, self.architecture.interval)
        if batch.finished or not within:
            leaders = batch.view.costs.min(axis=1)
            self._buffer["leaders"][self._slots, -1 if batch.finished else decision] = leaders


@kernel
def _perturb(
    actions: Singles,
    keys: Keys,
    decision: int,
    per_decision: float,
    per_episode: float,
    at_random: bool,
) -> None:
    count = actions.shape[1]
    for run in range(len(keys)):
        for k in range(count):
            now = (decision + 1) * count + k
            noise = per_decision * normal(keys[run], now) + per_episode * normal(keys[run], k)
            # Actions span [-1, 1], twice the range that the noise is a share of.
            action = actions[run, k] + 2.0 * noise
            if at_random or np.isnan(action):
                action = 2.0 * uniform(keys[run], now) - 1.0
            actions[run, k] = min(max(action, -1.0), 1.0)
