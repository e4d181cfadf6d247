"""An evolution strategy on a policy (Salimans, Ho, Chen, Sidor and Sutskever, 2017)."""

from typing import Any, Self

import numpy as np

from pcmpi.controllers.neural import Neural
from pcmpi.controllers.simple import Human
from pcmpi.core.arrays import Floats
from pcmpi.core.policy import Architecture
from pcmpi.core.ranking import share_beaten
from pcmpi.core.settings import Amount, Count, CountOrZero, Share
from pcmpi.learners.blueprint import Blueprint, BlueprintSettings, human_actions
from pcmpi.learners.protocol import (
    Context,
    Epoch,
    Learner,
    NamedArrays,
    Needs,
    Range,
)
from pcmpi.tasks.outcomes import Scores
from pcmpi.tasks.protocol import Task

_WATCHED_RUNS = 48
"""About this many runs an epoch give the features from which steps are whitened."""
_ANCHOR_RUNS = 64


class EvolutionSettings(BlueprintSettings):
    hidden: tuple[CountOrZero] = (8,)
    """The hidden units of the nonlinear part, which adds to the schedule and the linear part."""
    feedback: Amount = 0.6
    """The step size of the feedback weights, relative to that of the schedule."""
    whiten: bool = True
    """Whether those steps are whitened by the covariance of the features that the policy sees."""
    generations: Count = 50
    """The generations of an epoch. Each runs on one task."""
    pairs: Count = 32
    split: bool = False
    """Whether the ranks divide each generation's runs, in place of competing under PBT."""
    decay: Share = 0.0
    """Weight decay towards the first weights in each generation, which limits random drift."""
    caution: Share = 0.5
    """The weight of standardised costs in fitness shaping. Ranks alone ignore rare, large costs."""
    anchor: Share = 0.0
    """The weight of a run's rank among the human schedule's runs in fitness shaping.

    A task on which the policy always beats that baseline then contributes less to the gradient.
    """
    haste: bool = False
    """Whether, of two equal costs, the one that was reached earlier ranks higher."""
    rate: Range = Range(low=0.04, high=0.06, scale="log")
    noise: Range = Range(low=0.2, high=0.25, scale="log")

    def blueprint(self, task: Task) -> Blueprint:
        return self.structure(task, self.hidden[0], self.feedback)

    def open_loop(self) -> Self:
        plain = {"state": "progress", "hidden": (0,), "feedback": 0.0, "whiten": False}
        return self.model_copy(update=plain | {"tilts": self.fixed_tilts})

    @property
    def competes(self) -> bool:
        return not self.split

    def identity(self) -> dict[str, Any]:
        # Stored trainings name these two settings only where they are on.
        return {k: v for k, v in super().identity().items() if v or k not in ("split", "resort")}

    def needs(self, architecture: Architecture, tasks: int, decisions: int) -> Needs:
        floats, runs = 4 * architecture.weight_count, 2 * self.pairs * self.generations
        return Needs(
            {"hidden or pairs": 2 * self.pairs * floats}, floats, runs, shares_runs=self.split
        )

    def build(self, context: Context) -> Learner:
        return EvolutionStrategy(self, context)


class EvolutionStrategy(Learner):
    """Estimates the gradient from mirrored perturbations that share one task and one seed.

    Its steps are plain gradient steps. Adam would normalise them, and so take full steps where the
    estimate is mostly noise. The policy that it adds to the pool is a running average of the mean.
    """

    def __init__(self, settings: EvolutionSettings, context: Context) -> None:
        self.settings, self.context = settings, context
        self._blueprint = settings.blueprint(context.tasks[0])
        ends = settings.human_share * human_actions(context.tasks[0])
        self._start = self._blueprint.first_genes(ends, context.rng("weights"))
        self._genes = np.tile(self._start, (2, 1))
        self._human_costs: dict[int, Floats] = {}

    def state(self) -> NamedArrays:
        return {"genes": self._genes, "start": self._start}

    def trial(self, number: int) -> Scores:
        return self.context.trial(self._policy(), number, self.settings.trial_runs)

    def epoch(self, number: int) -> Epoch:
        generations = self.settings.generations
        with self.context.stopwatch("learn"):
            whitening = self._whitening(number) if self.settings.whiten else None
            for generation in range(number * generations, (number + 1) * generations):
                self._evolve(generation, whitening)
        return Epoch([self._policy()])

    def _policy(self) -> Neural:
        return self._blueprint.policies(self._genes[1:])

    def _whitening(self, epoch: int) -> Floats:
        context, policy = self.context, self._blueprint.policies(self._genes[:1])
        watched = context.rng("watched", epoch).permutation(len(context.tasks))[:_WATCHED_RUNS]
        seeds = context.seeds("watched", epoch, runs=_WATCHED_RUNS // len(watched))
        with context.stopwatch("collect"):
            seen = [context.tasks[task].observations(policy, seeds) for task in watched]
        return self._blueprint.whitening(self._genes[0], np.concatenate(seen))

    def _evolve(self, generation: int, whitening: Floats | None) -> None:
        context, task = self.context, self._task(generation)
        centre, average = self._genes
        draws = context.rng("noise", generation).standard_normal((self.settings.pairs, len(centre)))
        if whitening is not None:
            draws = self._blueprint.steps(draws, whitening)
        steps = self.hyperparameters["noise"] * np.vstack([draws, -draws])
        stack = self._blueprint.policies(centre + steps)
        with context.stopwatch("collect"):
            seeds = context.seeds("generation", generation, runs=1)
            scores = context.score_together(context.tasks[task], stack, seeds)
        utilities = self._utilities(scores)
        if self.settings.anchor:
            utilities += self.settings.anchor * (self._against_human(task, scores) - utilities)
        centre += self.hyperparameters["rate"] * (utilities * steps).sum(axis=0)
        centre += self.settings.decay * (self._start - centre)
        average += 6 / (generation + 6) * (centre - average)

    def _utilities(self, scores: Scores) -> Floats:
        """Fitness shaping: centred ranks, blended with standardised costs."""
        ranks = share_beaten(scores.best, scores.reached * self.settings.haste) - 0.5
        finite = np.isfinite(scores.best)
        if not finite.all() or not (span := np.ptp(0.5 * scores.best)):
            return ranks
        scaled = (0.5 * scores.best - 0.5 * scores.best.min()) / span
        sizes = (scaled.mean() - scaled) * (ranks.std() / scaled.std())
        return ranks + self.settings.caution * (sizes - ranks)

    def _against_human(self, task: int, scores: Scores) -> Floats:
        """The centred share of the human schedule's runs on this task that each run beats."""
        if task not in self._human_costs:
            seeds = self.context.seeds("anchor", runs=_ANCHOR_RUNS)
            with self.context.stopwatch("collect"):
                self._human_costs[task] = self.context.tasks[task].score(Human(), seeds).best
        human = self._human_costs[task]
        shares = ((scores.best < human) + 0.5 * (scores.best == human)).mean(axis=1, keepdims=True)
        return shares - shares.mean()

    def _task(self, generation: int) -> int:
        """Tasks come in shuffled passes, so that none is left out for long."""
        count = len(self.context.tasks)
        lap, place = divmod(generation, count)
        return int(self.context.rng("order", lap).permutation(count)[place])
