"""How each arm of the portfolio begins a search."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pcmpi.algorithms.cma import CovarianceMatrixAdaptation
from pcmpi.core.arrays import Floats, Ints
from pcmpi.core.spaces import Box
from pcmpi.portfolio.choices import Choices
from pcmpi.portfolio.descent import Descent, LocalSearch
from pcmpi.portfolio.part import Part, Steps
from pcmpi.portfolio.populations import Adaptation, Evolution

LocalKind = Callable[[Box, Ints, Floats, float], LocalSearch]

_MODELLED_BUDGET = 500
"""Up to this many evaluations a variable, they are taken to be worth a model's time."""
_LARGEST_MODELLED = 40
_LONG_RUN = 3000
"""From about this many evaluations a variable, L-SRTDE does better than ``pbest``."""
_LARGEST_POPULATION = 1000


class Sample(Part):
    """One batch of given points."""

    def __init__(self, points: Floats) -> None:
        super().__init__(points[0])
        self.points = points

    def steps(self) -> Steps:
        yield self.points[None]

    @property
    def costs(self) -> Floats:
        return self._costs[0]


@dataclass(frozen=True)
class Starts:
    """``free`` holds the variables that a local search may move, and ``local`` makes one."""

    box: Box
    budget: int
    free: Ints
    local: LocalKind = Descent
    workers: int = 0
    """The evaluations that are under way at once, if searches do not wait for each other."""

    @property
    def middle(self) -> Floats:
        return self.box.lower + (self.box.upper - self.box.lower) / 2

    def scattered(self, count: int, rng: np.random.Generator) -> Floats:
        """Random points in the box.

        A range from about 0 upwards often means an unknown order of magnitude, so in every other
        point such variables lean towards their lower bounds.
        """
        lower, upper = self.box.lower, self.box.upper
        shares = rng.random((count, len(lower)))
        shares[1::2, (lower >= 0) & (lower <= upper / 50)] **= 3
        return np.minimum(lower + shares * (upper - lower), upper)

    def descent(self, x: Floats, cost: float) -> LocalSearch:
        return self.local(self.box, self.free, x, cost)

    def restart(self, best: Floats, choices: Choices, rng: np.random.Generator) -> Sample:
        """A few points between the best one and random ones. A descent starts from their best."""
        reach = 10 ** min(choices.reach + 0.3 * rng.standard_normal(), 0)
        points = self.scattered(min(self.box.dimension + 1, 12), rng)
        return Sample((best + reach * (points - best)).clip(self.box.lower, self.box.upper))

    def refinement(self, best: Floats, choices: Choices, rng: np.random.Generator) -> Adaptation:
        return self._cma(best, 10 ** (choices.refine_sigma + 0.3 * rng.standard_normal()), 0, rng)

    def cma(
        self, best: Floats, left: int, choices: Choices, rng: np.random.Generator
    ) -> Adaptation:
        anywhere = self.middle + 0.3 * (self.scattered(1, rng)[0] - self.middle)
        # At a size of 0, the population converges within about a third of what is left.
        population = left / (30 * self.box.dimension + 150) * math.exp(choices.cma_size)
        mean = anywhere + choices.cma_centre * (best - anywhere)
        return self._cma(mean, 10**choices.cma_sigma, max(population, self.workers), rng)

    def de(self, left: int, choices: Choices, rng: np.random.Generator) -> Evolution:
        horizon = round(choices.de_horizon * left)
        is_long = horizon * math.exp(choices.de_kind) > _LONG_RUN * self.box.dimension
        # Only pbest can give more points while it waits for a generation.
        is_long &= not self.workers
        return Evolution(self.box, horizon, math.exp(choices.de_size), is_long, key_from(rng))

    def _cma(
        self, mean: Floats, sigma: float, population: float, rng: np.random.Generator
    ) -> Adaptation:
        dimension = self.box.dimension
        least = CovarianceMatrixAdaptation.usual_population(dimension, self.budget)
        size = min(max(round(population), least, 6), _LARGEST_POPULATION)
        modelled = self.budget <= _MODELLED_BUDGET * dimension and dimension <= _LARGEST_MODELLED
        return Adaptation(self.box, size, key_from(rng), modelled, mean=mean, sigma=sigma)


def key_from(rng: np.random.Generator) -> int:
    return int(rng.bit_generator.random_raw())
