"""What the portfolio needs of each search that it runs."""

from abc import ABC, abstractmethod
from collections.abc import Generator

import numpy as np

from pcmpi.core.arrays import Floats
from pcmpi.core.kernel import kernel
from pcmpi.core.reductions import lowest_index

Steps = Generator[Floats, Floats, None]
"""Yields candidates of shape (1, n, dimension), and is sent their costs, (1, n)."""


class Part(ABC):
    """One search, from its start to its end. It may be paused between any two batches.

    Attributes
    ----------
    x, cost
        Its best point so far.
    potential
        About how far its costs can still fall soon. A search that lags by many times this much
        will not catch up.
    converged
        Whether it is at a minimum, as far as it can tell.
    """

    def __init__(self, x: Floats, cost: float = np.inf) -> None:
        self.x, self.cost = x, cost
        self.potential, self.iterations = np.inf, 0
        self.finished = self.converged = False
        self._steps, self._costs = self.steps(), np.empty(0)

    @abstractmethod
    def steps(self) -> Steps:
        """The whole search."""

    def ask(self) -> Floats | None:
        """The next candidates, or None once the search has ended."""
        try:
            steps = self._steps
            self._candidates = steps.send(self._costs) if self._costs.size else next(steps)
        except StopIteration:
            self.finished = True
            return None
        return self._candidates

    def redraw(self) -> Floats | None:
        """Other candidates for the same batch. Only a DE can make any."""
        return None

    @property
    def draws(self) -> Floats | None:
        return None

    def tell(self, costs: Floats) -> None:
        """The costs of the first candidates. If some are left out, the search must end here."""
        self._costs, leader = costs, _leader(costs)
        if (cost := costs.item(leader)) < self.cost:
            self.x, self.cost = self._candidates[0, leader].copy(), cost


@kernel
def _leader(costs: Floats) -> int:
    """Replace whatever is not finite by +inf, and find the lowest cost."""
    for i in range(costs.shape[1]):
        costs[0, i] = costs[0, i] if abs(costs[0, i]) < np.inf else np.inf
    return lowest_index(costs[0])
