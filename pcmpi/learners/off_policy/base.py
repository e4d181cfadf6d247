"""What TD3 and Ape-X share around their update: the replay buffer and its returns."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import cast

import numpy as np
import torch

from pcmpi.controllers.neural import Neural
from pcmpi.core.arrays import Floats, Ints
from pcmpi.core.registry import resolve
from pcmpi.learners.off_policy.actor_critic import ActorCritic, Minibatch
from pcmpi.learners.off_policy.networks import flushed_denormals
from pcmpi.learners.off_policy.settings import ActorCriticSettings
from pcmpi.learners.protocol import Context, Learner, NamedArrays
from pcmpi.processes.workers import Workers
from pcmpi.search.rewards import Episodes
from pcmpi.tasks.outcomes import Scores
from pcmpi.tasks.replay import Collection, Exploration, collect, replay_layout


class OffPolicyLearner(Learner):
    """An actor and its critics, learning from whole episodes that workers put in shared memory."""

    def __init__(
        self, settings: ActorCriticSettings, context: Context, critics: int, policy_delay: int
    ) -> None:
        self.settings, self.context = settings, context
        self.tasks, self.workers = context.tasks, cast(Workers, context.tasks[0].workers)
        self.architecture = settings.architecture(self.tasks[0])
        self.decisions = -(-self.tasks[0].setup.iterations // settings.interval)
        shape = (settings.buffer_episodes, self.decisions, len(self.tasks), self.workers.count)
        self.buffer = self.workers.share(replay_layout(self.architecture, *shape))
        width = self.buffer["steps"].shape[2]
        self.agent = ActorCritic(
            self.architecture.sizes,
            width,
            critics,
            policy_delay,
            settings.adam,
            context.rng("weights"),
            settings.device,
        )
        self._steps = torch.from_numpy(self.buffer["steps"]).view(-1, width)
        self._last_reward = np.zeros(1)
        self._networks = {"actor": self.agent.actor.memory, "critics": self.agent.critics.memory}
        # On the CPU these are the networks' own memory. On a GPU, `learning` keeps them in step.
        self._arrays = {name: memory.cpu().numpy() for name, memory in self._networks.items()}

        # Updates come in bursts, so a period in environment steps becomes one in updates.
        period = np.linspace(*settings.target_period, context.ranks)[context.rank]
        steps_per_update = settings.episodes * self.decisions / settings.updates
        self.target_period = max(policy_delay, round(period / steps_per_update))

    def state(self) -> NamedArrays:
        return self._arrays | {"updates": self.agent.updates, "reward": self._last_reward}

    def experience(self) -> NamedArrays:
        return {name: self.buffer[name] for name in self.buffer.layout if name != "actors"}

    def trial(self, number: int) -> Scores:
        if not np.isfinite(self._arrays["actor"][0]).all():
            runs = self.context.runs_per_task(self.settings.trial_runs) * len(self.tasks)
            size = 1 if self.settings.rank_by == "reward" else runs
            return Scores(*np.full((2, 1, size), np.nan))
        if self.settings.rank_by == "reward":
            return Scores(-self._last_reward[None], np.zeros((1, 1)))
        return self.context.trial(self.policy(), number, self.settings.trial_runs)

    def close(self) -> None:
        self.workers.unshare(self.buffer)

    def policy(self) -> Neural:
        return Neural(self.architecture, self._arrays["actor"][0].copy())

    @contextmanager
    def learning(self) -> Iterator[None]:
        """Keep the networks and their checkpoint arrays in step, around an epoch's updates."""
        for name, memory in self._networks.items():
            memory.copy_(torch.from_numpy(self._arrays[name]))
        with flushed_denormals():
            yield
        for name, memory in self._networks.items():
            torch.from_numpy(self._arrays[name]).copy_(memory)

    def publish_actor(self, row: int) -> None:
        self.buffer["actors"][row] = self.agent.actor.weights.cpu().numpy()

    def episode_call(self, task: int, numbers: Ints, slots: Ints, actor: int) -> Callable[[], None]:
        """A worker's call to play the numbered episodes of one task into these slots."""
        settings, steps = self.settings, self.buffer["steps"]
        self.buffer["task"][slots] = task + 1
        steps[slots] = 0
        if len(self.tasks) > 1:
            steps[slots, :, task - len(self.tasks)] = 1
        at_random = bool(numbers[0] < settings.random_episodes)
        exploration = Exploration(settings.exploration_noise, settings.episode_noise, at_random)
        seeds = self.context.seeds("episodes", runs=1)[0] + numbers.astype(np.uint64)
        collection = Collection(self.buffer, self.architecture, exploration, actor)
        self.tasks[task].count_runs(len(slots))
        return partial(collect, self.tasks[task].local, collection, slots, seeds)

    def prepare_returns(self, slots: Ints) -> Floats:
        """Work out n-step returns for these slots. Gives every slot's mean reward, or else 0."""
        buffer, settings, decisions = self.buffer, self.settings, self.decisions
        tasks = buffer["task"][slots] - 1
        signs = np.array([task.problem.sign for task in self.tasks])[tasks]
        leaders, best, reached = (buffer[name][slots] for name in ("leaders", "best", "reached"))
        episodes = Episodes(leaders, best, reached, tasks, signs)
        rewards = np.zeros((settings.buffer_episodes, decisions))
        rewards[slots] = resolve("reward", settings.reward)(episodes)
        returns = np.zeros_like(rewards)
        for ahead in range(min(settings.return_steps, decisions)):
            returns[:, : decisions - ahead] += settings.discount**ahead * rewards[:, ahead:]
        self._returns = returns.astype(np.float32)
        return rewards.mean(axis=1)

    def note_reward(self, reward: float) -> float:
        self._last_reward[0] = reward
        return reward

    def batches(self, transitions: Ints) -> Iterator[Minibatch]:
        """One batch for each row of transitions, numbered as slot * decisions + decision."""
        settings, decisions = self.settings, self.decisions
        slots, now = np.divmod(transitions, decisions)
        later = np.minimum(now + settings.return_steps, decisions)
        discounts = np.where(later < decisions, settings.discount**settings.return_steps, 0)
        columns = (
            slots * (decisions + 1) + now,
            slots * (decisions + 1) + later,
            self._returns[slots, now][..., None],
            discounts.astype(np.float32)[..., None],
        )
        steps = self._steps.to(settings.device)
        tensors = (torch.from_numpy(column).to(settings.device) for column in columns)
        for first, second, returns, weights in zip(*tensors, strict=True):
            yield Minibatch(
                steps.index_select(0, first), steps.index_select(0, second), returns, weights
            )
