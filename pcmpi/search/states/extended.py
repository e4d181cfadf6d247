"""The compact state, for policies that meet many dimensions and budgets."""

import math

import numpy as np

from pcmpi.core.arrays import Singles
from pcmpi.search.states.compact import CompactState
from pcmpi.search.stepper import Search


class ExtendedState:
    """Adds the logs of the dimension and the budget, and the algorithm's own ``summaries``."""

    def __init__(self, search: Search) -> None:
        self._algorithm, self._compact = search.algorithm, CompactState(search)
        own = search.setup.description.summary_names
        self.names = (*self._compact.names, "dimension", "budget", *own)
        self._features = np.zeros((len(search.seeds), len(self.names)), np.float32)
        self._size_at = len(self._compact.names)
        dimension = search.space.dimension
        evaluations = search.setup.evaluations or search.setup.iterations * search.population
        # Zero is 10 variables and 2,000 evaluations for each. Both are clipped near the sizes that
        # training covers, so that a policy never extrapolates far.
        sizes = [math.log(dimension / 10) / 1.6, math.log(evaluations / dimension / 2000) / 2]
        self._features[:, self._size_at : self._size_at + 2] = np.clip(sizes, -1.2, 1.2)

    def observe(self) -> Singles:
        self._features[:, : self._size_at] = self._compact.observe()
        if len(self.names) > self._size_at + 2:
            self._features[:, self._size_at + 2 :] = self._algorithm.summaries
        return self._features
