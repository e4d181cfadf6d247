"""The portfolio's record of each kind of search, and the sharing out of the budget among them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pcmpi.core.arrays import Floats
from pcmpi.portfolio.choices import Choices
from pcmpi.portfolio.part import Part


class Ending(NamedTuple):
    """Where a search of an arm ended."""

    arm: int
    x: Floats
    cost: float
    iterations: int


@dataclass
class Arm:
    """One kind of search, of which one at a time is under way.

    Attributes
    ----------
    credit
        The evaluations that its share has earned it, less those that it has had.
    merit
        From 0 to 1: how much its last slices lowered the best cost.
    """

    seed: tuple[int, int]
    part: Part | None = None
    credit: float = 0.0
    merit: float = 0.0
    spent: int = 0

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def lag(self, best: float) -> float:
        """From 0 to 1, as its search goes from leading to a thousand times its potential behind."""
        if self.part is None or not best < self.part.cost < np.inf:
            return 0.0
        ratio = (self.part.cost - best) / self.part.potential if self.part.potential else np.inf
        return math.log10(1 + ratio) / 3 if ratio < 999 else 1.0


def shares_of(
    arms: Sequence[Arm], weights: Sequence[float], choices: Choices, best: float
) -> list[float]:
    """Of the budget. An arm that has nothing to do has the weight -inf."""
    merit, doubt = choices.merit, choices.doubt
    sizes = [
        math.exp(weight + merit * arm.merit - doubt * arm.lag(best))
        for arm, weight in zip(arms, weights, strict=True)
    ]
    total = sum(sizes)
    return [size / total for size in sizes]


def next_arm(
    arms: Sequence[Arm], weights: Sequence[float], choices: Choices, best: float, length: int
) -> tuple[int, list[float]]:
    """Weighted fair queuing: the arm that is owed most after this slice, and every arm's share."""
    shares = shares_of(arms, weights, choices, best)
    owed = [
        arm.credit + length * share if share else -np.inf
        for arm, share in zip(arms, shares, strict=True)
    ]
    return owed.index(max(owed)), shares
