"""A-MFEA-RL: one policy for each task, evolved together (Martinez, 2023, chapter 4)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from pcmpi.controllers.neural import Neural
from pcmpi.core.arrays import Bools, Floats, Ints, Keys
from pcmpi.core.policy import Architecture
from pcmpi.core.seeds import run_seeds
from pcmpi.core.settings import Amount, Count, CountOrZero, Runs, Share
from pcmpi.learners.protocol import (
    Context,
    Epoch,
    Learner,
    LearnerSettings,
    NamedArrays,
    Needs,
    Range,
)
from pcmpi.neuroevolution.unified import UnifiedSpace, polynomial_mutation, simulated_binary
from pcmpi.tasks.outcomes import Scores
from pcmpi.tasks.protocol import Task

_FIXED_RATES = {"never": 0.0, "always": 1.0, "mfea": 0.3}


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
    """The individuals for each task."""
    generations: Count = 4
    runs: Runs = 3
    statistic: Literal["median", "mean"] = "median"
    rejudge_every: Count = 4
    scale: Amount = 2.0
    """A factor on the usual random initialisation of the weights."""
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

    def needs(self, architecture: Architecture, tasks: int, decisions: int) -> Needs:
        shapes = [architecture, *(replace(architecture, hidden=hidden) for hidden in self.shapes)]
        individuals = tasks * self.copies * self.population
        floats = 3 * individuals * max(shape.weight_count for shape in shapes)
        runs = self.generations * (1 + 1 / self.rejudge_every) * individuals * self.runs
        return Needs({"hidden, shapes or population": floats}, floats, runs, 0, tasks * self.copies)

    def build(self, context: Context) -> Learner:
        return AMFEA(self, context)


class Brood(NamedTuple):
    """Offspring, each taking the place of one parent in the flat population."""

    genomes: Floats
    helpers: Ints
    """The other parent's task."""
    crossed: Bools
    """(child, slot)"""


class AMFEA(Learner):
    """Every individual has one child a generation, for its own task, and the best of both stay.

    A pair crosses each shared layer with the chance in ``rates[helped, helping, layer]``, and is
    mutated instead if it crosses none. Those chances follow how such children have fared.
    """

    def __init__(self, settings: AMFEASettings, context: Context) -> None:
        self.settings, self.context = settings, context
        self.tasks = [task for task in context.tasks for _ in range(settings.copies)]
        shapes = [
            settings.architecture(task, k // settings.copies) for k, task in enumerate(self.tasks)
        ]
        self.space = space = UnifiedSpace(shapes)
        count, size, rng = len(self.tasks), settings.population, context.rng("weights")
        self.genomes = np.array([space.random(k, size, settings.scale, rng) for k in range(count)])
        """(task, individual, gene), best first."""
        self.fitness = np.full((count, size, 2), np.inf)
        """The median cost, and the mean time at which runs reached their best."""
        shared = np.r_[np.arange(space.slots - 1) < settings.shared_layers, settings.share_output]
        self._transferable = space.uses[:, None] & space.uses & shared
        start = _FIXED_RATES.get(settings.transfer, settings.first_transfer_rate)
        self.rates = np.full((count, count, space.slots), start)
        self.transfers = np.zeros((count, count), np.int64)
        self._skills = np.repeat(np.arange(count), size)

    def state(self) -> NamedArrays:
        names = ("genomes", "fitness", "rates", "transfers")
        return {name: getattr(self, name) for name in names}

    def trial(self, number: int) -> Scores:
        runs = -(-self.settings.trial_runs // len(self.tasks))
        seeds = run_seeds("training", self.context.seed, "trial", number, runs=runs)
        results = [task.score(self.champion(k), seeds) for k, task in enumerate(self.tasks)]
        return Scores(*np.concatenate(results, axis=2))

    def champion(self, task: int) -> Neural:
        return self.space.policies(task, self.genomes[task, :1])

    def epoch(self, number: int) -> Epoch:
        self.evolve(number)
        return Epoch([self.champion(task) for task in range(len(self.tasks))], notes=self.notes())

    def notes(self) -> NamedArrays:
        tasks = np.arange(len(self.tasks)) // self.settings.copies
        return {"transfers": self.transfers.copy(), "tasks": tasks}

    def evolve(self, epoch: int) -> None:
        generations = self.settings.generations
        for generation in range(epoch * generations, (epoch + 1) * generations):
            # Parents are re-evaluated now and then, or one lucky result would survive for ever.
            if generation % self.settings.rejudge_every == 0:
                self.fitness[:] = self._evaluate_all(self.genomes, "parents", generation)
            with self.context.stopwatch("learn"):
                brood = self._breed(self.context.rng("breed", generation))
                children = brood.genomes.reshape(self.genomes.shape)
                fitness = self._evaluate_all(children, "children", generation)
                self._adapt(brood, is_better(fitness, self.fitness).ravel())
                self._select(children, fitness)

    def transfer_rates(self) -> Floats:
        """(helped, helping, slot)"""
        return self.rates

    def _evaluate_all(self, genomes: Floats, *what: object) -> Floats:
        with self.context.stopwatch("collect"):
            seeds = [
                self.context.seeds(*what, k, runs=self.settings.runs) for k in range(len(genomes))
            ]
            return np.array(
                [
                    self.evaluate(k, self.space.policies(k, g), seeds[k])
                    for k, g in enumerate(genomes)
                ]
            )

    def evaluate(self, task: int, policies: Neural, seeds: Keys) -> Floats:
        return fitness_of(self.tasks[task].score(policies, seeds), self.settings.statistic)

    def _breed(self, rng: np.random.Generator) -> Brood:
        parents, skills = self.genomes.reshape(len(self._skills), -1), self._skills
        mates = pair_up(len(parents), rng)
        helpers = skills[mates]
        whole = self.settings.transfer == "mfea"
        draws = rng.random((len(parents), 1 if whole else self.space.slots))
        crossed = draws < self.transfer_rates()[skills, helpers]
        crossed = crossed & self._transferable[skills, helpers]
        crossed |= (helpers == skills)[:, None] & self.space.uses[skills]
        # A child may take either parent's task, so half are on the side of the other parent.
        imitates = rng.random((len(parents), 1)) < 0.5
        near = np.where(imitates, parents[mates], parents)
        far = np.where(imitates, parents, parents[mates])
        blended = simulated_binary(near, far, self.hyperparameters["crossover_index"], rng)
        children = np.where(crossed[:, self.space.slot_of], blended, parents)
        drawn = rng.random(len(parents)) < self.settings.also_mutate
        mutants = whole | ~crossed.any(axis=1) | drawn
        children[mutants] = mutated(children[mutants], self.settings, self.hyperparameters, rng)
        return Brood(children, helpers, crossed)

    def _adapt(self, brood: Brood, improved: Bools) -> None:
        """Raise the transfer rates of improving children, and lower the others (Eq. 4.5)."""
        settings, pairs = self.settings, (self._skills, brood.helpers)
        np.add.at(self.transfers, pairs, improved & brood.crossed.any(axis=1))
        if settings.transfer == "adaptive":
            change = np.where(improved, settings.transfer_gain, -settings.transfer_loss)
            np.add.at(self.rates, pairs, self.credited(brood.crossed) * change[:, None])
            np.clip(self.rates, *settings.transfer_limits, out=self.rates)

    def credited(self, crossed: Bools) -> Bools:
        """The layers whose rates a child's result changes."""
        return crossed

    def _select(self, children: Floats, fitness: Floats) -> None:
        genomes, results = np.hstack([self.genomes, children]), np.hstack([self.fitness, fitness])
        best = np.lexsort((results[..., 1], results[..., 0]))[:, : self.settings.population, None]
        self.genomes[:] = np.take_along_axis(genomes, best, axis=1)
        self.fitness[:] = np.take_along_axis(results, best, axis=1)


def fitness_of(scores: Scores, statistic: str) -> Floats:
    """(member, 2): a statistic of the costs, and the mean evaluations to reach them."""
    return np.column_stack(
        [getattr(np, statistic)(scores.best, axis=1), scores.reached.mean(axis=1)]
    )


def is_better(one: Floats, other: Floats) -> Bools:
    ties = one[..., 0] == other[..., 0]
    return np.where(ties, one[..., 1] < other[..., 1], one[..., 0] < other[..., 0])


def pair_up(count: int, rng: np.random.Generator) -> Ints:
    """Each individual's mate. With an odd count, one individual mates with itself."""
    order = rng.permutation(count)
    mates = np.empty(count, np.int64)
    mates[order] = order[::-1]
    return mates


def mutated(
    genomes: Floats, settings: AMFEASettings, values: Mapping[str, float], rng: np.random.Generator
) -> Floats:
    """Polynomial mutation, with the chance and the reach from the hyperparameter ``values``."""
    chance, reach = values["mutation_chance"], values["mutation_reach"]
    return polynomial_mutation(genomes, chance, reach, settings.mutation_index, rng)
