"""The update that TD3 and DDPG share (Fujimoto, van Hoof and Meger, 2018)."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pcmpi.core.errors import InputError
from pcmpi.learners.off_policy.networks import Networks, forward, input_slope


class Minibatch(NamedTuple):
    """Sampled transitions. ``now`` and ``later`` are critic inputs, and are overwritten."""

    now: Tensor
    later: Tensor
    returns: Tensor
    discounts: Tensor
    """The discount on the value of ``later``, which is 0 past the end of an episode."""
    target_noise: Tensor | None = None
    importance: Tensor | None = None


class ActorCritic:
    """An actor with tanh outputs, and critics that see its input, an action and the task."""

    def __init__(
        self,
        sizes: tuple[int, ...],
        critic_inputs: int,
        critics: int,
        policy_delay: int,
        adam: tuple[float, float, float],
        rng: np.random.Generator,
        device: str = "cpu",
    ) -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise InputError('device = "cuda", but torch finds no GPU here')
        torch.set_num_threads(1)
        self.actor = Networks(sizes, 1, rng, device)
        self.critics = Networks((critic_inputs, *sizes[1:-1], 1), critics, rng, device)
        self.updates = np.zeros(1, np.int64)
        self._features, self._actions = slice(sizes[0]), slice(sizes[0], sizes[0] + sizes[-1])
        self._delay, self._adam = policy_delay, adam

    def update(self, batch: Minibatch, hyperparameters: Mapping[str, float], period: int) -> Tensor:
        """One step for the critics, and for the actor and the targets when theirs is due.

        Returns the critics' errors, (critic, batch, 1).
        """
        self.updates += 1
        step, size, l2 = int(self.updates[0]), len(batch.now), hyperparameters["l2"]
        features, actions = self._features, self._actions

        next_actions = forward(self.actor.target, batch.later[:, features])[-1][0].tanh_()
        if batch.target_noise is not None:
            next_actions.add_(batch.target_noise).clamp_(-1, 1)
        batch.later[:, actions] = next_actions
        next_values = forward(self.critics.target, batch.later)[-1].amin(0)
        targets = torch.addcmul(batch.returns, batch.discounts, next_values)
        errors = self.critics.regress(batch.now, targets, batch.importance)
        self.critics.descend(step, hyperparameters["critic_rate"], l2, self._adam)

        if step % self._delay == 0:
            actor_signals = forward(self.actor.layers, batch.now[:, features])
            chosen = actor_signals[-1].tanh_()
            batch.now[:, actions] = chosen[0]
            signals = forward(self.critics.first, batch.now)
            slope = input_slope(self.critics.first, signals, signals[-1].fill_(-1 / size), actions)
            self.actor.find_gradient(
                actor_signals, slope.addcmul_(slope * chosen, chosen, value=-1)
            )
            self.actor.descend(step // self._delay, hyperparameters["actor_rate"], l2, self._adam)
        if step % period == 0:
            self.actor.follow(hyperparameters["tau"])
            self.critics.follow(hyperparameters["tau"])
        return errors
