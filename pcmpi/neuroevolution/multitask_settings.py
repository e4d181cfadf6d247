"""Settings of the evolutionary multitask learners."""

from dataclasses import replace
from functools import partial
from typing import Literal

from pydantic import Field

from pcmpi.core.policy import Architecture
from pcmpi.core.registry import load
from pcmpi.core.settings import Amount, Count, CountOrZero, Runs, Share
from pcmpi.learners.protocol import Adaptation, Context, Learner, LearnerSettings, Range
from pcmpi.tasks.protocol import Task


class AMFEASettings(LearnerSettings):
    hidden: tuple[Count, ...] = (8,)
    shapes: tuple[tuple[Count, ...], ...] = ()
    """Hidden layers that the tasks take in turn, in place of ``hidden``."""
    shared_layers: CountOrZero = 3
    """Hidden layers, from the first, that may cross between tasks."""
    share_output: bool = True
    copies: Count = 1
    """Each task is present this many times. 2 is the paper's twin experiment."""
    population: int = Field(default=12, ge=2, le=10_000)
    """For each task."""
    generations: Count = 4
    runs: Runs = 3
    statistic: Literal["median", "mean"] = "median"
    rejudge_every: Count = 4
    scale: Amount = 2.0
    """Of the first weights, beside the usual ones."""
    transfer: Literal["adaptive", "never", "always", "mfea"] = "adaptive"
    first_transfer_rate: Share = 0.8
    transfer_limits: tuple[Share, Share] = (0.15, 0.95)
    transfer_gain: Share = 0.1
    transfer_loss: Share = 0.01
    also_mutate: Share = 0.0
    """The chance that a crossed child is mutated too."""
    mutation_index: Amount = 5.0
    crossover_index: Range = Range(low=2, high=6)
    mutation_chance: Range = Range(low=0.1, high=0.3)
    mutation_reach: Range = Range(low=0.7, high=1.5)

    def architecture(self, task: Task, number: int = 0) -> Architecture:
        hidden = self.shapes[number % len(self.shapes)] if self.shapes else self.hidden
        return task.architecture(self.state, hidden, self.interval)

    def policies_per_epoch(self, tasks: int) -> int:
        return tasks * self.copies

    def checkpoint_floats(self, architecture: Architecture, tasks: int, decisions: int) -> int:
        return 3 * tasks * self.copies * self.population * architecture.weight_count

    def memory(self, architecture: Architecture, tasks: int, decisions: int) -> dict[str, int]:
        shapes = (replace(architecture, hidden=hidden) for hidden in self.shapes)
        largest = max([architecture, *shapes], key=lambda shape: shape.weight_count)
        return {"hidden, shapes or population": self.checkpoint_floats(largest, tasks, decisions)}

    def runs_per_epoch(self, architecture: Architecture, tasks: int) -> float | None:
        judgements = self.generations * (1 + 1 / self.rejudge_every)
        return judgements * tasks * self.copies * self.population * self.runs

    def build(self, context: Context) -> Learner:
        return load("pcmpi.neuroevolution.amfea:AMFEA")(self, context)


class AMLSettings(AMFEASettings):
    success_runs: Runs = 10
    least_success: Share = 0.6
    least_affinity: Share = 0.8
    meta_population: int = Field(default=6, ge=2, le=10_000)
    meta_generations: CountOrZero = 1
    adaptation_runs: Runs = 10
    adaptation_generations: Count = 5

    def adaptations(self) -> dict[str, Adaptation]:
        modes = {"weighted": "weighted_zero_shot", "few_shot": "few_shot"}
        return {
            name: partial(load(f"pcmpi.neuroevolution.aml:{mode}"), self)
            for name, mode in modes.items()
        }

    def runs_per_epoch(self, architecture: Architecture, tasks: int) -> None:
        """They depend on the groups that form."""

    def build(self, context: Context) -> Learner:
        return load("pcmpi.neuroevolution.aml:AML")(self, context)


class ShadeILSSettings(LearnerSettings):
    hidden: tuple[Count, ...] = (8,)
    schedule: Literal["full", "down", "up", "a-down", "a-up"] = "a-up"
    population: int = Field(default=10, ge=4, le=10_000)
    evaluations: int = Field(default=100, ge=16)
    """In a turn, half for SHADE and half for the local search."""
    tasks_per_turn: Count = 8
    runs: Runs = 2
    spread: float = Field(default=0.5, gt=0)
    """Of a fresh population around the best weights, and the local searches' first step."""
    start: str = ""
    """A policy to refine: a policy file, or a scenario's folder in a pool followed by ``#row``."""

    def runs_per_epoch(self, architecture: Architecture, tasks: int) -> float:
        turns = len(architecture.hidden) + 1
        return turns * self.evaluations * min(tasks, self.tasks_per_turn) * self.runs

    def build(self, context: Context) -> Learner:
        return load("pcmpi.neuroevolution.shade_ils:ShadeILS")(self, context)
