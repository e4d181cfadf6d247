"""The settings of TD3 and Ape-X. They stand apart so that planning a study loads no torch."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import model_validator

from pcmpi.core.errors import InputError
from pcmpi.core.extras import require
from pcmpi.core.policy import Architecture
from pcmpi.core.registry import load, resolve
from pcmpi.core.settings import Amount, Count, CountOrZero, Share
from pcmpi.learners.protocol import Context, Learner, LearnerSettings, Needs, Range
from pcmpi.tasks.protocol import Task

_UPDATE_SECONDS, _SECONDS_PER_WEIGHT_AND_SAMPLE = 3e-4, 3.2e-10
"""Fitted to the TD3 updates in docs/speed.md."""


class ActorCriticSettings(LearnerSettings):
    """What TD3 and Ape-X share. Noise is a standard deviation, as a share of each range."""

    reward: str = "rank"
    discount: Share = 1.0
    return_steps: Count = 10
    """Decisions whose rewards are summed before the target network takes over."""
    rank_by: Literal["trial", "reward"] = "trial"
    """What PBT compares: noise-free runs on shared seeds, or the last epoch's mean reward."""
    rounds: Count = 2
    """Cycles of collecting episodes and then updating the networks, in each epoch."""
    episodes: Count = 64
    updates: Count = 100
    batch_size: Count = 256
    buffer_episodes: Count = 512
    random_episodes: CountOrZero = 0
    exploration_noise: Amount = 0.1
    episode_noise: Amount = 0.1
    """Noise that is drawn once an episode, so that a lasting change shows in the final result."""
    target_period: tuple[CountOrZero, CountOrZero] = (0, 0)
    """Environment steps between target updates, for the first and the last rank."""
    adam: tuple[Share, Share, Amount] = (0.9, 0.999, 1e-7)
    """The two decay rates and epsilon."""
    device: Literal["cpu", "cuda"] = "cpu"
    actor_rate: Range = Range(low=1e-4, high=1e-3, scale="log")
    critic_rate: Range = Range(low=5e-4, high=3e-3, scale="log")
    tau: Range = Range(low=0.01, high=0.1, scale="log")
    l2: Range = Range(low=1e-6, high=1e-4, scale="log")

    @model_validator(mode="after")
    def _buffer_holds_a_round(self) -> Self:
        if self.buffer_episodes < self.episodes:
            raise ValueError("buffer_episodes must be at least episodes")
        return self

    def check(self, tasks: Sequence[Task]) -> None:
        require("torch", "training with TD3 or Ape-X")
        super().check(tasks)
        resolve("reward", self.reward)
        if any(task.setup.evaluations for task in tasks):
            raise InputError("TD3 and Ape-X need a budget in iterations")

    def needs(self, architecture: Architecture, tasks: int, decisions: int) -> Needs:
        row = len(architecture.features) + len(architecture.parameters) + tasks + 2
        networks, buffer = 12 * architecture.weight_count, self.buffer_episodes * decisions * row
        memory = {
            "hidden": networks,
            "batch_size": 8 * self.batch_size * sum(architecture.sizes),
            "buffer_episodes or iterations": buffer,
        }
        saved = networks + buffer * (self.buffer_episodes > self.episodes)
        products = _SECONDS_PER_WEIGHT_AND_SAMPLE * architecture.weight_count * self.batch_size
        seconds = self.rounds * self.updates * (_UPDATE_SECONDS + products)
        return Needs(memory, saved, self.rounds * self.episodes, seconds)


class TD3Settings(ActorCriticSettings):
    policy_delay: Count = 2
    target_noise: Amount = 0.05
    target_noise_clip: Amount = 0.15

    def build(self, context: Context) -> Learner:
        return load("pcmpi.learners.off_policy.td3:TD3")(self, context)


class ApexSettings(ActorCriticSettings):
    priority_exponent: Share = 0.6
    importance_exponent: Share = 0.4

    def build(self, context: Context) -> Learner:
        return load("pcmpi.learners.off_policy.apex:Apex")(self, context)
