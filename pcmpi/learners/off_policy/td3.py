"""Twin delayed DDPG with synchronous workers (the thesis's Algorithms 7 and 8)."""

import numpy as np
import torch

from pcmpi.core.arrays import Ints
from pcmpi.learners.off_policy.base import OffPolicyLearner
from pcmpi.learners.off_policy.settings import TD3Settings
from pcmpi.learners.protocol import Context, Epoch, NamedArrays

_UPDATES_AT_ONCE = 500
"""Samples and noise are drawn for this many updates together."""


class TD3(OffPolicyLearner):
    """An episode's number fixes its task, seed, noise and slot, whichever worker plays it."""

    settings: TD3Settings

    def __init__(self, settings: TD3Settings, context: Context) -> None:
        super().__init__(settings, context, critics=2, policy_delay=settings.policy_delay)

    def experience(self) -> NamedArrays:
        # A buffer that the next round overwrites whole is not worth keeping.
        return (
            super().experience() if self.settings.buffer_episodes > self.settings.episodes else {}
        )

    def epoch(self, number: int) -> Epoch:
        settings, rewards = self.settings, []
        with self.learning():
            for turn in range(number * settings.rounds, (number + 1) * settings.rounds):
                with self.context.stopwatch("collect"):
                    slots = self._collect(turn * settings.episodes + np.arange(settings.episodes))
                with self.context.stopwatch("learn"):
                    filled = np.flatnonzero(self.buffer["task"])
                    rewards.append(self.prepare_returns(filled)[slots].mean())
                    self.learn(filled, self.context.rng("updates", turn))
        return Epoch([self.policy()], self.note_reward(float(np.mean(rewards))))

    def _collect(self, numbers: Ints) -> Ints:
        self.publish_actor(0)
        slots = numbers % self.settings.buffer_episodes
        # Episodes in one call share their task, and whether they are still the random ones.
        kinds = 2 * (numbers % len(self.tasks)) + (numbers < self.settings.random_episodes)
        pieces = -(-self.workers.count // len(np.unique(kinds)))
        calls = [
            self.episode_call(kind // 2, numbers[part], slots[part], actor=0)
            for kind in np.unique(kinds)
            for part in np.array_split(np.flatnonzero(kinds == kind), pieces)
            if len(part)
        ]
        self.workers.map(calls)
        return slots

    def learn(self, filled: Ints, rng: np.random.Generator) -> None:
        """One round's updates, on transitions drawn uniformly from the filled slots."""
        settings = self.settings
        # Actions span [-1, 1], twice the range that the noise is a share of.
        scale, limit = 2 * settings.target_noise, 2 * settings.target_noise_clip
        for done in range(0, settings.updates, _UPDATES_AT_ONCE):
            shape = (min(_UPDATES_AT_ONCE, settings.updates - done), settings.batch_size)
            chosen = rng.choice(filled, shape) * self.decisions
            chosen += rng.integers(self.decisions, size=shape)
            draws = rng.standard_normal((*shape, self.architecture.sizes[-1]), np.float32)
            noises = torch.from_numpy(draws).mul_(scale).clamp_(-limit, limit).to(settings.device)
            for batch, noise in zip(self.batches(chosen), noises, strict=True):
                noisy = batch._replace(target_noise=noise)
                self.agent.update(noisy, self.hyperparameters, self.target_period)
