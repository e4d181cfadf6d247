"""An evolution strategy on a policy (Salimans, Ho, Chen, Sidor and Sutskever, 2017)."""

import numpy as np

from pcmpi.controllers.neural import Neural
from pcmpi.core.arrays import Floats
from pcmpi.learners.protocol import Context, Epoch, Learner, NamedArrays
from pcmpi.learners.settings import EvolutionSettings
from pcmpi.rollouts.tasks import Scores, Task
from pcmpi.search.rewards import share_beaten


class EvolutionStrategy(Learner):
    """Mirrored perturbations share a seed and are ranked on one task; the centre follows the ranks.

    Steps are in proportion to the evidence, unlike Adam's, so the centre hardly wanders where ranks
    are mostly luck. The policy that it offers is a running average of the centre.
    """

    def __init__(self, settings: EvolutionSettings, context: Context) -> None:
        self.settings, self.context = settings, context
        self._blueprint = settings.blueprint(context.tasks[0])
        ends = settings.human_share * context.tasks[0].human_actions()
        self._start = self._blueprint.first_genes(ends, context.rng("weights"))
        self._genes = np.tile(self._start, (2, 1))

    def state(self) -> NamedArrays:
        return {"genes": self._genes, "start": self._start}

    def trial(self, number: int) -> Scores:
        return self.context.trial(self._policy(), number, self.settings.trial_runs)

    def epoch(self, number: int) -> Epoch:
        generations = self.settings.generations
        for generation in range(number * generations, (number + 1) * generations):
            with self.context.stopwatch("learn"):
                self._evolve(generation)
        return Epoch([self._policy()])

    def _policy(self) -> Neural:
        return self._blueprint.policies(self._genes[1:])

    def _evolve(self, generation: int) -> None:
        pairs, context = self.settings.pairs, self.context
        centre, average = self._genes
        draws = context.rng("noise", generation).standard_normal((pairs, len(centre)))
        steps = self.hyperparameters["noise"] * np.vstack([draws, -draws])
        stack = self._blueprint.policies(centre + steps)
        with context.stopwatch("collect"):
            scores = self._task(generation).score(
                stack, context.seeds("generation", generation, runs=1)
            )
        centre += self.hyperparameters["rate"] * (self._utilities(scores) * steps).sum(axis=0)
        centre += self.settings.decay * (self._start - centre)
        average += 6 / (generation + 6) * (centre - average)

    def _utilities(self, scores: Scores) -> Floats:
        """Centred ranks, blended with standardised costs."""
        ranks = share_beaten(scores.best, scores.reached * self.settings.haste) - 0.5
        finite = np.isfinite(scores.best)
        if not finite.all() or not (span := np.ptp(0.5 * scores.best)):
            return ranks
        scaled = (0.5 * scores.best - 0.5 * scores.best.min()) / span
        sizes = (scaled.mean() - scaled) * (ranks.std() / scaled.std())
        return ranks + self.settings.caution * (sizes - ranks)

    def _task(self, generation: int) -> Task:
        """Tasks come in shuffled passes, so that none is left out for long."""
        tasks = self.context.tasks
        lap, place = divmod(generation, len(tasks))
        return tasks[self.context.rng("order", lap).permutation(len(tasks))[place]]
