"""The off-policy learners' settings. They stand apart so that planning a study loads no torch."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, Self

from pydantic import Field, model_validator

from pcmpi.core.errors import InputError
from pcmpi.core.extras import require
from pcmpi.core.policy import Architecture
from pcmpi.core.registry import load, resolve
from pcmpi.core.settings import Amount, Count, CountOrZero, Runs, Share
from pcmpi.learners.blueprint import Blueprint, BlueprintSettings
from pcmpi.learners.protocol import Context, Learner, LearnerSettings, Needs, Range
from pcmpi.tasks.protocol import Task

ADAM = (0.9, 0.999, 1e-7)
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
    adam: tuple[Share, Share, Amount] = ADAM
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
            raise InputError("td3 and apex need a budget in iterations; natural_td3 takes either")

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


def task_marks(tasks: int) -> int:
    """The critics' inputs that say which task an episode is from. Many tasks seldom come again."""
    return tasks if 1 < tasks <= 100 else 0


class NaturalTD3Settings(BlueprintSettings):
    hidden: tuple[Count, ...] = (32, 32)
    """Of the critics. The actor is a schedule plus a linear response."""
    resort: bool = True
    knots: int = Field(default=5, ge=2, le=100)
    human_share: Share = 0.8
    trial_runs: Runs = 192
    rounds: Count = 16
    """Cycles of playing some tasks and then updating the networks, in each epoch."""
    groups: Count = 4
    """The tasks of a round. The ranks share them out, and each rank plays at least one."""
    pairs: Count = 16
    """Of episodes with opposite noise, on each of those tasks."""
    stages: int = Field(default=15, ge=1, le=10_000)
    """Equal shares of a run's budget, each with exploration noise of its own."""
    magnitude: Share = 0.0
    """The weight of log errors in the reward, beside ranks, for problems whose optimum is known.

    Ranks count a gain of 1% as much as one of a thousandfold.
    """
    updates: int = Field(default=20, ge=2, le=100_000)
    batch_size: Count = 256
    buffer_rounds: Count = 12
    actor_rate: Range = Range(low=0.1, high=1.5, scale="log")
    feedback: Range = Range(low=0.5, high=1.5, scale="log")
    """The step size of the feedback weights, relative to that of the schedule."""
    bootstrap: Range = Range(low=0.01, high=0.1, scale="log")
    """The weight of the target critics' value, beside that of the run's own result."""
    noise: Range = Range(low=0.3, high=0.55, scale="log")
    """The standard deviation of exploration, before the actions' tanh."""
    target_noise: Range = Range(low=0.1, high=0.4, scale="log")
    critic_rate: Range = Range(low=1e-3, high=4e-3, scale="log")
    tau: Range = Range(low=0.05, high=0.2, scale="log")
    l2: Range = Range(low=3e-6, high=1e-4, scale="log")

    def blueprint(self, task: Task) -> Blueprint:
        return self.structure(task, free=0, feedback=1.0)

    def open_loop(self) -> Self:
        # The critics still see every feature.
        return self.model_copy(update={"feedback": Range(low=0, high=0), "tilts": self.fixed_tilts})

    def check(self, tasks: Sequence[Task]) -> None:
        require("torch", "training with TD3")
        super().check(tasks)
        unknown = [task.problem.name for task in tasks if task.problem.optimum is None]
        if self.magnitude and unknown:
            raise InputError(f"magnitude needs each problem's optimum, which {unknown[0]} lacks")

    def needs(self, architecture: Architecture, tasks: int, decisions: int) -> Needs:
        features, *_, outputs = architecture.sizes
        episodes = 2 * self.groups * self.pairs
        steps, width = (
            self.buffer_rounds * episodes * self.stages,
            2 * features + task_marks(tasks) + outputs,
        )
        weights = 2 * sum(math.prod(pair) for pair in pairwise((width, *self.hidden, 1)))
        memory = {
            "hidden": 7 * weights + 8 * self.batch_size * sum(self.hidden),
            "updates or batch_size": 2 * self.updates * self.batch_size * (features + 2 * outputs),
            "buffer_rounds, groups, pairs or stages": 3 * steps * width,
        }
        products = _SECONDS_PER_WEIGHT_AND_SAMPLE * weights / 2 * self.batch_size
        seconds = self.rounds * self.updates * (_UPDATE_SECONDS + products)
        saved = 4 * weights + steps * (features + 2 * outputs + 4)
        return Needs(memory, saved, self.rounds * episodes, seconds, shares_runs=True)

    def build(self, context: Context) -> Learner:
        return load("pcmpi.learners.off_policy.natural:NaturalTD3")(self, context)
