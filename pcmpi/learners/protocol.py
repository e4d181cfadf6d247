"""What PBT and checkpoints need from a learner, and what a learner is given."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from pcmpi.controllers.neural import Neural
from pcmpi.core.arrays import Array, Keys
from pcmpi.core.policy import Architecture
from pcmpi.core.seeds import derive, run_seeds
from pcmpi.core.settings import Count, Runs, Settings
from pcmpi.core.stopwatch import Stopwatch
from pcmpi.tasks.outcomes import Scores
from pcmpi.tasks.protocol import Task

NamedArrays = dict[str, Array]


class Range(Settings):
    """Where a hyperparameter may lie, and the scale on which it is drawn uniformly."""

    low: float
    high: float
    scale: Literal["linear", "log"] = "linear"

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if not 0 <= self.low <= self.high or (self.scale == "log" and self.low == 0):
            raise ValueError("needs 0 <= low <= high, and low above 0 on a log scale")
        return self

    def sample(self, rng: np.random.Generator) -> float:
        if self.scale == "log":
            return self.clip(math.exp(rng.uniform(math.log(self.low), math.log(self.high))))
        return rng.uniform(self.low, self.high)

    def clip(self, value: float) -> float:
        return min(max(value, self.low), self.high)


@dataclass(frozen=True)
class Context:
    """What a learner is given: its tasks, its MPI rank and its source of randomness.

    All randomness comes from ``rng`` and ``seeds``, which follow from what they are asked for. So
    a learner has no generator to checkpoint, and resumes exactly.
    """

    tasks: Sequence[Task]
    seed: int
    rank: int = 0
    ranks: int = 1
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    start: Neural | None = None
    """The policy that the learner's ``start`` setting names."""

    share: Callable[[Sequence[Array]], None] = lambda arrays: None
    """An all-gather in place. Each array's first axis has an equal part for each rank."""
    joint: bool = False
    """Whether the ranks train one policy together. They then draw the same random numbers."""

    @property
    def _stream(self) -> int:
        return 0 if self.joint else self.rank

    def rng(self, *what: object) -> np.random.Generator:
        return np.random.default_rng(derive(self.seed, self._stream, *what))

    def seeds(self, *what: object, runs: int, first: int = 0) -> Keys:
        return run_seeds("training", self.seed, self._stream, *what, runs=runs, first=first)

    def score_together(self, task: Task, stack: Neural, seeds: Keys) -> Scores:
        """As ``task.score``. Ranks that train jointly each run a part of the stack."""
        if not self.joint:
            return task.score(stack, seeds)
        each = -(-len(stack) // self.ranks)
        results, own = np.zeros((each * self.ranks, 2, len(seeds))), self.rank * each
        if len(part := stack[own : own + each]):
            results[own : own + len(part)] = np.stack(task.score(part, seeds), axis=1)
        self.share([results])
        return Scores(*results[: len(stack)].swapaxes(0, 1))

    def runs_per_task(self, runs: int) -> int:
        return -(-runs // len(self.tasks))

    def trial(self, policy: Neural, epoch: int, runs: int) -> Scores:
        """A policy's noise-free results over all tasks, on seeds that every rank shares."""
        each = self.runs_per_task(runs)
        results = [
            task.score(policy, run_seeds("training", self.seed, "trial", epoch, k, runs=each))
            for k, task in enumerate(self.tasks)
        ]
        return Scores(*np.concatenate(results, axis=2))


Scorer = Callable[[Neural, Keys], Scores]
Adaptation = Callable[[Neural, Scorer, Context], Neural]
"""Fits a policy to the new problem on which the scorer makes its runs."""


@dataclass(frozen=True)
class Epoch:
    """What an epoch adds to the pool: policies, their training reward, and anything to report."""

    policies: Sequence[Neural]
    reward: float = math.nan
    notes: NamedArrays = field(default_factory=dict)


class Learner:
    """The base of learners. PBT may replace ``hyperparameters`` between any two epochs."""

    hyperparameters: dict[str, float]

    def epoch(self, number: int) -> Epoch:
        raise NotImplementedError

    def trial(self, number: int) -> Scores:
        """Costs of shape (1, n), which PBT compares entry by entry with the other ranks'."""
        raise NotImplementedError

    def state(self) -> NamedArrays:
        """The live arrays that exploit copies and checkpoints keep. Both restore them in place."""
        raise NotImplementedError

    def experience(self) -> NamedArrays:
        """Further live arrays that checkpoints keep, but that stay with their rank."""
        return {}

    def close(self) -> None:
        """Release the shared memory that the workers hold for this learner."""


class Needs(NamedTuple):
    """Rough estimates for one rank, for the checks of memory and disk and for jobs' time limits."""

    memory: dict[str, int]
    """The floats that it holds, by the settings that call for them."""
    checkpoint_floats: int
    runs_per_epoch: float | None = None
    """Without PBT's trials. None is unknown."""
    learning_seconds: float = 0.0
    """What an epoch takes besides its runs."""
    policies_per_epoch: int = 1
    shares_runs: bool = False
    """Whether the ranks divide ``runs_per_epoch`` among them."""


class LearnerSettings(Settings):
    """The base of a learner's settings. Fields that hold a Range are its hyperparameters.

    Loading settings is cheap: ``build`` imports whatever is heavy, such as torch.
    """

    state: str = "compact"
    hidden: tuple[Count, ...] = (64, 64)
    interval: Count = 10
    trial_runs: Runs = 32

    @property
    def space(self) -> dict[str, Range]:
        return {name: value for name, value in self if isinstance(value, Range)}

    @property
    def competes(self) -> bool:
        """Whether each rank trains a policy of its own, under PBT."""
        return True

    def identity(self) -> dict[str, Any]:
        """The settings that its policies depend on."""
        return self.model_dump(exclude={"device"})

    def open_loop(self) -> Self:
        """The same training, of a policy that sees nothing but the run's progress."""
        return self.model_copy(update={"state": "progress"})

    def architecture(self, task: Task) -> Architecture:
        return task.architecture(self.state, self.hidden, self.interval)

    def check(self, tasks: Sequence[Task]) -> None:
        """Raise InputError, before any compute is spent, if it cannot learn on these tasks."""
        self.architecture(tasks[0])

    def adaptations(self) -> dict[str, Adaptation]:
        """By name, ways to fit a selected policy to the new problem, with runs on that problem."""
        return {}

    def needs(self, architecture: Architecture, tasks: int, decisions: int) -> Needs:
        floats = 4 * architecture.weight_count
        return Needs({"hidden, or the population": floats}, floats)

    def build(self, context: Context) -> Learner:
        raise NotImplementedError
