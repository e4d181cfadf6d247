"""AML-MFEA: meta-models for groups of tasks, as one ensemble (Martinez, 2023, chapter 5)."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from pydantic import Field

from pcmpi.controllers.neural import Neural, activations
from pcmpi.controllers.simple import Random
from pcmpi.core.arrays import Bools, Floats, Singles
from pcmpi.core.policy import Architecture
from pcmpi.core.ranking import share_beaten
from pcmpi.core.settings import Count, CountOrZero, Runs, Share
from pcmpi.learners.protocol import (
    Adaptation,
    Context,
    Epoch,
    Learner,
    NamedArrays,
    Needs,
    Scorer,
)
from pcmpi.neuroevolution.amfea import AMFEA, AMFEASettings, fitness_of, mutated, pair_up
from pcmpi.neuroevolution.similarity import linear_cka, meta_groups
from pcmpi.neuroevolution.unified import simulated_binary
from pcmpi.tasks.outcomes import Scores


class AMLSettings(AMFEASettings):
    success_runs: Runs = 10
    least_success: Share = 0.6
    least_affinity: Share = 0.8
    meta_population: int = Field(default=6, ge=2, le=10_000)
    meta_generations: CountOrZero = 1
    adaptation_runs: Runs = 10
    adaptation_generations: Count = 5

    def adaptations(self) -> dict[str, Adaptation]:
        return {"weighted": partial(weighted_zero_shot, self), "few_shot": partial(few_shot, self)}

    def needs(self, architecture: Architecture, tasks: int, decisions: int) -> Needs:
        # The runs depend on the groups that form.
        return super().needs(architecture, tasks, decisions)._replace(runs_per_epoch=None)

    def build(self, context: Context) -> Learner:
        return AML(self, context)


class AML(AMFEA):
    """After each epoch of A-MFEA-RL, it groups the tasks and evolves a meta-model for each group.

    A task's success rate is the share of its champion's runs that beat random control's median.
    """

    settings: AMLSettings

    def __init__(self, settings: AMLSettings, context: Context) -> None:
        super().__init__(settings, context)
        count = len(self.tasks)
        self.success, self.affinity = np.zeros(count), np.zeros((count, count))
        self.groups, self.medians = np.full(count, -1), np.full((count, 2), np.nan)
        self.meta = np.zeros((count // 2, settings.meta_population, self.genomes.shape[2]))
        """(group, individual, gene), best first, in the first task's architecture."""

    def state(self) -> NamedArrays:
        names = ("success", "affinity", "groups", "medians", "meta")
        return super().state() | {name: getattr(self, name) for name in names}

    def trial(self, number: int) -> Scores:
        return self.context.trial(self._ensemble(), number, self.settings.trial_runs)

    def transfer_rates(self) -> Floats:
        """Eq. 5.1: blend the learned rates with the CKA affinity, by each task's success rate."""
        trust = self.success[:, None, None]
        blend = (1 - trust) * self.rates + trust * self.affinity[..., None]
        return blend.clip(*self.settings.transfer_limits)

    def credited(self, crossed: Bools) -> Bools:
        # One rate serves all layers of a pair of tasks.
        return crossed.any(axis=1, keepdims=True) & np.ones_like(crossed)

    def epoch(self, number: int) -> Epoch:
        self.evolve(number)
        self._compare_champions(number)
        self._regroup(self.context.rng("regroup", number))
        for group in range(self.groups.max() + 1):
            for generation in range(self.settings.meta_generations):
                self._evolve_group(group, number, generation)
        return Epoch([self._ensemble()], notes=self.notes() | {"groups": self.groups.copy()})

    def _compare_champions(self, epoch: int) -> None:
        for k, task in enumerate(self.tasks):
            seeds = self.context.seeds("success", epoch, k, runs=self.settings.success_runs)
            with self.context.stopwatch("collect"):
                if np.isnan(self.medians[k, 0]):
                    self.medians[k] = fitness_of(task.score(Random(), seeds), "median")[0]
                (best,), (reached,) = task.score(self.champion(k), seeds)
                features = task.observations(self.champion(k), seeds[:4])
            with self.context.stopwatch("learn"):
                level, time = self.medians[k]
                self.success[k] = np.where(best == level, reached < time, best < level).mean()
                # Eq. 5.3: every champion, read as this task's network, on what this one's runs saw.
                stack = self.space.policies(k, self.genomes[:, 0])
                layers = [activations(stack[j : j + 1], features) for j in range(len(stack))]
                self.affinity[k] = [
                    np.mean(list(map(linear_cka, layers[k], other))) for other in layers
                ]

    def _regroup(self, rng: np.random.Generator) -> None:
        settings, earlier, models = self.settings, self.groups.copy(), self.meta.copy()
        self.groups[:] = meta_groups(
            self.affinity, self.success >= settings.least_success, settings.least_affinity
        )
        for group in range(self.groups.max() + 1):
            members = self.groups == group
            before = earlier[members][0]
            if before >= 0 and np.array_equal(earlier == before, members):
                self.meta[group] = models[before]
            else:
                champions = rng.permutation(self.genomes[members, 0])
                self.meta[group] = np.resize(champions, self.meta[group].shape)
                self.meta[group, len(champions) :] = mutated(
                    self.meta[group, len(champions) :], settings, self.hyperparameters, rng
                )

    def _evolve_group(self, group: int, *when: int) -> None:
        """Parents and children are ranked on each of the group's tasks, and the best sums stay."""
        parents, rng = self.meta[group], self.context.rng("meta", group, *when)
        everyone = _with_children(parents, self.settings, self.hyperparameters, rng)
        stack = self.space.policies(0, everyone)
        seeds = self.context.seeds("meta", group, *when, runs=self.settings.runs)
        with self.context.stopwatch("collect"):
            results = [
                self.evaluate(k, stack, seeds)
                for k in np.flatnonzero(self.groups == group).tolist()
            ]
        places = 1 - share_beaten(*np.transpose(results))
        order = np.lexsort((places.std(axis=1), places.sum(axis=1).round(9)))
        parents[:] = everyone[order[: len(parents)]]

    def _ensemble(self) -> Neural:
        """Until there is a group, the experts are the tasks' own champions."""
        count = self.groups.max() + 1
        experts = self.space.policies(0, self.meta[:count, 0] if count else self.genomes[:, 0])
        return blend(experts, np.ones(len(experts)))


def _with_children(
    parents: Floats, settings: AMLSettings, values: Mapping[str, float], rng: np.random.Generator
) -> Floats:
    """The parents, then a crossed and mutated child of each."""
    partners = parents[pair_up(len(parents), rng)]
    blended = simulated_binary(parents, partners, values["crossover_index"], rng)
    return np.vstack([parents, mutated(blended, settings, values, rng)])


def blend(experts: Neural, weights: Floats) -> Neural:
    """One controller whose action is the weighted mean of the experts'."""
    if len(experts) == 1:
        return experts
    rows: Singles = np.column_stack([experts.weights, weights / weights.sum()]).astype(np.float32)
    return Neural(replace(experts.architecture, experts=len(experts)), rows.ravel())


def experts_of(ensemble: Neural) -> Neural:
    count = ensemble.architecture.experts
    single: Architecture = replace(ensemble.architecture, experts=1)
    return Neural(single, ensemble.weights.reshape(count, -1)[:, : single.weight_count])


def weighted_zero_shot(
    settings: AMLSettings, ensemble: Neural, score: Scorer, context: Context
) -> Neural:
    """The same experts, weighted by how each does on a few runs of the new task."""
    experts = experts_of(ensemble)
    scores = score(experts, context.seeds("weights", runs=settings.adaptation_runs))
    return blend(experts, np.exp(6 * share_beaten(*scores).mean(axis=1)))


def few_shot(settings: AMLSettings, ensemble: Neural, score: Scorer, context: Context) -> Neural:
    """A new policy for the new task, evolved for a few generations from the experts."""
    experts, rng = experts_of(ensemble), context.rng("few shot")
    middle = {name: (limits.low + limits.high) / 2 for name, limits in settings.space.items()}
    size = max(settings.population, len(experts))
    parents = np.resize(experts.weights, (size, experts.weights.shape[1])).astype(float)
    for generation in range(settings.adaptation_generations):
        everyone = _with_children(parents, settings, middle, rng)
        stack = Neural(experts.architecture, everyone.astype(np.float32))
        scores = score(stack, context.seeds("few shot", generation, runs=settings.runs))
        order = np.lexsort(fitness_of(scores, settings.statistic).T[::-1])
        parents = everyone[order[: len(parents)]]
    return Neural(experts.architecture, parents[0].astype(np.float32))
