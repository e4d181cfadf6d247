"""SHADE-ILS over a policy's weights, layer by layer (Martinez, 2023, section 2.5.2)."""

from itertools import pairwise
from typing import Literal, Self

import numpy as np
from pydantic import Field

from pcmpi.controllers.neural import Neural
from pcmpi.core.arrays import Floats, Ints
from pcmpi.core.policy import Architecture, initial_weights
from pcmpi.core.settings import Count, Runs
from pcmpi.learners.protocol import (
    Context,
    Epoch,
    Learner,
    LearnerSettings,
    NamedArrays,
    Needs,
)
from pcmpi.neuroevolution import large_scale
from pcmpi.tasks.outcomes import Scores

_STALL_GAIN, _STALLS_TO_RESTART = 0.05, 3
_REFERENCE_RUNS = 12


class ShadeILSSettings(LearnerSettings):
    hidden: tuple[Count, ...] = (8,)
    schedule: Literal["full", "down", "up", "a-down", "a-up"] = "a-up"
    population: int = Field(default=10, ge=4, le=10_000)
    evaluations: int = Field(default=100, ge=16)
    """The evaluations of a turn: half for SHADE and half for the local search."""
    tasks_per_turn: Count = 8
    runs: Runs = 2
    spread: float = Field(default=0.5, gt=0)
    """The radius of a fresh population around the best weights, and the first local step."""
    start: str = ""
    """A policy to refine: a policy file, or a scenario's folder in a pool followed by ``#row``."""

    def open_loop(self) -> Self:
        return super().open_loop().model_copy(update={"start": ""})

    def needs(self, architecture: Architecture, tasks: int, decisions: int) -> Needs:
        turns = len(architecture.hidden) + 1
        runs = turns * self.evaluations * min(tasks, self.tasks_per_turn) * self.runs
        return super().needs(architecture, tasks, decisions)._replace(runs_per_epoch=runs)

    def build(self, context: Context) -> Learner:
        return ShadeILS(self, context)


class ShadeILS(Learner):
    """An epoch takes as many turns as there are layers. A turn is SHADE, then one local search.

    Within a turn the objective is a fixed function: on a few tasks and seeds, how a candidate's
    results stand among those of the current policy. So it ignores each task's scale.
    """

    def __init__(self, settings: ShadeILSSettings, context: Context) -> None:
        self.settings, self.context = settings, context
        start, rng = context.start, context.rng("weights")
        self.architecture = start.architecture if start else settings.architecture(context.tasks[0])
        sizes = self.architecture.sizes
        self.best = (start.weights[0] if start else initial_weights(sizes, rng)).astype(float)
        counts = [(inputs + 1) * outputs for inputs, outputs in pairwise(sizes)]
        self._layers = np.split(np.arange(sum(counts)), np.cumsum(counts)[:-1])
        self.population = self._around_best(rng)
        self.steps = np.full(len(self.best), settings.spread)
        self.memory, self.slot = np.full((2, 1, settings.population), 0.5), np.zeros(1, np.int64)
        # An untried layer or local search promises more than any tried one.
        self.layer_gains, self.search_gains = np.full(len(counts), np.inf), np.full(2, np.inf)
        self.stalls = np.zeros(1, np.int64)

    def state(self) -> NamedArrays:
        return {name: array for name, array in vars(self).items() if isinstance(array, np.ndarray)}

    def trial(self, number: int) -> Scores:
        return self.context.trial(self._policies(self.best), number, self.settings.trial_runs)

    def epoch(self, number: int) -> Epoch:
        for turn in range(len(self._layers)):
            rng = self.context.rng("turn", number, turn)
            layer = self.layer_for(number, turn, rng)
            genes = np.concatenate(self._layers) if layer is None else self._layers[layer]
            with self.context.stopwatch("learn"):
                gain = self._improve(genes, self._objective(genes, rng, number, turn), rng)
            if layer is not None:
                self.layer_gains[layer] = gain
            self.stalls[0] = 0 if gain >= _STALL_GAIN else self.stalls[0] + 1
            if self.stalls[0] >= _STALLS_TO_RESTART:
                self.population[:] = self._around_best(rng)
                self.steps[:] = self.settings.spread
                self.search_gains[:], self.stalls[:] = np.inf, 0
        return Epoch([self._policies(self.best)])

    def layer_for(self, epoch: int, turn: int, rng: np.random.Generator) -> int | None:
        """The layer that a turn works on, or None for all."""
        schedule = self.settings.schedule
        if schedule == "full":
            return None
        if schedule.startswith("a-") and epoch > 0:
            promise = self.layer_gains.clip(0.01, 1)
            return int(rng.choice(len(promise), p=promise / promise.sum()))
        return turn if schedule.endswith("down") else len(self._layers) - 1 - turn

    def _improve(
        self, genes: Ints, objective: large_scale.CostFunction, rng: np.random.Generator
    ) -> float:
        """Run SHADE and a local search on these genes. Gives the share by which the cost fell."""
        half = self.settings.evaluations // 2
        population, steps = self.population[:, genes], self.steps[genes]
        population[0] = self.best[genes]
        costs = objective(population)
        before = costs[0]
        large_scale.shade(
            objective, population, costs, self.memory, self.slot, half - len(costs), rng
        )
        winner, search = costs.argmin(), self.search_gains.argmax()
        point, cost = population[winner], costs[winner]
        if search == 0:
            after = large_scale.multiple_trajectory_search(objective, point, cost, steps, half, rng)
        else:
            after = large_scale.quasi_newton(
                objective, point, cost, self.settings.spread / 2, half, rng
            )
        self.search_gains[search] = (cost - after) / cost
        self.population[:, genes], self.steps[genes], self.best[genes] = population, steps, point
        return (before - after) / before

    def _objective(
        self, genes: Ints, rng: np.random.Generator, *when: int
    ) -> large_scale.CostFunction:
        context, settings = self.context, self.settings
        tasks = [
            context.tasks[k] for k in rng.permutation(len(context.tasks))[: settings.tasks_per_turn]
        ]
        seeds = context.seeds("turn", *when, runs=settings.runs)
        others = context.seeds("reference", *when, runs=_REFERENCE_RUNS)
        with context.stopwatch("collect"):
            references = [task.score(self._policies(self.best), others).best[0] for task in tasks]

        def objective(candidates: Floats) -> Floats:
            weights = np.tile(self.best, (len(candidates), 1))
            weights[:, genes] = candidates
            with context.stopwatch("collect"):
                results = [task.score(self._policies(weights), seeds).best for task in tasks]
            return np.mean(list(map(_standing, results, references)), axis=(0, 2))

        return objective

    def _policies(self, weights: Floats) -> Neural:
        return Neural(self.architecture, weights.astype(np.float32))

    def _around_best(self, rng: np.random.Generator) -> Floats:
        shape = (self.settings.population, len(self.best))
        return self.best + self.settings.spread * rng.uniform(-1, 1, shape)


def _standing(costs: Floats, reference: Floats) -> Floats:
    """Map costs into (0, 1), with 0.5 at the reference's median and heavy tails."""
    low, middle, high = np.quantile(np.minimum(reference, 1e300), [0.25, 0.5, 0.75])
    distance = np.arcsinh(
        (np.minimum(costs, 1e300) - middle) / (high - low or abs(middle) * 1e-9 or 1e-9)
    )
    return 0.5 + np.arctan(distance / 2).clip(-1.57, 1.57) / np.pi
