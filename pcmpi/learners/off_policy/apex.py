"""Ape-X DDPG (Horgan et al., 2018): workers and learner never wait for each other.

What the learner sees depends on timing, so unlike the others this one does not repeat exactly.
"""

import numpy as np
import torch

from pcmpi.core.arrays import Ints
from pcmpi.core.errors import InputError
from pcmpi.learners.off_policy.base import OffPolicyLearner
from pcmpi.learners.off_policy.settings import ApexSettings
from pcmpi.learners.protocol import Context, Epoch, NamedArrays

_LOCAL_EPISODES = 16
"""A worker's local buffer: episodes that it plays with one copy of the actor."""
_BURST = 16
"""The updates between two polls of the workers, for which the priorities are held fixed."""


class Apex(OffPolicyLearner):
    """Each worker overwrites the oldest episodes of its own shard of the buffer.

    A transition's priority is its last error. New ones get the highest priority there is.
    """

    settings: ApexSettings

    def __init__(self, settings: ApexSettings, context: Context) -> None:
        super().__init__(settings, context, critics=1, policy_delay=1)
        if settings.buffer_episodes < 2 * self.workers.count:
            raise InputError("Ape-X needs buffer_episodes of at least twice the RL workers")
        self.shards = np.array_split(np.arange(settings.buffer_episodes), self.workers.count)
        self.priorities = np.zeros((settings.buffer_episodes, self.decisions))
        self._ages = np.zeros(settings.buffer_episodes, np.int64)

    def experience(self) -> NamedArrays:
        return super().experience() | {"priorities": self.priorities, "ages": self._ages}

    def epoch(self, number: int) -> Epoch:
        settings, rng = self.settings, self.context.rng("updates", number)
        quota, updates = settings.rounds * settings.episodes, settings.rounds * settings.updates
        unplayed = number * quota + np.arange(quota)
        playing: dict[int, Ints] = {}
        rewards: list[float] = []
        with self.learning():
            if self.priorities.any():
                self.prepare_returns(np.flatnonzero(self.priorities[:, 0]))
            while len(unplayed) or playing or updates > 0:
                for worker in self.workers.idle:
                    if len(unplayed):
                        playing[worker] = self._dispatch(worker, unplayed)
                        unplayed = unplayed[len(playing[worker]) :]
                can_learn = updates > 0 and self.priorities.any()
                if can_learn:
                    with self.context.stopwatch("learn"):
                        self._learn(min(_BURST, updates), rng)
                    updates -= _BURST
                with self.context.stopwatch("collect"):
                    for worker, _ in self.workers.finished(0 if can_learn else None):
                        slots = playing.pop(worker)
                        self.priorities[slots] = self.priorities.max() or 1.0
                        ready = np.flatnonzero(self.priorities[:, 0])
                        rewards.extend(self.prepare_returns(ready)[slots])
        return Epoch([self.policy()], self.note_reward(float(np.mean(rewards))))

    def _dispatch(self, worker: int, unplayed: Ints) -> Ints:
        shard = self.shards[worker]
        count = min(_LOCAL_EPISODES, len(shard) // 2, len(unplayed))
        slots = shard[np.argsort(self._ages[shard], kind="stable")[:count]]
        self._ages[slots] = unplayed[:count] + 1
        # With no priority, a slot is never sampled while it is being written.
        self.priorities[slots] = 0
        self.publish_actor(worker)
        task = int(self.context.rng("task", int(unplayed[0])).integers(len(self.tasks)))
        self.workers.submit(worker, self.episode_call(task, unplayed[:count], slots, worker))
        return slots

    def _learn(self, updates: int, rng: np.random.Generator) -> None:
        settings, priorities = self.settings, self.priorities.reshape(-1)
        chances = priorities**settings.priority_exponent * (priorities > 0)
        chosen = rng.choice(len(chances), (updates, settings.batch_size), p=chances / chances.sum())
        importance = chances[chosen] ** -settings.importance_exponent
        importance /= importance.max(axis=1, keepdims=True)
        weights = torch.from_numpy(importance.astype(np.float32)[..., None]).to(settings.device)
        for batch, transitions, weight in zip(self.batches(chosen), chosen, weights, strict=True):
            weighted = batch._replace(importance=weight)
            errors = self.agent.update(weighted, self.hyperparameters, self.target_period)
            sizes = errors.abs().cpu().numpy().ravel()
            priorities[transitions] = np.nan_to_num(sizes, nan=1.0, posinf=1.0) + 1e-6
