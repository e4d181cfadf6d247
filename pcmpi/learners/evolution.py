"""An evolution strategy on the policy's weights (Salimans, Ho, Chen, Sidor and Sutskever, 2017)."""

import numpy as np

from pcmpi.controllers.neural import Neural
from pcmpi.core.policy import initial_weights
from pcmpi.learners.protocol import Context, Epoch, Learner, NamedArrays
from pcmpi.learners.settings import EvolutionSettings
from pcmpi.rollouts.tasks import Scores
from pcmpi.search.rewards import share_beaten

_MOMENTUM, _SQUARE_MOMENTUM = 0.8, 0.99


class EvolutionStrategy(Learner):
    """Mirrored perturbations share seeds and are ranked within each task; Adam follows the ranks.

    The policy that it offers is a running average of the centre, which is steadier than the centre.
    """

    def __init__(self, settings: EvolutionSettings, context: Context) -> None:
        self.settings, self.context = settings, context
        self.architecture = settings.architecture(context.tasks[0])
        start = initial_weights(self.architecture.sizes, context.rng("weights"))
        self._memory = np.zeros((4, len(start)))
        self._memory[:2] = start

    def state(self) -> NamedArrays:
        return {"memory": self._memory}

    def trial(self, number: int) -> Scores:
        return self.context.trial(self._policy(), number, self.settings.trial_runs)

    def epoch(self, number: int) -> Epoch:
        generations = self.settings.generations
        for generation in range(number * generations, (number + 1) * generations):
            self._evolve(generation)
        return Epoch([self._policy()])

    def _policy(self) -> Neural:
        return Neural(self.architecture, self._memory[1].astype(np.float32))

    def _evolve(self, generation: int) -> None:
        settings, context = self.settings, self.context
        centre, average, mean, square = self._memory
        steps = context.rng("noise", generation).standard_normal((settings.pairs, len(centre)))
        candidates = centre + self.hyperparameters["noise"] * np.vstack([steps, -steps])
        stack = Neural(self.architecture, candidates.astype(np.float32))
        standings = np.zeros(len(stack))
        first = generation * settings.tasks_per_generation
        with context.stopwatch("collect"):
            for turn in range(first, first + settings.tasks_per_generation):
                # Tasks come in shuffled passes, so that none is left out for long.
                lap, place = divmod(turn, len(context.tasks))
                task = context.tasks[
                    context.rng("order", lap).permutation(len(context.tasks))[place]
                ]
                scores = task.score(stack, context.seeds("generation", turn, runs=1))
                standings += share_beaten(*scores)[:, 0]
        with context.stopwatch("learn"):
            advantages = standings[: settings.pairs] - standings[settings.pairs :]
            gradient = (advantages[:, None] * steps).mean(axis=0)
            mean += (1 - _MOMENTUM) * (gradient - mean)
            square += (1 - _SQUARE_MOMENTUM) * (gradient**2 - square)
            size = np.sqrt(square / (1 - _SQUARE_MOMENTUM ** (generation + 1))) + 1e-12
            direction = mean / (1 - _MOMENTUM ** (generation + 1)) / size
            centre += self.hyperparameters["rate"] * direction - settings.decay * centre
            average += min(1.0, 8 / (generation + 8)) * (centre - average)
